"""A run as Markdown, for a comment or a job's summary.

Only our own words stand outside a code block. Inside one, GitHub makes nothing of HTML, links,
mentions or issue numbers, so no list of things to escape has to be kept complete.
"""

import contextlib
import re

from failfirst.cli.screen import print_screen
from failfirst.cli.summary import LABEL_WIDTH
from failfirst.cli.terminal import printed, safe
from failfirst.runs.record import RunRecord
from failfirst.runs.wording import for_others, headline

# In bytes. With our own words they stay under a comment's 65,536 characters, with room for more.
_SCREEN, _TEST, _FIX, _DETAILS = 10_000, 15_000, 15_000, 20_000
_MAX_LINE = 1_000
# GitHub's parser counts a fence only up to 255, so a longer one could be closed from inside.
_LONG_FENCE = re.compile("(`{40})`+")
# A CI runner obeys these in a log. It overlooks invisible characters, so a space must part them.
_COMMANDS = re.compile(
    r"^[^!-~\n]*:(?=[^ -~\n]*:)|#[^ -~\n]*#(?=[^ -~\n]*(?:vso)?\[)", re.MULTILINE
)
_WHAT_RUN_IS = "`RUN` is the folder that failfirst prints when you run it on this change yourself."
# A row's first line: a label such as "Untested" or "No result", padded to the label's width.
_ROW = re.compile(rf"[A-Z][A-Za-z ]{{{LABEL_WIDTH - 2}}} (?=\S)")


def as_markdown(record: RunRecord, patch: bytes, fix: bytes) -> str:
    """`patch` is the sealed test, and `fix` what was judged. Either may be empty."""
    screen = _screen(record, whole=False)
    notes = [f"{'Note':<10}{note}" for note in dict.fromkeys(record.notes)]
    screen = "\n".join([screen, *(note for note in notes if note not in screen)])
    parts = [f"### failfirst: {headline(record).text}", _block(screen, _SCREEN)]
    if record.differences and "failfirst pin RUN" in screen:
        parts.append(_WHAT_RUN_IS)
    if patch:
        parts += ["**The sealed test**", _diff(patch, _TEST)]
    if fix:
        parts += ["**The fix**", _diff(fix, _FIX)]
    details = _not_yet_said(_screen(record, whole=True), screen)
    parts += [_folded("Details", _block(details, _DETAILS))]
    return "\n\n".join(filter(None, parts)) + "\n"


def _screen(record: RunRecord, *, whole: bool) -> str:
    """What a terminal shows, less the headline, the patches and the folder."""
    text = printed(lambda out: print_screen(out, for_others(record), b"", b"", whole=whole))
    lines = text.rstrip("\n").split("\n")
    while lines[-1].startswith(("Run ", "Apply ", "Resume ")) and " RUN" in lines[-1]:
        lines.pop()
    with contextlib.suppress(ValueError):
        lines.remove(headline(record).text)
    return "\n".join(lines)


def _not_yet_said(whole: str, summary: str) -> str:
    """Return what the whole screen adds to the summary.

    An entry that the summary gave is left out. Of one that it cut short, only the rest is kept.
    """
    said = _entries(summary)
    said_words = [_words(entry) for entry in said]  # a note can be indented in two ways
    said_by_first_line = {entry[0]: entry for entry in said}
    kept: list[str] = []
    for entry in _entries(whole):
        if _words(entry) in said_words:
            continue
        start = said_by_first_line.get(entry[0], [])
        kept += _rest_of(entry, start)
    return "\n".join(kept)


def _entries(screen: str) -> list[list[str]]:
    """Split a screen into entries. Each is a line, and the indented lines below it."""
    entries: list[list[str]] = []
    for line in screen.split("\n"):
        if line.startswith(" ") and entries:
            entries[-1].append(line)
        elif line:
            entries.append([line])
    return entries


def _words(entry: list[str]) -> list[str]:
    return " ".join(entry).split()


def _rest_of(entry: list[str], start: list[str]) -> list[str]:
    """Return the lines of an entry that follow those which `start` has too, under its title."""
    shared = 0
    while shared < min(len(entry), len(start)) and entry[shared] == start[shared]:
        shared += 1
    if shared == 0:
        return entry
    if shared == len(entry):
        return []
    label = _ROW.match(entry[0])
    if label is None:
        return [entry[0], *entry[shared:]]
    first, *others = entry[shared:]
    return [label[0] + first.removeprefix(" " * LABEL_WIDTH), *others]


def _diff(patch: bytes, most: int) -> str:
    return _block(patch.decode(errors="replace"), most, "diff")


def _block(text: str, most: int, language: str = "text") -> str:
    lines = safe(text).plain.strip("\n").split("\n")
    kept: list[str] = []
    for line in lines:
        line = _LONG_FENCE.sub(r"\1...", line[:_MAX_LINE] + "..." * (len(line) > _MAX_LINE))
        line = _COMMANDS.sub(r"\g<0> ", line)
        most -= len(line.encode()) + 1
        if most < 0:
            break
        kept.append(line)
    if not (body := "\n".join(kept)).strip():
        return ""
    fence = "`" * max(3, max(map(len, re.findall("`+", body)), default=0) + 1)
    left = len(lines) - len(kept)
    rest = f"\n\nLines left out: {left:,}. `failfirst show` prints them." if left else ""
    return f"{fence}{language}\n{body}\n{fence}{rest}"


def _folded(title: str, body: str) -> str:
    return body and f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"
