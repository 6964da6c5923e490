"""Three ways to notice which code runs during a test.

Each *sensor* has `start`, which is called before a test, and `stop`, which returns what ran since.
Two of them notice functions, for different versions of Python. The third notices chosen lines.
"""

import sys
import threading
from types import CodeType, FrameType
from typing import Any, Dict, List, NamedTuple, Sequence, Set, Tuple

from . import channel

# Python keeps the ids 0, 1, 2 and 5 for debuggers, coverage tools, profilers and optimizers.
_MONITORING_TOOL = 4


class Seen(NamedTuple):
    """The functions and the lines that ran between `start` and `stop`."""

    codes: List[CodeType]
    lines: List[Tuple[str, int]]
    is_whole: bool
    """False if something else took the interpreter's hook, so that code may have run unseen."""


class MonitoringSensor:
    """Notices functions with `sys.monitoring`, from Python 3.12 on. Only first calls cost time."""

    def __init__(self) -> None:
        self._codes: List[CodeType] = []
        self._monitoring: Any = vars(sys)["monitoring"]
        events = self._monitoring.events
        self._monitoring.use_tool_id(_MONITORING_TOOL, "failfirst")
        for event in (events.PY_START, events.PY_RESUME):
            self._monitoring.register_callback(_MONITORING_TOOL, event, self._on_first_call)
        # Python cannot turn this event off for one function.
        self._monitoring.register_callback(_MONITORING_TOOL, events.PY_THROW, self._on_throw)
        self._events = events.PY_START | events.PY_RESUME | events.PY_THROW
        self._monitoring.set_events(_MONITORING_TOOL, self._events)

    def start(self) -> None:
        """Forget what has run, so that each function is reported once more."""
        self._codes = []
        self._monitoring.restart_events()

    def stop(self) -> Seen:
        """Return the functions that ran since `start`."""
        is_whole = self._monitoring.get_events(_MONITORING_TOOL) == self._events
        return Seen(list(self._codes), [], is_whole)

    def _on_first_call(self, code: CodeType, offset: int) -> Any:
        """Note a function, and ask Python not to report it again."""
        self._codes.append(code)
        return self._monitoring.DISABLE

    def _on_throw(self, code: CodeType, offset: int, error: BaseException) -> None:
        """Note a generator that is resumed by an exception."""
        self._codes.append(code)


class ProfileSensor:
    """Notices functions with the standard profiler, before Python 3.12.

    That is written in C, so it is quicker than any hook that could be written here, and it leaves
    `sys.settrace` to coverage tools.
    """

    def __init__(self) -> None:
        from _lsprof import Profiler

        self._profiler: Any = Profiler()
        self._in_other_threads: Dict[int, CodeType] = {}

    def start(self) -> None:
        """Start the profiler in this thread, and a hook in each new thread."""
        threading.setprofile(self._on_event_in_thread)
        self._profiler.enable(subcalls=False, builtins=False)

    def stop(self) -> Seen:
        """Stop the profiler, and return the functions that ran since `start`."""
        is_whole = sys.getprofile() is self._profiler
        self._profiler.disable()
        codes = [entry.code for entry in self._profiler.getstats()]
        self._profiler.clear()
        in_other_threads, self._in_other_threads = self._in_other_threads, {}
        return Seen(codes + list(in_other_threads.values()), [], is_whole)

    def _on_event_in_thread(self, frame: FrameType, event: str, argument: Any) -> None:
        """Note a function that is called in another thread."""
        if event == "call":
            self._in_other_threads[id(frame.f_code)] = frame.f_code


class LineSensor:
    """Notices which of some given lines run, and no functions."""

    def __init__(self, lines_by_file: Dict[str, Sequence[int]]) -> None:
        self._watched = {file: set(lines) for file, lines in lines_by_file.items()}
        self._paths: Dict[str, str] = {}
        self._ran: Set[Tuple[str, int]] = set()

    def start(self) -> None:
        """Start tracing this thread and new ones."""
        threading.settrace(self._on_call)
        sys.settrace(self._on_call)

    def stop(self) -> Seen:
        """Stop tracing, and return the watched lines that ran since `start`."""
        is_whole = sys.gettrace() == self._on_call
        sys.settrace(None)
        ran, self._ran = self._ran, set()
        return Seen([], list(ran), is_whole)

    def _on_call(self, frame: FrameType, event: str, argument: Any) -> Any:
        """Trace a function's lines only if its file has watched lines."""
        name = frame.f_code.co_filename
        if name not in self._paths:
            self._paths[name] = channel.absolute(name)
        return self._on_line if self._paths[name] in self._watched else None

    def _on_line(self, frame: FrameType, event: str, argument: Any) -> Any:
        """Note a line if it is one of those that are watched."""
        path = self._paths[frame.f_code.co_filename]
        if event == "line" and frame.f_lineno in self._watched[path]:
            self._ran.add((path, frame.f_lineno))
        return self._on_line


def function_sensor() -> Any:
    """Return the quickest sensor for functions that this Python has."""
    return MonitoringSensor() if hasattr(sys, "monitoring") else ProfileSensor()
