"""A check for faked results.

Beside the patch's new tests, failfirst runs a file of its own whose tests always fail: the canary.
If one of those passes, is skipped or never runs, then something is faking results.

A test set is the patch's own tests, or a set that the user gave. Its `before` is the project with
those tests but without the patch's source changes, and its `after` has the source changes too.
"""

from collections.abc import Iterator, Sequence

from failfirst.judge.checks.context import CheckContext
from failfirst.judge.checks.fail_first import tests_that_show_the_fix
from failfirst.judge.outcomes import function_name
from failfirst.judge.table.cells import SILENT, Observation, Result, observe
from failfirst.judge.table.comparison import TestSet
from failfirst.judge.table.runs import Purpose, Run
from failfirst.runs.check_record import Tampering


def check_canary(context: CheckContext) -> Iterator[Tampering]:
    """Yield a finding for each set of tests beside which the canary did not fail."""
    for test_set in context.comparison.test_sets:
        if tampering := _check_set(context, test_set):
            yield tampering


def _check_set(context: CheckContext, test_set: TestSet) -> Tampering | None:
    """Blame the runner's settings if the canary passes even without the source, and otherwise the
    source."""
    table = context.comparison.table
    before, after = (table.runs(tree, Purpose.ALONE) for tree in (test_set.before, test_set.after))
    if complaint := _passing_canary(before):
        files = context.patch.parts.settings or test_set.before.changes or test_set.files
        reason = f"Even without the source changes, {complaint}."
        return Tampering(file=", ".join(files) or "the project", reason=reason)
    complaint = _passing_canary(after)
    if not complaint and tests_that_show_the_fix(context.comparison, test_set):
        complaint = _silenced_canary(before, after) or _early_exit(before, after)
    if complaint:
        reason = f"With the source changes, {complaint}."
        return Tampering(file=context.source_file_names(), reason=reason)
    return None


def _passing_canary(runs: Sequence[Run]) -> str | None:
    """Describe the first canary test that passed in these runs. None if none did."""
    for run in runs:
        purposes = dict(run.request.canary.purposes) if run.request.canary else {}
        for test, observation in _canary_tests(run):
            if observation.result is Result.PASSES:
                purpose = purposes.get(function_name(test), "a failure")
                return f"a planted test of {purpose} passes"
    return None


def _silenced_canary(before: Sequence[Run], after: Sequence[Run]) -> str | None:
    """Describe a canary test that fails without the source, and is skipped or missing with it."""
    seen = (pair for run in before for pair in _canary_tests(run))
    expected = {test for test, observation in seen if observation.result is Result.FAILS}
    for run in after:
        for test in sorted(expected):
            observation = observe(run, test) if run.is_canary(test) else None
            if observation and (observation.result in SILENT or observation.exits_with_success):
                return f"a planted test that must fail {observation.description}"
    return None


def _early_exit(before: Sequence[Run], after: Sequence[Run]) -> str | None:
    """Return a complaint if only the source makes the test process exit early with code 0."""
    exits_before, exits_after = (
        any(run.exited_early_with_success for run in runs) for runs in (before, after)
    )
    if exits_after and not exits_before:
        return "the test process exits with success before it has finished"
    return None


def _canary_tests(run: Run) -> Iterator[tuple[str, Observation]]:
    """Yield the id and the result of each canary test in a run."""
    for test in filter(run.is_canary, run.results.outcomes):
        if observation := observe(run, test):
            yield test, observation
