"""A run's differences and untested lines as annotations, which GitHub draws on a pull request.

Each annotation is one workflow command, on one line. Its text comes from the code under review, so
everything that could end the command or start another is escaped.

This is the output of `check` and `review` with `--format github`. A difference is a call whose
result the patch changed, although no test asks for that. An untested line is a changed line that no
test runs.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from failfirst.runs.check_record import Change
from failfirst.runs.record import CheckRecord, RunRecord
from failfirst.runs.review_wording import describe, one_line, untested_caveat

# GitHub draws only this many annotations of each level for a step.
_MAX_ANNOTATIONS = 10
_MAX_PATH = 1_000
_UNTESTED = "No test runs this changed code. Add a test for it."


@dataclass
class _LineRange:
    """Lines of one file, from `first` to `last`. Line 0 stands for the whole file."""

    file: str
    first: int
    last: int


def as_annotations(record: RunRecord) -> str:
    """Return a warning for each difference, and a notice for each stretch of untested lines."""
    if not isinstance(record, CheckRecord):
        return ""
    commands = []
    for number, difference in enumerate(record.differences[:_MAX_ANNOTATIONS], 1):
        shown = describe(difference, whole=False)
        title = f"Difference {number}. {shown.what_happened}"
        lines = [*shown.code, f"before: {shown.before}", f"after:  {shown.after}", shown.remark]
        where = _LineRange(difference.file, difference.line, difference.line)
        commands.append(_command("warning", where, title, "\n".join(lines).rstrip("\n")))
    if behaviour := record.behaviour:
        message = f"{_UNTESTED} {untested_caveat(behaviour)}".rstrip()
        for where in _ranges(behaviour.untested)[:_MAX_ANNOTATIONS]:
            commands.append(_command("notice", where, "Untested lines", message))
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
    """Return the workflow command that draws one annotation."""
    properties = {"file": one_line(where.file, _MAX_PATH)}
    if where.first:  # 0 stands for the whole file
        properties |= {"line": str(where.first), "endLine": str(where.last)}
    properties["title"] = title
    listed = ",".join(f"{name}={_escape_property(value)}" for name, value in properties.items())
    return f"::{level} {listed}::{_escape_message(message)}\n"


def _escape_message(text: str) -> str:
    """Escape what would end a workflow command."""
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")


def _escape_property(text: str) -> str:
    """Escape what would end a workflow command, or one of its properties."""
    return _escape_message(text).replace(":", "%3A").replace(",", "%2C")
