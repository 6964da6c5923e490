"""Matching files against the patterns of --source-paths and --test-paths."""

import glob
from collections.abc import Sequence
from fnmatch import fnmatchcase
from posixpath import normpath

from failfirst.workspace.files import folders_above


def patterns_from(folder: str, patterns: Sequence[str]) -> list[str]:
    """Return each pattern as it is, and also from `folder`. In a monorepo, a package's own
    settings name paths from that package."""
    return [*patterns, *(normpath(f"{glob.escape(folder)}/{pattern}") for pattern in patterns)]


def matches_any(path: str, patterns: Sequence[str]) -> bool:
    """Return True if a shell pattern matches the file, or a folder that it is in."""
    return any(
        fnmatchcase(candidate, pattern.removeprefix("./").rstrip("/"))
        for pattern in patterns
        for candidate in (path, *folders_above(path))
    )
