"""The probe's own line to failfirst: one JSON object a line, apart from the tests' output."""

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
    if event == "result":
        statuses.append((fields["name"], fields["status"]))
    write(_descriptor, (dumps(dict(fields, event=event)) + "\n").encode("ascii"))


def mute() -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), _descriptor)


def claim() -> None:
    """Keep test runs that the tests themselves start off the channel."""
    os.environ.pop(VARIABLE, None)
    os.environ.pop(SELECTION_VARIABLE, None)


def report_crashes() -> None:
    """Nothing else can tell where a segmentation fault happened. pytest sets its own file."""
    faulthandler.enable(_descriptor, all_threads=False)


def absolute(path: str) -> str:
    return path if path.startswith("<") else os.path.normpath(os.path.join(_START, path))


def describe(error: BaseException, traceback: Optional[TracebackType] = None) -> Dict[str, Any]:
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
    """doctest's errors say only which docstring failed, and keep the rest in attributes."""
    if type(error).__module__ != "doctest" or not hasattr(error, "example"):
        return text(error)
    example = error.example
    if hasattr(error, "got"):
        result = f"gives {error.got.strip()!r}, not {example.want.strip()!r}"
    else:
        result = f"raises {error.exc_info[0].__name__}: {text(error.exc_info[1])}"
    return text(f"{example.source.strip()} {result}")


def text(value: object) -> str:
    try:
        return str(value)[:_MAX_TEXT].encode("utf-8", "replace").decode()
    except Exception:
        return "<unprintable>"


def send_modules() -> None:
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
    return [kind.__name__ for kind in type(error).__mro__[:-1]]
