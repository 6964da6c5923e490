"""The outcome table. It is computed from the runs that have been made, and never changes.

A tree is one version of the project's files, such as with or without the patch. `table.cell(tree,
test)` says how a test ended in all the runs on that tree. `TableFiller` makes the runs, and builds
a new table when there are more.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property

from failfirst.judge.outcomes import Status, is_within, without_case
from failfirst.judge.table.cells import (
    Cell,
    Observation,
    Result,
    load_failure,
    observe,
    observe_error,
    observe_subtest,
)
from failfirst.judge.table.runs import Purpose, Run, Tree
from failfirst.judge.table.unstable_ids import with_stable_ids


class OutcomeTable:
    """One row for each test, and one column for each tree.

    An error that belongs to no single test, such as a file that does not load, has a row of its
    own under the name of that file, class or folder. A subtest, which is a case that no listing
    has, gets its row once its function has run.
    """

    def __init__(
        self, runs: Sequence[Run], unaffected: Mapping[Tree, Collection[str]] | None = None
    ) -> None:
        """`unaffected` has, for a tree whose tests were selected, those that need not run."""
        self._unaffected = dict(unaffected or {})
        self._runs: defaultdict[Tree, list[Run]] = defaultdict(list)
        for run in with_stable_ids(runs):
            self._runs[run.tree].append(run)
        self._error_rows = {error.where for run in runs for error in run.errors}
        self._suites: dict[Tree, dict[str, None]] = {}
        self._subtests: dict[Tree, dict[str, dict[str, None]]] = {}
        self._cells: dict[tuple[Tree, str], Cell] = {}
        self._not_passing: dict[Tree, list[str]] = {}

    def runs(self, tree: Tree, purpose: Purpose | None = None) -> list[Run]:
        """Return the runs on a tree, or only those with one purpose."""
        return [run for run in self._runs[tree] if purpose in (None, run.request.purpose)]

    def suite(self, tree: Tree) -> dict[str, None]:
        """Return the tests that the runner collects on this tree, as an ordered set."""
        if tree not in self._suites:
            listings = self.runs(tree, Purpose.LIST_SUITE)
            self._suites[tree] = {test: None for run in listings for test in run.results.collected}
        return self._suites[tree]

    def subtests(self, tree: Tree) -> dict[str, dict[str, None]]:
        """Return, for each function, the subtests that it has been seen to have on this tree."""
        if tree not in self._subtests:
            found: defaultdict[str, dict[str, None]] = defaultdict(dict)
            for run in self._runs[tree]:
                for function, tests in run.subtests.items():
                    found[function].update(dict.fromkeys(tests))
            self._subtests[tree] = dict(found)
        return self._subtests[tree]

    def is_subtest(self, row: str) -> bool:
        """Return True for a case that no run collects, of a function that some run does."""
        function = without_case(row)
        return row not in self._collected_anywhere and function in self._collected_anywhere

    @cached_property
    def _collected_anywhere(self) -> frozenset[str]:
        runs = [run for some in list(self._runs.values()) for run in some]
        return frozenset().union(*(run.collected for run in runs))

    def in_suite(self, tree: Tree, test: str) -> bool:
        """Return True if the tree's suite has this test or, for a subtest, its function."""
        suite = self.suite(tree)
        return test in suite or (without_case(test) in suite and self.is_subtest(test))

    def separate_groups(self, tree: Tree) -> list[tuple[str, ...]]:
        """Return the groups of files that load only apart from the rest of the suite, as when two
        test files have the same name."""
        groups = []
        for run in self.runs(tree, Purpose.LIST_SUITE):
            loaded = tuple(file for file in run.request.files if not run.error_for(file))
            if loaded:
                groups.append(loaded)
        return groups

    def load_errors(self, tree: Tree) -> list[str]:
        """Return the files and folders that the runner cannot collect, even apart from the rest."""
        separate = {file for group in self.separate_groups(tree) for file in group}
        whole_suite = self.runs(tree, Purpose.LIST_SUITE)[:1]
        places = (error.where for run in whole_suite for error in run.errors)
        return [where for where in dict.fromkeys(places) if where not in separate]

    def not_passing(self, tree: Tree) -> list[str]:
        """Return each row that, in some run of this tree, had an error or did anything but pass."""
        if tree not in self._not_passing:
            self._not_passing[tree] = self._find_not_passing(tree)
        return list(self._not_passing[tree])

    def _find_not_passing(self, tree: Tree) -> list[str]:
        rows = dict.fromkeys(self.load_errors(tree))
        for run in self._runs[tree]:
            if run.request.only_collects:
                continue
            for test in dict.fromkeys([*run.results.collected, *run.results.outcomes]):
                outcome = run.results.outcomes.get(test)
                has_passed = outcome is not None and outcome.status is Status.PASSED
                if not has_passed and not run.is_canary(test) and observe(run, test):
                    rows[test] = None
            rows.update((error.where, None) for error in run.errors if error.during == "fixture")
        return list(rows)

    def ran_in_order(self, tree: Tree) -> set[str]:
        """Return the tests that have ended on this tree in a run among other tests."""
        return {test for run in self.runs(tree, Purpose.IN_ORDER) for test in _ended_in(run)}

    def unaffected(self, tree: Tree) -> Collection[str]:
        """Return the tests that were left out because the tree's changes cannot affect them."""
        return self._unaffected.get(tree, ())

    def ran_whole_suite(self, tree: Tree) -> bool:
        """Return True if every test that the runner collects has ended, in the runner's order, or
        is one that the tree's changes cannot affect."""
        if tree in self._unaffected:
            return self.ran_in_order(tree).union(self.unaffected(tree)).issuperset(self.suite(tree))
        parts = [(), *self.separate_groups(tree)]
        runs = [run for run in self.runs(tree, Purpose.IN_ORDER) if run.request.files in parts]
        ended = {test for run in runs for test in _ended_in(run)}
        return bool(runs) and ended.issuperset(self.suite(tree))

    def is_error_row(self, row: str) -> bool:
        """Return True if the row is a file, class or folder that had an error, and not a test."""
        return row in self._error_rows

    def tests_in(self, tree: Tree, row: str) -> list[str]:
        """Return the tests of the tree's suite that a row stands for."""
        if self.is_error_row(row):
            return [test for test in self.suite(tree) if is_within(test, row)]
        return [row] if self.in_suite(tree, row) else []

    def cell(self, tree: Tree, row: str) -> Cell:
        """Return what all runs on a tree show about one row."""
        if (tree, row) not in self._cells:
            self._cells[tree, row] = self._compute_cell(tree, row)
        return self._cells[tree, row]

    def _compute_cell(self, tree: Tree, row: str) -> Cell:
        if failure := self._suite_load_failure(tree, row):
            return failure
        look: Callable[[Run, str], Observation | None]
        look = observe_subtest if self.is_subtest(row) else observe
        if self.is_error_row(row):
            look = observe_error
        observations = [each for run in self._runs[tree] if (each := look(run, row))]
        # Naming a file can reach a test that is not in the suite, some tests can be reached only
        # through the suite, and some load only apart from it. A run that missed the test for such
        # a reason says nothing about it.
        if row in self.suite(tree) or any(each.outcome for each in observations):
            observations = [each for each in observations if not _missed_the_test(each)]
        was_asked_for = any(
            run.request.covers(row) and not run.request.only_collects for run in self._runs[tree]
        )
        return Cell(observations, Result.OUT_OF_TIME if was_asked_for else Result.NOT_SELECTED)

    def _suite_load_failure(self, tree: Tree, row: str) -> Cell | None:
        """What the suite cannot load is red in CI, even if it loads when it is run by itself."""
        if self.in_suite(tree, row):
            return None
        for where in self.load_errors(tree):
            if is_within(row, where):
                run = self.runs(tree, Purpose.LIST_SUITE)[0]
                error = next(error for error in run.errors if error.where == where)
                return Cell([load_failure(run, error)])
        return None


def _ended_in(run: Run) -> list[str]:
    """Return the collected tests that a run gave a result for."""
    return [test for test in run.results.collected if observe(run, test)]


def _missed_the_test(observation: Observation) -> bool:
    """Return True if the run did not find the test, or could not load it with the whole suite."""
    if observation.outcome:  # even one that says that the test does not compile
        return False
    is_whole_suite = not observation.run.request.files
    return observation.result is Result.ABSENT or (is_whole_suite and observation.does_not_load)
