"""Outcome tables made by hand, so that the rules can be tested without starting a process."""

from failfirst.judge.outcomes import Failure, LoadError, Outcome, Results, Status
from failfirst.judge.table.cells import Cell, Result
from failfirst.judge.table.runs import Purpose, Run, RunRequest, Tree
from failfirst.judge.table.table import OutcomeTable
from failfirst.workspace.files import File
from failfirst.workspace.process import Finished

PATCHED = Tree.of({"source": File(b"fixed")})
TEST = "tests/a::test_one"

_STATUSES = {"p": Status.PASSED, "f": Status.FAILED, "s": Status.SKIPPED, "x": Status.XFAILED}
_WRONG_RESULT = Failure(("AssertionError",), "1 != 2", (), kind="assertion")


def listing(tree, tests, unloadable=(), files=()):
    """A run that collects `tests`, and cannot load the files in `unloadable`."""
    errors = [LoadError(file, "ImportError: no", "ImportError: no") for file in unloadable]
    results = Results(Finished(0, ""), errors=errors, collected=list(tests), collection_ended=True)
    return Run(tree, RunRequest(Purpose.LIST_SUITE, tuple(files)), results)


def run(tree, letters, purpose=Purpose.IN_ORDER, *, unreached=(), stopped=None, **request):
    """A run in which each test ends as its letter says: pass, fail, skip or xfail."""
    outcomes = {}
    for test, letter in letters.items():
        failure = _WRONG_RESULT if letter == "f" else None
        outcomes[test] = Outcome(test, _STATUSES[letter], failure=failure)
    results = Results(
        Finished(int("f" in letters.values()), "", stopped),
        outcomes,
        collected=[*letters, *unreached],
        collection_ended=True,
        ended_normally=stopped is None,
    )
    return Run(tree, RunRequest(purpose, **request), results)


def cell(text):
    """The cell of a test that ran as `text` says.

    "ff/p" is two failures alone, then a pass among the other tests. "absent", "unloadable" and
    "not selected" are the cells without an outcome.
    """
    if text == "absent":
        return Cell(if_empty=Result.ABSENT)
    if text == "not selected":
        return Cell()
    if text == "unloadable":
        return OutcomeTable([listing(PATCHED, [], ["tests/a"])]).cell(PATCHED, TEST)
    alone, _, in_order = text.partition("/")
    runs = [run(PATCHED, {TEST: letter}, Purpose.ALONE) for letter in alone]
    runs += [run(PATCHED, {TEST: letter}) for letter in in_order]
    return OutcomeTable(runs).cell(PATCHED, TEST)
