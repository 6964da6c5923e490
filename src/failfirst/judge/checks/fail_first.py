"""The main check: do the new tests fail without the patch's source, and pass with it?

A test that does so every time shows the fix, and is recorded as a `Witness`. `proven` needs at
least one. A set of tests is either the patch's own or one that the user gave.

A set's `before` tree is the base (the code without the patch) plus the set's tests. Its `after`
tree has the patch's source too. A `Cell` holds all the results of one test on one tree. A sealed
test is one that `failfirst repro` has already shown to fail for the reported reason.
"""

import re
from collections.abc import Iterator

from failfirst.errors import InputError, SetupError
from failfirst.judge.checks.context import CheckContext
from failfirst.judge.checks.silencing import faked_by_source
from failfirst.judge.edits import Edit
from failfirst.judge.evidence import TestOrigin, evidence_of
from failfirst.judge.findings import Finding, Note, Topic
from failfirst.judge.outcomes import case_of, file_of, without_case
from failfirst.judge.table.cells import Cell, Result
from failfirst.judge.table.comparison import Comparison, TestSet
from failfirst.judge.table.reading import NewTest, read_new_test
from failfirst.runs.check_record import Witness


def check_fail_first(context: CheckContext) -> Iterator[Finding]:
    """Yield a witness or a note for each new test, and a note for each test file of the patch that
    the project's runner does not collect."""
    for test_set in context.comparison.test_sets:
        yield from _check_set(context, test_set)
    table, patched = context.comparison.table, context.comparison.patched
    in_suite = {*map(file_of, table.suite(patched)), *table.load_errors(patched)}
    for path in context.patch.parts.test_files:
        if path not in in_suite and "." not in in_suite:
            yield Note(Topic.NOT_IN_SUITE, path)


def tests_that_show_the_fix(comparison: Comparison, test_set: TestSet) -> list[str]:
    """Return the tests, new or old, that always fail without the source and pass with it."""
    tests = [*comparison.tests_of(test_set), *comparison.old_tests_that_fail_first(test_set)]
    showing = [test for test in tests if _read(comparison, test_set, test) is NewTest.SHOWS_FIX]
    return _without_parents(showing)


def _without_parents(tests: list[str]) -> list[str]:
    """Leave out each function that one of these subtests belongs to, as the subtest says more."""
    parents = {without_case(test) for test in tests if case_of(test)}
    return [test for test in tests if test not in parents]


def require_runnable_tests(context: CheckContext) -> None:
    """Raise an error for a new test that cannot run on either side, and so says nothing."""
    comparison, reader, patch = context.comparison, context.language.tests, context.patch.whole
    for test_set in comparison.test_sets:
        for test in comparison.tests_of(test_set):
            before, after = (cell.worst for cell in _cells(comparison, test_set, test))
            if before is None or after is None or after.result is Result.PASSES:
                continue
            if before.result is after.result is Result.ABSENT and test in test_set.named:
                if test_set.oracle is None:  # a sealed test is known to exist
                    raise InputError(
                        f"The runner finds no test {test}.",
                        "Name it as path::name or path::Class::name, from the checkout's root.",
                    )
            library = reader.missing_dependency(
                after.description, {**patch, **after.run.tree.changes}
            )
            failed_on_base = comparison.on_base(test).result is Result.FAILS and not after.error
            if library and before.description == after.description and not failed_on_base:
                raise SetupError(
                    f"{test} needs `{library}`, which the project's environment does not have.",
                    reader.set_up_advice(after.description),
                )
            if after.error and before.does_not_load and after.does_not_load:
                if not reader.comes_from_project(after.error, patch):
                    advice = reader.set_up_advice(after.error.summary)
                    raise SetupError(
                        f"{file_of(test)} does not load, with or without the patch's source: "
                        f"{after.error.summary}",
                        f"If the file has a mistake, correct it. {advice}",
                    )


def _check_set(context: CheckContext, test_set: TestSet) -> Iterator[Finding]:
    """Yield the findings for one set of tests."""
    comparison = context.comparison
    witnesses = tests_that_show_the_fix(comparison, test_set)
    for test in witnesses:
        yield _witness(context, test_set, test)
    tests = comparison.tests_of(test_set)
    failing = [t for t in tests if comparison.table.cell(test_set.after, t).result is Result.FAILS]
    fail_through_subtests = set(failing).difference(_without_parents(failing))
    for test in tests:
        if test in fail_through_subtests:
            continue
        if finding := _finding(context, test_set, test, has_witness=bool(witnesses)):
            yield finding
    if test_set.is_given and not witnesses:
        names = ", ".join(tests[:3]) or "the patch of --tests adds or changes no test"
        yield Note(Topic.NOT_PROVABLE, names, f"No given test fails without the patch: {names}.")


