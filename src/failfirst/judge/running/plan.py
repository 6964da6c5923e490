"""The steps that fill the outcome table for one patch, in the order that they are taken.

The table has a row for each test and a column for each tree: the base, the base with the new tests,
the whole patch ("patched"), and the patch's source under the old tests.

The base is the code without the patch, and a tree is the base with some files changed. A test
"fails first", and is a witness, if it fails without the patch's source and passes with it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from failfirst.judge.edits import Edit
from failfirst.judge.outcomes import file_of, without_case
from failfirst.judge.running.confirm import Confirmer
from failfirst.judge.running.new_tests import (
    run_before_and_after,
    run_with_their_files,
    settle_order,
)
from failfirst.judge.running.suite import SuiteRun
from failfirst.judge.running.table_filler import TableFiller
from failfirst.judge.table.cells import SILENT, UNKNOWN, Result
from failfirst.judge.table.comparison import Comparison, TestSet
from failfirst.judge.table.runs import BASE, Purpose, RunRequest, Tree
from failfirst.protocols import Canary, TestSelector
from failfirst.runs.events import Emit

_MAX_OLD_WITNESSES = 20


@dataclass(frozen=True)
class RunPlan:
    """Each method is one step. `judge.py` says which of them a patch needs."""

    filler: TableFiller
    compare: Callable[[], Comparison]
    """Returns the comparison for the runs so far."""
    canary_beside: Callable[[Tree, str], Canary | None]
    """Returns tests that must fail, to run beside a test file of a tree."""

    def run_new_tests(self) -> None:
        """Fill the columns "base with new tests" and, for those tests, "patched"."""
        for test_set in self.compare().test_sets:
            self._run_before_and_after(test_set, self.compare().tests_of(test_set))
            if test_set.is_given or test_set.after != self.compare().patched:
                # The suite's run, which would put them among the other tests, is on another tree
                # or may never be made.
                run_with_their_files(self.filler, test_set, self.compare().tests_of(test_set))
                settle_order(self.filler, self.compare, test_set)

    def run_suite(
        self,
        seconds: float | None,
        jobs: int,
        selector: TestSelector,
        source: Sequence[Edit],
        emit: Emit,
    ) -> None:
        """Fill the column "patched". With `seconds`, only as far as that time allows."""
        comparison = self.compare()
        patched, table = comparison.patched, comparison.table
        confirmer = Confirmer(self.filler, self.compare, patched)

        def is_broken(failed: Sequence[str], hanging: Sequence[str]) -> bool:
            hanging = [test for test in hanging if test in table.suite(BASE)]
            return confirmer.confirm_alone([*failed, *hanging])

        suite = SuiteRun(self.filler, patched, is_broken, emit)
        if seconds is None:
            suite.run_all(jobs)
        else:
            files = {file_of(test) for test in table.suite(patched)}
            changed = sorted(files.intersection(patched.changes))
            suite.run_for(seconds, changed, selector.rank(files, source))

    def run_base(self) -> None:
        """Fill the column "base", for the tests that do not pass with the patch."""
        comparison = self.compare()
        patched, table = comparison.patched, comparison.table
        confirmer = Confirmer(self.filler, self.compare, patched)
        not_passing = table.not_passing(patched)
        failing = [test for test in not_passing if table.cell(patched, test).count(Result.FAILS)]
        if confirmer.confirm(failing, stop_at_a_break=True):
            return
        confirmer.run_on_base(not_passing)
        comparison = self.compare()
        newly_silent = [
            test
            for test in not_passing
            if comparison.table.cell(patched, test).count(Result.SKIPPED)
            and comparison.on_base(test).result not in SILENT
        ]
        confirmer.confirm(newly_silent, stop_at_a_break=False)
        for test_set in comparison.test_sets:
            settle_order(self.filler, self.compare, test_set)

    def run_old_tests(self, affected_files: Sequence[str] | None) -> None:
        """Fill the column "patched with old tests", for the tests that the patch edits, removes or
        silences, and for those in `affected_files`. None means every file that has run."""
        comparison = self.compare()
        old_tests = comparison.old_tests
        touched = comparison.touched_old_tests()
        if old_tests != comparison.patched:
            if affected_files is None:
                self._repeat_suite_on(old_tests)
            for files in self.filler.loadable_groups(affected_files or ()):
                self.filler.run_to_end(old_tests, RunRequest(Purpose.IN_ORDER, files))
            table = self.filler.table
            unknown = [test for test in touched if table.cell(old_tests, test).result in UNKNOWN]
            self.filler.run_alone(old_tests, unknown)
            # Only a run says which subtests the base has.
            self.filler.run_alone(BASE, self.compare().functions_that_lose_subtests())

        comparison = self.compare()
        table = comparison.table
        failing = comparison.failing_only_as_they_were()
        successors = [comparison.successor(test) for test in failing]
        unknown = [t for t in successors if table.cell(comparison.patched, t).result in UNKNOWN]
        self.filler.run_alone(comparison.patched, unknown)
        confirmer = Confirmer(self.filler, self.compare, old_tests)
        confirmer.run_on_base([*comparison.touched_old_tests(), *failing])
        confirmer.confirm(failing, stop_at_a_break=False)

    def look_for_old_witnesses(self, test_set: TestSet) -> None:
        """Run the suite without the source, to find old tests that only pass with it.

        That is how a fix for a failing test is proven, or one whose test is a new row of data.
        """
        self._repeat_suite_on(test_set.before)
        tests = self.compare().old_tests_that_fail_first(test_set)[:_MAX_OLD_WITNESSES]
        self._run_before_and_after(test_set, tests)
        settle_order(self.filler, self.compare, test_set)

    def _run_before_and_after(self, test_set: TestSet, tests: Sequence[str]) -> None:
        """Run tests without and with the source, and then on the base those that fail first."""
        if not tests:
            return
        canary = self.canary_beside(test_set.after, file_of(tests[0]))
        run_before_and_after(self.filler, test_set, tests, canary)
        # The base says whether a test that fails first was failing before the patch touched it.
        table = self.filler.table
        failing = [test for test in tests if table.cell(test_set.before, test).count(Result.FAILS)]
        Confirmer(self.filler, self.compare, test_set.after).run_on_base(failing)

    def _repeat_suite_on(self, tree: Tree) -> None:
        """Run on `tree` as much of the suite as ran with the patch, in the same order."""
        comparison = self.compare()
        for run in comparison.table.runs(comparison.patched, Purpose.IN_ORDER):
            request = run.request
            if request.skip or not request.is_first_try:
                continue  # it goes on with, or repeats, another run
            if run.results.process.stopped == "request":
                reached = (comparison.former(test) for test in run.results.outcomes)
                request = replace(request, only=frozenset(map(without_case, reached)))
            if request.only is None or request.only:
                self.filler.run_to_end(tree, request)
