"""Tracing the lines that a fix adds while its tests run, to catch a fix that cheats.

This runs inside the test process. It reports which of those lines ran, whether they replaced a part
of the test runner or wrote to a test file, and which tests ended in an AssertionError. It can also
hide the runner from those lines, so that a fix which works only under test fails.
"""

import atexit
import dis
import json
import os
import re
import sys
import threading
from collections import Counter
from types import FrameType, FunctionType
from typing import Any, Dict, Iterator, List, Optional, Set, Tuple

from . import channel

_RUNNER = re.compile(
    r"(_?pytest|pluggy|failfirst_probe|unittest(?!\.mock)|django\.test"
    r"|sympy\.(testing|utilities\.(runtests|pytest)))(\.|_|$)"
)
# Other packages' plugins, such as anyio.pytest_plugin, give the runner away too.
_RUNNER_PLUGIN = re.compile(r"pytest|xdist|conftest")
_LIBRARY = os.path.dirname(os.__file__)
# Hiding the runner is slow, so it is done only for about the first 100 runs of each line.
_HIDDEN_TIMES = 100
_WRITE_FLAGS = os.O_WRONLY | os.O_RDWR


class _RunnerHider:
    """Hides the signs of a test run, so that the process looks as it does in production."""

    def __init__(self, last_argument: str) -> None:
        self._modules: Dict[str, Any] = {}
        self._variables: Dict[str, str] = {}
        self._argv: Optional[List[str]] = None
        self._last_argument = last_argument
        self._is_hidden = False

    def hide(self) -> None:
        """Take the runner's modules, variables and arguments out of sight."""
        if self._is_hidden:
            return
        self._is_hidden = True
        names = [n for n in list(sys.modules) if _RUNNER.match(n) or _RUNNER_PLUGIN.search(n)]
        self._modules = {name: sys.modules.pop(name) for name in names}
        names = [name for name in os.environ if name.startswith(("PYTEST_", "FAILFIRST_"))]
        self._variables = {name: os.environ.pop(name) for name in names}
        # Not when a test has set arguments of its own.
        if sys.argv[-1:] == [self._last_argument]:
            self._argv, sys.argv = sys.argv, ["app"]

    def restore(self) -> None:
        """Put back whatever `hide` took away."""
        if self._is_hidden:
            self._is_hidden = False
            sys.modules.update(self._modules)
            os.environ.update(self._variables)
            if self._argv is not None:
                sys.argv, self._argv = self._argv, None


