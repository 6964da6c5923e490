"""Reading unified diffs far enough to know their files and hunks. git still does the applying."""

import os
import re
from dataclasses import dataclass

from failfirst.workspace.store import PatchError

_START = re.compile(rb"^(?:diff --git |--- .*\n\+\+\+ .*\n@@ -)", re.MULTILINE)
_GIT_HEADER = re.compile(
    rb"diff --git .*\n"
    rb"(?:(?:old mode|new mode|new file|deleted file|copy|rename|(?:dis)?similarity|index) .*\n)*"
    rb"(?:--- .*\n\+\+\+ .*\n"
    rb"|Binary files .*\n"
    rb"|GIT binary patch\n(?:(?:literal|delta) \d+\n(?:[A-Za-z]\S+\n)*\n?)+)?"
)
_PLAIN_HEADER = re.compile(rb"--- .*\n\+\+\+ .*\n")
_HUNK_HEADER = re.compile(rb"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@(.*)\n")
# What `diff -r` and Subversion put before each file.
_FILE_PREAMBLE = re.compile(rb"(?:(?:diff |Index: |====).*\n)*")
# Two dashes begin a mail's signature or the next file, not a removed line.
_MORE_HUNK_LINES = re.compile(rb"(?: .*\n)*(?:\+|-(?!-))")
# `git apply` passes over these lines without a word, and the change they stand for is lost.
_LOST_CHANGES = {
    rb"diff --(?:cc|combined) |Merge: [0-9a-f]+ [0-9a-f]+": "a merge commit",
    rb"Binary files .* differ$": "a binary file without its contents",
    rb"Only in .*: ": "a file without its contents",
    rb"Submodule \S+ [0-9a-f]+\.\.": "a submodule's commit",
    rb"@@ -\d": "a hunk that belongs to no file",
}


@dataclass(frozen=True)
class DiffHunk:
    """One `@@` block. Its line numbers count from 1."""

    old_start: int
    new_start: int
    heading: bytes
    """What follows the second `@@`: usually the first line of the enclosing function or class."""
    lines: tuple[bytes, ...]
    """Each begins with a space, `-` or `+`. A file's last line may lack its newline."""

    @property
    def old(self) -> list[bytes]:
        """The lines that the file has before the change, context included."""
        return [line[1:] for line in self.lines if not line.startswith(b"+")]

    @property
    def new(self) -> list[bytes]:
        """The lines that the file has after the change, context included."""
        return [line[1:] for line in self.lines if not line.startswith(b"-")]

    def text(self) -> bytes:
        """The hunk as a patch has it."""
        numbers = (self.old_start, len(self.old), self.new_start, len(self.new))
        parts = [b"@@ -%d,%d +%d,%d @@\n" % numbers]
        for line in self.lines:
            parts.append(line)
            if not line.endswith(b"\n"):
                parts.append(b"\n\\ No newline at end of file\n")
        return b"".join(parts)


