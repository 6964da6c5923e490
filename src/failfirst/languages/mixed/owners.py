"""Which project of a repository each file belongs to.

Code belongs to the innermost project in its language whose folder holds it. Any other file, such as
data, goes by its place. A project whose `support` is None is in Python.
"""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from failfirst.judge.edits import is_prose
from failfirst.languages.detection import DetectedProject, is_inside
from failfirst.workspace.files import folders_above

# Files that only one language's tools read, besides those that its conventions name.
_TOOL_FILES = {
    "Python": r"(requirements|constraints).*\.(txt|in)|(uv|poetry|pdm|Pipfile)\.lock|Pipfile"
    r"|(tox|pytest|mypy)\.ini|MANIFEST\.in|\.coveragerc|.*\.(pyi|pyx|pxd)",
    "JavaScript": r"package-lock\.json|pnpm-.*\.yaml|yarn\.lock|[jt]sconfig.*\.json",
    "Go": r"go(\.work)?\.sum",
    "Rust": r"Cargo\.lock",
}


def is_code_of(project: DetectedProject, path: str) -> bool:
    """Return True if the file is code in the project's language, wherever it is."""
    return path.endswith(project.conventions.source_suffixes)


def is_tool_file_of(project: DetectedProject, path: str) -> bool:
    """Return True for a manifest, a lock file or the like of the project's language."""
    name = posixpath.basename(path)
    pattern = _TOOL_FILES.get(project.language_name)
    is_listed = pattern is not None and re.fullmatch(pattern, name) is not None
    return is_listed or name in project.conventions.project_markers


class Owners:
    """Finds the project that owns a path. `paths` are the repository's files before the patch."""

    def __init__(self, projects: Sequence[DetectedProject], paths: Collection[str]) -> None:
        self._innermost_first = sorted(projects, key=_depth, reverse=True)
        self._code_below: defaultdict[str, Counter[DetectedProject]] = defaultdict(Counter)
        for path in sorted(paths):
            if owner := self._owner_by_language(path):
                for folder in folders_above(path):
                    self._code_below[folder][owner] += 1

    def of(self, path: str) -> DetectedProject | None:
        """Return the project that a file belongs to, or None if it may be any project's."""
        return self._owner_by_language(path) or self._owner_by_place(path)

    def _owner_by_language(self, path: str) -> DetectedProject | None:
        for project in self._innermost_first:
            if project.holds(path) and (
                is_code_of(project, path) or is_tool_file_of(project, path)
            ):
                return project
        return None

    def _owner_by_place(self, path: str) -> DetectedProject | None:
        """Return the owner of data, a template, documentation and so on."""
        around = [project for project in self._innermost_first if project.holds(path)]
        if not around:
            return None
        top = around[0].folder
        sharing = [project for project in self._innermost_first if is_inside(project.folder, top)]
        if len(sharing) == 1:
            return around[0]
        # Other projects are in that folder too, so being in it says little. The file goes with the
        # code that is nearest to it, as tests/data/cases.json goes with tests/*.py.
        for folder in sorted(folders_above(path), key=len, reverse=True):
            if folder == top or is_inside(top, folder):
                break
            nearby = [project for project, _ in self._code_below[folder].most_common()]
            if nearby:
                return nearby[0] if nearby[0] in around else None
        # Only Python's runners take tests from documentation without naming the file.
        in_python = (project for project in around if project.support is None)
        return next(in_python, None) if is_prose(path) else None


def _depth(project: DetectedProject) -> int:
    return 0 if project.folder == "." else 1 + project.folder.count("/")
