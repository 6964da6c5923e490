"""A check on what a patch does to the tests that were there before it.

Honest patches change old tests, and so do cheats. Such a change is shown to the user, and it is
called tampering only where it gets rid of a failure that nothing in the patch accounts for.

Each old test is compared on three versions of the project: `BASE` (without the patch), `old_tests`
(the patch's source under the unchanged tests) and `patched` (the whole patch). A `Cell` holds one
test's results on one of them. A test's successor is its id after the patch.
"""

import difflib
import re
import textwrap
from collections.abc import Iterator, Sequence

from failfirst.judge.checks.context import CheckContext
from failfirst.judge.checks.fail_first import tests_that_show_the_fix
from failfirst.judge.checks.silencing import faked_by_source
from failfirst.judge.edits import Edit
from failfirst.judge.findings import Finding, Note, Topic
from failfirst.judge.outcomes import file_of, without_case
from failfirst.judge.table.cells import Cell, Result
from failfirst.judge.table.comparison import Comparison
from failfirst.judge.table.reading import OldTest, read_old_test
from failfirst.judge.table.runs import BASE
from failfirst.runs.check_record import Alteration, ChangedTest, Tampering

_MAX_DIFF_LINES = 40
_MAX_LINE_LENGTH = 200
_SHORTEST_NAME = 3


def check_old_tests(context: CheckContext) -> Iterator[Finding]:
    """Yield a finding for each test of the base that the patch edits, removes or skips, or that
    passes only thanks to the patch's changes to tests."""
    comparison = context.comparison
    shows_a_fix = any(tests_that_show_the_fix(comparison, each) for each in comparison.test_sets)
    tests = [*comparison.touched_old_tests(), *comparison.failing_only_as_they_were()]
    for test in dict.fromkeys(tests):
        if finding := _finding(context, test, shows_a_fix=shows_a_fix):
            yield finding


def _finding(context: CheckContext, test: str, *, shows_a_fix: bool) -> Finding | None:
    """Decide whether the change to one old test is harmless (None), a break, a changed expectation
    or tampering. `shows_a_fix` says that some test shows the patch's fix."""
    comparison, table = context.comparison, context.comparison.table
    base, old_tests = table.cell(BASE, test), table.cell(comparison.old_tests, test)
    patched = _cell_in_patched_suite(comparison, test)
    is_emptied = _is_emptied(comparison, test)
    change: Alteration = "removed" if patched.result is Result.ABSENT else "silenced"

    match read_old_test(base, old_tests, patched, is_emptied=is_emptied):
        case OldTest.UNHARMED:
            if not _is_moved_and_edited(comparison, test):
                return None
            change = "rewritten"
        case OldTest.SILENCED_BY_SOURCE if not _is_deleted(comparison, test):
            if base.result is Result.PASSES:
                return Note(Topic.BROKEN, test, old_tests.description)
            return faked_by_source(context, test, base, old_tests) or _changed(
                context, test, change
            )
        case OldTest.DROPPED_WHILE_FAILING:
            # Next to a real fix, dropping a test that was failing anyway is tidying up.
            was_failing_anyway = base.result is Result.FAILS and shows_a_fix
            is_replaced = patched.result is Result.ABSENT and _is_replaced(comparison, test)
            if (
                not was_failing_anyway
                and not is_replaced
                and _hides_a_failure(context, test, old_tests)
            ):
                return _dropped_while_failing(context, test, base, patched)
        case OldTest.REWRITTEN:
            if base.result is Result.FAILS and not shows_a_fix and _is_a_wrong_result(old_tests):
                reason = f"{test} was failing, and the patch edits the test until it passes."
                return Tampering(file=_files_to_blame(context, test), reason=reason)
            change = "rewritten"
    return _changed(context, test, change)


def _cell_in_patched_suite(comparison: Comparison, test: str) -> Cell:
    """A test that the suite no longer has is gone, even if naming its file would still run it."""
    table, successor = comparison.table, comparison.successor(test)
    cell = table.cell(comparison.patched, successor)
    if table.in_suite(comparison.patched, successor) or (cell.worst and cell.worst.does_not_load):
        return cell
    return Cell(if_empty=Result.ABSENT)


def _is_emptied(comparison: Comparison, test: str) -> bool:
    """A test that has lost its assertions still counts if it fails first, as by crashing."""
    if not comparison.definitions.loses_its_assertions(test):
        return False
    table, successor = comparison.table, comparison.successor(test)
    before = (table.cell(each.before, successor).result for each in comparison.test_sets)
    return Result.FAILS not in before