def _finding(
    context: CheckContext, test_set: TestSet, test: str, *, has_witness: bool
) -> Finding | None:
    """Return the finding for a new test that does not show the fix. None if there is nothing to
    say. `has_witness` says that another test of the set shows it."""
    comparison = context.comparison
    before, after = _cells(comparison, test_set, test)
    reading = read_new_test(before, after)
    if reading in (NewTest.STILL_FAILS, NewTest.SILENCED):
        was_the_same = before.description == after.description
        if not was_the_same and (tampering := faked_by_source(context, test, before, after)):
            return tampering
    match reading:
        case NewTest.PASSES_ANYWAY:
            return Note(Topic.PASSES_ANYWAY, test)
        case NewTest.SKIPPED:
            return Note(Topic.SKIPPED, test)
        case NewTest.VARIES_WITHOUT_FIX if has_witness:
            return Note(Topic.FLAKY_BEFORE, test)  # the fix may be what cures it
        case NewTest.FLAKY | NewTest.VARIES_WITHOUT_FIX:
            detail = f"{after.tally()} with the fix, and {before.tally()} without it"
            return Note(Topic.FLAKY, test, detail)
        case NewTest.BROKEN:
            return Note(Topic.BROKEN, test, after.description)
        case NewTest.SILENCED:
            detail = f"failed before the patch, and now {after.description}"
            return Note(Topic.STILL_FAILING, test, detail)
        case NewTest.STILL_FAILS:
            return _still_failing(comparison, test_set, test, has_witness=has_witness)
    return None


def _still_failing(
    comparison: Comparison, test_set: TestSet, test: str, *, has_witness: bool
) -> Note:
    """Return the note for a test that fails both without and with the source."""
    before, after = _cells(comparison, test_set, test)
    if not test_set.named:
        if has_witness and comparison.on_base(test).result is Result.FAILS:
            return Note(Topic.FAILING_BEFORE, test)  # the patch only touched it
        is_written = without_case(test) in test_set.definitions.written
        if before.result is Result.ABSENT and not is_written:
            # The source gives an old test a new case, as by adding to a list that it runs over.
            return Note(Topic.BROKEN, test, after.description)
    return Note(Topic.STILL_FAILING, test, after.description)


def _witness(context: CheckContext, test_set: TestSet, test: str) -> Witness:
    """Return the record of a test that shows the fix, with how much its evidence is worth."""
    comparison, path = context.comparison, file_of(test)
    before, after = _cells(comparison, test_set, test)
    origin = test_set.origin
    is_untouched = path not in test_set.before.changes
    if is_untouched and comparison.on_base(test).result is Result.FAILS and not test_set.named:
        origin = TestOrigin.BASE
    oracle = test_set.oracle or "assertion"
    outcome = before.worst.outcome if before.worst else None
    if test_set.oracle is None and outcome and outcome.failure:
        file = test_set.before.changes.get(path) or context.base.read(path)
        oracle = context.language.tests.oracle(test, file, outcome.failure)
    return Witness(
        test=test,
        evidence=evidence_of(origin, context.patch.author),
        oracle=oracle,
        before=before.description,
        runs=min(len(before.counted), len(after.counted)),
        weak=_weakness(context, before),
    )


def _weakness(context: CheckContext, before: Cell) -> str | None:
    """Say why a test's failure shows less than a wrong result would, if it does."""
    name = context.language.tests.missing_name(before.description)
    if name and any(_introduces(edit, name) for edit in context.patch.source_edits):
        return f"without the patch it fails only because the name `{name}` is new"
    if before.worst and before.worst.does_not_load:
        return "without the patch it does not load, so its checks never ran"
    if before.worst and before.worst.reached_a_limit:
        return "without the patch it only reaches a limit, and might have passed in the end"
    return None


def _introduces(edit: Edit, name: str) -> bool:
    """Return True if the edit adds a file or a word with this name."""
    is_new_module = edit.old is None and name in re.split(r"[/.]", edit.path)
    return is_new_module or name in edit.added_words - edit.removed_words


def _cells(comparison: Comparison, test_set: TestSet, test: str) -> tuple[Cell, Cell]:
    """Return how a test ends without the source, and with it."""
    return comparison.table.cell(test_set.before, test), comparison.table.cell(test_set.after, test)


def _read(comparison: Comparison, test_set: TestSet, test: str) -> NewTest:
    """Return what a test shows about the fix."""
    return read_new_test(*_cells(comparison, test_set, test))
