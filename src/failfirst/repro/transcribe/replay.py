"""Runs a bug report's code one statement at a time, and tells failfirst what each did.

`trial.py` calls `main` from a throwaway test, in the project's own interpreter. So this file may
use only the standard library of Python 3.6. Each result is sent as a "finding" through `channel`,
which failfirst's plugin for the test runner provides.
"""

import ast
import contextlib
import importlib
import inspect
import io
import json
import signal
import sys
import time
from typing import Any, Dict, Iterator, List, Optional, Set

channel: Any = importlib.import_module("failfirst_probe.channel")
# The time limit for one statement, and the time after which no more statements are started.
_STEP_SECONDS = 10
_ALL_SECONDS = 25
# How many objects are looked at to tell whether a statement changed anything.
_MAX_OBJECTS = 3000


class _TooSlow(BaseException):
    """A statement ran out of time. It is no `Exception`, so that ordinary handlers miss it."""


@contextlib.contextmanager
def _time_limited() -> Iterator[io.StringIO]:
    """Raise _TooSlow if the block runs too long. Yields a buffer with what it prints."""

    def stop(*_: Any) -> None:
        raise _TooSlow

    signal.signal(signal.SIGALRM, stop)
    signal.setitimer(signal.ITIMER_REAL, _STEP_SECONDS, 1)
    try:
        with contextlib.redirect_stdout(io.StringIO()) as output:
            yield output
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def _evaluate(source: str, mode: str, scope: Dict[str, Any], loop: Any) -> Any:
    """Run source in "exec" or "eval" mode. With an event loop, top-level `await` is allowed."""
    if loop is None:
        return eval(compile(source, "<report>", mode), scope)
    code = compile(source, "<report>", mode, ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)

    async def inside() -> Any:
        value = eval(code, scope)
        return await value if code.co_flags & inspect.CO_COROUTINE else value

    return loop.run_until_complete(inside())


def _try_imports(name: str, options: List[Dict[str, Any]]) -> None:
    """Report the first import line that gives `name` with the attributes needed. A line that the
    report itself gave is also reported if it fails."""
    for option in options:
        scope: Dict[str, Any] = {}
        try:
            with _time_limited():
                exec(compile(option["line"], "<report>", "exec"), scope)
                value = scope[name]
                if all(hasattr(value, attribute) for attribute in option["attributes"]):
                    is_error = isinstance(value, type) and issubclass(value, BaseException)
                    channel.send("finding", name=name, line=option["line"], is_error=is_error)
                    return
        except BaseException as error:
            if option["given"]:
                failure = channel.describe(error)
                channel.send("finding", name=name, line=option["line"], failure=failure)


def _star_import_origins(modules: List[str]) -> Dict[str, str]:
    """Return, for each name that `from module import *` gives, its module."""
    origins = {}
    for module in modules:
        scope: Dict[str, Any] = {}
        with contextlib.suppress(BaseException), _time_limited():
            exec(f"from {module} import *", scope)
            origins.update(dict.fromkeys(scope, module))
    return origins


def _fingerprint(scope: Dict[str, Any], names: Set[str]) -> List[Any]:
    """Return a value that changes if an object reachable from these names does, or if Django's
    SQLite database does."""
    seen: Set[int] = set()
    state: List[Any] = []
    pending: List[Any] = [scope.get(name) for name in sorted(names)]
    while pending and len(seen) < _MAX_OBJECTS:
        value = pending.pop()
        state.append(id(value))
        if id(value) in seen or isinstance(value, (str, bytes, type, type(sys))):
            continue
        seen.add(id(value))
        if isinstance(value, dict):
            pending += [*dict.keys(value), *dict.values(value)]
        elif type(value) in (list, tuple, set):
            pending += value
        else:
            with contextlib.suppress(Exception):
                state.append(hash(memoryview(value).tobytes()))
            with contextlib.suppress(Exception):
                pending += object.__getattribute__(value, "__dict__").values()
    with contextlib.suppress(Exception):
        state.append(sys.modules["django.db"].connection.connection.total_changes)
    return state