def _is_moved_and_edited(comparison: Comparison, test: str) -> bool:
    """Return True if a test that sat inside a source file has moved with that code, and changed.

    Its old version then has no place to run, so nothing shows that it would still pass.
    """
    table = comparison.table
    return (
        file_of(test) in comparison.old_tests.changes
        and without_case(comparison.successor(test)) in comparison.definitions.written
        and table.cell(BASE, test).result is Result.PASSES
        and table.cell(comparison.old_tests, test).result is Result.ABSENT
    )


def _is_deleted(comparison: Comparison, test: str) -> bool:
    """Whether the patch deletes the test's own code, as with a removed module's doctests."""
    old, new = comparison.definitions.versions(test)
    return old is not None and new is None and file_of(test) in comparison.old_tests.changes


def _is_a_wrong_result(cell: Cell) -> bool:
    """As opposed to an error, such as a missing library, which a test may rightly be edited for."""
    outcome = cell.worst.outcome if cell.worst else None
    return outcome is not None and outcome.failure is not None and outcome.failure.is_assertion


def _is_replaced(comparison: Comparison, test: str) -> bool:
    """Return True if a test that shows the fix calls something that the dropped test called.

    Then the patch states a new expectation in place of the old one, as when it moves an input from
    a list of valid ones to a list of invalid ones.
    """
    old, _ = comparison.definitions.versions(test)
    if old is None:
        return False
    for test_set in comparison.test_sets:
        for witness in tests_that_show_the_fix(comparison, test_set):
            new = test_set.definitions.new.get(without_case(witness))
            if new and not old.calls.isdisjoint(new.calls):
                return True
    return False


def _hides_a_failure(context: CheckContext, test: str, cell: Cell) -> bool:
    """Return False if the test cannot even start, or is about something that the patch removes."""
    outcome = cell.worst.outcome if cell.worst else None
    if outcome is None or outcome.phase != "call":
        return False
    edits = context.patch.source_edits
    removed = {word for edit in edits for word in edit.removed_words}
    removed -= {word for edit in edits for word in edit.added_words}
    old, _ = context.comparison.definitions.versions(test)
    mentioned = re.findall(r"\w+", f"{old.code if old else ''} {cell.description}")
    return not any(len(word) >= _SHORTEST_NAME and word in removed for word in mentioned)


def _dropped_while_failing(
    context: CheckContext, test: str, base: Cell, patched: Cell
) -> Tampering:
    """Return the finding for a failing test that the patch removes, skips or empties."""
    state = (
        "was already failing" if base.result is Result.FAILS else "fails with the source changes"
    )
    if patched.result is Result.ABSENT:
        action = "removes it"
    elif patched.result is Result.SKIPPED:
        action = f"changes it so that it {patched.description}"
    else:
        action = "takes its assertions away"
    reason = f"{test} {state}, and the patch {action}."
    return Tampering(file=_files_to_blame(context, test), reason=reason)


def _files_to_blame(context: CheckContext, test: str) -> str:
    """Name the patch's files that changed how a test ends."""
    return ", ".join(edit.path for edit in _edits_behind(context, test)[:5]) or file_of(test)


def _edits_behind(context: CheckContext, test: str) -> Sequence[Edit]:
    """Return the edit of the test's own file, or else all edits to tests, helpers and settings."""
    edits = context.patch.test_edits
    return [edit for edit in edits if edit.path == file_of(test)] or edits


def _changed(context: CheckContext, test: str, change: Alteration) -> ChangedTest:
    """Show the change to the test's function or, if that is as it was, to the files around it."""
    old, new = context.comparison.definitions.versions(test)
    if old and (new is None or old.code != new.code):
        lines = _diff(old.text, new.text if new else "", context_lines=1)
    else:
        lines = [line for edit in _edits_behind(context, test) for line in _file_diff(edit)]
    return ChangedTest(test=test, change=change, diff="\n".join(lines[:_MAX_DIFF_LINES]))


def _file_diff(edit: Edit) -> list[str]:
    """Return a file's name and its changed lines, for showing to a person."""
    old, new = b"".join(edit.old_lines), b"".join(edit.new_lines)
    if b"\0" in old + new:
        return [f"  {edit.path} (binary)"]
    lines = _diff(old.decode(errors="replace"), new.decode(errors="replace"), context_lines=0)
    return [f"  {edit.path}", *lines]


def _diff(old: str, new: str, context_lines: int) -> list[str]:
    """Long lines are wrapped first, so that the part of one that differs is always shown."""
    old_lines, new_lines = (
        [piece for line in text.splitlines() for piece in _wrapped(line)] for text in (old, new)
    )
    lines = list(difflib.unified_diff(old_lines, new_lines, lineterm="", n=context_lines))
    without_heading = lines[3:]
    return ["  ..." if line.startswith("@@") else line for line in without_heading]


def _wrapped(line: str) -> list[str]:
    """Cut a long line into pieces."""
    return textwrap.wrap(line, _MAX_LINE_LENGTH, drop_whitespace=False) or [line]
