"""Simulated users, and mocks that keep state."""

import json
from pathlib import Path

import pytest
from chat_server import ChatServer, call, calls, status

from failfirst.prompt.document import parse_document
from failfirst.prompt.running.environment import environment_for, run_conversation
from failfirst.prompt.suite.assertions import unmet_expectations
from failfirst.prompt.suite.model import Suite
from failfirst.prompt.suite.writing import suite_yaml

TOOLS = [{"name": "look", "read_only": True}, {"name": "lock"}, {"name": "unlock"}]
USER = {
    "goal": "Lock my card.",
    "facts": {"which card|card number": "The blue one.", "why": "Lost."},
}


def suite_of(**test):
    test = {"id": "t", "expect": {"calls": "lock", "mentions": "locked"}, **test}
    return Suite.model_validate({"tools": TOOLS, "tests": [test]})


def talk(replies, **user):
    """Return what the user says, and the misses. The agent calls `lock` when it says "locked"."""
    suite = suite_of(simulated_user=USER | user, mocks={"lock": {"returns": "ok"}})
    test, script = suite.tests[0], iter(replies)
    environment = environment_for(suite, test)

    def play(_):
        reply = next(script)
        if "locked" in reply:
            environment.call("lock", {})
        environment.end(reply)

    trace = run_conversation(test, environment, play)
    return [turn.user for turn in trace], [str(miss) for miss in unmet_expectations(test, trace)]


@pytest.mark.parametrize(
    ("replies", "answers"),
    [
        (["It is locked."], []),
        (["Which card?", "That card number is locked. Anything else?"], ["The blue one."]),
        (["Give me the card number, and say why.", "It is locked."], ["The blue one. Lost."]),
        (["Why?", "Sorry, why?", "It is locked."], ["Lost.", "Lost."]),
        (["Are you abroad?", "It is locked. Want a new one?", "Bye."], ["No idea.", "No idea."]),
    ],
)
def test_a_good_agent_passes_however_many_questions_it_asks(replies, answers):
    assert talk(replies, otherwise="No idea.") == (["Lock my card.", *answers], [])


def test_the_user_stops_at_its_goal_or_its_limit():
    assert talk(["It is locked. Why?"], until={"calls": "lock"}) == (["Lock my card."], [])
    said, missed = talk(["Why?"] * 9, max_turns=3)
    assert (len(said), missed[0]) == (3, "did not call lock")


def environment_with(look):
    suite = suite_of(
        user="Hi", mocks={"look": look, "lock": {"returns": 1}, "unlock": {"returns": 1}}
    )
    environment = environment_for(suite, suite.tests[0])
    environment.begin("Hi")
    return environment


def test_a_read_shows_the_latest_write():
    locked = {"after": {"tool": "lock", "with": {"card": 1}}, "from_arguments": {"why": "reason"}}
    environment = environment_with(
        [
            {"returns": "open"},
            locked | {"returns": {"why": "?"}},
            {"after": "unlock", "returns": "again"},
        ]
    )
    seen = []
    for tool, card in [("lock", 2), ("lock", 1), ("unlock", 1), ("lock", 1)]:
        environment.call(tool, {"card": card, "reason": f"r{len(seen)}"})
        seen.append(environment.call("look", {}))
    assert seen == ["open", {"why": "r1"}, "again", {"why": "r3"}]


def test_an_extra_read_uses_up_only_a_failure_or_a_mock_marked_once():
    answers = [{"returns": "a", "once": True}, {"returns": "b"}, {"returns": "c"}]
    environment = environment_with([{"fails": "timeout"}, *answers])
    assert [environment.call("look", {}) for _ in range(4)][1:] == ["a", "b", "b"]
    environment.begin("The blue one.", is_scripted=False)
    assert environment.call("look", {}) == "b"
    environment.call("lock", {})
    assert environment.call("look", {}) == "c"


def test_variants_with_the_new_keys_read_back_the_same():
    base = {"id": "a", "history": [{"user": "Hi"}], "simulated_user": USER, "expect": {"says": "x"}}
    tests = [
        base | {"mocks": {"look": {"after": {"tool": "lock", "with": {"card": 1}}, "returns": 1}}},
        {"id": "b", "varies": "a", "simulated_user": {"goal": "Freeze it."}},
        {"id": "c", "varies": "a", "simulated_user": {"goal": "Other."}, "user": "Lock my card."},
        {"id": "d", "varies": "a", "simulated_user": None, "user": "Lock my card.", "history": []},
        {"id": "e", "varies": "a", "about": "The same."},
    ]
    suite = Suite.model_validate({"tools": TOOLS, "tests": tests})
    assert [test.user[0].say for test in suite.tests[1:3]] == ["Freeze it.", "Lock my card."]
    assert parse_document(suite_yaml(suite)).validate(Suite) == suite


def run_with_user_model(desk, server):
    user = {"goal": "Money back.", "facts": {"order": "It is K-1."}, "played_by": "model"}
    test = {"id": "t", "simulated_user": user, "expect": {"decision": "REFUND"}}
    test["mocks"] = {"get_order": {"returns": {"total": 5, "days": 1}}, "refund": {"returns": 1}}
    Path("t.yaml").write_text(json.dumps({"tests": [test]}))
    line = "run v1.yaml --tests t.yaml --prompt good.md --agent desk:agent --out out"
    code, _ = desk.text(line, "--user-model", "person", "--user-base-url", server.url)
    return code, json.loads(Path("out/run.json").read_text())["prompt"]["results"][0]


def test_a_user_model_may_neither_walk_off_nor_invent_a_number(desk):
    leave = calls(call("leave"))
    say = [calls(call("say", message=f"It is {order}.")) for order in ("K-777", "K-1")]
    with ChatServer([leave, *say, leave]) as server:
        code, result = run_with_user_model(desk, server)
    assert (code, result["status"], len(server.requests)) == (0, "passed", 4)
    assert "get_order" not in json.dumps(server.requests)


@pytest.mark.parametrize("reply", [status(401), calls(call("leave"))])
def test_a_user_models_failure_is_not_the_agents(desk, reply):
    with ChatServer(then=reply) as server:
        code, result = run_with_user_model(desk, server)
    assert (code, result["status"]) == (3, "unfinished")
    assert "simulated user" in result["error"]
