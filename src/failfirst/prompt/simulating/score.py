"""Scores a suite: the agent that follows the tree must pass it, and each mutant must fail it."""

import random
from collections import defaultdict
from dataclasses import dataclass

from failfirst.prompt.simulating.agent import Mistake
from failfirst.prompt.simulating.conversation import TestPlayer
from failfirst.prompt.simulating.differences import Comparer
from failfirst.prompt.simulating.mutants import list_mistakes
from failfirst.prompt.spec.model import Spec
from failfirst.prompt.spec.tree import Tree
from failfirst.prompt.suite.model import Expect, PromptTest, Suite, Turn
from failfirst.runs.prompt_record import Simulation, Survivor

MAX_STEPS = 150_000
"""Nodes that mutants may enter in tests. Past this, the remaining mutants are not tried."""


@dataclass(frozen=True)
class _Passed:
    """A test that the agent that follows the tree passes, and how many nodes that takes."""

    test: PromptTest
    steps: int


def score_suite(spec: Spec, suite: Suite) -> Simulation:
    """Run the suite against the simulated agent and its mutants. The spec must have a tree."""
    tree = Tree(spec)
    player = TestPlayer(tree, suite)
    passed_at: dict[str | None, list[_Passed]] = defaultdict(list)
    failed, not_simulated = {}, []
    for test in sorted(suite.tests, key=lambda test: test.hidden):
        if not test.is_fixed_script:
            not_simulated.append(test.id)
            continue
        sample = player.follow(test)
        if sample.misses:
            test = _without_details(test)
            sample = player.follow(test)
        if sample.guessed or not sample.walk.is_specified:
            not_simulated.append(test.id)
        elif sample.misses:
            failed[test.id] = str(sample.misses[0])
        else:
            for node in (None, *dict.fromkeys(sample.walk.nodes)):
                passed_at[node].append(_Passed(test, len(sample.walk.nodes)))
    score = Simulation(passed=len(passed_at[None]), failed=failed, not_simulated=not_simulated)
    return _try_mutants(player, passed_at, score) if score.passed else score


def _try_mutants(
    player: TestPlayer, passed_at: dict[str | None, list[_Passed]], score: Simulation
) -> Simulation:
    """Return the score with each mutant's fate added. `passed_at` lists tests by node."""
    comparer, steps = Comparer(player.tree, player.possible), 0
    mistakes: list[Mistake] = list(list_mistakes(player.tree))
    # If the work runs out, those that were tried are a fair sample.
    random.Random(0).shuffle(mistakes)
    killed, by_hidden, equivalent, survivors, undecided = 0, 0, 0, [], []
    for mistake in mistakes:
        if steps > MAX_STEPS:
            undecided.append(mistake.description)
            continue
        for candidate in passed_at[mistake.node]:
            steps += candidate.steps
            if player.catches(candidate.test, mistake):
                killed += 1
                by_hidden += candidate.test.hidden
                break
        else:
            finding = comparer.compare(mistake)
            if finding.status == "differs":
                survivors.append(Survivor(mistake=mistake.description, when=finding.situation))
            elif finding.status == "equivalent":
                equivalent += 1
            else:
                undecided.append(mistake.description)
    fates = {
        "killed": killed,
        "killed_by_hidden": by_hidden,
        "survived": sorted(survivors, key=lambda survivor: survivor.mistake),
        "equivalent": equivalent,
        "undecided": sorted(undecided),
    }
    return score.model_copy(update=fates)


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
