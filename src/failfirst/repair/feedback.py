"""What a repairer is told of a verdict: how tests ended, and never their code.

The repairer is the model or agent that writes a fix. The hidden tests, which judge that fix, were
written by another model (the tester) or given by the user. After a failed attempt, `loop.py` sends
the repairer the text that this file builds.
"""

from collections.abc import Iterator

from failfirst.judge.judge import JudgedPatch
from failfirst.judge.outcomes import Failure, without_case
from failfirst.languages.project import Project
from failfirst.runs.record import Repair

MAX_CHARACTERS = 6000
_MAX_TESTS = 8
# What the tester decided about an existing test that the fix breaks. These fixed sentences are sent
# in place of the tester's own words, which could give a hidden test away.
_RULINGS = {
    "stands": "A tester has read this test against the report, and it is right. Make it pass.",
    "undecided": "A tester could not update this test, so it must pass as it is.",
    "updated": "Its old version, which your copy has, asserted the bug. This is its new version.",
}


def feedback(project: Project, judged: JudgedPatch, state: Repair) -> str:
    """Return what went wrong with a patch, for the repairer to read."""
    outcomes = {ruling.test: ruling.outcome for ruling in state.old_tests}
    explanations = dict(state.explanations)
    judgement = judged.decision.judgement
    hidden = _hidden_tests(judged)
    lines = [f"Refused: {each.file}: {each.reason}" for each in judgement.tampering]
    troubles = [*judgement.still_failing, *judgement.existing.broken, *judgement.flaky]
    for trouble in troubles[:_MAX_TESTS]:
        kind = "Hidden test" if trouble.test in hidden else "Existing test"
        lines.append(f"{kind} {trouble.test} {trouble.detail}")
        if failure := hidden.get(trouble.test):
            lines += _details(project, failure)
        # A test from `check --challenge` has an anonymous name and no message, so its failure alone
        # says little. Add what its author said is wrong.
        if explanation := explanations.pop(without_case(trouble.test), None):
            lines.append(f"  Its author, who read an earlier patch, said: {explanation}")
        if outcome := outcomes.pop(without_case(trouble.test), None):
            lines.append(f"  {_RULINGS[outcome]}")
    if len(troubles) > _MAX_TESTS:
        lines.append(f"And {len(troubles) - _MAX_TESTS} more.")
    if lines and (updated := [test for test, each in outcomes.items() if each == "updated"]):
        names = ", ".join(updated)
        lines.append(f"Ignore these in your copy. They asserted the bug, and are updated: {names}")
    if judgement.witnesses and not judgement.still_failing:
        lines.insert(0, "The hidden tests that show the bug pass.")
    return "\n".join(lines or [str(judged.decision.reason)])[:MAX_CHARACTERS]


def _hidden_tests(judged: JudgedPatch) -> dict[str, Failure | None]:
    """Return the tests that the repairer cannot see, each with its failure if it has one."""
    if judged.context is None:
        return {}
    comparison, failures = judged.context.comparison, {}
    for test_set in comparison.test_sets:
        for test in comparison.tests_of(test_set) if test_set.is_given else ():
            worst = comparison.table.cell(test_set.after, test).worst
            failures[test] = worst.outcome.failure if worst and worst.outcome else None
    return failures


def _details(project: Project, failure: Failure) -> Iterator[str]:
    """Yield the rest of a failure's message, and its frames in the project's source."""
    yield from (f"  {line}" for line in failure.message[:1200].splitlines()[1:])
    yield from (f"  {line}" for line in failure.values[:1200].splitlines())
    for frame in project.for_testers.project_frames(failure)[-4:]:
        yield f"  through {frame.place}"
