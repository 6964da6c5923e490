"""Sending messages from the test process to failfirst.

The *channel* is a file that failfirst names in an environment variable. The probe, which is
failfirst's code in the test process, appends one JSON object a line to it. So results never mix
with what the tests print.
"""

import faulthandler
import os
import sys
from json import dumps
from os import write  # bound now, as tests patch `os` and `open`
from types import TracebackType
from typing import Any, Dict, List, Optional, Tuple

VARIABLE = "FAILFIRST_CHANNEL"
SELECTION_VARIABLE = "FAILFIRST_SELECTION"
_MAX_TEXT = 4000
_MAX_FRAMES = 200
_START = os.getcwd()
_descriptor = os.open(os.environ.get(VARIABLE, os.devnull), os.O_WRONLY | os.O_APPEND)


statuses: List[Tuple[str, str]] = []
"""The name and the status of each test that has ended in this process."""


def send(event: str, **fields: Any) -> None:
    """Write one message, of the kind `event`."""
    if event == "result":
        statuses.append((fields["name"], fields["status"]))
    write(_descriptor, (dumps(dict(fields, event=event)) + "\n").encode("ascii"))


def mute() -> None:
    """Discard all later messages of this process. A forked copy calls this."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), _descriptor)


def claim() -> None:
    """Remove the probe's variables, so that a test run which a test starts sends nothing here."""
    os.environ.pop(VARIABLE, None)
    os.environ.pop(SELECTION_VARIABLE, None)


def report_crashes() -> None:
    """Have Python write a traceback to the channel if the interpreter itself crashes."""
    faulthandler.enable(_descriptor, all_threads=False)


def absolute(path: str) -> str:
    """Return a path as absolute, from where the process started. A name like `<string>` stays."""
    return path if path.startswith("<") else os.path.normpath(os.path.join(_START, path))


def describe(error: BaseException, traceback: Optional[TracebackType] = None) -> Dict[str, Any]:
    """Return an exception as JSON data: its classes, message, frames and the classes of its
    causes."""
    frames: List[Dict[str, Any]] = []
    traceback = traceback or error.__traceback__
    while traceback is not None:
        code, line = traceback.tb_frame.f_code, traceback.tb_lineno or 0
        frames.append({"file": absolute(code.co_filename), "line": line, "function": code.co_name})
        traceback = traceback.tb_next
    if len(frames) > _MAX_FRAMES:
        del frames[_MAX_FRAMES // 2 : -_MAX_FRAMES // 2]
    causes: List[str] = []
    cause = error.__cause__ or error.__context__
    for _ in range(10):
        if cause is None:
            break
        causes += _class_names(cause)
        cause = cause.__cause__ or cause.__context__
    return {
        "types": _class_names(error),
        "message": _message(error),
        "frames": frames,
        "causes": causes,
    }


def _message(error: Any) -> str:
    """Return an exception's message. For a doctest, write one from the example and its result."""
    if type(error).__module__ != "doctest" or not hasattr(error, "example"):
        return text(error)
    example = error.example
    if hasattr(error, "got"):
        result = f"gives {error.got.strip()!r}, not {example.want.strip()!r}"
    else:
        result = f"raises {error.exc_info[0].__name__}: {text(error.exc_info[1])}"
    return text(f"{example.source.strip()} {result}")


def text(value: object) -> str:
    """Return `str(value)`, shortened and valid as UTF-8, even if `__str__` raises."""
    try:
        return str(value)[:_MAX_TEXT].encode("utf-8", "replace").decode()
    except Exception:
        return "<unprintable>"


def send_modules() -> None:
    """Send the file of every loaded module, so that failfirst can check where it came from."""
    files = {}
    for name, module in list(sys.modules.items()):
        # A lazy module would import something if it were asked for an attribute.
        try:
            file = object.__getattribute__(module, "__dict__").get("__file__")
        except AttributeError:
            continue
        if isinstance(file, str):
            files[name] = absolute(file)
    send("modules", files=files)


def _class_names(error: BaseException) -> List[str]:
    """Return the names of an exception's class and its bases, without `object`."""
    return [kind.__name__ for kind in type(error).__mro__[:-1]]
