"""The ways to add runs to the outcome table: collect, run alone, repeat, and run in order.

The table has a row for each test, and a column for each tree: the base (the code without the patch)
with some files changed. "Alone" means without the other tests, and "in order" means among them. A
seed varies what is arbitrary in a run, such as the order of a set. A canary is an extra test that
must fail, added to catch faked results.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

from failfirst.judge.outcomes import Outcome, Results, Status, file_of, without_case
from failfirst.judge.running.cached_runner import CachedRunner
from failfirst.judge.running.watchers import HangWatcher
from failfirst.judge.table.runs import BASE, Purpose, Run, RunRequest, Tree
from failfirst.judge.table.table import OutcomeTable
from failfirst.judge.table.unstable_ids import with_stable_ids
from failfirst.judge.trace import Trace
from failfirst.protocols import Canary, Watcher
from failfirst.workspace.parallel import in_parallel
from failfirst.workspace.process import StopReason

# The suite runs with seed 0, and the traced run with seed 3.
_FIRST_SEEDS = (1, 2)
_MORE_SEEDS = (0, 3)
_SEEDS_WHEN_IN_DOUBT = (0, 3, 4, 5, 6, 7)
_SLOW_SECONDS = 15
# A test that passes somewhere in t seconds is taken to hang after 10 + 10 t, plus time for set-up.
_LEAST_SECONDS = 10
_SLOWDOWN = 10
# How often a run starts again after a test has hung or ended the process.
_MAX_RESTARTS = {Purpose.ALONE: 5, Purpose.IN_ORDER: 50}

TestsByTree = Sequence[tuple[Tree, Collection[str]]]


class TableFiller:
    """Makes runs for one patch, and keeps them. Threads may share it."""

    def __init__(self, runner: CachedRunner, timeout: float) -> None:
        """`timeout` is the most seconds that any one test may take."""
        self.runner = runner
        self.timeout = timeout
        self._runs: list[Run] = []
        self._unaffected: dict[Tree, Collection[str]] = {}
        self._table: OutcomeTable | None = None
        self._limits: dict[str, float] = {}
        self._only_through_suite: set[str] = set()
        self._lock = threading.Lock()

    @property
    def table(self) -> OutcomeTable:
        """The table of all runs so far."""
        with self._lock:
            if self._table is None:
                self._table = OutcomeTable(self._runs, self._unaffected)
            return self._table

    def in_parallel(self, tasks: Iterable[Callable[[], object]]) -> None:
        """Call the tasks, as many at once as there are workers."""
        in_parallel(list(tasks), self.runner.workers)

    def collect(self, tree: Tree, purpose: Purpose, files: Collection[str] = ()) -> Run:
        """List the tests in some files, or with none in the whole suite, and keep that run."""
        request = RunRequest(purpose, tuple(sorted(files)))
        return self._keep(self.runner.run(tree, request, HangWatcher({}, self.timeout)))

    def run_alone(
        self,
        tree: Tree,
        tests: Iterable[str],
        seed: int = _FIRST_SEEDS[0],
        canary: Canary | None = None,
    ) -> list[Run]:
        """Run the functions of these tests, and no others. The canary runs after them."""
        table = self.table
        rows = (table.tests_in(tree, row) if table.is_error_row(row) else [row] for row in tests)
        functions = {without_case(test) for row in rows for test in row if "::" in test}
        runs = []
        for request in self.alone_requests(functions, seed):
            if canary and request.files and request.only:
                files, only = (*request.files, canary.path), request.only | {canary.path}
                request = replace(request, files=files, only=only, canary=canary)
            runs += self.run_to_end(tree, replace(request, repeat=True))
        if missed := self._in_suite_but_missed(tree, functions, runs):
            # Such as a doctest that a unittest module adds through `load_tests`.
            self._only_through_suite |= missed
            runs += self.run_alone(tree, missed, seed)
        return runs

    def alone_requests(self, functions: Collection[str], seed: int) -> list[RunRequest]:
        """Return the fewest requests that can reach these functions."""
        by_file = {f for f in functions if f not in self._only_through_suite}
        requests = []
        for files in self.loadable_groups({file_of(function) for function in by_file}):
            only = frozenset(function for function in by_file if file_of(function) in files)
            requests.append(RunRequest(Purpose.ALONE, files, only, seed=seed))
        if through_suite := self._only_through_suite.intersection(functions):
            requests.append(RunRequest(Purpose.ALONE, (), frozenset(through_suite), seed=seed))
        return requests

    def loadable_groups(self, files: Collection[str]) -> list[tuple[str, ...]]:
        """Split test files into as few groups as can each be loaded in one process."""
        separate = self.table.separate_groups(BASE)
        group_of = {file: number for number, group in enumerate(separate, 1) for file in group}
        groups = defaultdict(list)
        for file in sorted(files):
            groups[group_of.get(file, 0)].append(file)
        return [tuple(group) for group in groups.values()]

    def repeat_alone(self, tests_by_tree: TestsByTree, canary: Canary | None = None) -> None:
        """Run tests alone on each tree, often enough to tell whether they always end the same way.

        Two runs are enough if the runner has repeated the tests within each, or if they are slow.
        """
        runs = self.run_with_seeds(tests_by_tree, _FIRST_SEEDS, canary)
        agreement = {run.results.repeats_agree for run in runs if run.results.outcomes}
        table = self.table
        varies = any(
            len(set(table.cell(tree, test).alone)) > 1
            for tree, tests in tests_by_tree
            for test in tests
        )
        if False in agreement:
            seeds: Sequence[int] = _SEEDS_WHEN_IN_DOUBT
        elif varies or None in agreement:
            seeds = _MORE_SEEDS
        else:
            return
        slow_trees = {run.tree for run in runs if _is_slow(run)}
        quick = [(tree, tests) for tree, tests in tests_by_tree if tree not in slow_trees]
        self.run_with_seeds(quick, seeds, canary)

    def run_with_seeds(
        self, tests_by_tree: TestsByTree, seeds: Sequence[int], canary: Canary | None = None
    ) -> list[Run]:
        """Run tests alone on each tree, once a seed. Slow tests get only the first two seeds."""
        runs: list[Run] = []

        def run(tree: Tree, tests: Collection[str], seed: int) -> None:
            if seed in seeds[:2] or not any(_is_slow(each) for each in runs if each.tree == tree):
                runs.extend(self.run_alone(tree, tests, seed, canary))

        self.in_parallel(
            partial(run, tree, tests, seed) for seed in seeds for tree, tests in tests_by_tree
        )
        return runs

    def run_to_end(
        self,
        tree: Tree,
        request: RunRequest,
        watch: Watcher | None = None,
        *,
        use_measured_limits: bool = True,
    ) -> list[Run]:
        """Make a run. If a test hangs or ends the process, go on with the tests after it."""
        runs = []
        for _ in range(1 + _MAX_RESTARTS[request.purpose]):
            run = self._made_already(tree, request)
            if run is None:
                hang = HangWatcher(self._limits if use_measured_limits else {}, self.timeout)
                run = self.runner.run(tree, request, partial(_first_reason, hang, watch))
                run = self._keep(_blame_next_test(run))
            runs.append(run)
            results = run.results
            has_more = _unreached(run) or not results.collection_ended
            if results.process.stopped == "request" or not results.outcomes or not has_more:
                break
            request = replace(request, skip=request.skip.union(results.outcomes))
        return runs

    def run_aside(self, tree: Tree, request: RunRequest, trace: Trace | None = None) -> Run:
        """Make a run that does not go into the table, as one must not if it is traced."""
        run = self.runner.run(tree, request, HangWatcher({}, self.timeout), trace)
        # Its tests must have the ids that they have in the table.
        return with_stable_ids([*self._runs, run])[-1]

    def add(self, runs: Iterable[Run]) -> None:
        """Put into the table runs that were made aside."""
        for run in runs:
            self._keep(run)

    def leave_out(self, tree: Tree, tests: Collection[str]) -> None:
        """Note that these tests need not run, because the tree's changes cannot affect them."""
        with self._lock:
            self._unaffected[tree] = tests
            self._table = None

    def _made_already(self, tree: Tree, request: RunRequest) -> Run | None:
        """One run must not be counted as two observations."""
        for run in list(self._runs):
            if (run.tree, run.request) == (tree, request):
                if run.results.process.stopped != "request":
                    return run
        return None

    def _keep(self, run: Run) -> Run:
        """Put a run in the table, and set a time limit for each test that passed in it."""
        with self._lock:
            self._runs.append(run)
            self._table = None
            # Set-up that the tests share is timed with the first of them, and any may come first.
            longest = max((each.seconds for each in run.results.outcomes.values()), default=0)
            for outcome in run.results.outcomes.values():
                if outcome.status is Status.PASSED:
                    function = without_case(outcome.id)
                    limit = _LEAST_SECONDS + _SLOWDOWN * outcome.seconds + 2 * longest
                    self._limits[function] = max(limit, self._limits.get(function, 0))
        return run

    def _in_suite_but_missed(
        self, tree: Tree, functions: set[str], runs: Sequence[Run]
    ) -> set[str]:
        """Return the functions of the tree's suite that naming their file did not find."""
        if any(run.errors or not run.results.collection_ended for run in runs):
            return set()
        found = {without_case(test) for run in runs for test in run.results.collected}
        asked_by_file = (run.request.only or () for run in runs if run.request.files)
        missed = functions.intersection(chain.from_iterable(asked_by_file)) - found
        if not missed:
            return set()
        return missed.intersection(map(without_case, self.table.suite(tree)))


def _is_slow(run: Run) -> bool:
    """Return True if a run was stopped, or took too long to be worth repeating often."""
    process = run.results.process
    return process.stopped is not None or process.seconds > _SLOW_SECONDS


def _first_reason(hang: Watcher, watch: Watcher | None, results: Results) -> StopReason | None:
    """Ask both watchers whether to stop a run."""
    return hang(results) or (watch(results) if watch else None)


def _unreached(run: Run) -> list[str]:
    """Return the tests that the run was to make, and has shown nothing about."""
    results = run.results
    waiting = (test for test in results.collected if test not in results.outcomes)
    return [test for test in waiting if run.request.covers(test) and not run.error_for(test)]


def _blame_next_test(run: Run) -> Run:
    """If the process died between two tests, say that it died in the set-up of the next one."""
    results = run.results
    if results.ended_normally or results.unfinished_test or results.process.stopped == "request":
        return run
    unreached = _unreached(run)
    if not unreached:
        return run
    died = Outcome(unreached[0], Status.DIED, "setup")
    return replace(run, results=replace(results, outcomes={**results.outcomes, died.id: died}))