def _describe_value(value: Any) -> Dict[str, Any]:
    """Return a value's type, package, `str` and `repr`. "broken" names one that raised."""
    kind = type(value)
    description = {"type": kind.__name__, "package": kind.__module__.partition(".")[0]}
    for show in (str, repr):
        try:
            description[show.__name__] = channel.text(show(value))
        except Exception as error:
            description.setdefault("broken", show.__name__)
            description.setdefault("failure", channel.describe(error))
    return description


def _describe_expected(value: Any, source: str, scope: Dict[str, Any]) -> Optional[Dict[str, Any]]:
    """Evaluate the expected value `source`, and describe it and whether `value` equals it. None if
    it cannot be evaluated."""
    try:
        with _time_limited():
            expected = eval(source, dict(scope))
            description = _describe_value(expected)
            with contextlib.suppress(Exception):
                # A class with no `__eq__` equals nothing, not even a second one made the same way.
                description["comparable"] = (expected == eval(source, dict(scope))) is True
                equal = value == expected
                description["equal"] = equal if isinstance(equal, bool) else None
            return description
    except BaseException:
        return None


def _run_step(
    step: Dict[str, Any], scope: Dict[str, Any], report_names: Set[str], loop: Any
) -> Dict[str, Any]:
    """Run one statement in `scope`. Return its value or failure, the files that it entered, whether
    it changed earlier objects, and whether it uses an iterator."""
    found: Dict[str, Any] = {"files": []}
    value = None

    def note_file(frame: Any, event: str, argument: Any) -> None:
        file = channel.absolute(frame.f_code.co_filename)
        if event == "call" and file not in found["files"]:
            found["files"].append(file)
        if len(found["files"]) > (8 if loop is None else 20):
            sys.setprofile(None)

    watched_names = report_names - set(step["binds"])
    before = _fingerprint(scope, watched_names)
    found["consumes"] = any(hasattr(type(scope.get(n)), "__next__") for n in step["needs"])
    try:
        with _time_limited() as output:
            sys.setprofile(note_file if step["trace"] else None)
            _evaluate(step["run"], "exec", scope, loop)
            if step["subject"]:
                value = _evaluate(step["subject"], "eval", scope, loop)
            sys.setprofile(None)
            found["changes"] = _fingerprint(scope, watched_names) != before
            if value is None and output.getvalue().strip():
                printed = channel.text(output.getvalue().strip())
                found["value"] = {"type": "<stdout>", "package": "", "str": printed}
            elif step["subject"]:
                found["value"] = _describe_value(value)
                found["failure"] = found["value"].pop("failure", None)
    except BaseException as error:
        sys.setprofile(None)
        found["failure"] = channel.describe(error)
        for name in step["binds"]:
            scope.pop(name, None)  # later steps must not see an older value in its place
    if step["expected"]:
        found["expected"] = _describe_expected(value, step["expected"], scope)
    return found


def main(plan_file: str, module: Dict[str, Any], local: Dict[str, Any]) -> None:
    """Carry out the JSON plan: try its imports, and then run its steps. `module` and `local` are
    the calling test's globals and locals."""
    with open(plan_file, encoding="utf-8") as file:
        plan = json.load(file)
    channel.send("finding", started=True)
    starred = _star_import_origins(plan["stars"])
    for name, options in plan["names"].items():
        if name in starred and not any(option["given"] for option in options):
            line = f"from {starred[name]} import {name}"
            channel.send("finding", name=name, line=line, is_error=name in plan["errors"])
        else:
            _try_imports(name, options)
    scope = dict(module, **local)
    report_names: Set[str] = set()
    loop = importlib.import_module("asyncio").new_event_loop() if plan.get("awaits") else None
    deadline = time.monotonic() + _ALL_SECONDS
    for index, step in enumerate(plan["steps"]):
        if time.monotonic() < deadline:
            channel.send("finding", step=index, **_run_step(step, scope, report_names, loop))
            report_names.update(step["binds"])