@dataclass(frozen=True)
class FileDiff:
    """The part of a patch that is about one file."""

    header: bytes
    """Everything before the first hunk. For a binary file, that includes its data."""
    hunks: tuple[DiffHunk, ...]
    follows_text: bool
    """Whether other text, such as a commit message, comes right before it."""

    def text(self) -> bytes:
        """The diff as a patch has it."""
        return self.header + b"".join(hunk.text() for hunk in self.hunks)

    def field(self, name: str) -> bytes | None:
        """The rest of the header line that begins with `name`, such as "rename from"."""
        found = re.search(rb"(?m)^%s (.*)$" % re.escape(name.encode()), self.header)
        return found[1] if found else None

    @property
    def creates(self) -> bool:
        return self.field("new file") is not None or self._name("---") == "/dev/null"

    @property
    def deletes(self) -> bool:
        return self.field("deleted file") is not None or self._name("+++") == "/dev/null"

    @property
    def blobs(self) -> tuple[str, str] | None:
        """git's abbreviated hashes of the file before and after, if the diff gives them."""
        found = re.match(rb"([0-9a-f]{4,})\.\.([0-9a-f]{4,})", self.field("index") or b"")
        return (found[1].decode(), found[2].decode()) if found else None

    def has_prefix(self, top_folders: set[str]) -> bool:
        """Whether the paths begin with a folder to drop, such as `a/` and `b/`."""
        both_names = self.field("diff --git")
        if both_names is None:
            name = self._written_name()
            return "/" in name and name.partition("/")[0] not in top_folders - {"a", "b"}
        source = self.field("rename from") or self.field("copy from")
        if source:
            return not both_names.startswith(source + b" ")
        # The line holds one name twice, as `a/x b/x`. The halves are equal only without prefixes.
        middle = len(both_names) // 2
        return both_names[:middle] != both_names[middle + 1 :]

    def paths(self, *, has_prefix: bool) -> tuple[str, str]:
        """The file's path before and after. They differ only for a rename or a copy."""
        for kind in ("rename", "copy"):
            source, target = self._name(f"{kind} from"), self._name(f"{kind} to")
            if source and target:
                return source, target
        name = self._written_name()
        if has_prefix:
            name = name.partition("/")[2]
        return name, name

    def _written_name(self) -> str:
        """The name of a file that is not renamed, with any prefix."""
        name = self._name("---" if self.deletes else "+++")
        if name:
            return name
        both_names = self.field("diff --git") or b""
        return _unquoted(both_names[len(both_names) // 2 + 1 :])

    def _name(self, field: str) -> str | None:
        value = self.field(field)
        if value is None:
            return None
        return _unquoted(value.partition(b"\t")[0])  # a date may follow the tab


def parse_diffs(text: bytes) -> list[FileDiff]:
    """Find the file diffs in `text`, and leave out any prose.

    Raises PatchError if a change would be lost with the prose, or if a hunk is damaged.
    """
    if not text.endswith(b"\n"):
        text += b"\n"
    diffs: list[FileDiff] = []
    position = 0
    while start := _START.search(text, position):
        prose = text[position : start.start()]
        _require_no_lost_change(prose, follows_diff=bool(diffs))
        header = _GIT_HEADER.match(text, start.start()) or _PLAIN_HEADER.match(text, start.start())
        assert header is not None
        position = header.end()
        hunks = []
        while hunk_header := _HUNK_HEADER.match(text, position):
            hunk, position = _read_hunk(text, hunk_header)
            hunks.append(hunk)
        follows_text = _FILE_PREAMBLE.fullmatch(prose) is None
        diffs.append(FileDiff(header[0], tuple(hunks), follows_text))
    _require_no_lost_change(text[position:], follows_diff=bool(diffs))
    return diffs


def _read_hunk(text: bytes, header: re.Match[bytes]) -> tuple[DiffHunk, int]:
    """Return the hunk that `header` begins, and where it ends in `text`."""
    old_left, new_left = int(header[2] or 1), int(header[4] or 1)
    position = header.end()
    lines = []
    while old_left > 0 or new_left > 0:
        line = text[position : text.find(b"\n", position) + 1]
        position += len(line)
        if line in (b"\n", b"\r\n"):  # an editor cut the space from an empty line of context
            line = b" " + line
        if not line.startswith((b" ", b"-", b"+")):
            break
        if not line.startswith(b"+"):
            old_left -= 1
        if not line.startswith(b"-"):
            new_left -= 1
        if text.startswith(b"\\ ", position):  # "\ No newline at end of file"
            line = line.removesuffix(b"\n")
            position = text.index(b"\n", position) + 1
        lines.append(line)
    if old_left or new_left or not lines:
        shown = header[0].decode(errors="replace").strip()
        raise PatchError(f"The hunk `{shown}` is cut short, or its line counts are wrong.")
    return DiffHunk(int(header[1]), int(header[3]), header[5].strip(), tuple(lines)), position


def _require_no_lost_change(prose: bytes, *, follows_diff: bool) -> None:
    if follows_diff and _MORE_HUNK_LINES.match(prose):
        raise PatchError("A hunk has more lines than its `@@` line counts.")
    for pattern, meaning in _LOST_CHANGES.items():
        if found := re.search(rb"(?m)^(?:%s).*" % pattern, prose):
            raise PatchError(f"It holds {meaning}: {found[0].decode(errors='replace')}")


def _unquoted(name: bytes) -> str:
    """Undo git's quoting, which writes é as "\\303\\251"."""
    if name.startswith(b'"') and name.endswith(b'"'):
        name = name[1:-1].decode("unicode_escape", "replace").encode("latin-1", "replace")
    return os.fsdecode(name)
