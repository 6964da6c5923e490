"""Following one test while it runs, and sending its result to failfirst.

This runs inside the test process, for every runner. It also checks that the test's own function was
really entered. If not, a reported pass is sent as "not_run", since something may have faked it.
"""

import contextlib
import functools
import inspect
import sys
import threading
from time import CLOCK_MONOTONIC, clock_gettime  # bound now, as tests patch `time`
from types import CodeType, FrameType, FunctionType, TracebackType
from typing import Any, Dict, Optional

from . import assertions, behaviour, channel, recording, tracing

_WORST_FIRST = ("failed", "xpassed", "xfailed", "skipped", "passed")
_SUSPENDS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


def _clock() -> float:
    """Seconds by a clock that freezegun and its like do not stop."""
    return clock_gettime(CLOCK_MONOTONIC)


def _body(function: Any, name: str) -> Optional[CodeType]:
    """Return the code of the test's own function, even behind a decorator. None if it has none."""
    # Older versions of pytest read a test from its class, where a `partialmethod` is a stand-in
    # that the run never calls. The stand-in refers to the `partialmethod`.
    if isinstance(function, FunctionType):
        for attribute in ("_partialmethod", "__partialmethod__"):  # renamed in Python 3.13
            function = getattr(function, attribute, function)
    while isinstance(function, (functools.partial, functools.partialmethod)):
        function = function.func
    outer = inspect.unwrap(getattr(function, "__func__", function))
    found = [outer] if isinstance(outer, FunctionType) else []
    for candidate in found:
        if candidate.__code__.co_name == name:
            return candidate.__code__
        for cell in candidate.__closure__ or ():
            with contextlib.suppress(ValueError):  # the cell is empty
                # Not isinstance, which would wake a lazy object.
                if type(cell.cell_contents) is FunctionType and cell.cell_contents not in found:
                    found.append(cell.cell_contents)
    return getattr(outer, "__code__", None)


class Watch:
    """One running test. Making it reports the start, `record` takes results, and `finish` sends."""

    def __init__(self, file: str, name: str, function: Any) -> None:
        self._id = {"file": channel.absolute(file), "name": name}
        self._name = name.partition("[")[0].rpartition("::")[2]
        self._code = _body(function, self._name)
        # A doctest or a plugin's own kind of test has no function to watch. While usage is being
        # recorded, the profile hook is taken, and no verdict rests on the run.
        self._entered = self._code is None or recording.records_usage()
        self._generator_at: Optional[int] = None
        self._result: Optional[Dict[str, Any]] = None
        self.skipped_subtests = 0
        self._started = _clock()
        channel.claim()
        recording.enter_test(file, name)
        behaviour.enter_test(self._id["file"], name)
        channel.send("start", **self._id)

    def start_watching(self) -> None:
        """Look out for the call of the test's function. Call this just before the runner makes
        it."""
        channel.report_crashes()
        tracing.resume()
        if not self._entered:
            threading.setprofile(self._on_call)  # Django runs async tests in another thread
            sys.setprofile(self._on_call)

    def stop_watching(self) -> None:
        """Remove the hook that `start_watching` set."""
        if sys.getprofile() == self._on_call:
            sys.setprofile(None)
        if not recording.records_usage():
            threading.setprofile(None)

    def record(
        self,
        status: str,
        error: Optional[BaseException] = None,
        traceback: Optional[TracebackType] = None,
        phase: Optional[str] = None,
        is_strict: bool = False,
        reason: str = "",
    ) -> None:
        """Take in a result, and keep the worst one so far.

        Without `phase`, the traceback tells whether it is from the call or the teardown.
        `is_strict` says that the runner counts this unexpected pass as a failure. `reason` says why
        it was skipped.
        """
        if self._result and _WORST_FIRST.index(status) >= _WORST_FIRST.index(
            self._result["status"]
        ):
            return
        if not self._entered:
            phase = "setup"
        elif phase is None:
            phase = "call" if error is None or self._through_body(traceback) else "teardown"
        failure = channel.describe(error, traceback) if error is not None else None
        if failure and error is not None and status == "failed":
            failure["values"] = assertions.failed_statement(error, traceback)
        self._result = {
            "status": status,
            "phase": phase,
            "failure": failure,
            "is_strict": is_strict,
            "skip_reason": channel.text(reason),
        }

    def finish(self) -> None:
        """Send the test's result."""
        self.stop_watching()
        behaviour.leave_test()
        if self._result is None and self._entered:
            return  # the runner was interrupted, so the test stays unfinished
        result = self._result or {"status": "not_run", "phase": "setup", "failure": None}
        if result["status"] == "passed" and not self._entered:
            result["status"] = "not_run"
        result.update(seconds=_clock() - self._started, skipped_subtests=self.skipped_subtests)
        channel.send("result", **self._id, **result)

    def _is_body(self, frame: FrameType) -> bool:
        """Return True if the frame is that of the test's own function."""
        return frame.f_code is self._code or frame.f_code.co_name == self._name

    def _on_call(self, frame: FrameType, event: str, argument: Any) -> None:
        """The profile hook. It notes when the test's function starts, and then removes itself."""
        if self._generator_at is not None:
            # Throwing away a generator that never ran also calls it, but leaves it where it was.
            self._entered |= event != "return" or frame.f_lasti != self._generator_at
            self._generator_at = None
        elif event == "call" and not self._entered and self._is_body(frame):
            if frame.f_code.co_flags & _SUSPENDS:
                self._generator_at = frame.f_lasti
            else:
                self._entered = True
        if self._entered:
            sys.setprofile(None)

    def _through_body(self, traceback: Optional[TracebackType]) -> bool:
        """Return True if an exception passed through the test's function, or it has no function."""
        while traceback is not None and not self._is_body(traceback.tb_frame):
            traceback = traceback.tb_next
        return traceback is not None or self._code is None
