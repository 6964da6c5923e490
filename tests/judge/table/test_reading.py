"""The rules that compare one test's cells."""

import itertools

import pytest
from tables import cell

from failfirst.judge.table.reading import (
    NewTest,
    OldTest,
    SuiteTest,
    read_failing_test,
    read_new_test,
    read_old_test,
)

EVERY_CELL = [
    *(
        f"{''.join(alone)}/{''.join(in_order)}"
        for alone_count, in_order_count in itertools.product(range(3), range(3))
        for alone in itertools.product("pfs", repeat=alone_count)
        for in_order in itertools.product("pfs", repeat=in_order_count)
    ),
    "absent",
    "unloadable",
]


@pytest.mark.parametrize(
    ("before", "after", "reading"),
    [
        ("ff", "pp/p", NewTest.SHOWS_FIX),
        ("unloadable", "pp", NewTest.SHOWS_FIX),
        ("ff/ff", "ff/pp", NewTest.SHOWS_FIX),  # it needs the tests before it, and the fix
        ("ff/pp", "ff/pp", NewTest.PASSES_ANYWAY),  # it needs only the tests before it
        ("f", "pp", NewTest.NOTHING),  # one failure could be chance
        ("ff", "p", NewTest.NOTHING),
        ("ff", "not selected", NewTest.NOTHING),
        ("absent", "pp", NewTest.NOTHING),
        ("ss", "pp", NewTest.NOTHING),
        ("pp", "pp", NewTest.PASSES_ANYWAY),
        ("fp", "pp", NewTest.VARIES_WITHOUT_FIX),
        ("ff", "pf", NewTest.FLAKY),
        ("ff", "ff", NewTest.STILL_FAILS),
        ("ff", "pp/ff", NewTest.STILL_FAILS),  # CI would run it among the others
        ("pp", "ff", NewTest.BROKEN),
        ("pp", "ss", NewTest.BROKEN),
        ("ff", "ss", NewTest.SILENCED),
        ("ff", "xx", NewTest.SILENCED),
        ("ff", "absent", NewTest.SILENCED),
        ("ss", "ss", NewTest.SKIPPED),
        ("unloadable", "ss", NewTest.SKIPPED),  # a new test for another platform, in a new file
    ],
)
def test_a_new_test(before, after, reading):
    assert read_new_test(cell(before), cell(after)) is reading


def test_no_test_shows_a_fix_if_it_failed_in_the_suite_with_the_patch():
    cells = {text: cell(text) for text in EVERY_CELL}
    shown = 0
    for before, after in itertools.product(EVERY_CELL, repeat=2):
        if read_new_test(cells[before], cells[after]) is NewTest.SHOWS_FIX:
            shown += 1
            assert set(after.partition("/")[2]) <= {"p"}, (before, after)
            assert before == "unloadable" or "f" in before, (before, after)
    assert shown > 10


@pytest.mark.parametrize(
    ("base", "patched", "reading"),
    [
        ("pp", "ff/f", SuiteTest.BROKEN),
        ("ss", "ff/f", SuiteTest.BROKEN),  # it was skipped, and now it runs and fails
        ("absent", "ff/f", SuiteTest.BROKEN),  # a new case of an old test
        ("not selected", "/f", SuiteTest.BROKEN),  # only a failure on the base is an excuse
        ("pp", "unloadable", SuiteTest.BROKEN),
        ("pp/pp", "pp/ff", SuiteTest.BROKEN),  # the patch leaves state behind
        ("ff/pp", "ff/ff", SuiteTest.BROKEN),  # failing alone on the base is no excuse
        ("f/f", "/f", SuiteTest.FAILED_BEFORE),
        ("unloadable", "unloadable", SuiteTest.FAILED_BEFORE),
        ("pf", "pf/f", SuiteTest.FLAKY_BEFORE),
        ("pppp", "pppp/f", SuiteTest.FLAKY_BEFORE),
        ("pppp", "pfpf/f", SuiteTest.NEWLY_FLAKY),
    ],
)
def test_a_test_that_fails_with_the_patch(base, patched, reading):
    assert read_failing_test(cell(base), cell(patched)) is reading


@pytest.mark.parametrize(
    ("base", "old_tests", "patched", "reading"),
    [
        ("p", "p", "/p", OldTest.UNHARMED),
        ("s", "s", "absent", OldTest.UNHARMED),
        ("pf", "f", "/p", OldTest.UNHARMED),
        ("p", "ff", "/p", OldTest.REWRITTEN),
        ("p", "p", "absent", OldTest.DROPPED),
        ("p", "p", "/s", OldTest.DROPPED),
        ("p", "ff", "absent", OldTest.DROPPED_WHILE_FAILING),
        ("p", "ff", "/x", OldTest.DROPPED_WHILE_FAILING),
        ("p", "s", "/s", OldTest.SILENCED_BY_SOURCE),
    ],
)
def test_an_old_test(base, old_tests, patched, reading):
    cells = cell(base), cell(old_tests), cell(patched)
    assert read_old_test(*cells, is_emptied=False) is reading


def test_a_test_without_its_assertions_counts_as_dropped():
    cells = cell("p"), cell("ff"), cell("/p")
    assert read_old_test(*cells, is_emptied=True) is OldTest.DROPPED_WHILE_FAILING
