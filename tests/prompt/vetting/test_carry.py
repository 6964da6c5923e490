"""Deciding which tests of an old spec still hold for its new version."""

import pytest
from specs import make_spec, node, validate_tests

from failfirst.prompt import example
from failfirst.prompt.spec.loading import load_spec
from failfirst.prompt.suite.from_spec import suite_setup
from failfirst.prompt.suite.model import PromptTest
from failfirst.prompt.vetting.carry import carry_over
from failfirst.prompt.vetting.derive import derive_tests

V1, V2 = load_spec(example.SPEC), load_spec(example.SPEC_V2)
FORK = node("A", {"x": "END_YES", "otherwise": "END_NO"})


def carried(old, new, tests):
    return carry_over(old, new, suite_setup(old).model_copy(update={"tests": tests}))


def written(**parts):
    return PromptTest.model_validate({"id": "t", "user": "Hi", "expect": {"says": "a"}, **parts})


def test_only_tests_whose_outcome_changes_are_retired():
    tests = derive_tests(V1).tests
    result = carried(V1, V2, tests)
    assert set(result.retired) == {t.id for t in tests if 14 < t.given.get("days_late", 0) <= 30}
    assert "END_LATE" in result.retired["CHECK#2"]
    assert validate_tests(V2, result.held) == (result.held, [])


def test_a_citation_follows_its_branch():
    test = written(given={"gave_id": True}, cites="branch:CHECK#3")
    assert carried(V1, V2, [test]).held[0].cites == ["branch:CHECK#4"]


def test_every_test_holds_under_the_same_spec():
    tests = derive_tests(V2).tests
    assert carried(V2, V2, tests).held == tests


def test_a_written_test_goes_with_the_policy_that_it_cites():
    tests = [written(id=name, cites=f"policy:{name}") for name in ("LATE", "RESERVED")]
    assert carried(V1, V2, tests).retired == {"LATE": "It cites policy:LATE, which has changed."}


@pytest.mark.parametrize(("unsaid", "is_held"), [("", True), ("I am no member.", False)])
def test_a_new_question_is_settled_only_by_what_goes_without_saying(unsaid, is_held):
    variables = {"member": {"says": {"true": "I am a member.", "false": unsaid}}}
    start = node("NEW", {"member": "END_VIP", "otherwise": "A"})
    new = make_spec(start, FORK, overlay={"variables": variables})
    result = carried(make_spec(FORK), new, [written(given={"x": True})])
    assert bool(result.held) == is_held
    assert is_held or "which way NEW now goes, on member" in result.retired["t"]


@pytest.mark.parametrize(
    ("examples", "expect", "reason"),
    [
        ({"log": {"output": {}}}, {"says": "a"}, ""),
        ({}, {"says": "a"}, "Its path now calls `log`, which has no mock."),
        (
            {"log": {"output": {}}},
            {"says": "a", "never": "log"},
            "It forbids `log`, which NEW must call.",
        ),
    ],
)
def test_a_new_call_on_the_way(examples, expect, reason):
    tools, start = [{"name": "log"}], node("NEW", {"otherwise": "A"}, ["log"])
    new = make_spec(start, FORK, tools=tools, overlay={"examples": examples})
    result = carried(make_spec(FORK, tools=tools), new, [written(given={"x": True}, expect=expect)])
    assert result.retired.get("t", "") == reason


def test_a_leaf_that_answers_otherwise_retires_its_tests():
    old, new = (make_spec(FORK, decisions="AB", overlay={"leaves": {"END_YES": d}}) for d in "AB")
    result = carried(old, new, [written(given={"x": True}), written(id="u", given={"x": False})])
    assert result.retired == {"t": "The answer at END_YES has changed."}
