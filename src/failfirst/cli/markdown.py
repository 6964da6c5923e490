"""Formats a run as Markdown, for a comment on a pull request or a CI job's summary.

All text from a report, a repository or a model goes inside a code block. There GitHub ignores HTML,
links, mentions and issue numbers, so no list of things to escape has to be kept complete.

A run is one use of a command, and a screen is what the terminal shows for it. The comment has the
short screen, the patches, and a folded section with whatever the full (`whole`) screen adds.
"""

import contextlib
import re

from failfirst.cli.screen import print_screen
from failfirst.cli.summary import LABEL_WIDTH, SAVED_IN, TO_APPLY, TO_CONTINUE
from failfirst.cli.terminal import printed, safe
from failfirst.runs.record import CheckRecord, RunRecord
from failfirst.runs.wording import for_others, headline

# In bytes. A screen, two patches and the details fit in a comment's 65,536 characters.
_MAX_SCREEN, _MAX_PATCH, _MAX_DETAILS = 10_000, 15_000, 20_000
_MAX_LINE = 1_000
# GitHub's parser counts a fence only up to 255, so a longer one could be closed from inside.
_LONG_FENCE = re.compile("(`{40})`+")
# The first character of `::` or `##[`, which a CI runner takes for a command when it is in a log.
# The runner overlooks invisible characters between them, so only a space makes them harmless.
_CI_COMMANDS = re.compile(
    r"^[^!-~\n]*:(?=[^ -~\n]*:)|#[^ -~\n]*#(?=[^ -~\n]*(?:vso)?\[)", re.MULTILINE
)
_WHAT_RUN_IS = "`RUN` is the folder that failfirst prints when you run it on this change yourself."
# The start of a row: a label such as "Untested lines", padded to the width of all labels.
_ROW_LABEL = re.compile(rf"[A-Z][A-Za-z? ]{{{LABEL_WIDTH - 2}}} (?=\S)")
# The rows that end a screen by naming the run's folder.
_FOLDER_LABELS = (SAVED_IN, TO_APPLY, TO_CONTINUE)


def as_markdown(record: RunRecord, patch: bytes, fix: bytes) -> str:
    """Return the Markdown for a run. `patch` is the sealed test, and `fix` a repair.

    Either patch may be empty.
    """
    screen = _screen(record, whole=False)
    for note in dict.fromkeys(record.notes):
        row = "Note".ljust(LABEL_WIDTH) + note
        if row not in screen:
            screen += f"\n{row}"
    parts = [f"### failfirst: {headline(record).text}", _code_block(screen, _MAX_SCREEN)]
    if isinstance(record, CheckRecord) and record.differences and "failfirst pin RUN" in screen:
        parts.append(_WHAT_RUN_IS)
    if patch:
        parts += ["**The test**", _diff(patch)]
    if fix:
        parts += ["**The fix**", _diff(fix)]
    rest = _not_yet_said(_screen(record, whole=True), screen)
    if details := _code_block(rest, _MAX_DETAILS):
        parts.append(f"<details><summary>Details</summary>\n\n{details}\n\n</details>")
    return "\n\n".join(filter(None, parts)) + "\n"


def _screen(record: RunRecord, *, whole: bool) -> str:
    """Return what a terminal shows, without the headline, the patches and the run's folder."""
    text = printed(lambda out: print_screen(out, for_others(record), b"", b"", whole=whole))
    lines = text.rstrip("\n").split("\n")
    while lines[-1].startswith(_FOLDER_LABELS) and " RUN" in lines[-1]:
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
    """Return an entry's words, so that entries can be compared whatever their spacing."""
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
    label = _ROW_LABEL.match(entry[0])
    if label is None:
        return [entry[0], *entry[shared:]]
    first, *others = entry[shared:]
    return [label[0] + first.removeprefix(" " * LABEL_WIDTH), *others]


def _diff(patch: bytes) -> str:
    """Return a patch as a code block that GitHub colours."""
    return _code_block(patch.decode(errors="replace"), _MAX_PATCH, "diff")


def _code_block(text: str, max_bytes: int, language: str = "text") -> str:
    """Return untrusted text as a code block that it cannot break out of. Empty for no text."""
    lines = safe(text).plain.strip("\n").split("\n")
    kept: list[str] = []
    size = 0
    for line in lines:
        if len(line) > _MAX_LINE:
            line = f"{line[:_MAX_LINE]}..."
        line = _LONG_FENCE.sub(r"\1...", line)
        line = _CI_COMMANDS.sub(r"\g<0> ", line)
        size += len(line.encode()) + 1
        if size > max_bytes:
            break
        kept.append(line)
    body = "\n".join(kept)
    if not body.strip():
        return ""
    most_backticks = max((len(run) for run in re.findall("`+", body)), default=0)
    fence = "`" * max(3, most_backticks + 1)
    block = f"{fence}{language}\n{body}\n{fence}"
    if left_out := len(lines) - len(kept):
        block += f"\n\nLines left out: {left_out:,}. `failfirst show` prints them."
    return block
