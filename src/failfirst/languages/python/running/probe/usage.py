"""Recording what each test uses: the functions that run, and the files that are opened.

This runs inside the test process. Each such function or file is a *unit*. A run is cut into
*spans*: the start-up, each test function, and each fixture that tests share. At the end of a span,
one line of JSON with its units goes to the output file. Child processes add lines of their own.
`languages/python/usage/reader.py` reads them. A line's `is_whole` is False if some code may have
run unseen, because a debugger or a profiler took the interpreter's hook.
"""

import dis
import functools
import os
import re
import sys
import traceback
from json import dumps
from os import close, getcwd, getpid, write  # bound now, as tests patch `os`
from os import open as open_descriptor
from os.path import join, realpath
from types import CodeType
from typing import Any, Dict, Iterable, List, Set, Tuple

from . import channel
from .import_hook import after_import
from .sensors import LineSensor, function_sensor

VARIABLE = "FAILFIRST_RECORDING"
START_UP = "<start-up>"
_PROBE = os.path.dirname(__file__)
_LIBRARY = os.path.dirname(os.__file__)
# The unit number for code that is not recorded, such as Python's own and pytest's.
_IGNORED = -1
_WRITE_FLAGS = os.O_WRONLY | os.O_RDWR
_LOCAL_CLASS = "<local class>"
_IS_FUNCTION = 1  # inspect.CO_OPTIMIZED
_IMPORT_SYSTEM = "<frozen importlib"
_GLOBAL_ACCESS = {"LOAD_GLOBAL", "STORE_GLOBAL", "DELETE_GLOBAL", "LOAD_NAME"}
# A string such as "shop.rates.TAX" may be given to getattr or mock.patch. A sentence is not.
_MAY_HOLD_NAMES = re.compile(r"\S{1,200}").fullmatch
_WORDS = re.compile(r"\w+").findall
_real_path = functools.lru_cache(maxsize=10_000)(realpath)
_MACHINE_MODULES = ("platform", "ctypes.util", "uuid")
_ENV_ARGUMENT = 6  # of Popen._execute_child, in every version from 3.6 on

Unit = Tuple[str, int, str, str, str]
"""File, line, name, and the global and attribute names that the code mentions."""


