"""Running a coroutine from synchronous code, with a time limit.

Model clients are asynchronous, and the rest of failfirst is not. `asyncio.run` would fail if the
caller already runs an event loop, as a notebook does. So coroutines run on one event loop of our
own, in a background thread.
"""

import asyncio
import functools
import os
import threading
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")

# Keeps two threads from each starting a loop, which `functools.cache` alone would allow.
_starting = threading.Lock()


def wait_for(coroutine: Coroutine[Any, Any, T], seconds: float) -> T:
    """Run a coroutine on the background loop, and return its result or raise its exception.

    Raises `TimeoutError` after `seconds`. A timeout or Ctrl-C cancels the coroutine.
    """
    with _starting:
        loop = _background_loop(os.getpid())
    future = asyncio.run_coroutine_threadsafe(coroutine, loop)
    try:
        return future.result(seconds)
    finally:
        future.cancel()  # does nothing if the coroutine has finished


@functools.cache
def _background_loop(process: int) -> asyncio.AbstractEventLoop:
    """Return this process's background event loop, and start it on the first call.

    All requests share one loop, because a pooled HTTP connection works only on the loop that opened
    it. `process` is the process id, and serves only as the cache's key: a forked child does not
    inherit the loop's thread, so it needs a new loop.
    """
    loop = asyncio.new_event_loop()

    def serve() -> None:
        while True:
            # If a coroutine raises KeyboardInterrupt or SystemExit, asyncio lets the exception out
            # of `run_forever`, which stops the loop. Start the loop again. The exception is not
            # lost: `wait_for` still raises it to whoever was waiting for that coroutine.
            with suppress(KeyboardInterrupt, SystemExit):
                loop.run_forever()

    threading.Thread(target=serve, name="failfirst-model", daemon=True).start()
    return loop
