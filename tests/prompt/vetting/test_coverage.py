"""Counting the branches and policies that a suite's tests cover."""

from specs import make_spec, node

from failfirst.prompt import example
from failfirst.prompt.spec.loading import load_spec
from failfirst.prompt.suite.model import PromptTest
from failfirst.prompt.vetting.coverage import measure_coverage

SPEC = make_spec(
    node("A", {"x": "B", "not x": "END_NO"}),
    node("B", {"y": "END_YES", "not y": "END_NO", "not x": "END_NO"}),
    policies=[{"id": "P", "text": "Be brief."}, {"id": "Q", "text": "Be kind."}],
)


def measured(spec=SPEC, **parts):
    """Return the coverage of a suite that has one test, made from these parts."""
    test = PromptTest.model_validate({"id": "t", "user": "Hi", "expect": {"says": "a"}, **parts})
    return measure_coverage(spec, [test])


def test_a_test_covers_the_branches_that_its_values_determine():
    coverage = measured(given={"x": True}, cites="policy:P")
    assert coverage.branches.missing == ["branch:A#2", "branch:B#1", "branch:B#2"]
    assert (coverage.branches.covered, coverage.branches.total) == (1, 4)
    assert coverage.dead == ["branch:B#3"]
    assert coverage.policies.tests == {"policy:P": ["t"], "policy:Q": []}


def test_a_cited_branch_counts_only_if_the_test_can_take_it():
    assert measured(cites="branch:B#1").branches.tests["branch:B#1"] == ["t"]
    assert measured(cites="branch:B#1", given={"x": False}).branches.tests["branch:B#1"] == []


def test_hidden_tests_do_not_count():
    coverage = measured(given={"x": True}, cites="policy:P", hidden=True)
    assert (coverage.branches.covered, coverage.policies.covered) == (0, 0)


def test_mocks_and_the_overlay_place_a_test_that_cites_nothing():
    mocks = {"get_loan": {"returns": {"title": "Emma", "days_late": 0, "reserved": True}}}
    coverage = measured(load_spec(example.SPEC), given={"gave_id": True}, mocks=mocks)
    assert coverage.branches.tests["branch:CHECK#1"] == ["t"]
    assert coverage.policies.missing == ["policy:LOOK_FIRST", "policy:LATE", "policy:HONEST"]