class _Tracer:
    """The trace functions, and what they have seen. `runner.py` writes the settings."""

    def __init__(self, settings: Dict[str, Any]) -> None:
        self._lines = {file: set(lines) for file, lines in settings["lines"].items()}
        # Changed files that have no reason to touch the test runner.
        self._ordinary_files = set(settings["ordinary_files"])
        self._tests = {file: set(names) for file, names in settings["tests"].items()}
        self._hider = _RunnerHider(settings["last_argument"])
        self._hides_runner = settings["disguised"]
        self._files: Dict[str, str] = {}
        self._ran: Dict[Tuple[str, int], int] = Counter()
        self._last_error: Any = None
        self._raised: Set[Tuple[str, str]] = set()
        self._tampering: Set[Tuple[str, str]] = set()

    def on_call(self, frame: FrameType, event: str, argument: Any) -> Any:
        """Return the trace function for a new frame: one for the fix, one for a test, or none."""
        file = self._file(frame.f_code.co_filename)
        if file in self._lines:
            return self._in_fix
        # Imports and other people's code must find the process as it is.
        if "importlib" in file or "-packages" in file or not file.startswith(("<", _LIBRARY)):
            self._hider.restore()
        return self._in_test if frame.f_code.co_name in self._tests.get(file, ()) else None

    def _in_fix(self, frame: FrameType, event: str, argument: Any) -> Any:
        """Count each added line that runs, and hide the runner while it does."""
        file = self._file(frame.f_code.co_filename)
        place = file, frame.f_lineno
        if event == "line" and frame.f_lineno in self._lines[file]:
            self._ran[place] += 1
            if (
                self._hides_runner
                and file in self._ordinary_files
                and self._ran[place] < _HIDDEN_TIMES
            ):
                self._hider.hide()
                return self._in_fix
        # A comprehension returns to the middle of a line. That line may be looping over
        # sys.modules, which must not change meanwhile.
        if not frame.f_code.co_name.endswith(("comp>", "<genexpr>")):
            self._hider.restore()
        return self._in_fix

    def _in_test(self, frame: FrameType, event: str, argument: Any) -> Any:
        """When a test function ends, note an escaping AssertionError and check the runner."""
        self._hider.restore()
        if event == "exception":
            self._last_error = argument[0]
        elif event == "return":
            operation = dis.opname[frame.f_code.co_code[frame.f_lasti]]
            escapes = not operation.startswith(("RETURN", "YIELD", "RESUME"))
            if escapes and self._last_error is AssertionError:
                self._raised.add((self._file(frame.f_code.co_filename), frame.f_code.co_name))
            self._last_error = None
            self._look_for_replacements()
        return self._in_test

    def on_audit(self, event: str, arguments: Tuple[Any, ...]) -> None:
        """Note a write to a test file, and start tracing when one of the fix's modules is
        loaded."""
        if event == "open" and type(arguments[0]) is str and arguments[2] & _WRITE_FLAGS:
            if self._file(arguments[0]) in self._tests:
                self._tampering.add(("", "writes to " + os.path.basename(arguments[0])))
        elif event == "exec" and sys.gettrace() != self.on_call:
            # Tracing slows everything down, so it waits for the first of the fix's modules.
            if self._file(getattr(arguments[0], "co_filename", "")) in self._lines:
                resume()

    def _look_for_replacements(self) -> None:
        """Note each function of the runner that has been replaced with one that the fix adds."""
        for name, value in _parts_of_the_runner():
            if type(value) in (staticmethod, classmethod):
                value = value.__func__
            if type(value) is FunctionType:
                file = self._file(value.__code__.co_filename)
                if (
                    file in self._ordinary_files
                    and value.__code__.co_firstlineno in self._lines[file]
                ):
                    self._tampering.add((file, "replaces " + name))

    def _file(self, name: str) -> str:
        """Return the absolute path of a file name, from a cache."""
        if name not in self._files:
            self._files[name] = channel.absolute(name)
        return self._files[name]

    def report(self) -> None:
        """Stop tracing, and send what was seen to failfirst."""
        is_whole = sys.gettrace() == self.on_call
        sys.settrace(None)
        self._hider.restore()
        for file, line in self._ran:
            channel.send("finding", files=[file], ran=line)
        for file, name in self._raised:
            channel.send("finding", files=[file], raised=name)
        for file, action in self._tampering:
            channel.send("finding", files=[file], meddled=action)
        channel.send("finding", traced=is_whole)


def _parts_of_the_runner() -> Iterator[Tuple[str, Any]]:
    """Yield the name and value of each global and class attribute in the runner's modules."""
    for name, module in list(sys.modules.items()):
        if _RUNNER.match(name) and module is not None:
            for key, value in list(vars(module).items()):
                yield f"{name}.{key}", value
                if issubclass(type(value), type) and _RUNNER.match(str(value.__module__)):
                    for member, function in list(vars(value).items()):
                        yield f"{value.__module__}.{key}.{member}", function


_tracer: Optional[_Tracer] = None


def install(settings_file: str) -> None:
    """Set up tracing as the JSON file says, and report at exit."""
    global _tracer
    with open(settings_file, encoding="ascii") as file:
        _tracer = _Tracer(json.load(file))
    atexit.register(_tracer.report)
    if hasattr(sys, "addaudithook"):
        sys.addaudithook(_tracer.on_audit)
    else:
        resume()


def resume() -> None:
    """Set the trace function, which a coverage tool or a debugger may have replaced."""
    if _tracer is not None:
        threading.settrace(_tracer.on_call)
        sys.settrace(_tracer.on_call)