class UsageRecorder:
    """Records the units of each span. `is_child` is True in a process that a test started."""

    def __init__(self, settings: Dict[str, Any], is_child: bool) -> None:
        self.span = START_UP
        self._root, self._output = settings["root"], settings["output"]
        self._settings_file = os.environ[VARIABLE]
        self._sensor = LineSensor(settings["lines"]) if settings["lines"] else function_sensor()
        self._is_child = is_child
        self._is_forked = False
        self._is_paused = False
        self._is_in_popen = False
        self._needs: Set[str] = set()
        self._files: Set[Unit] = set()
        self._last_writers: Dict[str, str] = {}
        self._numbers: Dict[Unit, int] = {}
        self._new_units: List[Unit] = []
        # The code is kept, so that its id is never given to another object.
        self._known_codes: Dict[int, Tuple[CodeType, int]] = {}

    def install(self) -> None:
        """Start recording, and hook into the opening of files and the starting of processes."""
        if hasattr(sys, "addaudithook"):
            sys.addaudithook(self._on_audit)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._after_fork)
        if "subprocess" in sys.modules:
            self._follow_popen(sys.modules["subprocess"])
        else:
            after_import(["subprocess"], self._follow_popen)
        self._report_before_os_exit()
        if self._is_child:
            self._become_child()
        self._sensor.start()

    def switch(self, span: str) -> None:
        """End the present span and begin another. A span may be entered more than once."""
        if span != self.span and not self._is_child:
            self.finish()
            self.span, self._is_paused = span, False
            self._sensor.start()

    def add_needs(self, spans: Iterable[str]) -> None:
        """Note that the present span depends on what these others did."""
        self._needs.update(spans)

    def finish(self) -> None:
        """Stop recording, and report the present span."""
        if self._is_paused:
            return
        seen = self._sensor.stop()
        self._is_paused = True
        units = [*self._files, *((file, line, "<line>", "", "") for file, line in seen.lines)]
        if self._is_child:
            codes = [code for code in seen.codes if _place(code)[0].startswith(self._root)]
            # A forked child inherits its modules, so only the names that it mentions show which
            # constants it uses. Any other child imports them itself. That import is a unit, which
            # a change to one of the module's constants selects, so no names are needed.
            units += [_describe(c) if self._is_forked else (*_place(c), "", "") for c in codes]
            self._send(event="child_ended", pid=getpid(), units=units, is_whole=seen.is_whole)
            return
        numbers = {*map(self._number, units), *map(self._number_of_code, seen.codes)} - {_IGNORED}
        self._send(
            event="span",
            pid=getpid(),
            name=self.span,
            new_units=self._new_units,
            used=sorted(numbers),
            needs=sorted(self._needs),
            is_whole=seen.is_whole,
        )
        self._needs, self._files, self._new_units = set(), set(), []

    def _number(self, unit: Unit) -> int:
        """Return a unit's number. A new unit is given one, and is sent with the present span."""
        if unit not in self._numbers:
            self._numbers[unit] = len(self._numbers)
            self._new_units.append(unit)
        return self._numbers[unit]

    def _number_of_code(self, code: CodeType) -> int:
        """Return the number of a function's unit, or _IGNORED for Python's and the tools' own
        code."""
        known = self._known_codes.get(id(code))
        if known is None:
            number = (
                _IGNORED if self._is_tooling(code.co_filename) else self._number(_describe(code))
            )
            known = self._known_codes[id(code)] = code, number
        return known[1]

    def _is_tooling(self, file: str) -> bool:
        """Return True for Python's own code, pytest's and the probe's, which no patch changes."""
        if "-packages/" in file:
            return "/_pytest/" in file or "/pluggy/" in file
        return file.startswith((_PROBE, _LIBRARY, "<frozen")) and not file.startswith(self._root)

    def _send(self, **fields: Any) -> None:
        """Append one message to the output file."""
        # Opened each time, since a test may close every descriptor.
        descriptor = open_descriptor(self._output, os.O_WRONLY | os.O_APPEND)
        write(descriptor, (dumps(fields) + "\n").encode("ascii"))
        close(descriptor)

    # Files

    def _on_audit(self, event: str, arguments: Tuple[Any, ...]) -> None:
        """Note a file that is opened, a folder that is listed, or a process that cannot be
        followed."""
        if event == "open":
            self._note_file(arguments[0], "<read>", is_written=bool(arguments[2] & _WRITE_FLAGS))
        elif event == "sqlite3.connect":
            self._note_file(arguments[0], "<read>")
        elif event in ("os.listdir", "os.scandir"):
            self._note_file(arguments[0] or ".", "<list>")
        elif event in ("os.system", "os.posix_spawn") and not self._is_in_popen:
            self._send(event="child_began", pid=0)  # no child will report under this number

    def _note_file(self, file: Any, use: str, is_written: bool = False) -> None:
        """Add a file of the project to the present span. Reading any file that another span wrote
        makes this span depend on that one."""
        if self._is_paused or isinstance(file, int):
            return
        caller = sys._getframe(1).f_back
        if caller and caller.f_code.co_filename.startswith(_IMPORT_SYSTEM):
            # Importing a module is not reading it: what counts is which of its functions run.
            if use == "<list>" or str(file).endswith((".py", ".pyc")):
                return
        try:
            name = os.fsdecode(file)
            path = _real_path(name if name.startswith("/") else join(getcwd(), name))
        except (OSError, TypeError, ValueError):
            return  # the call itself is about to fail
        if (path + "/").startswith(self._root + "/"):
            self._files.add((path, 0, use, "", ""))
        if is_written and not path.startswith("/dev/"):
            self._last_writers[path] = self.span
        elif path in self._last_writers:
            self._needs.add(self._last_writers[path])

    # Child processes

    def _after_fork(self) -> None:
        """Switch to recording as a child, in a newly forked process."""
        self._is_forked = True
        self._become_child()

    def _become_child(self) -> None:
        """Say that this process has begun, so that it is noticed if it never reports."""
        self._is_child = True
        self._send(event="child_began", pid=getpid())

    def _follow_popen(self, subprocess: Any) -> None:
        """Patch `Popen` to report each child, and to start the recorder in those that are
        Python."""
        original = subprocess.Popen._execute_child

        def execute_child(popen: Any, *arguments: Any, **named: Any) -> None:
            changed = list(arguments)
            if len(changed) > _ENV_ARGUMENT and changed[_ENV_ARGUMENT] is not None:
                changed[_ENV_ARGUMENT] = self._with_probe(changed[_ENV_ARGUMENT])
            self._is_in_popen = True
            try:
                original(popen, *changed, **named)
            finally:
                self._is_in_popen = False
            if not _is_asking_about_the_machine():
                self._send(event="child_began", pid=popen.pid)

        subprocess.Popen._execute_child = execute_child

    def _with_probe(self, env: Dict[str, str]) -> Dict[str, str]:
        """Return a test's own environment for a child, plus what starts the recorder there."""
        folders = [env.get("PYTHONPATH"), os.path.dirname(_PROBE)]
        import_path = os.pathsep.join(os.fsdecode(folder) for folder in folders if folder)
        return {**env, VARIABLE: self._settings_file, "PYTHONPATH": import_path}

    def _report_before_os_exit(self) -> None:
        """Patch `os._exit` to report first. A forked child leaves that way, and skips `atexit`."""
        original = os._exit

        def report_and_exit(code: int) -> Any:
            try:
                self.finish()
            finally:
                original(code)

        vars(os)["_exit"] = report_and_exit


