"""Subtests are cases that no listing has, so the table learns them from runs."""

from dataclasses import replace

from tables import PATCHED, listing, run

from failfirst.judge.checks.suite import read_suite
from failfirst.judge.findings import Topic
from failfirst.judge.table.cells import Result
from failfirst.judge.table.comparison import Comparison, Definitions
from failfirst.judge.table.runs import BASE
from failfirst.judge.table.table import OutcomeTable
from failfirst.protocols import TestDefinition as Definition

TEST, RENAMED = "a::rows", "a::renamed"


def rows(tree, function=TEST, ends=None, **letters):
    """A run of one function, which fails if a subtest does, unless `ends` says otherwise."""
    subtests = {f"{function}[{name}]": letter for name, letter in letters.items()}
    made = run(tree, {**subtests, function: ends or ("f" if "f" in letters.values() else "p")})
    return replace(made, results=replace(made.results, collected=[function]))


def compared(*runs, now=TEST, **more):
    table = OutcomeTable([listing(BASE, [TEST]), listing(PATCHED, [now]), *runs])
    return Comparison(table, PATCHED, PATCHED, **more)


def test_a_subtest_is_unknown_on_the_base_until_its_function_has_run_there():
    with_patch = rows(PATCHED, old="p", new="f")
    assert compared(with_patch).on_base(f"{TEST}[new]").result is Result.NOT_SELECTED
    comparison = compared(with_patch, rows(BASE, old="p"))
    assert comparison.on_base(f"{TEST}[new]").result is Result.ABSENT
    assert comparison.on_base(f"{TEST}[old]").result is Result.PASSES


def test_each_subtest_is_blamed_or_excused_by_itself():
    comparison = compared(rows(BASE, a="f", b="p"), rows(PATCHED, a="f", b="f"))
    assert {note.subject: note.topic for note in read_suite(comparison)} == {
        TEST: Topic.FAILING_BEFORE,
        f"{TEST}[a]": Topic.FAILING_BEFORE,
        f"{TEST}[b]": Topic.BROKEN,
    }


def test_a_subtest_is_gone_only_if_its_function_ran_to_its_end_without_it():
    on_base = rows(BASE, a="p", b="p")
    assert compared(on_base, rows(PATCHED, a="p")).gone == [f"{TEST}[b]"]
    assert compared(on_base, rows(PATCHED, a="p", ends="f")).gone == []
    assert compared(on_base).gone == []


def test_a_subtest_with_a_new_name_takes_the_old_ones_place():
    comparison = compared(rows(BASE, a="p", b="p"), rows(PATCHED, a="p", c="p"))
    assert (comparison.gone, comparison.former(f"{TEST}[c]")) == ([], f"{TEST}[b]")


def test_subtests_follow_a_renamed_function():
    code = Definition("check(rows)", "", has_assertions=True)
    definitions = Definitions({TEST: code}, {RENAMED: code})
    runs = rows(BASE, a="f"), rows(PATCHED, RENAMED, a="f")
    comparison = compared(*runs, now=RENAMED, definitions=definitions)
    assert (comparison.gone, comparison.on_base(f"{RENAMED}[a]").result) == ([], Result.FAILS)


def test_names_that_change_from_run_to_run_are_matched_by_position():
    comparison = compared(rows(BASE, x1="f"), rows(PATCHED, x2="f"), rows(PATCHED, x3="f"))
    assert comparison.table.cell(PATCHED, f"{TEST}[case 1]").count(Result.FAILS) == 2
    assert {note.topic for note in read_suite(comparison)} == {Topic.FAILING_BEFORE}
