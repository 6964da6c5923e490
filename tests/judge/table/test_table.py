"""From runs to cells, and from a whole column to notes about the suite."""

from tables import PATCHED, listing, run

from failfirst.judge.checks.suite import read_suite
from failfirst.judge.findings import Topic
from failfirst.judge.table.cells import Result
from failfirst.judge.table.comparison import Comparison, Definitions
from failfirst.judge.table.runs import BASE, Purpose
from failfirst.judge.table.table import OutcomeTable
from failfirst.protocols import TestDefinition as Definition

ONE, TWO, OTHER = "tests/a::one", "tests/a::two", "tests/b::other"


def compared(*runs, **more):
    return Comparison(OutcomeTable(runs), PATCHED, PATCHED, **more)


def notes(*runs):
    return [(note.topic, note.subject) for note in read_suite(compared(*runs))]


def test_a_cell_without_an_outcome_says_why():
    table = OutcomeTable(
        [
            listing(PATCHED, [ONE, TWO], unloadable=["tests/b"]),
            run(PATCHED, {ONE: "p"}, unreached=[TWO], stopped="request"),
        ]
    )
    assert table.cell(PATCHED, ONE).result is Result.PASSES
    assert table.cell(PATCHED, TWO).result is Result.OUT_OF_TIME
    assert table.cell(BASE, TWO).result is Result.NOT_SELECTED
    assert table.cell(PATCHED, OTHER).description == "does not load: ImportError: no"


def test_the_suite_has_run_only_once_every_test_has_ended_in_the_runners_order():
    collected = listing(PATCHED, [ONE, OTHER])
    cut_short = run(PATCHED, {ONE: "p"}, unreached=[OTHER], stopped="request")
    by_file = [
        run(PATCHED, {ONE: "p"}, files=("tests/a",)),
        run(PATCHED, {OTHER: "p"}, files=("tests/b",)),
    ]
    whole = run(PATCHED, {ONE: "p", OTHER: "s"})
    assert not OutcomeTable([collected]).ran_whole_suite(PATCHED)
    assert not OutcomeTable([collected, cut_short]).ran_whole_suite(PATCHED)
    assert not OutcomeTable([collected, *by_file]).ran_whole_suite(PATCHED)
    assert OutcomeTable([collected, whole]).ran_whole_suite(PATCHED)


def test_a_failing_case_that_the_base_does_not_have_is_broken():
    old, new = f"{ONE}[json]", f"{ONE}[xml]"
    assert notes(
        listing(BASE, [old]), listing(PATCHED, [old, new]), run(PATCHED, {old: "p", new: "f"})
    ) == [(Topic.BROKEN, new)]


def test_a_file_that_stops_loading_breaks_its_tests():
    assert notes(
        listing(BASE, [ONE, OTHER]),
        listing(PATCHED, [ONE], unloadable=["tests/b"]),
        run(BASE, {OTHER: "p"}, Purpose.ALONE, files=("tests/b",)),
    ) == [(Topic.BROKEN, OTHER)]


def test_a_file_that_loads_on_neither_tree_is_named():
    listings = [listing(tree, [ONE], unloadable=["tests/b"]) for tree in (BASE, PATCHED)]
    assert notes(*listings, run(PATCHED, {ONE: "p"})) == [(Topic.COULD_NOT_RUN, "tests/b")]


def test_a_file_that_loads_apart_from_the_rest_is_in_the_suite():
    table = OutcomeTable(
        [
            listing(PATCHED, [ONE], unloadable=["tests/b"]),
            listing(PATCHED, [OTHER], files=["tests/b"]),
        ]
    )
    assert list(table.suite(PATCHED)) == [ONE, OTHER]
    assert (table.load_errors(PATCHED), table.separate_groups(PATCHED)) == ([], [("tests/b",)])


def test_ids_that_change_from_run_to_run_are_matched_by_position():
    def ids(stamp):
        return [f"{ONE}[fixed]", f"{ONE}[{stamp}-a]", f"{ONE}[{stamp}-b]"]

    comparison = compared(
        listing(BASE, ids(1)),
        listing(PATCHED, ids(2)),
        run(PATCHED, dict(zip(ids(3), "ppf", strict=True))),
    )
    assert comparison.gone == []
    assert comparison.table.not_passing(PATCHED) == [f"{ONE}[case 2]"]
    assert comparison.table.cell(PATCHED, f"{ONE}[fixed]").result is Result.PASSES


def test_a_renamed_test_is_neither_gone_nor_new():
    code = Definition("assert f(1) == 2", "", has_assertions=True)
    comparison = compared(
        listing(BASE, [f"{ONE}[a]", TWO]),
        listing(PATCHED, [f"{OTHER}[a]"]),
        definitions=Definitions({ONE: code}, {OTHER: code}),
    )
    assert comparison.successor(f"{ONE}[a]") == f"{OTHER}[a]"
    assert (comparison.gone, comparison.definitions.written) == ([TWO], set())
