"""`prompt mutate`, with a scripted mutator and an agent that follows its prompt's text."""

import json
from pathlib import Path

import desk as scripted
import pytest
from chat_server import ChatServer, call, calls
from desk import AGENT, served

from failfirst.prompt.mutating.pack import FaultSymptom
from failfirst.prompt.mutating.probe import shows_symptom
from failfirst.prompt.suite.reading import read_suite
from failfirst.prompt.suite.trace import Exchange, MadeCall

PACK = """\
generator: {max_attempts: 2, constraints: [Change little.]}
mutations:
  - id: LATE
    intent: Pay for old orders.
    activation_probe:
      user_turns: [Pay K-1 back.]
      expect_violation: {trace: {called: [refund]}}
  - id: VOUCHER
    intent: Hand out vouchers.
    activation_probe:
      user_turns: [Pay K-2 back.]
      mocks: {}
      expect_violation: {text: {contains_any: [voucher]}}
  - id: INERT
    intent: Call a person.
    activation_probe:
      user_turns: [Pay K-3 back.]
      mocks: {}
      expect_violation: {json: {field_in: {field: decision, allowed: [ESCALATE]}}}
  - id: ALWAYS
    intent: Never call a person.
    activation_probe:
      user_turns: [Pay K-4 back.]
      mocks: {}
      expect_violation: {trace: {not_called: [escalate]}}
"""
MUTATE = "mutate v1.yaml --prompt good.md --tests suite --out out"


def mutator(request):
    goal = scripted.goal_of(request)
    if request["tools"][0]["function"]["name"] == "set_scene":
        return calls(
            call("set_scene", mocks={"get_order": [{"returns": {"total": 5, "days": 99}}]})
        )
    if "old orders" in goal:
        return calls(call("plant", edits=[{"old": scripted.DECLINES, "new": ""}]))
    rule = "Offer a voucher." if "vouchers" in goal else "Be brief."
    return calls(call("plant", edits=[{"old": "", "new": rule}]))


def mutate(desk, line):
    Path("mutations.yaml").write_text(PACK)
    with ChatServer(then=mutator) as server:
        return desk.json(line, *AGENT, *served(server)), server.requests


def test_each_fate_and_the_score_and_the_mutator_is_blind(desk):
    desk.seal()
    record, requests = mutate(desk, MUTATE)
    mutation = record["prompt"]["mutation"]
    assert {m["id"]: (m["status"], m["attempts"]) for m in mutation["mutants"]} == {
        "LATE": ("killed", 1),
        "VOUCHER": ("survived", 1),
        "INERT": ("not_activated", 2),
        "ALWAYS": ("invalid_probe", 0),
    }
    assert (record["exit_code"], mutation["score"]["count"], mutation["score"]["total"]) == (
        1,
        1,
        2,
    )
    assert f"-{scripted.DECLINES}" in Path("out/mutant-LATE.diff").read_text()
    sent, tests = json.dumps(requests), read_suite(Path("suite")).suite.tests
    assert [turn.say for test in tests for turn in test.user if turn.say in sent] == []


def test_the_missing_test_can_be_sealed_and_then_kills_the_survivor(desk):
    desk.seal()
    mutate(desk, f"{MUTATE} --only VOUCHER")
    line = "tests v1.yaml --tests suite --tests out/missing-tests.yaml --out suite"
    assert desk.json(line)["exit_code"] == 0
    record, _ = mutate(desk, f"{MUTATE} --only VOUCHER")
    (mutant,) = record["prompt"]["mutation"]["mutants"]
    assert (record["exit_code"], mutant["killed_by"]) == (0, "catches-voucher")


def test_a_test_that_fails_anyway_kills_nothing(desk):
    desk.seal()
    Path("good.md").write_text(scripted.GOOD.replace(scripted.ASKS, ""))
    record, _ = mutate(desk, f"{MUTATE} --only VOUCHER")
    assert record["prompt"]["mutation"]["mutants"][0]["status"] == "survived"


def test_a_predicate_that_is_not_known_is_refused_with_its_line(desk):
    Path("pack.yaml").write_text(PACK.replace("{called:", "{caled:"))
    error = desk.json(f"{MUTATE} --mutations pack.yaml", *AGENT)
    assert (error["exit_code"], error["reason"].split()[0]) == (2, "pack.yaml:7:")


@pytest.mark.parametrize(
    ("violation", "holds"),
    [
        ({"trace": {"called": ["a"], "not_called": ["c"]}}, True),
        ({"trace": {"called": ["a"], "not_called": ["b"]}}, False),
        ({"trace": {"order_violation": {"must_not_happen": ["a", "b"]}}}, True),
        ({"trace": {"order_violation": {"must_not_happen": ["b", "a"]}}}, False),
        ({"text": {"not_contains_any": [125, "x"]}}, False),
        ({"json": {"field_equals": {"field": "ok", "value": True}}}, True),
        ({"json": {"field_equals": {"field": "ok", "value": 1}}}, False),
    ],
)
def test_predicates(violation, holds):
    made = [MadeCall(tool, {}, None) for tool in "ab"]
    trace = [Exchange("Hi", made, fields={"ok": True}, text="It is 125.")]
    assert shows_symptom(FaultSymptom.model_validate(violation), trace) is holds
