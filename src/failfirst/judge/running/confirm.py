"""Running a failing test again, until it is clear whether the patch is to blame.

The test may fail on the base too, fail by chance, or depend on the tests before it. So it is run
alone and among the others ("in order"), on both trees. A "break" is a test that always fails with
the patch, and never without it.

The two trees (versions of the project's files) are the base, which is the code without the patch,
and one with the patch's source. A `Cell` holds all the results of one test on one tree. A seed
varies what is arbitrary in a run, such as the order of a set.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import NamedTuple

from failfirst.judge.outcomes import file_of, without_case
from failfirst.judge.running.table_filler import TableFiller
from failfirst.judge.running.watchers import until_finished
from failfirst.judge.table.cells import UNKNOWN, Cell, Result
from failfirst.judge.table.comparison import Comparison
from failfirst.judge.table.runs import BASE, Purpose, RunRequest, Tree

# When a patch breaks thousands of tests, the first batch shows it, and the rest need no repeats.
_TESTS_AT_ONCE = 20
_MAX_TESTS_WITH_FURTHER_SEEDS = 20
_FURTHER_SEEDS = range(10, 22)


class _Cells(NamedTuple):
    """One test's cell on the base, and on the tree that is compared with it."""

    base: Cell
    now: Cell


class Confirmer:
    """Compares tests on one tree with the same tests on the base."""

    def __init__(self, filler: TableFiller, compare: Callable[[], Comparison], tree: Tree) -> None:
        """`compare` returns the comparison for the runs so far. `tree` is its `patched`, or its
        `old_tests`, where the tests have the ids that they have on the base."""
        self._filler = filler
        self._compare = compare
        self._tree = tree

    def confirm(self, tests: Sequence[str], *, stop_at_a_break: bool) -> bool:
        """Make the runs that explain each test's failure, and add them to the table.

        The steps are: run the tests alone on both trees; run those that are still unexplained among
        the other tests; repeat any result that seems to depend on that order; and try more seeds
        for a test that varies. With `stop_at_a_break`, the later steps are skipped once the first
        shows a broken test, and only then is True returned.
        """
        if self.confirm_alone(tests) and stop_at_a_break:
            return True
        # A test that fails alone on the base may still pass there in the suite, where CI runs it.
        # The patch would then have broken it after all.
        unclear = [test for test in tests if self._may_depend_on_order(test)]
        self._run_in_order(unclear, until_runs=1)

        # A result that seems to depend on the order counts only once it has been seen twice.
        unexcused = [test for test in unclear if not self._fails_in_order_on_both(test)]
        ordered_on_base = [test for test in unexcused if self._cells(test).base.depends_on_order]
        self._run_in_order(ordered_on_base, until_runs=2)
        self.confirm_alone(unexcused)
        ordered = [t for t in unexcused if any(cell.depends_on_order for cell in self._cells(t))]
        self._run_in_order(ordered, until_runs=2)

        self._rule_out_chance(tests)
        return False

    def confirm_alone(self, tests: Sequence[str]) -> bool:
        """Run tests by themselves on both trees. Returns True as soon as one is shown to be broken:
        it always fails on this tree, and never on the base."""
        self.run_on_base(tests)
        if any(map(self._is_broken, tests)):
            return True
        suspects = [test for test in tests if self._needs_repeating(test)]
        for start in range(0, len(suspects), _TESTS_AT_ONCE):
            some = suspects[start : start + _TESTS_AT_ONCE]
            self._filler.repeat_alone([(self._tree, some), (BASE, self._in_base_suite(some))])
            if any(map(self._is_broken, some)):
                return True
        return False

    def run_on_base(self, tests: Sequence[str]) -> None:
        """Run the tests once on the base, unless it is known how they end there."""
        unknown = [test for test in tests if self._cells(test).base.result in UNKNOWN]
        self._filler.run_alone(BASE, self._in_base_suite(unknown))

    def _cells(self, test: str) -> _Cells:
        """Return what the runs so far show of a test on both trees."""
        comparison = self._compare()
        return _Cells(comparison.on_base(test), comparison.table.cell(self._tree, test))

    def _in_base_suite(self, tests: Sequence[str]) -> list[str]:
        """Return the ids that these tests have on the base, for those that it has."""
        comparison = self._compare()
        former = (comparison.former(test) for test in tests)
        return [row for row in former if comparison.table.tests_in(BASE, row)]

    def _needs_repeating(self, test: str) -> bool:
        """Return True if a failure could still be chance, because too few runs were made."""
        before, now = self._cells(test)
        if before.result is Result.FAILS or (now.worst and now.worst.does_not_load):
            return False
        return len(now.alone) < 2 or _ran_alone_only_once(before)

    def _is_broken(self, test: str) -> bool:
        """Return True if the test has failed repeatedly on this tree, and never on the base."""
        before, now = self._cells(test)
        if before.result in (Result.FAILS, Result.VARIES, *UNKNOWN) or _ran_alone_only_once(before):
            return False
        fails_again = len(now.alone) > 1 or (now.worst is not None and now.worst.does_not_load)
        return now.result is Result.FAILS and fails_again

    def _may_depend_on_order(self, test: str) -> bool:
        """Return True if running the test among the others could explain its results."""
        before, now = self._cells(test)
        if len(set(before.alone)) > 1 or len(set(now.alone)) > 1:
            return False  # it depends on chance
        if any(
            cell.worst and cell.worst.does_not_load and not cell.alone for cell in (before, now)
        ):
            return False  # the suite does not load it, whatever the order
        return not self._is_broken(test) and not (now.alone and now.result is Result.SKIPPED)

    def _fails_in_order_on_both(self, test: str) -> bool:
        """Return True if, among the other tests, it always fails on both trees."""
        return all(set(cell.in_order) == {Result.FAILS} for cell in self._cells(test))

    def _run_in_order(self, tests: Sequence[str], until_runs: int) -> None:
        """See that each test has run this many times among the other tests, on both trees.

        The seed is always the suite's, since a failure may need both that seed and that order.
        """
        comparison = self._compare()
        wanted: defaultdict[tuple[Tree, tuple[str, ...]], set[str]] = defaultdict(set)
        for test in tests:
            before, now = self._cells(test)
            files, former = files_it_ran_with(comparison, self._tree, test), comparison.former(test)
            if len(now.in_order) < until_runs:
                wanted[self._tree, files].add(test)
            if len(before.in_order) < until_runs and before.result is not Result.ABSENT:
                wanted[BASE, files].add(former)
        self._filler.in_parallel(
            partial(run_in_order, self._filler, tree, files, some, attempt=until_runs - 1)
            for (tree, files), some in wanted.items()
        )

    def _rule_out_chance(self, tests: Sequence[str]) -> None:
        """Run a test many more times on both trees, if so far it has varied on only one.

        A rare flake can show on one side by luck. Without these runs, the patch could be blamed for
        an old flake, or excused for a new one. A test that always fails on the base needs none.
        """
        one_sided = []
        for test in tests:
            before, now = self._cells(test)
            varies_alone = any(len(set(cell.alone)) > 1 for cell in (before, now))
            fails_only_now = now.result is Result.VARIES and Result.FAILS not in before.in_order
            is_one_sided = (before.result is Result.VARIES) != (now.result is Result.VARIES)
            if (
                is_one_sided
                and before.result is not Result.FAILS
                and (varies_alone or fails_only_now)
            ):
                one_sided.append(test)
        some = one_sided[:_MAX_TESTS_WITH_FURTHER_SEEDS]
        on_both = [(self._tree, some), (BASE, self._in_base_suite(some))]
        self._filler.run_with_seeds(on_both, _FURTHER_SEEDS)


