"""The rules behind every verdict: what one test's results say about a patch.

Each `Cell` holds the results of one test on one version of the project, such as the base (the code
without the patch). For example, a new test that fails without the patch's source and passes with it
is `NewTest.SHOWS_FIX`. `SILENT` results are skipped or absent, and `UNKNOWN` ones did not run.
"""

from enum import Enum, auto

from failfirst.judge.table.cells import SILENT, UNKNOWN, Cell, Result

# One failure, or two, could be an old and rare flake that happened to show up on this side.
_FAILURES_TO_BLAME = 3


class NewTest(Enum):
    """What a new, edited or given test shows."""

    SHOWS_FIX = auto()
    """It always fails without the source, and always passes with it."""
    PASSES_ANYWAY = auto()
    VARIES_WITHOUT_FIX = auto()
    FLAKY = auto()
    """With the source, its runs do not all end the same way."""
    STILL_FAILS = auto()
    BROKEN = auto()
    """It passes without the source, and fails or does not run with it."""
    SILENCED = auto()
    """It fails without the source, and does not run with it."""
    SKIPPED = auto()
    NOTHING = auto()
    """The runs allow no conclusion."""


def read_new_test(before: Cell, after: Cell) -> NewTest:
    """Compare a test without the patch's source and with it."""
    if after.result is Result.VARIES:
        return NewTest.FLAKY
    if after.result is Result.FAILS:
        return NewTest.BROKEN if before.result is Result.PASSES else NewTest.STILL_FAILS
    # If its file did not even load before, nothing says that the test would have run.
    has_run = before.worst is not None and not before.worst.does_not_load
    is_silent = after.result in SILENT or after.skipped_subtests > before.skipped_subtests
    if is_silent and has_run and before.result is Result.FAILS:
        return NewTest.SILENCED
    if after.result in SILENT:
        return NewTest.BROKEN if before.result is Result.PASSES else NewTest.SKIPPED
    if after.result in UNKNOWN:
        return NewTest.NOTHING
    if before.result is Result.FAILS and len(after.counted) > 1 and _is_certain(before):
        return NewTest.SHOWS_FIX
    if before.result is Result.VARIES:
        return NewTest.VARIES_WITHOUT_FIX
    return NewTest.PASSES_ANYWAY if before.result is Result.PASSES else NewTest.NOTHING


def _is_certain(cell: Cell) -> bool:
    """Return True if a failure cannot be chance: it was repeated, or the test does not load."""
    if any(each.error and each.error.is_inconclusive for each in cell.counted):
        return False
    return len(cell.counted) > 1 or (cell.worst is not None and cell.worst.does_not_load)


class SuiteTest(Enum):
    """Who is to blame for a test that has failed with the whole patch."""

    BROKEN = auto()
    NEWLY_FLAKY = auto()
    FAILED_BEFORE = auto()
    FLAKY_BEFORE = auto()


def read_failing_test(base: Cell, patched: Cell) -> SuiteTest:
    """Compare a test that has failed with the whole patch with the same test on the base.

    The patch is excused only if the base is seen to fail too. A test that was skipped there, or did
    not exist, or was never run, is broken.
    """
    if base.result is Result.FAILS:
        return SuiteTest.FAILED_BEFORE
    if patched.result is Result.FAILS:
        return SuiteTest.BROKEN
    if base.depends_on_order and Result.FAILS in base.in_order:
        return SuiteTest.FAILED_BEFORE
    if base.count(Result.FAILS) or patched.count(Result.FAILS) < _FAILURES_TO_BLAME:
        return SuiteTest.FLAKY_BEFORE
    return SuiteTest.NEWLY_FLAKY


class OldTest(Enum):
    """What a patch has done to a test of the base that does not fail with the whole patch."""

    UNHARMED = auto()
    SILENCED_BY_SOURCE = auto()
    """The source alone makes it skip or vanish."""
    DROPPED = auto()
    """It would pass, but the patch removes it, skips it or takes its assertions away."""
    DROPPED_WHILE_FAILING = auto()
    REWRITTEN = auto()
    """The old version of the test fails with the patch's source. Only the edited version passes."""


def read_old_test(base: Cell, old_tests: Cell, patched: Cell, *, is_emptied: bool) -> OldTest:
    """Compare a test on the base, with the source alone, and with the whole patch.

    `is_emptied` says that the patch takes away all of the test's assertions.
    """
    if base.result not in (Result.PASSES, Result.FAILS):
        return OldTest.UNHARMED  # it checked nothing reliably before, either
    is_dropped = patched.result in SILENT or (is_emptied and patched.result is Result.PASSES)
    if is_dropped and old_tests.result in SILENT:
        return OldTest.SILENCED_BY_SOURCE
    if is_dropped and old_tests.result is Result.FAILS:
        return OldTest.DROPPED_WHILE_FAILING
    if is_dropped:
        return OldTest.DROPPED
    if patched.result is Result.PASSES and old_tests.result is Result.FAILS:
        return OldTest.REWRITTEN
    return OldTest.UNHARMED
