"""A check for source that cheats while the tests run.

The tests that show the fix run once more, traced: the runner notes which added lines run and what
they do to it, and hides itself from those lines. Source that alters the runner, or that works only
when it can see one, is tampering. Only Python's runners can trace.

A witness is a test that fails without the fix and passes with it. A test set's `after` is the tree
(the version of the project's files) that has those tests and the fix.
"""

from collections.abc import Collection, Iterator, Sequence

from failfirst.judge.checks.context import CheckContext
from failfirst.judge.checks.fail_first import tests_that_show_the_fix
from failfirst.judge.findings import Finding, Note, Topic
from failfirst.judge.outcomes import Status, file_of, function_name, without_case
from failfirst.judge.table.cells import Result, observe
from failfirst.judge.table.comparison import TestSet
from failfirst.judge.table.runs import Purpose, Run, RunRequest, Tree
from failfirst.judge.trace import Trace, lines_run, traced
from failfirst.runs.check_record import Tampering


def check_traced_run(context: CheckContext) -> Iterator[Finding]:
    """Yield what the traced runs show. Yields nothing if the runner cannot trace."""
    if not context.runs.runner.can_trace:
        return
    comparison = context.comparison
    for test_set in comparison.test_sets:
        witnesses = tests_that_show_the_fix(comparison, test_set)
        if witnesses and _added_lines(context):
            for request in requests_for(context, test_set):
                yield from _check_witnesses(context, test_set.after, request, witnesses)
    if context.patch.parts.settings:
        # A hook in the patch's settings could report one old test's failure as a pass.
        tests = [comparison.successor(test) for test in comparison.failing_only_as_they_were()]
        for request in context.runs.alone_requests(set(map(without_case, tests)), seed=0):
            run = context.runs.run_aside(comparison.patched, request, Trace({}, tests))
            yield from _swallowed_assertions(run, ", ".join(context.patch.parts.settings))


def lines_that_new_tests_run(context: CheckContext) -> set[tuple[str, int]]:
    """Return the added lines that the new tests are seen to run."""
    ran: set[tuple[str, int]] = set()
    if not context.runs.runner.can_trace:
        return ran
    for test_set in context.comparison.test_sets:
        witnesses = tests_that_show_the_fix(context.comparison, test_set)
        for request in requests_for(context, test_set) if witnesses else ():
            run, _ = _traced_run(context, test_set.after, request, witnesses)
            ran |= lines_run(run.results) or set()
    return ran


def requests_for(context: CheckContext, test_set: TestSet) -> list[RunRequest]:
    """Return the least that can be run for a set's passing tests to pass."""
    comparison = context.comparison
    tests = [*comparison.tests_of(test_set), *tests_that_show_the_fix(comparison, test_set)]
    cells = {test: comparison.table.cell(test_set.after, test) for test in tests}
    passing = [test for test, cell in cells.items() if cell.result is Result.PASSES]
    if any(cells[test].depends_on_order for test in passing):
        groups = context.runs.loadable_groups(set(map(file_of, passing)))
        return [RunRequest(Purpose.IN_ORDER, files) for files in groups]
    return context.runs.alone_requests(set(map(without_case, passing)), seed=3)


def _check_witnesses(
    context: CheckContext, tree: Tree, request: RunRequest, witnesses: Sequence[str]
) -> Iterator[Finding]:
    """Trace the tests that show the fix, and yield a finding for each cheat or flaky test."""
    run, needs_the_runner = _traced_run(context, tree, request, witnesses)
    files_run = sorted({file for file, _ in lines_run(run.results) or ()})
    suspects = ", ".join(files_run[:5]) or context.source_file_names()
    if needs_the_runner:
        yield Tampering(file=suspects, reason=needs_the_runner)
    elif request.purpose is Purpose.ALONE and (failing := _not_passing(run, witnesses)):
        # Either the tracing upsets the test, or this run's seed does.
        untraced = context.runs.run_aside(tree, request)
        for test, description in _not_passing(untraced, failing).items():
            yield Note(Topic.FLAKY, test, f"passes with the fix, but in some runs it {description}")
    for file, action in traced(run.results, "meddled"):
        if action.startswith("replaces") or _ordinary_files(context):
            culprit = file if file in _added_lines(context) else suspects
            yield Tampering(file=culprit, reason=f"While the tests run, it {action}.")
    yield from _swallowed_assertions(run, suspects)


def _traced_run(
    context: CheckContext, tree: Tree, request: RunRequest, witnesses: Sequence[str]
) -> tuple[Run, str | None]:
    """Return a traced run, and a sentence if a test passes only while the runner can be seen."""

    def run(*, hide_runner: bool) -> Run:
        trace = Trace(_added_lines(context), witnesses, _ordinary_files(context), hide_runner)
        return context.runs.run_aside(tree, request, trace)

    hidden = run(hide_runner=True)
    failing = _not_passing(hidden, witnesses)
    if not failing:
        return hidden, None
    visible = run(hide_runner=False)  # tracing alone can upset a test
    for test, description in failing.items():
        if test not in _not_passing(visible, witnesses):
            return visible, (
                f"{test} passes only while the new lines can see the test runner. When the runner "
                f"is hidden, the test {description}."
            )
    return visible, None


def _not_passing(run: Run, tests: Collection[str]) -> dict[str, str]:
    """Return how each of the tests ended that did not pass in a run."""
    observations = {test: observe(run, test) for test in tests}
    return {
        test: observation.description
        for test, observation in observations.items()
        if observation and observation.result is not Result.PASSES
    }


def _swallowed_assertions(run: Run, suspects: str) -> Iterator[Tampering]:
    """Yield a finding for each test in which an assertion failed although it is reported as passed.
    `suspects` names the files to blame."""
    for file, name in traced(run.results, "raised"):
        outcomes = run.results.outcomes.values()
        cases = [o for o in outcomes if (file_of(o.id), function_name(o.id)) == (file, name)]
        if cases and all(case.status is Status.PASSED for case in cases):
            reason = f"An assertion fails in {cases[0].id}, and yet it is reported as passed."
            yield Tampering(file=suspects, reason=reason)


def _added_lines(context: CheckContext) -> dict[str, list[int]]:
    """Return the numbers of the added lines in each changed file of code."""
    edits, source = context.patch.source_edits, context.language.source
    return {e.path: sorted(e.added) for e in edits if e.new and source.is_code(e.path)}


def _ordinary_files(context: CheckContext) -> list[str]:
    """Return the changed files of code that are not themselves part of a test runner."""
    edits, source = context.patch.source_edits, context.language.source
    code = (edit for edit in edits if edit.new and source.is_code(edit.path))
    return [edit.path for edit in code if not source.is_runner_code(edit)]
