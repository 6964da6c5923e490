"""Running the project's own suite on the whole patch.

`tree` is the project with the patch applied, and `filler` makes the runs and keeps their results. A
"break" is a test that always fails with the patch and never without it. One is enough for a
verdict, so the rest of the suite need not run.
"""

import time
from collections.abc import Callable, Sequence
from statistics import mean

from failfirst.judge.outcomes import Results
from failfirst.judge.running.progress import SuiteProgress
from failfirst.judge.running.split import run_in_parts
from failfirst.judge.running.table_filler import TableFiller
from failfirst.judge.running.watchers import HangWatcher
from failfirst.judge.table.runs import Purpose, RunRequest, Tree
from failfirst.runs.events import Emit
from failfirst.workspace.process import StopReason

# Looking into a failure costs several runs, which is worth it only in a suite that takes a while.
_SECONDS_BETWEEN_LOOKS = 5
_MAYBE_HANGING_SECONDS = 20
# Under a time limit, the files nearest to the change get at least this long, after start-up.
_SECONDS_FOR_NEAREST = 10
_NEAREST_FILES = 3
_BATCH_SECONDS = 10
_MAX_BATCH_FILES = 64

IsBroken = Callable[[Sequence[str], Sequence[str]], bool]
"""Takes the tests that have failed and those that seem to hang. Returns True once it has confirmed
that the patch breaks one."""


class SuiteRun:
    """One run of the suite. It reports its progress, and stops early once a break is confirmed."""

    def __init__(self, filler: TableFiller, tree: Tree, is_broken: IsBroken, emit: Emit) -> None:
        self.found_a_break = False
        self._filler = filler
        self._tree = tree
        self._is_broken = is_broken
        self._emit = emit
        self._deadline: float | None = None
        self._least_seconds = 0.0
        self._first_test_at: float | None = None
        self._progress = SuiteProgress(emit)
        self._done_before = 0
        self._next_look = time.monotonic()
        self._looked_at: set[str] = set()
        self._current_test = HangWatcher({}, filler.timeout)

    def run_all(self, jobs: int = 1) -> None:
        """Run the whole suite, and then any files that load only apart from it."""
        left = run_in_parts(self._filler, self._tree, jobs, self._report) if jobs > 1 else None
        if left is None or left:
            self._run((), only=left)
        for files in self._filler.table.separate_groups(self._tree):
            self._run(files)

    def run_for(self, seconds: float, changed: Sequence[str], ranked: Sequence[str]) -> None:
        """Run the `changed` test files and then the `ranked` ones, until the time is up.

        If the whole suite seems to fit in the time that is left, it runs as `run_all` has it.
        """
        self._deadline = time.monotonic() + seconds
        self._progress = SuiteProgress(self._emit, self._deadline)
        waiting = list(dict.fromkeys([*changed, *ranked]))
        size, self._least_seconds = len(changed) + _NEAREST_FILES, _SECONDS_FOR_NEAREST
        while waiting and not self._whole_suite_fits():
            started = time.monotonic()
            batch, waiting = waiting[:size], waiting[size:]
            for files in self._filler.loadable_groups(batch):
                self._run(files, in_order_of=batch)
            self._least_seconds = 0
            if self._is_over():
                return
            # Starting a runner can cost more than its tests, so batches grow while they are quick.
            if time.monotonic() - started < _BATCH_SECONDS:
                size = min(_MAX_BATCH_FILES, size * 2)
        self.run_all()

    def _whole_suite_fits(self) -> bool:
        """Return True if, at the pace so far, the whole suite needs under half the time left."""
        table = self._filler.table
        runs = table.runs(self._tree, Purpose.IN_ORDER)
        durations = [each.seconds for run in runs for each in run.results.outcomes.values()]
        if not durations or self._least_seconds or self._deadline is None:
            return False
        start_up = table.runs(self._tree, Purpose.LIST_SUITE)[0].results.process.seconds
        estimate = start_up + mean(durations) * len(table.suite(self._tree))
        return time.monotonic() + 2 * estimate < self._deadline

    def _run(
        self,
        files: Sequence[str],
        in_order_of: Sequence[str] = (),
        only: frozenset[str] | None = None,
    ) -> None:
        """Run some files, or with none the whole suite, unless the time is up."""
        if self._is_over() and not self._least_seconds:
            return
        if in_order_of:
            files = sorted(files, key=in_order_of.index)
        self._first_test_at = None
        self._next_look = max(self._next_look, time.monotonic() + _SECONDS_BETWEEN_LOOKS)
        request = RunRequest(Purpose.IN_ORDER, tuple(files), only)
        is_whole_suite = not files and only is None
        self._done_before = (
            0 if is_whole_suite else len(self._filler.table.ran_in_order(self._tree))
        )
        # A test can be much slower in the suite than alone, so only --timeout applies here.
        self._filler.run_to_end(self._tree, request, self._watch, use_measured_limits=False)

    def _is_over(self) -> bool:
        """Return True once a break is confirmed, or the time is up."""
        is_late = self._deadline is not None and time.monotonic() > self._deadline
        return self.found_a_break or is_late

    def _watch(self, results: Results) -> StopReason | None:
        """Report progress, look into failures now and then, and say whether to stop the run."""
        now = time.monotonic()
        self._current_test(results)
        if results.outcomes and self._first_test_at is None:
            # The run may have had a head start.
            self._first_test_at = now - sum(each.seconds for each in results.outcomes.values())
        self._report(self._done_before + len(results.outcomes))
        # Without isolation, another run could get in the way of this one.
        if now > self._next_look and self._filler.runner.workers > 1:
            self._look_into_failures(results)
            # At most a fifth of the time goes to this.
            spent = time.monotonic() - now
            self._next_look = time.monotonic() + max(_SECONDS_BETWEEN_LOOKS, 4 * spent)
        if self.found_a_break:
            return "request"
        if self._least_seconds and now < (self._first_test_at or now) + self._least_seconds:
            return None
        return "request" if self._is_over() else None

    def _report(self, done: int) -> None:
        self._progress.report(done, len(self._filler.table.suite(self._tree)))

    def _look_into_failures(self, results: Results) -> None:
        """While the suite goes on, find out whether the patch caused its failures so far."""
        running = results.unfinished_test
        outcomes = [each for each in results.outcomes.values() if each.id not in self._looked_at]
        failed = [each.id for each in outcomes if each.is_red and each is not running]
        hanging = []
        if running and running.id not in self._looked_at:
            if self._current_test.seconds_without_progress > _MAYBE_HANGING_SECONDS:
                hanging.append(running.id)
        if failed or hanging:
            self._looked_at.update(failed, hanging)
            self.found_a_break = self._is_broken(failed, hanging)
