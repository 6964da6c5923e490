"""A suite's score against the simulated agent and its mutants."""

import ast
from pathlib import Path

import pytest
from specs import make_spec, node, random_agent, random_desk

from failfirst.prompt import example, simulating
from failfirst.prompt.simulating import differences, score
from failfirst.prompt.simulating.choices import every_run
from failfirst.prompt.simulating.conversation import Simulator
from failfirst.prompt.simulating.differences import MutantComparer
from failfirst.prompt.simulating.message_parser import MessageParser
from failfirst.prompt.simulating.mutants import list_mistakes
from failfirst.prompt.spec.loading import load_spec
from failfirst.prompt.spec.overlay import Overlay
from failfirst.prompt.spec.tree import DecisionTree
from failfirst.prompt.suite.from_spec import suite_setup
from failfirst.prompt.suite.model import PromptTest
from failfirst.prompt.vetting.derive import derive_tests

CLAIM = make_spec(
    node("CHECK", {"insured and sick": "PAY", "otherwise": "END_NO"}),
    node("PAY", {}, ["refund"]),
    tools=[{"name": "refund"}],
    overlay={
        "variables": {
            "insured": {"says": {"true": "I am insured.", "false": "I have no cover."}},
            "sick": {"says": {"true": "I am sick.", "false": "I am well."}},
        }
    },
)


def scored(spec, tests):
    """Return the score of a suite made of these tests."""
    return score.score_suite(spec, suite_setup(spec).model_copy(update={"tests": list(tests)}))


def written(name, given, **expect):
    """Return a hand-written test, as opposed to a derived one."""
    test = {"id": name, "user": "Money back.", "given": given, "expect": expect}
    return PromptTest.model_validate(test)


@pytest.fixture(name="unfiltered")
def unfiltered_fixture(monkeypatch):
    """Keep the derived tests that the simulated agent fails, so that the score can show them."""
    monkeypatch.setattr(Simulator, "why_failed", lambda self, test: None)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.usefixtures("unfiltered")
def test_on_a_random_tree_the_right_agent_passes_and_every_wrong_one_fails(seed):
    spec = random_desk(seed)
    tests = derive_tests(spec).tests
    simulator = Simulator(DecisionTree(spec), suite_setup(spec))
    samples = [simulator.follow(test) for test in tests]
    assert [sample for sample in samples if sample.failures or sample.guessed] == []
    result = scored(spec, tests)
    assert (result.passed, result.survived, result.undecided) == (len(tests), [], [])
    assert result.killed > 0


@pytest.mark.usefixtures("unfiltered")
def test_the_right_agent_passes_on_random_trees_with_loops_and_failures():
    tried = 0
    for spec in map(random_agent, range(25)):
        simulator = Simulator(DecisionTree(spec), suite_setup(spec))
        for test in derive_tests(spec).tests:
            sample, tried = simulator.follow(test), tried + 1
            assert (sample.failures, sample.guessed) == ([], [])
    assert tried > 50


@pytest.mark.parametrize("seed", range(20, 22))
def test_a_mutant_that_a_test_catches_is_never_called_equivalent(seed):
    spec = random_desk(seed)
    tests, simulator = derive_tests(spec).tests, Simulator(DecisionTree(spec), suite_setup(spec))
    comparer = MutantComparer(simulator.tree, simulator.possible)
    caught = [
        m for m in list_mistakes(simulator.tree) if any(simulator.catches(t, m) for t in tests)
    ]
    assert {comparer.compare(mistake).status for mistake in caught} == {"differs"}


@pytest.mark.parametrize("path", [example.SPEC, example.SPEC_V2])
def test_the_examples_suite_catches_every_mutant(path):
    spec = load_spec(path)
    result = scored(spec, derive_tests(spec).tests)
    assert (result.failed, result.killed) == ({}, result.mutants)
    assert 0 < result.killed_by_hidden < result.killed


def test_a_suite_that_only_takes_each_branch_is_shown_to_be_weak():
    pays = written("pays", {"insured": True, "sick": True}, calls="refund")
    refuses = written("refuses", {"insured": False, "sick": False}, never="refund")
    missed = {each.mistake: each.when for each in scored(CLAIM, [pays, refuses]).survived}
    assert missed == {
        "reads `sick` as always true at CHECK#1": {"insured": True, "sick": False},
        "reads `insured` as always true at CHECK#1": {"insured": False, "sick": True},
        "calls refund twice at PAY": {"insured": True, "sick": True},
    }


def test_a_written_test_is_failed_followed_in_outline_or_left_out():
    both = {"insured": True, "sick": True}
    result = scored(
        CLAIM,
        [
            written("wrong", both, never="refund"),
            written("detailed", both, calls={"tool": "refund", "with": {"id": 7}}, says="sorry"),
            written("vague", {}, calls="refund"),
        ],
    )
    assert (result.passed, list(result.failed), result.not_simulated) == (1, ["wrong"], ["vague"])


@pytest.mark.parametrize(
    ("module", "limit"), [(score, "MAX_STEPS"), (differences, "MAX_LISTING_STEPS")]
)
def test_a_mutant_that_could_not_be_settled_counts_against_the_suite(monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 0)
    result = scored(CLAIM, [written("pays", {"insured": True, "sick": True}, calls="refund")])
    assert result.undecided
    assert result.killed < result.mutants


def test_the_longest_wording_is_the_one_that_is_read():
    variables = {
        "sick": {"says": {"true": "I am sick.", "false": "It is untrue that I am sick."}},
        "amount": {"says": "Pay {value}."},
    }
    parser = MessageParser(Overlay.model_validate({"variables": variables}), {"amount": [1]})
    parsed = parser.parse("It is untrue that I am sick. Pay 20.5.")
    assert (parsed.values, parsed.is_understood) == ({"sick": [False], "amount": [20.5]}, True)
    assert not parser.parse("I am sick. Thanks.").is_understood


def test_every_combination_of_choices_is_run_once():
    def run(chooser):
        first = chooser.choose("first", "abc")
        return first + (chooser.choose("second", "xy") if first != "b" else "")

    assert [result for result, _ in every_run(run)] == ["ax", "ay", "b", "cx", "cy"]


def test_the_simulation_shares_no_logic_with_the_code_that_derives_tests():
    imported = {
        statement.module.removeprefix("failfirst.prompt.")
        for path in Path(simulating.__file__).parent.glob("*.py")
        for statement in ast.walk(ast.parse(path.read_text()))
        if isinstance(statement, ast.ImportFrom)
    }
    assert "spec.tree" in imported
    assert not {name for name in imported if name.startswith("vetting")}
    assert not imported & {"spec.solver", "spec.domains", "spec.evaluation", "spec.paths"}
