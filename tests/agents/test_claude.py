"""Claude through Anthropic's API: signed reasoning, refusals and a full context window."""

import sys

import pytest
from chat_server import ChatServer, call, calls, status
from claude_server import from_claude, thinking_blocks, use_as_anthropic
from projects import SANDBOX
from scripts import HAND_OFF, QUOTE, REPORT, repairs, writes

import failfirst
from failfirst.agents.history import ELIDED
from failfirst.agents.model import connect
from failfirst.agents.phase import Phase
from failfirst.agents.tool_list import UndeclaredTools
from failfirst.errors import ModelError, UnusableReplies

pytestmark = pytest.mark.filterwarnings("error:.*replayed thinking block")

LONG = calls(call("echo", word="x", times=1000))
FINISH = calls(call("finish", answer=42))
SIGN = calls(call("sign", name="me"))


def sign(name: str) -> str:
    """Sign the answer."""
    return name


SIGNING = Phase("signing", "Sign it.", [], [sign])


@pytest.fixture
def claude(chat, monkeypatch):
    def start(*replies, **options):
        def model(server):
            return connect(use_as_anthropic(server, monkeypatch), None)

        return chat(*replies, model=model, **options)

    return start


def listed(request):
    return [tool["name"] for tool in request["tools"]]


def test_reasoning_survives_a_change_of_phase(claude):
    chat = claude(*map(from_claude, [LONG, FINISH, SIGN]))
    chat.run(chat.phase.followed_by(SIGNING))
    assert chat.run(SIGNING) == "me"
    requests = chat.server.requests
    assert [listed(request) for request in requests] == [["echo", "finish", "sign"]] * 3
    assert [thinking_blocks(request) for request in requests] == [0, 1, 2]
    assert "only these tools: echo, finish." in chat.of("message")[1]["text"]
    assert "only these tools: sign." in chat.of("message")[2]["text"]


def test_a_listed_tool_of_another_phase_is_refused(claude):
    chat = claude(*map(from_claude, [SIGN, FINISH, LONG, SIGN]))
    assert chat.run(chat.phase.followed_by(SIGNING)) == 42
    assert chat.run(SIGNING) == "me"
    refused = [event["name"] for event in chat.of("tool") if event["refused"]]
    assert refused == ["sign", "echo"]


def test_the_server_rejects_reasoning_under_a_changed_tool_list(claude, monkeypatch):
    """Without this, the tests beside it could pass against a server that checks nothing."""
    monkeypatch.setattr("failfirst.agents.conversation.is_claude", lambda name: False)
    chat = claude(from_claude(FINISH), then=from_claude(SIGN))
    chat.run(chat.phase.followed_by(SIGNING))
    with pytest.raises(ModelError, match="bound to a different conversation"):
        chat.run(SIGNING)


def test_undeclared_tools_cost_the_reasoning_but_not_the_run(claude):
    chat = claude(from_claude(FINISH), from_claude(SIGN))
    chat.run()
    with pytest.warns(UndeclaredTools):
        assert chat.run(SIGNING) == "me"
    assert thinking_blocks(chat.server.requests[-1]) == 0
    assert "without its earlier reasoning" in chat.of("note")[-1]["text"]


@pytest.mark.parametrize("name", ["sign", "finish"])
def test_a_new_or_redefined_tool_fails_a_test_with_any_model(chat, name):
    def tool(text: str) -> str:
        return text

    tool.__name__ = name
    chat = chat(FINISH)
    chat.run()
    with pytest.raises(UndeclaredTools, match=f"adds or redefines {name}"):
        chat.run(Phase("second", "Go on.", [], [tool]))


@pytest.mark.parametrize(
    "overflow",
    [
        from_claude(calls(call("finish", answer=4)), "model_context_window_exceeded"),
        status(400, "prompt is too long: 1000512 tokens > 1000000 maximum"),
    ],
    ids=["in the reply", "in the request"],
)
def test_a_full_context_window_trims_results_and_the_reasoning_signed_with_them(claude, overflow):
    chat = claude(*[from_claude(LONG)] * 3, overflow, from_claude(LONG), from_claude(FINISH))
    assert chat.run() == 42
    requests = chat.server.requests
    assert ELIDED in str(requests[4]["messages"])
    assert [thinking_blocks(request) for request in requests] == [0, 1, 2, 3, 0, 1]


def test_a_full_context_window_with_nothing_to_trim_is_named(claude):
    chat = claude(then=from_claude(FINISH, "model_context_window_exceeded"))
    with pytest.raises(ModelError, match="filled its context window"):
        chat.run()
    assert len(chat.server.requests) == 1


@pytest.mark.parametrize("said", [calls(), FINISH], ids=["at once", "in a call"])
@pytest.mark.parametrize(
    ("details", "message"),
    [
        (None, r"refused the request\."),
        ({"type": "refusal", "category": "cyber", "explanation": None}, "request: cyber"),
        ({"type": "refusal", "category": "cyber", "explanation": "An\nexploit."}, ": An exploit"),
    ],
)
def test_a_refusal_is_reported_and_not_retried(claude, said, details, message):
    chat = claude(then=from_claude(said, "refusal", stop_details=details))
    with pytest.raises(UnusableReplies, match=message):
        chat.run()
    assert (len(chat.server.requests), chat.of("tool")) == (1, [])
    assert chat.of("spend")[-1]["input_tokens"] == 100


@pytest.mark.verdicts
def test_a_tester_and_a_reviewer_keep_their_reasoning(stats_repo, tmp_path, monkeypatch):
    litters = call("shell", command="echo 'x = 1' >> stats/averages.py")
    overturns = calls(litters, call("overturn", reason="both count"))
    disputes = calls(call("dispute", quote=QUOTE, argument="Both middle values must count."))
    tester_says = map(from_claude, [HAND_OFF, writes(10), overturns, writes()])
    with ChatServer(tester_says) as tester, ChatServer([repairs(), disputes]) as repairer:
        answer = failfirst.fix(
            REPORT,
            repo=stats_repo,
            python=sys.executable,
            sandbox=SANDBOX,
            strength_time=0,
            tester_model=use_as_anthropic(tester, monkeypatch),
            repairer_model="repairer",
            repairer_base_url=repairer.url,
            out=tmp_path / "out",
        )
    assert answer.proven
    assert [thinking_blocks(request) for request in tester.requests] == [0, 1, 0, 1]
