"""The words for a comparison of behaviour, shared by the terminal, Markdown and HTML views.

The comparison makes the same calls with and without a patch. A difference is a call whose result
changed. Its code and results come from the project under review, so they are untrusted. The
functions here make that text printable and of a bounded length, and each view then escapes it for
its own format.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from failfirst.runs.check_record import Change
from failfirst.runs.record import CheckRecord
from failfirst.runs.review_record import Behaviour, Difference, DifferenceKind
from failfirst.runs.wording import counted

SHORT, LONG = 88, 600
"""How many characters of a result a summary gives, and how many `show` gives."""

_MAX_CODE_LINE, _MAX_PATH = 300, 200
_SHORT_CODE, _LONG_CODE = 10, 60  # in lines
_WHAT_HAPPENED: dict[DifferenceKind, str] = {
    "raises": "A call that worked now raises",
    "hangs": "A call that finished now hangs",
    "value": "The result changed",
    "api": "The public API changed",
    "argument": "The call leaves an argument with another value than before",
    "output": "The printed output changed",
    "warning": "The warnings changed",
    "exception": "The call raises a different exception",
    "accepts": "A call that raised now succeeds",
}
# Python calls these printable, but they draw nothing.
_DRAWS_NOTHING = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180d\u3164\uffa0\ufe00-\ufe0f]"
)


@dataclass(frozen=True)
class ShownDifference:
    """A difference, ready to print. No text in it holds a line break or a control character."""

    place: str
    what_happened: str
    code: list[str]
    """The set-up and then the call, as a Python session shows them. For `api`, the dotted name."""
    before: str
    after: str
    remark: str
    """Which test led to it, and how many calls are like it. May be empty."""


def describe(difference: Difference, *, whole: bool) -> ShownDifference:
    """Put a difference into words. `whole` keeps more of a long set-up and of long results."""
    before, after = contrast(difference.before, difference.after, LONG if whole else SHORT)
    remarks = []
    if difference.before == difference.after:
        remarks.append("The two results print alike, but are not the same.")
    if difference.test:
        remarks.append(f"Based on a call in {one_line(difference.test, _MAX_PATH)}.")
    if difference.similar:
        remarks.append(f"This line also affects {counted(difference.similar, 'other call')}.")
    return ShownDifference(
        place=place(difference.file, difference.line),
        what_happened=_WHAT_HAPPENED[difference.kind],
        code=_code(difference, _LONG_CODE if whole else _SHORT_CODE),
        before=before,
        after=after,
        remark=" ".join(remarks),
    )


def contrast(before: str, after: str, width: int) -> tuple[str, str]:
    """Return each result as one line of about `width` characters.

    Long results are cut around the first place where they differ. Two results that differ never
    come out looking the same.
    """
    if before != after and _printable(before).strip() == _printable(after).strip():
        # They differ only in spaces at an end, or one has a real newline where the other has `\n`.
        before, after = repr(before), repr(after)
    before, after = _printable(before), _printable(after)
    first = _first_difference(before, after)
    before, after = _escaped_at(before, first), _escaped_at(after, first)
    start = 0
    if before != after and first > width * 2 // 3 and max(len(before), len(after)) > width:
        start = first - width // 3
    return _excerpt(before, start, width), _excerpt(after, start, width)


def one_line(text: str, width: int) -> str:
    """Return the start of any text as one printable line."""
    return _excerpt(_printable(text[: width + 1]), 0, width)


def place(file: str, line: int) -> str:
    """Return `file:line`, or only the file if the line is 0."""
    path = one_line(file, _MAX_PATH)
    return f"{path}:{line}" if line else path


def differences_heading(record: CheckRecord) -> str:
    """Return the heading for a run's differences."""
    if record.verdict == "proven":
        return "Also changed, though no test asks for it"
    return "What behaves differently"


def calls_compared(behaviour: Behaviour) -> str:
    """Say how many calls were compared, and whether time ran out."""
    text = "No function call was compared."
    if behaviour.calls:
        calls, tests = counted(behaviour.calls, "call"), counted(behaviour.tests, "test")
        text = (
            f"{calls} to the changed code, based on {tests}. Each was made with and without the "
            "change, to look for a different result."
        )
    if behaviour.ran_out_of_time:
        text += " Time ran out: raise --compare-time to compare more."
    return text


def untested_caveat(behaviour: Behaviour) -> str:
    """Return a sentence if a line that is listed as untested may have a test after all."""
    if behaviour.all_tests_watched or not behaviour.untested:
        return ""
    return "There was no time to run every test again, so another test may run these lines."


def untested_line(change: Change) -> str:
    """Return the place of a line that no test runs, and its code."""
    return f"{place(change.file, change.line)} {one_line(change.text.strip(), SHORT)}".rstrip()


def first_to_pin(differences: Sequence[Difference]) -> int | None:
    """Return the number of the first difference that `failfirst pin` can make a test of."""
    for number, difference in enumerate(differences, 1):
        if difference.reproduction:
            return number
    return None


def _code(difference: Difference, most_lines: int) -> list[str]:
    """Return the lines of code that show a difference, cut down to about `most_lines`."""
    if difference.kind == "api":
        return [one_line(difference.call, _MAX_CODE_LINE)]
    set_up = [line for statement in difference.set_up for line in _as_typed(statement)]
    call = _as_typed(difference.call)
    # The statements that come last are the likeliest to make what the call uses.
    if len(set_up) > most_lines:
        left_out = counted(len(set_up) - most_lines, "earlier line")
        set_up = [f"({left_out} left out)", *set_up[-most_lines:]]
    if len(call) > most_lines:
        left_out = counted(len(call) - most_lines, "more line")
        call = [*call[:most_lines], f"({left_out} left out)"]
    return set_up + call


def _as_typed(statement: str) -> list[str]:
    """Return a statement's lines behind the prompts of a Python session."""
    lines = statement.strip("\n").expandtabs(4).split("\n")
    first, *others = (one_line(line, _MAX_CODE_LINE) for line in lines)
    return [f">>> {first}", *(f"... {line}" for line in others)]


def _printable(text: str) -> str:
    """Write line breaks, control characters and invisible characters as Python escapes."""
    characters = []
    for character in text:
        if character.isprintable() and not _DRAWS_NOTHING.match(character):
            characters.append(character)
        else:
            characters.append(_escape(character))
    return "".join(characters)


def _first_difference(one: str, other: str) -> int:
    """Return the index at which two texts part, or else the length of the shorter one."""
    for index, (mine, theirs) in enumerate(zip(one, other, strict=False)):
        if mine != theirs:
            return index
    return min(len(one), len(other))


def _escaped_at(text: str, index: int) -> str:
    """Escape one character unless it is ASCII. A Cyrillic letter can look like a Latin one."""
    character = text[index : index + 1]
    if character.isascii():
        return text
    return text[:index] + _escape(character) + text[index + 1 :]


def _escape(character: str) -> str:
    """Return a character as a Python escape, such as `\\n`."""
    return character.encode("unicode_escape").decode()


def _excerpt(text: str, start: int, width: int) -> str:
    """Return `width` characters from `start` on, with dots where text was cut off."""
    opening = "..." if start else ""
    closing = "..." if len(text) > start + width else ""
    return opening + text[start : start + width] + closing
