"""Score a suite of tests by mutation testing, without calling a model.

A simulated agent that follows the spec's decision tree should pass every test. Each mutant, which
is that agent with one mistake, should fail at least one. A mutant is:

- killed, if a test fails it;
- equivalent, if its mistake never changes what it does;
- a survivor, if it behaves wrongly and no test notices, which shows a gap in the suite;
- undecided, if a limit on work was reached first.

A spec (the YAML file that says what an LLM agent must do) may have a decision tree: nodes at which
the agent calls tools, joined by branches with conditions such as `days_late > 14`. Hidden tests are
those that are kept from the model that revises the agent's prompt.
"""

import random
from collections import defaultdict
from dataclasses import dataclass

from failfirst.prompt.simulating.agent import Mistake
from failfirst.prompt.simulating.conversation import Simulator
from failfirst.prompt.simulating.differences import MutantComparer
from failfirst.prompt.simulating.mutants import list_mistakes
from failfirst.prompt.spec.model import Spec
from failfirst.prompt.spec.tree import DecisionTree
from failfirst.prompt.suite.model import Expect, PromptTest, Suite, Turn
from failfirst.runs.prompt_record import Simulation, Survivor

MAX_STEPS = 150_000
"""Nodes that mutants may enter in tests. Past this, the remaining mutants are not tried."""


@dataclass(frozen=True)
class _PassedTest:
    """A test that the agent that follows the tree passes, and how many nodes that takes."""

    test: PromptTest
    steps: int


def score_suite(spec: Spec, suite: Suite) -> Simulation:
    """Run the suite against the simulated agent and its mutants. The spec must have a tree."""
    tree = DecisionTree(spec)
    simulator = Simulator(tree, suite)
    passed_at: dict[str | None, list[_PassedTest]] = defaultdict(list)
    failed, not_simulated = {}, []
    for test in sorted(suite.tests, key=lambda test: test.hidden):
        if not test.is_fixed_script:
            not_simulated.append(test.id)
            continue
        run = simulator.follow(test)
        if run.failures:
            test = _without_details(test)
            run = simulator.follow(test)
        if run.guessed or not run.walk.is_specified:
            not_simulated.append(test.id)
        elif run.failures:
            failed[test.id] = str(run.failures[0])
        else:
            for node in (None, *dict.fromkeys(run.walk.nodes)):
                passed_at[node].append(_PassedTest(test, len(run.walk.nodes)))
    score = Simulation(passed=len(passed_at[None]), failed=failed, not_simulated=not_simulated)
    return _try_mutants(simulator, passed_at, score) if score.passed else score


def _try_mutants(
    simulator: Simulator, passed_at: dict[str | None, list[_PassedTest]], score: Simulation
) -> Simulation:
    """Run each mutant against the tests, and return `score` with the outcomes added.

    `passed_at` lists, for each node, the tests that go through it and that the correct agent
    passes. Under None it lists all that the correct agent passes.
    """
    comparer, steps = MutantComparer(simulator.tree, simulator.possible), 0
    mistakes: list[Mistake] = list(list_mistakes(simulator.tree))
    # If the work runs out, those that were tried are a fair sample.
    random.Random(0).shuffle(mistakes)
    killed = by_hidden = equivalent = 0
    survivors = []
    undecided = []
    for mistake in mistakes:
        if steps > MAX_STEPS:
            undecided.append(mistake.description)
            continue
        for candidate in passed_at[mistake.node]:
            steps += candidate.steps
            if simulator.catches(candidate.test, mistake):
                killed += 1
                if candidate.test.hidden:  # visible tests are tried first, so none of them did
                    by_hidden += 1
                break
        else:
            comparison = comparer.compare(mistake)
            if comparison.status == "differs":
                survivors.append(Survivor(mistake=mistake.description, when=comparison.situation))
            elif comparison.status == "equivalent":
                equivalent += 1
            else:
                undecided.append(mistake.description)
    outcomes = {
        "killed": killed,
        "killed_by_hidden": by_hidden,
        "survived": sorted(survivors, key=lambda survivor: survivor.mistake),
        "equivalent": equivalent,
        "undecided": sorted(undecided),
    }
    return score.model_copy(update=outcomes)


def _without_details(test: PromptTest) -> PromptTest:
    """Keep only a test's demands on which tools are called and on what is decided.

    A test that was not derived has ids, amounts and phrases that the tree cannot know.
    """

    def outline(expect: Expect) -> Expect:
        calls = [c for c in expect.calls if c.times != 0 or not c.arguments]
        return Expect(
            calls=[
                c.model_copy(update={"arguments": {}, "times": None}) if c.arguments else c
                for c in calls
            ],
            may_call=[call.model_copy(update={"arguments": {}}) for call in expect.may_call],
            never=[call for call in expect.never if not call.arguments],
            **expect.model_dump(include={"order", "no_other_calls", "max_calls", "decision"}),
        )

    turns = [Turn(say=turn.say, expect=outline(turn.expect)) for turn in test.user]
    return test.model_copy(update={"user": turns, "expect": outline(test.expect)})
