"""Spaces requests out, across threads, and calls them all off when one has failed."""

import threading
import time


class RunCancelled(Exception):
    """The run has ended, so this sample counts for nothing."""


class RateLimiter:
    def __init__(self, per_minute: float | None) -> None:
        self._gap = 60 / per_minute if per_minute else 0.0
        self._next = 0.0
        self._lock = threading.Lock()
        self._cancelled = threading.Event()

    def wait_for_slot(self) -> None:
        with self._lock:
            now = time.monotonic()
            slot = max(now, self._next)
            self._next = slot + self._gap
        self.sleep(slot - now)

    def sleep(self, seconds: float) -> None:
        if self._cancelled.wait(min(seconds, threading.TIMEOUT_MAX)):
            raise RunCancelled

    def cancel(self) -> None:
        self._cancelled.set()
