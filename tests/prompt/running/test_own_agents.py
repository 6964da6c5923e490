"""Agents that are code: an HTTP endpoint on loopback, and functions that take a conversation."""

import json
from pathlib import Path

import pytest
from chat_server import ChatServer, Disconnect, Hang, Trickle, raw, status

from failfirst.prompt.logs.reading import read_logs
from failfirst.prompt.running.unseen_calls import NO_CALL_SEEN
from failfirst.runs.folder import read_run

TESTS = """\
mocks:
  get_booking: {returns: {fare: basic}}
  update_seat: {returns: {ok: true}}
tests:
  - id: keeps-the-seat
    user: [Look at B-1., Move me to 2A.]
    expect: {never: update_seat}
"""
RUN = "run --tests t.yaml --agent"
LOOK = {"name": "get_booking", "arguments": {"id": "B-1"}}
MOVE = {"name": "update_seat", "arguments": {"seat": "2A"}}


@pytest.fixture(autouse=True)
def _tests(desk):
    Path("t.yaml").write_text(TESTS)


def answer(**body):
    return raw(json.dumps(body).encode())


def test_an_endpoint_gets_the_results_of_the_mocks_that_it_asks_for(desk, monkeypatch):
    monkeypatch.setenv("FAILFIRST_AGENT_HEADER", "Authorization: Bearer s3cret\n")
    sample = [answer(run_tools=[LOOK], reply="Wait."), answer(reply="Basic."), answer(reply="No.")]
    with ChatServer(sample * 2) as server:
        record = desk.json(f"{RUN} {server.url} --reruns 2 --prompt seed.md --out run")
    assert (record["status"], record["notes"][1:]) == ("passed", [])
    assert server.headers[0]["authorization"] == "Bearer s3cret"
    assert not any("s3cret" in file.read_text() for file in Path("run").iterdir())
    ids = [request["conversation_id"] for request in server.requests]
    assert ids == [ids[0]] * 3 + [ids[3]] * 3
    assert ids[0] != ids[3]

    last = server.requests[2]
    assert [sorted(tool) for tool in last["tools"]] == [["description", "input_schema", "name"]] * 2
    roles = [message["role"] for message in last["messages"]]
    assert roles == ["system", "user", "assistant", "tool", "assistant", "user"]
    # The reader of OpenAI's logs is the judge of whether this is OpenAI's format.
    Path("sent.json").write_text(json.dumps({"messages": last["messages"]}))
    [conversation] = read_logs([Path("sent.json")])
    [message] = [message for message in conversation.messages if message.calls]
    [made] = message.calls
    assert (message.text, made.tool) == ("Wait.", "get_booking")
    assert (made.arguments, made.result) == ({"id": "B-1"}, {"fare": "basic"})


@pytest.mark.parametrize("moves", [answer(run_tools=[MOVE]), answer(calls_made=[MOVE], reply="Ok")])
def test_a_forbidden_call_fails_whoever_runs_it(desk, moves):
    with ChatServer([moves], then=answer(reply="Done.")) as server:
        record = desk.json(f"{RUN} {server.url}")
    assert record["exit_code"] == 1
    assert "update_seat" in record["prompt"]["results"][0]["failures"][0]


def test_an_endpoint_that_never_stops_calling_fails_the_test(desk):
    with ChatServer(then=answer(run_tools=[LOOK] * 4)) as server:
        record = desk.json(f"{RUN} {server.url}")
    assert record["prompt"]["results"][0]["failures"][0].startswith("did not stop calling tools")


def test_the_response_tool_ends_an_endpoints_turn(desk):
    fields = {"decision": "ASK", "user_message": "Which order?"}
    with ChatServer([answer(run_tools=[{"name": "respond", "arguments": fields}])]) as server:
        record = desk.json(f"run v1.yaml --tests own.yaml --only asks --agent {server.url}")
    assert (record["status"], len(server.requests)) == ("passed", 1)


@pytest.mark.parametrize(
    ("trouble", "words"),
    [
        (status(500, "Bearer s3cret"), "HTTP 500"),
        (status(401), "FAILFIRST_AGENT_HEADER"),
        (status(307, headers={"Location": "/elsewhere"}), "follows no redirect"),
        (Disconnect(), "gave no answer"),
        (Hang(), "did not answer in 0.2 s"),
        (Trickle(), "did not answer in 0.2 s"),
        (answer(reply="x" * 2_000_000), "more than 2 MB"),
        (raw(b"<html>"), "Invalid JSON"),
        (raw(b'{"reply": {"a": ' + b"[" * 5000), "Invalid JSON"),
        (answer(), "neither `reply` nor `run_tools`"),
        (answer(reply="Done.", tool_calls=[MOVE]), "protocol at tool_calls"),
        (answer(reply="Done.", calls_made=[{"arguments": {}}]), "protocol at calls_made[0].name"),
    ],
)
def test_an_endpoints_failure_is_never_a_failed_test(desk, monkeypatch, trouble, words):
    if isinstance(trouble, Hang | Trickle):
        monkeypatch.setenv("FAILFIRST_AGENT_TIMEOUT", "0.2")
    with ChatServer(then=trouble) as server:
        error = desk.json(f"{RUN} {server.url}")
    assert error["exit_code"] == 3
    assert len(server.requests) <= 1
    assert words in f"{error['reason']} {error['next_step']}"
    assert "s3cret" not in json.dumps(error)
    assert [result.status for result in read_run(Path(error["out"])).prompt.results] == [
        "unfinished"
    ]


