"""Watching a run while it goes on, and stopping it when a test hangs or enough has been seen."""

import time
from collections.abc import Collection, Mapping

from failfirst.judge.outcomes import Results, Status, without_case
from failfirst.protocols import Watcher
from failfirst.workspace.process import StopReason


class HangWatcher:
    """Stops a run in which one test, or the wait between two tests, goes on for too long."""

    def __init__(self, limits: Mapping[str, float], otherwise: float) -> None:
        """`limits` has the seconds that some functions may take. Others get `otherwise`."""
        self._limits = limits
        self._otherwise = otherwise
        self._position: object = None
        self._since = time.monotonic()

    @property
    def seconds_without_progress(self) -> float:
        """How long ago a test was last collected, begun or ended."""
        return time.monotonic() - self._since

    def __call__(self, results: Results) -> StopReason | None:
        """Return "time" if the run should be stopped, and otherwise None."""
        running = results.unfinished_test
        position = (len(results.collected), len(results.outcomes), running is None)
        if position != self._position:
            self._position, self._since = position, time.monotonic()
        limit = self._otherwise
        if running:
            limit = min(limit, self._limits.get(without_case(running.id), limit))
        return "time" if self.seconds_without_progress > limit else None


def stop_at(deadline: float) -> Watcher:
    """Return a watcher that stops a run at a moment of `time.monotonic`."""
    return lambda _: "time" if time.monotonic() > deadline else None


def until_finished(functions: Collection[str]) -> Watcher:
    """Return a watcher that stops a run once every case of these functions has ended."""
    wanted: list[str] | None = None

    def watch(results: Results) -> StopReason | None:
        nonlocal wanted
        if not results.collection_ended:
            seen = {without_case(test) for test in results.outcomes}
            is_done = seen.issuperset(functions) and not _is_running(results, functions)
            return "request" if is_done else None
        if wanted is None:
            wanted = [test for test in results.collected if without_case(test) in functions]
        outcomes = [results.outcomes.get(test) for test in wanted]
        is_done = all(outcome and outcome.status is not Status.DIED for outcome in outcomes)
        # A run that is about to end by itself is left to do so, so that it can be used again.
        return "request" if is_done and len(results.outcomes) < len(results.collected) else None

    return watch


def _is_running(results: Results, functions: Collection[str]) -> bool:
    """Return True if one of these test functions is running now."""
    running = results.unfinished_test
    return running is not None and without_case(running.id) in functions
