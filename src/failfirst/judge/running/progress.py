"""Saying how far a run of the suite has come, and how long it will take."""

import time

from failfirst.runs.events import Emit

_SECONDS_BETWEEN_REPORTS = 2


class SuiteProgress:
    """Emits an event every few seconds with the tests done and the time left."""

    def __init__(self, emit: Emit, deadline: float | None = None) -> None:
        """`deadline` is when the run will be stopped, by `time.monotonic`."""
        self._emit = emit
        self._deadline = deadline
        self._first_seen: tuple[float, int] | None = None
        self._next_report = 0.0

    def report(self, done: int, total: int) -> None:
        """Call this as often as is handy. It goes by the pace since the first test that it saw."""
        now = time.monotonic()
        if not done or now < self._next_report:
            return
        self._next_report = now + _SECONDS_BETWEEN_REPORTS
        if self._first_seen is None:
            self._first_seen = now, done
        since, done_then = self._first_seen
        if done > done_then:
            total = max(done, total)
            seconds_left = (now - since) / (done - done_then) * (total - done)
            if self._deadline is not None:
                seconds_left = min(seconds_left, max(0, self._deadline - now))
            self._emit("suite", done=done, total=total, seconds_left=round(seconds_left))
