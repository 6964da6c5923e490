"""Reads a patch into numbered lines for a page, and attaches findings to those lines.

A patch can be huge, so each file and the whole diff are cut down to a size that a browser opens.
"""

import codecs
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from failfirst.pages.rendering import visible
from failfirst.runs.wording import Tone

_HUNK_HEADER = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@")
# By the start of a line in git's header of a file. The first that matches counts.
_REMARKS = {
    "new file mode 120000": "new link",
    "new file": "new",
    "deleted file": "deleted",
    "new mode": "mode changed",
    "GIT binary patch": "binary",
}
_KINDS = {"+": "added", "-": "removed"}
_MAX_LINE_LENGTH, _MAX_FILES = 1_000, 200
# Sizes in characters of HTML.
_MAX_DIFF_SIZE, _MAX_FILE_SIZE, _MARKUP_PER_LINE = 300_000, 100_000, 120


@dataclass(frozen=True)
class LineNote:
    """A finding to show under a line of a patch."""

    file: str
    line: int | None
    """The line's number after the patch. None for a finding about the whole file."""
    label: str
    text: str
    tone: Tone


@dataclass
class DiffLine:
    """One row of a drawn patch, with its line numbers before and after the patch."""

    kind: str
    """One of "added", "removed", "same", and "hunk" for a hunk's header."""
    text: str
    old: int | None = None
    new: int | None = None
    notes: list[LineNote] = field(default_factory=list)

    @property
    def size(self) -> int:
        """About how many characters of HTML the row takes."""
        return len(self.text) + _MARKUP_PER_LINE


@dataclass
class DrawnFile:
    """One file of a patch. `added` and `removed` also count the lines that were `left_out`."""

    path: str
    remarks: list[str] = field(default_factory=list)
    """Such as "new" or "binary"."""
    lines: list[DiffLine] = field(default_factory=list)
    added: int = 0
    removed: int = 0
    left_out: int = 0


@dataclass
class Diff:
    """A whole patch, ready for `diff.html`. `left_out` counts the files that are not drawn."""

    files: list[DrawnFile]
    left_out: int
    added: int
    removed: int
    unplaced: list[LineNote]
    """The notes about a whole file, or about a line that is not drawn."""


def diff_of(files: list[DrawnFile], notes: Iterable[LineNote] = ()) -> Diff:
    """Attach notes to the files' lines, and cut the files down to what a page can hold.

    The files that have a note come first, so that they are the last to be cut.
    """
    notes_by_place: dict[tuple[str, int | None], list[LineNote]] = defaultdict(list)
    for note in notes:
        notes_by_place[note.file, note.line].append(note)
    paths_with_notes = {path for path, _ in notes_by_place}
    shown = sorted(files, key=lambda file: file.path not in paths_with_notes)[:_MAX_FILES]
    size = 0
    for file in shown:
        for index, line in enumerate(file.lines):
            if size >= _MAX_DIFF_SIZE:
                file.left_out += len(file.lines) - index
                del file.lines[index:]
                break
            size += line.size
            if line.new:
                line.notes = notes_by_place.pop((file.path, line.new), [])
    return Diff(
        files=shown,
        left_out=len(files) - len(shown),
        added=sum(file.added for file in files),
        removed=sum(file.removed for file in files),
        unplaced=[note for remaining in notes_by_place.values() for note in remaining],
    )


def files_of(patch: bytes) -> list[DrawnFile]:
    """Parse a patch that git or difflib wrote."""
    files: list[DrawnFile] = []
    lines = iter(patch.decode(errors="surrogateescape").split("\n"))
    in_git_header = False
    size = 0  # of the current file
    for text in lines:
        if text.startswith("diff --git "):
            # The line names the same path twice, so the second one starts at its middle.
            both = text.removeprefix("diff --git ")
            files.append(DrawnFile(_path(both[len(both) // 2 + 1 :])))
            in_git_header, size = True, 0
        elif text.startswith("+++ ") and not in_git_header:
            files.append(DrawnFile(_path(text[4:])))
            size = 0
        elif files and (header := _HUNK_HEADER.match(text)):
            in_git_header = False
            size = _add_lines(files[-1], _hunk(header, lines), size)
        elif files:
            remark = next((word for start, word in _REMARKS.items() if text.startswith(start)), "")
            if remark and remark not in files[-1].remarks:
                files[-1].remarks.append(remark)
    return files


def _add_lines(file: DrawnFile, lines: Iterable[DiffLine], size: int) -> int:
    """Count a hunk's lines, and keep those that fit. Takes and returns the file's size so far."""
    for line in lines:
        if line.kind == "added":
            file.added += 1
        elif line.kind == "removed":
            file.removed += 1
        if size >= _MAX_FILE_SIZE:
            file.left_out += 1
            continue
        if line.text.endswith("\r") and "CRLF" not in file.remarks:
            file.remarks.append("CRLF")
        line.text = visible(line.text.removesuffix("\r"), _MAX_LINE_LENGTH)
        file.lines.append(line)
        size += line.size
    return size


def _hunk(header: re.Match[str], lines: Iterator[str]) -> Iterator[DiffLine]:
    """Yield a hunk's header and its lines, which are taken from `lines`.

    The hunk ends when the header's counts are used up. So a line of code that looks like the
    header of another file is never taken for one.
    """
    old, old_count, new, new_count = (int(number or 1) for number in header.groups())
    old_end, new_end = old + old_count, new + new_count
    yield DiffLine("hunk", header.string)
    while (old < old_end or new < new_end) and (text := next(lines, None)) is not None:
        if text.startswith("\\"):  # "No newline at end of file"
            continue
        line = DiffLine(_KINDS.get(text[:1], "same"), text[1:])
        if line.kind != "added":
            line.old = old
            old += 1
        if line.kind != "removed":
            line.new = new
            new += 1
        yield line


def _path(written: str) -> str:
    """Return the path that a header names, without git's quotes and its "b/"."""
    if written.startswith('"'):
        # git quotes as C does, a byte at a time.
        escaped = written.rstrip("\t")[1:-1].encode(errors="surrogateescape")
        raw = codecs.decode(escaped, "unicode_escape", "replace").encode("latin-1", "replace")
        written = raw.decode(errors="surrogateescape")
    return written.removeprefix("b/")
