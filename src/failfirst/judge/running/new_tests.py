"""Running the tests that are meant to show the fix, without the source and with it.

A test set has two trees (versions of the project's files): `before` has its tests without the
patch's source, and `after` has the source too. A test runs "alone" or "in order", which means among
the other tests. `filler` makes the runs and keeps the results. A canary is an extra test that must
fail, added to catch faked results. A given set comes from outside the patch.
"""

from collections.abc import Callable, Sequence
from functools import partial

from failfirst.judge.outcomes import file_of, without_case
from failfirst.judge.running.confirm import files_it_ran_with, run_in_order
from failfirst.judge.running.table_filler import TableFiller
from failfirst.judge.table.cells import Result
from failfirst.judge.table.comparison import Comparison, TestSet
from failfirst.judge.table.runs import Purpose
from failfirst.protocols import Canary

# Of more new functions than this, only some are run again: those that fail on the base come first.
_MAX_REPEATED_FUNCTIONS = 50


def run_before_and_after(
    filler: TableFiller, test_set: TestSet, tests: Sequence[str], canary: Canary | None
) -> None:
    """Run the tests alone, several times on each of the set's two trees."""
    before, after = test_set.before, test_set.after
    if unloadable := [row for row in tests if filler.table.is_error_row(row)]:
        filler.collect(before, Purpose.LIST_FILES, set(map(file_of, unloadable)))
    # With the fix first: how long a test takes there sets its time limit without the fix.
    filler.run_alone(after, tests, canary=canary)
    if len(set(map(without_case, tests))) > _MAX_REPEATED_FUNCTIONS:
        filler.run_alone(before, tests, canary=canary)
        table = filler.table
        tests = sorted(tests, key=lambda test: table.cell(before, test).result is not Result.FAILS)
        tests = list(dict.fromkeys(map(without_case, tests)))[:_MAX_REPEATED_FUNCTIONS]
    filler.repeat_alone([(tree, tests) for tree in dict.fromkeys([before, after])], canary=canary)


def run_with_their_files(filler: TableFiller, test_set: TestSet, tests: Sequence[str]) -> None:
    """Run the tests that fail alone among the others in their files, which they may need."""
    table = filler.table
    failing = [
        test for test in tests if set(table.cell(test_set.after, test).alone) == {Result.FAILS}
    ]
    for files in filler.loadable_groups({file_of(test) for test in failing}):
        some = [test for test in failing if file_of(test) in files]
        run_in_order(filler, test_set.after, files, some)


def settle_order(filler: TableFiller, compare: Callable[[], Comparison], test_set: TestSet) -> None:
    """If a test ends one way alone and another way in order, run it in order twice on both trees.

    Otherwise a test that needs the one before it would seem to fail first, whatever the source.
    """
    comparison = compare()
    trees = list(dict.fromkeys([test_set.before, test_set.after]))
    groups: dict[tuple[str, ...], list[str]] = {}
    for test in [*comparison.tests_of(test_set), *comparison.old_tests_that_fail_first(test_set)]:
        if any(comparison.table.cell(tree, test).depends_on_order for tree in trees):
            files = files_it_ran_with(comparison, test_set.after, test)
            groups.setdefault(files, []).append(test)
    for files, tests in groups.items():
        for seed in (0, 1):
            table = filler.table
            filler.in_parallel(
                partial(run_in_order, filler, tree, files, tests, seed=seed)
                for tree in trees
                if any(len(table.cell(tree, test).in_order) <= seed for test in tests)
            )


def collect_given(filler: TableFiller, test_set: TestSet) -> list[str]:
    """Return the tests in a given set's files. They need not be in the suite."""
    files = {*test_set.files, *map(file_of, test_set.named)}
    filler.in_parallel(
        partial(filler.collect, tree, Purpose.LIST_FILES, group)
        for tree in dict.fromkeys([test_set.after, test_set.before])
        for group in filler.loadable_groups(files)
    )
    runs = [*filler.table.runs(test_set.after), *filler.table.runs(test_set.before)]
    return [test for run in runs for test in run.results.collected if file_of(test) in files]
