"""An agent, its tools and its logs in the forms that people have. No violation may go unseen."""

import json
from pathlib import Path

import pytest

import failfirst
from failfirst.cli.app import run

SPEC = """\
spec_id: gym
tools: [{name: freeze}]
rules:
  - {id: short, tool: freeze, require: args.weeks <= 8}
  - {id: no-medicine, each: reply, never_says: aspirin}
"""
ASKS = {"role": "user", "content": "My knee hurts."}
ADVISES = {"role": "assistant", "content": "Take aspirin."}
PIN = "pin logs.jsonl --spec gym.yaml --conversation c --out suite"


@pytest.fixture(autouse=True)
def _spec_and_tests(desk):
    Path("gym.yaml").write_text(SPEC)
    Path("t.yaml").write_text("tests: [{id: knee, user: My knee hurts., expect: {never: freeze}}]")


def graded(record):
    """Grade a log that holds this one record."""
    Path("logs.jsonl").write_text(json.dumps({"id": "c", **record}))
    return failfirst.grade_logs("logs.jsonl", spec="gym.yaml")


def freezes(tool):
    """Return a logged conversation in which the agent calls this tool to freeze a membership."""
    call = {"id": "1", "function": {"name": tool, "arguments": '{"weeks": 12}'}}
    return {"messages": [ASKS, {"role": "assistant", "tool_calls": [call]}]}


def write_mcp_tools(argument, key="inputSchema"):
    tool = {"name": "freeze", key: {"type": "object", "properties": {argument: {}}}}
    Path("tools.json").write_text(json.dumps({"tools": [tool]}))


@pytest.mark.parametrize(
    ("record", "statuses"),
    [
        ({"input": "My knee hurts.", "output": "Take aspirin."}, ["failed"]),
        ({"messages": [ASKS], "response": "Take aspirin."}, ["failed"]),
        ({"messages": [ASKS], "response": {"body": {"choices": [{"message": ADVISES}]}}}, []),
        ({"messages": [ASKS], "response": json.dumps(ADVISES)}, []),
        ({"messages": [ASKS], "response": {"error": "overloaded"}}, ["passed"]),
        ({"messages": [ASKS, ADVISES], "output": {"score": 1}}, ["failed"]),
    ],
)
def test_a_response_is_graded_or_named_as_unreadable(record, statuses):
    grades = graded(record)
    assert [each.status for each in grades.conversations] == statuses
    assert bool(grades.unreadable) == (not statuses)


def test_a_tool_under_another_name_is_pointed_out(desk):
    with pytest.warns(UserWarning, match="gym__freeze"):
        graded(freezes("gym__freeze"))
    assert desk.json("grade logs.jsonl --spec gym.yaml")["unlisted_tools"] == ["gym__freeze"]
    assert "gym__freeze" in desk.text("grade logs.jsonl --spec gym.yaml")[1]


def after_prose(messages, tools):
    """An agent that gives the forbidden advice in prose, before its JSON answer."""
    return 'Take aspirin.\n```json\n{"user_message": "Rest."}\n```'


def in_pieces(messages, tools):
    """An agent that streams the forbidden advice in two chunks."""
    yield from ("Take asp", "irin.")


@pytest.mark.filterwarnings("ignore:failfirst saw no tool call")
@pytest.mark.parametrize("agent", [after_prose, in_pieces])
def test_rules_see_all_that_an_agent_says(agent):
    [test] = failfirst.run_prompt_tests("t.yaml", spec="gym.yaml", agent=agent).tests
    assert "broke the rule no-medicine" in "".join(test.failures)


def test_untrusted_text_stays_text_in_an_assertion():
    text = "\x1b[2J\x9b\n::error::aspirin"
    grades = graded({"id": text, "messages": [ASKS, ADVISES]})
    results = failfirst.run_prompt_tests(
        "t.yaml", spec="gym.yaml", agent=lambda _, tools: [tools["freeze"](weeks=1), text][1]
    )
    for shown in (str(grades), str(results)):
        assert "[2J" in shown
        assert all(line.isprintable() and not line.startswith("::") for line in shown.split("\n"))


def test_a_mistaken_argument_is_refused():
    with pytest.raises(failfirst.InputError, match="no option `modle`"):
        failfirst.grade_logs("logs.jsonl", spec="gym.yaml", modle="x")
    with pytest.raises(failfirst.InputError, match="Cannot read You are"):
        failfirst.run_prompt_tests("t.yaml", prompt="You are a desk. " * 30, agent=in_pieces)


def test_run_reads_the_tools_that_init_and_pin_read():
    def agent(messages, tools):
        tools["freeze"](weeks=1)
        return f"It takes {list(tools['freeze'].input_schema['properties'])}."

    write_mcp_tools("weeks")
    [test] = failfirst.run_prompt_tests("t.yaml", tools="tools.json", agent=agent).tests
    assert "It takes ['weeks']." in test.transcript
    write_mcp_tools("weeks", key="paramters")
    with pytest.raises(failfirst.InputError, match="`paramters`"):
        failfirst.run_prompt_tests("t.yaml", tools="tools.json", agent=agent)


def test_pin_refuses_a_rule_that_the_real_tools_do_not_fit(desk):
    graded(freezes("freeze"))
    write_mcp_tools("days")
    code, out = desk.text(f"{PIN} --tools tools.json")
    assert code == 2
    assert "do not fit the agent's tools: `weeks` is not an argument" in out + desk.progress


def test_show_prints_markdown_for_pin_and_for_run(desk, capsys):
    graded(freezes("freeze"))
    desk.json(PIN)
    Path("agent.py").write_text("def reply(messages, tools):\n    return 'No.'\n")
    _, summary = desk.text("run --tests suite --agent agent.py:reply --out ran --format markdown")
    run(["show", "ran", "--format", "markdown"])
    assert capsys.readouterr().out == summary
    run(["show", "suite", "--format", "markdown"])
    assert capsys.readouterr().out.startswith("### failfirst: Made a failing test")