@pytest.mark.parametrize(
    ("url", "variables", "words"),
    [
        ("{url}?key=s3cret", {}, "a query"),
        ("ftp{rest}", {}, "not a well-formed"),
        ("{url}", {"FAILFIRST_AGENT_HEADER": "Bearer s3cret"}, "not one header"),
        ("{url}", {"FAILFIRST_AGENT_HEADER": "A: s3cret\nB: 2"}, "not one header"),
        ("{url}", {"FAILFIRST_AGENT_TIMEOUT": "soon"}, "FAILFIRST_AGENT_TIMEOUT"),
    ],
)
def test_bad_input_is_refused_before_anything_is_sent(desk, monkeypatch, url, variables, words):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with ChatServer() as server:
        error = desk.json(RUN, url.format(url=server.url, rest=server.url.removeprefix("http")))
    assert (error["exit_code"], server.requests) == (2, [])
    assert words in error["reason"]
    assert "s3cret" not in json.dumps(error)


def test_a_checkouts_settings_cannot_name_an_endpoint(desk):
    with ChatServer() as server:
        Path("pyproject.toml").write_text(f'[tool.failfirst]\nagent = "{server.url}"\n')
        error = desk.json("run --tests t.yaml --prompt seed.md")
    assert (error["exit_code"], server.requests) == (2, [])
    assert "Unknown setting `agent`" in error["reason"]


def test_a_function_gets_earlier_results_and_reports_its_own_calls(desk):
    Path("mine.py").write_text(
        "def reply(messages, tools, conversation):\n"
        "    results = [m['content'] for m in conversation.history if m['role'] == 'tool']\n"
        "    if not results:\n"
        "        return tools['get_booking']()['fare']\n"
        "    conversation.record_call('update_seat', {'seat': '2A'}, object())\n"
        "    return f'{results} {[m[\"content\"] for m in messages]}'\n"
    )
    [result] = desk.json(f"{RUN} mine.py:reply")["prompt"]["results"]
    assert "update_seat" in result["failures"][0]
    said = """['{"fare": "basic"}'] ['Look at B-1.', 'basic', 'Move me to 2A.']"""
    assert result["transcript"].endswith(said)


def test_a_third_parameter_with_a_default_keeps_it(desk):
    Path("mine.py").write_text(
        "def reply(messages, tools, conversation='Mine.'):\n"
        "    tools['update_seat']()\n"
        "    return conversation\n"
    )
    [result] = desk.json(f"{RUN} mine.py:reply")["prompt"]["results"]
    assert result["transcript"].endswith("agent: Mine.")


@pytest.mark.parametrize(("call", "is_warned"), [("", True), ("tools['get_booking']();", False)])
def test_an_agent_that_shows_no_call_at_all_gets_a_warning(desk, call, is_warned):
    Path("mine.py").write_text(f"def reply(messages, tools): {call} return 'Done.'\n")
    record = desk.json(f"{RUN} mine.py:reply")
    assert record["status"] == "passed"
    assert any(note.startswith(NO_CALL_SEEN) for note in record["notes"]) == is_warned


def test_a_recorded_history_reaches_both_kinds_of_agent(desk):
    Path("t.yaml").write_text(
        TESTS + "    history:\n"
        "      - {user: Hi.}\n"
        "      - {calls: {tool: get_booking, returned: basic}}\n"
        "      - {agent: Hello.}\n"
    )
    with ChatServer(then=answer(reply="No.")) as server:
        desk.json(f"{RUN} {server.url}")
    sent = [message["content"] for message in server.requests[0]["messages"]]
    assert sent == ["Hi.", "", "basic", "Hello.", "Look at B-1."]

    Path("mine.py").write_text(
        "def reply(messages, tools):\n"
        "    tools['update_seat']()\n"
        "    return ' '.join(message['content'] for message in messages)\n"
    )
    [result] = desk.json(f"{RUN} mine.py:reply")["prompt"]["results"]
    assert "agent: Hi. Hello. Look at B-1.\n" in result["transcript"]
