"""Doing several things at once, such that Ctrl-C or one error ends them all."""

import contextlib
import queue
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

# A command notices within a fraction of this. A thread that waits for a model is left behind.
_SECONDS_TO_STOP = 3
# One event for each level of parallel work that this thread is inside. Any of them cancels it.
_stops: ContextVar[tuple[threading.Event, ...]] = ContextVar("stops", default=())


class Cancelled(BaseException):
    """Nobody waits for this thread's result any more."""


def check_cancelled() -> None:
    """Raise Cancelled if this thread's task has been cancelled. Long waits call this often."""
    if any(stop.is_set() for stop in _stops.get()):
        raise Cancelled


@contextlib.contextmanager
def in_background(task: Callable[[], T]) -> Iterator[Callable[[], T]]:
    """Start a task, and give a function that waits for its result.

    Leaving the block cancels the task and waits for it to clean up, so the task must call
    `check_cancelled` during any long wait.
    """
    stops = (*_stops.get(), threading.Event())
    result: Future[T] = Future()

    def work() -> None:
        _stops.set(stops)
        try:
            result.set_result(task())
        except BaseException as error:
            result.set_exception(error)

    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    try:
        yield result.result
    finally:
        stops[-1].set()
        thread.join()


def in_parallel(tasks: Sequence[Callable[[], T]], workers: int) -> list[T]:
    """Run the tasks in up to `workers` threads, and return their results in order.

    The first error cancels the other tasks, and is raised here.
    """
    if workers <= 1 or len(tasks) <= 1:
        return [task() for task in tasks]
    stops = (*_stops.get(), threading.Event())
    waiting = iter(list(enumerate(tasks)))
    results: dict[int, T] = {}
    endings: queue.SimpleQueue[BaseException | None] = queue.SimpleQueue()

    def work() -> None:
        _stops.set(stops)
        try:
            for index, task in waiting:
                check_cancelled()
                results[index] = task()
            endings.put(None)
        except BaseException as error:
            endings.put(error)

    threads = [threading.Thread(target=work, daemon=True) for _ in tasks[:workers]]
    try:
        for thread in threads:
            thread.start()
        for _ in threads:
            if error := endings.get():
                raise error
    finally:
        stops[-1].set()
        deadline = time.monotonic() + _SECONDS_TO_STOP
        for thread in filter(threading.Thread.is_alive, threads):
            thread.join(max(0, deadline - time.monotonic()))
    return [results[index] for index in range(len(tasks))]
