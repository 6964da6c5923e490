"""A run's differences and untested lines as annotations, which GitHub draws on a pull request.

Each annotation is one workflow command, on one line. Its text comes from the code under review, so
everything that could end the command or start another is escaped.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from failfirst.runs.check_record import Change
from failfirst.runs.record import RunRecord
from failfirst.runs.review_wording import describe, one_line, untested_caveat

# GitHub draws only this many annotations of each level for a step.
_MOST = 10
_MAX_PATH = 1_000


@dataclass
class _LineRange:
    file: str
    first: int
    last: int


def as_annotations(record: RunRecord) -> str:
    """Return a warning for each difference, and a notice for each stretch of untested lines."""
    commands = []
    for number, difference in enumerate(record.differences[:_MOST], 1):
        shown = describe(difference, whole=False)
        title = f"Difference {number}. {shown.what_happened}"
        lines = [*shown.code, f"before: {shown.before}", f"after:  {shown.after}", shown.remark]
        where = _LineRange(difference.file, difference.line, difference.line)
        commands.append(_command("warning", where, title, "\n".join(lines).rstrip("\n")))
    if behaviour := record.behaviour:
        message = f"No test reaches this changed code. {untested_caveat(behaviour)}".rstrip()
        for where in _ranges(behaviour.untested)[:_MOST]:
            commands.append(_command("notice", where, "Untested", message))
    return "".join(commands)


def _ranges(changes: Sequence[Change]) -> list[_LineRange]:
    """Join lines that follow one another."""
    ranges: list[_LineRange] = []
    for change in changes:
        previous = ranges[-1] if ranges else None
        if previous and previous.file == change.file and 0 < previous.last == change.line - 1:
            previous.last = change.line
        else:
            ranges.append(_LineRange(change.file, change.line, change.line))
    return ranges


def _command(level: str, where: _LineRange, title: str, message: str) -> str:
    properties = {"file": one_line(where.file, _MAX_PATH)}
    if where.first:  # 0 stands for the whole file
        properties |= {"line": str(where.first), "endLine": str(where.last)}
    properties["title"] = title
    listed = ",".join(f"{name}={_escape_property(value)}" for name, value in properties.items())
    return f"::{level} {listed}::{_escape_message(message)}\n"


def _escape_message(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")


def _escape_property(text: str) -> str:
    return _escape_message(text).replace(":", "%3A").replace(",", "%2C")
