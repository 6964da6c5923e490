"""Limits the rate of requests across the threads that run tests, and can cancel those threads."""

import threading
import time


class RunCancelled(Exception):
    """Raised in a thread when the run has ended, so that it stops and its sample is dropped."""


class RateLimiter:
    """Spaces requests evenly, at most `per_minute` a minute. If that is None, there is no limit."""

    def __init__(self, per_minute: float | None) -> None:
        self._gap = 60 / per_minute if per_minute else 0.0
        self._next = 0.0
        self._lock = threading.Lock()
        self._cancelled = threading.Event()

    def wait_for_slot(self) -> None:
        """Block until this thread may send a request. Raises RunCancelled."""
        with self._lock:
            now = time.monotonic()
            slot = max(now, self._next)
            self._next = slot + self._gap
        self.sleep(slot - now)

    def sleep(self, seconds: float) -> None:
        """Sleep, but raise RunCancelled as soon as `cancel` is called."""
        if self._cancelled.wait(min(seconds, threading.TIMEOUT_MAX)):
            raise RunCancelled

    def cancel(self) -> None:
        """Make every current and future wait raise RunCancelled."""
        self._cancelled.set()
