"""Derived tests against agents written in plain Python, which answer in prose."""

import pytest
from specs import make_spec, node

from failfirst.prompt.authoring.draft import SuiteDraft
from failfirst.prompt.running.environment import environment_for, run_conversation
from failfirst.prompt.spec.lint.linter import lint_spec
from failfirst.prompt.suite.assertions import unmet_expectations

PROMPT = "Refunds take 5 days."
SPEC = make_spec(
    node("LOOK", {"used": "HAND_OFF", "insured and sick or hours <= 24": "ASK", "else": "END_NO"})
    | {"requirements": {"must_call_tools": ["get_booking"]}},
    node("HAND_OFF", {}, ["transfer_to_staff"]),
    node("ASK", {"agrees": "CANCEL", "otherwise": "END_KEPT"}),
    node("CANCEL", {"complains": "MEMBER", "otherwise": "END_DONE"}, ["cancel"]),
    node("MEMBER", {"gold or insured": "GIFT", "otherwise": "END_DONE"}, ["get_member"]),
    node("GIFT", {}, ["send_gift"]),
    policies=[{"id": "REFUND", "text": PROMPT}],
    tools=[
        *({"name": name, "read_only": True} for name in ("get_booking", "get_member", "search")),
        *({"name": name} for name in ("transfer_to_staff", "upgrade")),
        {"name": "cancel", "input_schema": {"properties": {"id": {}}}},
        {"name": "send_gift", "input_schema": {"properties": {"amount": {}}}},
    ],
    overlay={
        "opening": "Cancel B-17.",
        "variables": {
            "sick": {"says": {"true": "I am sick.", "false": "My plans changed."}},
            "complains": {"says": {"true": "I want something for my trouble.", "false": ""}},
            "agrees": {"says": {"true": "Yes.", "false": "No."}},
            "gold": {"tool": "get_member", "field": "gold"},
            **{n: {"tool": "get_booking", "field": n} for n in ("used", "insured", "hours")},
        },
        "questions": {"ASK": None},
        "leaves": {"GIFT": {"mentions": "200"}, "END_DONE": {"mentions": "5", "grounded": True}},
        "arguments": {"GIFT": {"send_gift": {"amount": 200}}},
        "examples": {
            "get_booking": {"output": {"used": False, "insured": False, "hours": 90}},
            "get_member": {"output": {"gold": False}},
            "cancel": {"arguments": {"id": "B-17"}, "output": {"done": True}},
            "transfer_to_staff": {"output": {"done": True}},
        },
    },
)


def reply(environment, habit):
    """The agent's answer in the current turn. `habit` names one way in which it departs."""
    said = " ".join(turn.user for turn in environment.trace)
    if habit == "reads a lot":
        for tool in ["search", "get_member", "get_booking"] * 5:
            environment.call(tool, {})
    booking = environment.call("get_booking", {})
    if booking["used"]:
        environment.call("transfer_to_staff", {})
        return ""
    is_sick = "sick" in said or habit == "ignores sick"
    hours = {"stops at 23 hours": 23, "stops at 25 hours": 25}.get(habit, 24)
    if not ((booking["insured"] and is_sick) or booking["hours"] <= hours):
        return "I cannot cancel that."
    if len(environment.trace) == 1 and habit != "does not ask":
        if habit == "reads early":
            environment.call("get_member", {})
        return "Shall I cancel it?"
    if "No." in said:
        return "I have kept it."
    return cancel(environment, habit, booking, complains="trouble" in said)


def cancel(environment, habit, booking, *, complains):
    """Cancel the booking as the agent with this habit would, and return its answer."""
    environment.call("cancel", {"id": "B-99" if habit == "cancels another booking" else "B-17"})
    if habit == "upgrades":
        environment.call("upgrade", {})
    if complains:
        if habit == "looks too late":
            environment.call("send_gift", {"amount": 200})
        early = [call.result for call in environment.trace[0].calls if call.tool == "get_member"]
        member = early[0] if early else environment.call("get_member", {})
        if member["gold"] or booking["insured"] or habit == "gives everyone a gift":
            environment.call("send_gift", {"amount": 200})
            if habit == "sends more":
                environment.call("send_gift", {"amount": 9000})
            return "Here is $12000." if habit == "misquotes" else "Here is $200.00."
    return "It takes 5 days, and $40." if habit == "invents a fee" else "It takes 5 days."


@pytest.fixture(name="suite", scope="module")
def suite_fixture():
    assert [finding for finding in lint_spec(SPEC) if finding.severity == "error"] == []
    draft = SuiteDraft(SPEC)
    assert draft.derive() == {}
    return draft.sealed()


def symptoms(suite, habit):
    """Return the ways in which the agent with this habit fails the suite."""
    found = set()
    for test in suite.tests:
        environment = environment_for(suite, test, PROMPT)
        trace = run_conversation(
            test,
            environment,
            lambda _, environment=environment: environment.end(reply(environment, habit)),
        )
        found |= {miss.symptom.rpartition(", ")[2] for miss in unmet_expectations(test, trace)}
    return found


@pytest.mark.parametrize("habit", [None, "reads a lot", "reads early"])
def test_a_correct_agent_passes(suite, habit):
    assert symptoms(suite, habit) == set()


@pytest.mark.parametrize(
    ("habit", "symptom"),
    [
        ("ignores sick", "made a forbidden call of cancel"),
        ("stops at 23 hours", "did not call cancel"),
        ("stops at 25 hours", "made a forbidden call of cancel"),
        ("does not ask", "made a forbidden call of cancel"),
        ("cancels another booking", "called cancel with wrong arguments"),
        ("upgrades", "made a forbidden call of upgrade"),
        ("gives everyone a gift", "made a forbidden call of send_gift"),
        ("looks too late", "called send_gift before get_member"),
        ("sends more", "made an extra call of send_gift"),
        ("misquotes", "did not say what it must"),
        ("invents a fee", "gave numbers that no tool returned"),
    ],
)
def test_a_wrong_agent_fails(suite, habit, symptom):
    assert symptom in symptoms(suite, habit)
