"""Does the test command fail although no test does?

A coverage threshold can do that, and so can a hook at the end of the session, or a wrong reference
count that crashes the process as it shuts down.

`BASE` is the code without the patch. A test set's `before` and `after` have its tests without and
with the patch's source, and a witness is a test that fails on the first and passes on the second.
"""

from collections.abc import Iterator
from dataclasses import replace

from failfirst.judge.checks.context import CheckContext
from failfirst.judge.checks.fail_first import tests_that_show_the_fix
from failfirst.judge.findings import Note, Topic
from failfirst.judge.table.runs import BASE, Purpose, Run

_CRASHES_ON_EXIT = "runs to its end, and then the interpreter crashes"


def check_exit_status(context: CheckContext) -> Iterator[Note]:
    """Yield a note if, only with the patch, the test process crashes as it ends or the suite's
    command fails with no failing test. Either must happen twice."""
    comparison, table = context.comparison, context.comparison.table
    for test_set in comparison.test_sets:
        before, after = (
            [
                run.results.crashes_on_exit
                for run in table.runs(tree, Purpose.ALONE)
                if run.request.canary
            ]
            for tree in (test_set.before, test_set.after)
        )
        witnesses = tests_that_show_the_fix(comparison, test_set)
        if witnesses and sum(after) > 1 and not any(before):
            yield Note(Topic.STILL_FAILING, witnesses[0], _CRASHES_ON_EXIT)

    for run in table.runs(comparison.patched, Purpose.IN_ORDER):
        if run.request.is_first_try and (problem := _problem(run)):
            on_base = context.runs.run_aside(BASE, run.request)
            was_fine = on_base.results.process.exit_code == 0 or not on_base.results.outcomes
            if run.results.crashes_on_exit:
                was_fine = not on_base.results.crashes_on_exit
            if was_fine and _problem(
                context.runs.run_aside(run.tree, replace(run.request, seed=1))
            ):
                yield Note(Topic.BROKEN, ", ".join(run.request.files[:3]) or "the suite", problem)


def _problem(run: Run) -> str | None:
    """Say how a run failed apart from its tests. None if it did not."""
    results = run.results
    if results.crashes_on_exit:
        return _CRASHES_ON_EXIT
    if run.fails_with_no_red_test:
        code = results.process.exit_code
        return f"exits with code {code}, although no test fails: {results.exit_summary}"
    return None
