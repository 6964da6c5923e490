"""Parsing a traceback in a bug report. Python's, IPython's, pytest's and trimmed ones are read."""

import re
from collections.abc import Sequence

from failfirst.repro.reading.pieces import Traceback

EXCEPTION_NAME = (
    r"(?:[A-Z]\w*)?(?:Error|Exception|Warning|DoesNotExist|NotFound)|StopIteration|SystemExit"
)
_HEADER = re.compile(r"Traceback\s*\((most recent call last|innermost last)\)")
_FRAME = re.compile(r'\s*File "[^"]*",? (line \d+,? )?in (?P<function>\S+)(\s+\d+\.)?')
_IPYTHON_FRAME = re.compile(r"\s*(File )?\S.{0,300}?\.pyx?(:\d+)?,? in (\w+\.)*(?P<function>\w+)\(")
_PYTEST_MARK = r"\s*(?:E\s+)?"
_USUAL_EXCEPTION_LINE = re.compile(
    rf"{_PYTEST_MARK}(?:[\w.]+\.)?(?P<name>{EXCEPTION_NAME})(?::(?P<message>.*))?$"
)
_ANY_EXCEPTION_LINE = re.compile(
    r"\s*(?:[\w.]+\.)?(?P<name>_?[A-Z]\w*[a-z]\w*)(?::(?P<message>.*))?$"
)
_CHAINED = re.compile(r"\s*(During handling of the above|The above exception was)")
_NOT_EXCEPTIONS = {
    "Traceback",
    "Cell",
    "File",
    "Input",
    "Error",
    "Warning",
    "Parameters",
    "Returns",
}
_MAX_LINES = 1500
PROMPT = re.compile(r"\s*(>>>|In ?\[\d* ?\]:)(?: |$|(?=\w))")


def begins_a_traceback(line: str) -> bool:
    """Return True for a `Traceback (most recent call last)` line or a `File "..."` line."""
    return bool(_HEADER.search(line) or _FRAME.match(line))


def traceback_at(lines: Sequence[str], start: int) -> Traceback | None:
    """Return the traceback that begins at line `start`, or None. Of chained exceptions, the last is
    returned. The result's `start` and `end` are indexes into `lines`."""
    first = lines[start]
    known = _USUAL_EXCEPTION_LINE.match(first.rstrip())
    if known and known["name"] not in _NOT_EXCEPTIONS:
        return _traceback_from(known, [], start, start + 1)
    if not begins_a_traceback(first):
        return None
    functions: list[str] = []
    found = None
    for position in range(start, min(len(lines), start + _MAX_LINES)):
        line = lines[position].rstrip()
        starts_anew = PROMPT.match(line) or (
            position > start and not found and _HEADER.search(line)
        )
        if (starts_anew and not functions) or line.strip() == "Failed example:":
            break
        if frame := _FRAME.match(line) or _IPYTHON_FRAME.match(line):
            functions.append(frame["function"])
        elif last := _match_exception_line(line, first):
            found = _traceback_from(last, functions, start, position + 1)
            if line.endswith(":") and position + 1 < len(lines):  # the message begins below
                is_message = not PROMPT.match(lines[position + 1])
                found.message = lines[position + 1].strip() if is_message else ""
                if is_message:
                    found.end += 1
            following = (text for text in lines[position + 1 : position + 4] if text.strip())
            if not _CHAINED.match(next(following, "")):
                break
            functions = []
    return found


def _match_exception_line(line: str, first: str) -> re.Match[str] | None:
    """Match a line such as `ValueError: message`. A class with an unusual name counts only if it is
    indented no further than `first`, the traceback's first line."""
    last = _USUAL_EXCEPTION_LINE.match(line)
    if last is None and len(line) - len(line.lstrip()) <= len(first) - len(first.lstrip()):
        last = _ANY_EXCEPTION_LINE.match(line)
    return last if last and last["name"] not in _NOT_EXCEPTIONS else None


def _traceback_from(last: re.Match[str], functions: list[str], start: int, end: int) -> Traceback:
    """Build a traceback from the match of its exception line."""
    message = (last["message"] or "").strip()
    return Traceback(last["name"], message, functions, start, end, block=0)