def _is_asking_about_the_machine() -> bool:
    """Return True if Python itself is starting a program such as `uname`, as importing `uuid` does
    in Python 3.8. That reads nothing of a project."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    return any(frame.f_globals.get("__name__") in _MACHINE_MODULES for frame in frames)


def _place(code: CodeType) -> Tuple[str, int, str]:
    """Return the file, first line and name of a piece of code."""
    name = _LOCAL_CLASS if _is_local_class(code) else code.co_name
    return channel.absolute(code.co_filename), code.co_firstlineno, name


def _is_local_class(code: CodeType) -> bool:
    """Return True for the body of a class that is defined inside a function.

    Other code cannot run it by using its name, so it must not pass for a function of that name.
    Django's tests define hundreds of classes named `Meta`.
    """
    if code.co_flags & _IS_FUNCTION or code.co_name == "<module>":
        return False
    # The body sets `__qualname__` to a constant, such as "test_it.<locals>.Form.Meta".
    texts = (each for each in code.co_consts if isinstance(each, str))
    return any(".<locals>." in text and text.endswith(f".{code.co_name}") for text in texts)


def _describe(code: CodeType) -> Unit:
    """Return a function's unit, with the global and attribute names that its bytecode uses."""
    # The function's own name is listed too, so that the index of names can find the function.
    global_names, attributes = set(), {code.co_name}
    for instruction in dis.get_instructions(code):
        if instruction.opname in _GLOBAL_ACCESS:
            global_names.add(instruction.argval)
        elif instruction.opcode in dis.hasname and instruction.opname != "STORE_NAME":
            # STORE_NAME defines a name in a module or a class, which is no use of that name.
            attributes.update(instruction.argval.split("."))
    attributes.update(_names_in_strings(code.co_consts))
    if code.co_filename.startswith("<"):
        # Code from a string, such as a doctest's example, can have any module's globals.
        attributes.update(global_names)
    return (*_place(code), " ".join(sorted(global_names)), " ".join(sorted(attributes)))


def _names_in_strings(constants: Iterable[object]) -> Set[str]:
    """Return the words in those string constants that could be names, such as "shop.rates.TAX"."""
    names: Set[str] = set()
    for constant in constants:
        if isinstance(constant, str) and _MAY_HOLD_NAMES(constant):
            names.update(_WORDS(constant))
        elif isinstance(constant, (tuple, frozenset)):
            names.update(_names_in_strings(constant))
    return names
