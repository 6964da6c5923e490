"""One file before and after a patch, and which of its lines differ."""

import difflib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from failfirst.workspace.base import Base
from failfirst.workspace.files import Changes, File

_PROSE = re.compile(
    r"(?i)((.*/)?(docs?|change(log|s)[\w.]*|news[\w.]*|release-?notes)/.*|[^/]*)\.(md|rst|txt)"
    r"|(.*/)?(readme|change(log|s)|history|news|authors|contributors|licen[cs]e|\.mailmap"
    r"|pkg-info|\.gitignore|\.gitattributes)(\.(md|rst|txt))?"
)
# Past this, matching lines takes too long, and the file counts as replaced whole.
_MAX_COMPARED_LINES = 20_000


def is_prose(path: str) -> bool:
    """Return True for documentation, a changelog, a licence and the like."""
    return _PROSE.fullmatch(path) is not None and "requirements" not in path


@dataclass(frozen=True)
class Hunk:
    """A stretch of old lines, and the new lines that replace it. Either may be empty."""

    old: range
    new: range
    """Both count lines from 0."""


@dataclass(frozen=True)
class Edit:
    """The two versions of one file. `old` is None for a new file, and `new` for a deleted one."""

    path: str
    old: File | None
    new: File | None

    @cached_property
    def old_lines(self) -> list[bytes]:
        return self.old.data.splitlines(keepends=True) if self.old else []

    @cached_property
    def new_lines(self) -> list[bytes]:
        return self.new.data.splitlines(keepends=True) if self.new else []

    @cached_property
    def hunks(self) -> list[Hunk]:
        """The stretches that differ, ignoring spaces at the ends of lines."""
        old, new = ([line.rstrip() for line in side] for side in (self.old_lines, self.new_lines))
        start = _shared_start(old, new)
        end = _shared_start(old[start:][::-1], new[start:][::-1])
        old, new = old[start : len(old) - end], new[start : len(new) - end]
        if len(old) + len(new) > _MAX_COMPARED_LINES:
            return [Hunk(range(start, start + len(old)), range(start, start + len(new)))]
        return [
            Hunk(range(start + a, start + b), range(start + c, start + d))
            for tag, a, b, c, d in difflib.SequenceMatcher(None, old, new).get_opcodes()
            if tag != "equal"
        ]

    @cached_property
    def added(self) -> set[int]:
        """New and changed lines, counted from 1."""
        return {number + 1 for hunk in self.hunks for number in hunk.new}

    @cached_property
    def changed_old_lines(self) -> set[int]:
        """Removed and replaced lines of the old version, counted from 1. A hunk that only inserts
        lines counts as changing the line before them."""
        indexes = (hunk.old or [max(0, hunk.old.start - 1)] for hunk in self.hunks)
        return {index + 1 for some in indexes for index in some}

    @cached_property
    def added_words(self) -> set[str]:
        """The words of the lines that are new or changed."""
        return _words(self.new_lines[index] for hunk in self.hunks for index in hunk.new)

    @cached_property
    def removed_words(self) -> set[str]:
        """The words of the lines that are removed or replaced."""
        return _words(self.old_lines[index] for hunk in self.hunks for index in hunk.old)

    def line(self, number: int) -> str:
        """Return a line of the new version, counted from 1, without its indentation."""
        return b"".join(self.new_lines[number - 1 : number]).decode(errors="replace").strip()


def edits_of(base: Base, changes: Changes) -> list[Edit]:
    """Pair each changed file with the base's version of it, sorted by path."""
    return [Edit(path, base.read(path), changes[path]) for path in sorted(changes)]


def _words(lines: Iterable[bytes]) -> set[str]:
    """Return the names and numbers in some lines."""
    return set(re.findall(r"\w+", b" ".join(lines).decode(errors="replace")))


def _shared_start(old: list[bytes], new: list[bytes]) -> int:
    """Return how many lines at the start are the same in both."""
    differing = (n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return next(differing, min(len(old), len(new)))
