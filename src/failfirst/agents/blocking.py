"""Waits for a coroutine from synchronous code, whether or not the caller runs an event loop."""

import asyncio
import functools
import os
import threading
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")

_starting = threading.Lock()


def wait_for(coroutine: Coroutine[Any, Any, T], seconds: float) -> T:
    """Run a coroutine on a background thread, and return its result. Raises `TimeoutError` after
    `seconds`. That, or Ctrl-C, cancels the coroutine."""
    with _starting:
        loop = _background_loop(os.getpid())
    future = asyncio.run_coroutine_threadsafe(coroutine, loop)
    try:
        return future.result(seconds)
    finally:
        future.cancel()


@functools.cache
def _background_loop(process: int) -> asyncio.AbstractEventLoop:
    """Return this process's event loop, starting it the first time.

    There is only one, because pooled connections belong to a loop. It is cached by the id of the
    process, because a forked child does not inherit the thread.
    """
    loop = asyncio.new_event_loop()

    def serve() -> None:
        while True:
            # A task that raises one of these also stops the loop. Its waiter gets it anyway.
            with suppress(KeyboardInterrupt, SystemExit):
                loop.run_forever()

    threading.Thread(target=serve, name="failfirst-model", daemon=True).start()
    return loop
