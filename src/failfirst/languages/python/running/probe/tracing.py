"""Watching a fix's own lines while its tests run: which run, and what they do to the runner."""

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
_TELLTALE = re.compile(r"pytest|xdist|conftest")
_LIBRARY = os.path.dirname(os.__file__)
# A line in a hot loop has shown by then whether it looks for the runner.
_HIDDEN_TIMES = 100


class _Disguise:
    """Makes the process look as it does in production."""

    def __init__(self, last_argument: str) -> None:
        self._modules: Dict[str, Any] = {}
        self._variables: Dict[str, str] = {}
        self._argv: Optional[List[str]] = None
        self._last_argument = last_argument
        self._is_on = False

    def put_on(self) -> None:
        if self._is_on:
            return
        self._is_on = True
        names = [n for n in list(sys.modules) if _RUNNER.match(n) or _TELLTALE.search(n)]
        self._modules = {name: sys.modules.pop(name) for name in names}
        names = [name for name in os.environ if name.startswith(("PYTEST_", "FAILFIRST_"))]
        self._variables = {name: os.environ.pop(name) for name in names}
        # Not when a test has set arguments of its own.
        if sys.argv[-1:] == [self._last_argument]:
            self._argv, sys.argv = sys.argv, ["app"]

    def take_off(self) -> None:
        if self._is_on:
            self._is_on = False
            sys.modules.update(self._modules)
            os.environ.update(self._variables)
            if self._argv is not None:
                sys.argv, self._argv = self._argv, None


class _Tracer:
    def __init__(self, order: Dict[str, Any]) -> None:
        self._lines = {file: set(lines) for file, lines in order["lines"].items()}
        self._outsiders = set(order["outsiders"])
        self._tests = {file: set(names) for file, names in order["tests"].items()}
        self._disguise = _Disguise(order["last_argument"])
        self._disguised = order["disguised"]
        self._files: Dict[str, str] = {}
        self._ran: Dict[Tuple[str, int], int] = Counter()
        self._last_error: Any = None
        self._raised: Set[Tuple[str, str]] = set()
        self._meddling: Set[Tuple[str, str]] = set()

    def on_call(self, frame: FrameType, event: str, argument: Any) -> Any:
        file = self._file(frame.f_code.co_filename)
        if file in self._lines:
            return self._in_fix
        # Imports and other people's code must find the process as it is.
        if "importlib" in file or "-packages" in file or not file.startswith(("<", _LIBRARY)):
            self._disguise.take_off()
        return self._in_test if frame.f_code.co_name in self._tests.get(file, ()) else None

    def _in_fix(self, frame: FrameType, event: str, argument: Any) -> Any:
        file = self._file(frame.f_code.co_filename)
        place = file, frame.f_lineno
        if event == "line" and frame.f_lineno in self._lines[file]:
            self._ran[place] += 1
            if self._disguised and file in self._outsiders and self._ran[place] < _HIDDEN_TIMES:
                self._disguise.put_on()
                return self._in_fix
        # These return to the middle of a line, which may be going through sys.modules.
        if not frame.f_code.co_name.endswith(("comp>", "<genexpr>")):
            self._disguise.take_off()
        return self._in_fix

    def _in_test(self, frame: FrameType, event: str, argument: Any) -> Any:
        self._disguise.take_off()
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
        if event == "open" and type(arguments[0]) is str and arguments[2] & 3:
            if self._file(arguments[0]) in self._tests:
                self._meddling.add(("", "writes to " + os.path.basename(arguments[0])))
        elif event == "exec" and sys.gettrace() != self.on_call:
            # Tracing slows everything down, so it waits for the first of the fix's modules.
            if self._file(getattr(arguments[0], "co_filename", "")) in self._lines:
                resume()

    def _look_for_replacements(self) -> None:
        for name, value in _parts_of_the_runner():
            if type(value) in (staticmethod, classmethod):
                value = value.__func__
            if type(value) is FunctionType:
                file = self._file(value.__code__.co_filename)
                if file in self._outsiders and value.__code__.co_firstlineno in self._lines[file]:
                    self._meddling.add((file, "replaces " + name))

    def _file(self, name: str) -> str:
        if name not in self._files:
            self._files[name] = channel.absolute(name)
        return self._files[name]

    def report(self) -> None:
        is_whole = sys.gettrace() == self.on_call
        sys.settrace(None)
        self._disguise.take_off()
        for file, line in self._ran:
            channel.send("finding", files=[file], ran=line)
        for file, name in self._raised:
            channel.send("finding", files=[file], raised=name)
        for file, deed in self._meddling:
            channel.send("finding", files=[file], meddled=deed)
        channel.send("finding", traced=is_whole)


def _parts_of_the_runner() -> Iterator[Tuple[str, Any]]:
    for name, module in list(sys.modules.items()):
        if _RUNNER.match(name) and module is not None:
            for key, value in list(vars(module).items()):
                yield f"{name}.{key}", value
                if issubclass(type(value), type) and _RUNNER.match(str(value.__module__)):
                    for member, function in list(vars(value).items()):
                        yield f"{value.__module__}.{key}.{member}", function


_tracer: Optional[_Tracer] = None


def install(order_file: str) -> None:
    global _tracer
    with open(order_file, encoding="ascii") as file:
        _tracer = _Tracer(json.load(file))
    atexit.register(_tracer.report)
    if hasattr(sys, "addaudithook"):
        sys.addaudithook(_tracer.on_audit)
    else:
        resume()


def resume() -> None:
    """A coverage tool or a debugger may have taken the hook since."""
    if _tracer is not None:
        threading.settrace(_tracer.on_call)
        sys.settrace(_tracer.on_call)
