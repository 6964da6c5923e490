"""A check for regressions: does any test fail with the whole patch, and did it fail before?

"Before" is on the base, the code without the patch. Results come from the outcome table, which has
a row for each test, and also one for each file or class that had an error of its own. A `Cell`
holds one row's results on the base, or on the patched code.
"""

import re
from collections.abc import Iterator

from failfirst.errors import SetupError
from failfirst.judge.checks.context import CheckContext
from failfirst.judge.findings import Finding, Note, Topic
from failfirst.judge.outcomes import is_within
from failfirst.judge.table.cells import Cell, Result
from failfirst.judge.table.comparison import Comparison
from failfirst.judge.table.reading import SuiteTest, read_failing_test
from failfirst.judge.table.runs import BASE, Purpose


def check_suite(context: CheckContext) -> Iterator[Finding]:
    """Yield a note for each test that fails with the patch, and one if the suite did not finish."""
    comparison = context.comparison
    for note in read_suite(comparison):
        yield note
        if note.topic is Topic.COULD_NOT_RUN and not context.has_time_limit:
            if error := _hides_the_change(context, note):
                yield error
    if not context.has_time_limit and not comparison.table.ran_whole_suite(comparison.patched):
        detail = "The suite did not run to its end: its tests keep ending the process, or the run."
        yield Note(Topic.NOT_PROVABLE, "the suite", detail)
    if problem := _compile_error(comparison):
        detail = f"With the patch, the suite does not compile. {problem}"
        yield Note(Topic.NOT_PROVABLE, "the suite", detail)


def _compile_error(comparison: Comparison) -> str | None:
    """Describe the first thing that does not compile with the whole patch. That it did not compile
    before is no excuse: the project's own command would run none of the tests built with it."""
    for run in comparison.table.runs(comparison.patched, Purpose.IN_ORDER):
        for error in run.errors:
            if error.is_compile_error:
                return f"{error.where}: {error.summary}"
        for test, outcome in run.results.outcomes.items():
            if outcome.failure and outcome.failure.is_compiled_alone:
                continue
            if outcome.failure and outcome.failure.is_compile_error:
                return f"{test}: {outcome.failure.headline}"
    return None


def read_suite(comparison: Comparison) -> Iterator[Note]:
    """Yield a note for each row that has failed with the whole patch."""
    table, patched = comparison.table, comparison.patched
    reported_as_new = {
        test
        for test_set in comparison.test_sets
        if test_set.after == patched
        for test in comparison.tests_of(test_set)
    }
    rows = dict.fromkeys([*table.not_passing(patched), *comparison.gone])
    failing = [row for row in rows if table.cell(patched, row).count(Result.FAILS)]
    tests = [row for row in failing if not table.is_error_row(row)]
    for row in failing:
        if table.is_error_row(row) and any(is_within(test, row) for test in tests):
            continue  # the tests that it keeps from running are reported
        note = _note(row, comparison.on_base(row), table.cell(patched, row))
        if row not in reported_as_new or (
            note.topic is Topic.BROKEN and comparison.former(row) in table.suite(BASE)
        ):
            yield note


def _note(row: str, base: Cell, patched: Cell) -> Note:
    """Say whether the patch is to blame for a failure, from how the test ends on both trees."""
    match read_failing_test(base, patched):
        case SuiteTest.BROKEN if base.result is Result.SKIPPED:
            return Note(Topic.BROKEN, row, f"{patched.description} (it did not run before)")
        case SuiteTest.BROKEN if patched.depends_on_order:
            return Note(Topic.BROKEN, row, f"{patched.description} (only after other tests)")
        case SuiteTest.BROKEN:
            return Note(Topic.BROKEN, row, patched.description)
        case SuiteTest.NEWLY_FLAKY:
            detail = f"{patched.tally()}, and never failed before; it {patched.description}"
            return Note(Topic.FLAKY, row, detail)
        case SuiteTest.FAILED_BEFORE if patched.worst and patched.worst.does_not_load:
            return Note(Topic.COULD_NOT_RUN, row, patched.description)
        case SuiteTest.FAILED_BEFORE:
            return Note(Topic.FAILING_BEFORE, row)
        case SuiteTest.FLAKY_BEFORE:
            return Note(Topic.FLAKY_BEFORE, row)


def _hides_the_change(context: CheckContext, unloadable: Note) -> SetupError | None:
    """Return an error if tests that cannot run here mention something that the patch changes."""
    paths = [path for path in context.base.paths if is_within(path, unloadable.subject)]
    words = {word for path in paths for word in re.findall(r"\w+", context.base.text(path))}
    source, edits = context.language.source, context.patch.source_edits
    names = sorted(name for edit in edits for name in source.changed_names(edit) if name in words)
    if not names:
        return None
    return SetupError(
        f"{unloadable.subject} tests `{names[0]}`, which the patch changes. With or without the "
        f"patch, it {unloadable.detail}",
        f"{context.language.tests.set_up_advice(unloadable.detail)} To judge the patch without "
        "those tests, leave them out of --test-command.",
    )
