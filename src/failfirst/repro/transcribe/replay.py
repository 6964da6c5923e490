"""Runs inside a trial test, in the project's interpreter: standard library and Python 3.6 only.

It tries imports and runs the report's statements one at a time, and tells failfirst what each did.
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
_STEP_SECONDS = 10
_ALL_SECONDS = 25
_MAX_OBJECTS = 3000


class _TooSlow(BaseException):
    pass


@contextlib.contextmanager
def _bounded() -> Iterator[io.StringIO]:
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
    """With a loop, as a notebook does: the loop is running, and `await` may stand anywhere."""
    if loop is None:
        return eval(compile(source, "<report>", mode), scope)
    code = compile(source, "<report>", mode, ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)

    async def inside() -> Any:
        value = eval(code, scope)
        return await value if code.co_flags & inspect.CO_COROUTINE else value

    return loop.run_until_complete(inside())


def _resolve(name: str, options: List[Dict[str, Any]]) -> None:
    for option in options:
        scope: Dict[str, Any] = {}
        try:
            with _bounded():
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


def _starred(modules: List[str]) -> Dict[str, str]:
    origins = {}
    for module in modules:
        scope: Dict[str, Any] = {}
        with contextlib.suppress(BaseException), _bounded():
            exec(f"from {module} import *", scope)
            origins.update(dict.fromkeys(scope, module))
    return origins


def _state(scope: Dict[str, Any], names: Set[str]) -> List[Any]:
    """Changes when something that these names reach changes, or when a database does."""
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


def _picture(value: Any) -> Dict[str, Any]:
    kind = type(value)
    picture = {"type": kind.__name__, "package": kind.__module__.partition(".")[0]}
    for show in (str, repr):
        try:
            picture[show.__name__] = channel.text(show(value))
        except Exception as error:
            picture.setdefault("broken", show.__name__)
            picture.setdefault("failure", channel.describe(error))
    return picture


def _compared(value: Any, source: str, scope: Dict[str, Any]) -> Optional[Dict[str, Any]]:
    try:
        with _bounded():
            expected = eval(source, dict(scope))
            picture = _picture(expected)
            with contextlib.suppress(Exception):
                # A class with no `__eq__` equals nothing, not even a second one made the same way.
                picture["comparable"] = (expected == eval(source, dict(scope))) is True
                equal = value == expected
                picture["equal"] = equal if isinstance(equal, bool) else None
            return picture
    except BaseException:
        return None


def _run(step: Dict[str, Any], scope: Dict[str, Any], own: Set[str], loop: Any) -> Dict[str, Any]:
    found: Dict[str, Any] = {"files": []}
    value = None

    def note_file(frame: Any, event: str, argument: Any) -> None:
        file = channel.absolute(frame.f_code.co_filename)
        if event == "call" and file not in found["files"]:
            found["files"].append(file)
        if len(found["files"]) > (8 if loop is None else 20):
            sys.setprofile(None)

    kept = own - set(step["binds"])
    before = _state(scope, kept)
    found["consumes"] = any(hasattr(type(scope.get(n)), "__next__") for n in step["needs"])
    try:
        with _bounded() as output:
            sys.setprofile(note_file if step["trace"] else None)
            _evaluate(step["run"], "exec", scope, loop)
            if step["subject"]:
                value = _evaluate(step["subject"], "eval", scope, loop)
            sys.setprofile(None)
            found["changes"] = _state(scope, kept) != before
            if value is None and output.getvalue().strip():
                printed = channel.text(output.getvalue().strip())
                found["value"] = {"type": "<stdout>", "package": "", "str": printed}
            elif step["subject"]:
                found["value"] = _picture(value)
                found["failure"] = found["value"].pop("failure", None)
    except BaseException as error:
        sys.setprofile(None)
        found["failure"] = channel.describe(error)
        for name in step["binds"]:
            scope.pop(name, None)  # later steps must not see an older value in its place
    if step["expected"]:
        found["expected"] = _compared(value, step["expected"], scope)
    return found


def main(plan_file: str, module: Dict[str, Any], local: Dict[str, Any]) -> None:
    with open(plan_file, encoding="utf-8") as file:
        plan = json.load(file)
    channel.send("finding", started=True)
    starred = _starred(plan["stars"])
    for name, options in plan["names"].items():
        if name in starred and not any(option["given"] for option in options):
            line = f"from {starred[name]} import {name}"
            channel.send("finding", name=name, line=line, is_error=name in plan["errors"])
        else:
            _resolve(name, options)
    scope = dict(module, **local)
    own: Set[str] = set()
    loop = importlib.import_module("asyncio").new_event_loop() if plan.get("awaits") else None
    deadline = time.monotonic() + _ALL_SECONDS
    for index, step in enumerate(plan["steps"]):
        if time.monotonic() < deadline:
            channel.send("finding", step=index, **_run(step, scope, own, loop))
            own.update(step["binds"])
