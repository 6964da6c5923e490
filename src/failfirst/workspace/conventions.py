"""The file names that matter to a language, such as `go.mod` or `node_modules`.

Each language supplies one `Conventions`. This package uses it to find the project's folder, and to
choose which files go into the base: the frozen copy of the project that tests run on.
"""

import fnmatch
import functools
import os
import re
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Conventions:
    """Every field may be left empty. Patterns are the shell's, such as `*.o`."""

    project_markers: tuple[str, ...] = ()
    """Files that make their folder a project's top folder, such as `go.mod`."""
    package_markers: tuple[str, ...] = ()
    """Files that make their folder code, even if it has a secret's name such as `credentials`."""
    environment_markers: tuple[str, ...] = ()
    """Names found in a folder of installed dependencies. Such a folder is left out of the base."""
    tool_folders: tuple[str, ...] = ()
    """Patterns for the folders that tools keep in a checkout. They are left out too."""
    test_output: tuple[str, ...] = ()
    """Patterns for what running tests leaves behind. It is never part of a base or a patch."""
    added_caches: tuple[str, ...] = ()
    """Lines of a .gitignore for the caches that failfirst itself adds to the base."""
    source_suffixes: tuple[str, ...] = ()
    """A change to such a file always counts, even if a git filter is set for it."""
    runner_files: re.Pattern[str] | None = None
    """Matches the names of files that the test runner loads without being asked to."""

    def is_project(self, folder: Path) -> bool:
        if any((folder / marker).is_file() for marker in self.project_markers):
            return True
        return (folder / "tests").is_dir() and not self.is_package(folder)

    def is_package(self, folder: Path) -> bool:
        return any(os.path.exists(folder / marker) for marker in self.package_markers)

    def is_environment(self, folder: Path) -> bool:
        return any(os.path.exists(folder / marker) for marker in self.environment_markers)

    def is_test_output(self, path: str) -> bool:
        return any_part_matches(path, self.test_output)

    def is_runner_file(self, path: str) -> bool:
        name = path.rpartition("/")[2]
        return self.runner_files is not None and self.runner_files.fullmatch(name) is not None


def any_part_matches(path: str, patterns: tuple[str, ...]) -> bool:
    """Return True if the file's name, or that of a folder above it, matches a shell pattern."""
    return bool(patterns) and any(map(_matcher(patterns).match, path.split("/")))


@functools.cache
def _matcher(patterns: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, patterns)))