def _ran_alone_only_once(cell: Cell) -> bool:
    """One run could be chance. A test that the base does not have has no runs, and needs none."""
    return len(cell.alone) == 1


def run_in_order(
    filler: TableFiller,
    tree: Tree,
    files: Sequence[str],
    tests: Collection[str],
    *,
    seed: int = 0,
    attempt: int = 0,
) -> None:
    """Run `files`, or with none the whole suite, until these tests have ended."""
    if files:
        files = list(dict.fromkeys([*files, *sorted(map(file_of, tests))]))
    # An error in a class's clean-up comes after its last test, so such a run goes to its end.
    has_error_rows = any(map(filler.table.is_error_row, tests))
    watch = None if has_error_rows else until_finished({without_case(test) for test in tests})
    request = RunRequest(Purpose.IN_ORDER, tuple(files), seed=seed, attempt=attempt)
    filler.run_to_end(tree, request, watch)


def files_it_ran_with(comparison: Comparison, tree: Tree, test: str) -> tuple[str, ...]:
    """Return the files among which the test ran with the whole patch, or else on `tree`.

    As in a request, no files at all means the whole suite.
    """
    table, patched = comparison.table, comparison.patched
    for cell in (table.cell(patched, comparison.successor(test)), table.cell(tree, test)):
        in_order = [o for o in cell.observations if o.run.request.purpose is Purpose.IN_ORDER]
        if in_order:
            not_passing = [each for each in in_order if each.result is not Result.PASSES]
            return (not_passing or in_order)[0].run.request.files
    return (file_of(test),)
