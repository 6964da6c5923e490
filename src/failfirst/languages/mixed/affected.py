"""Which test suites a patch can affect. When in doubt, a suite is affected.

A suite is left out only if every changed file belongs to another project, and none of the suite's
own files refers to that file, to its folder or to its project.
"""

import posixpath
import re
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from pathlib import PurePosixPath

from failfirst.judge.edits import is_prose
from failfirst.languages.detection import DetectedProject, is_inside
from failfirst.languages.mixed.owners import Owners, is_code_of, is_tool_file_of
from failfirst.workspace.base import Base
from failfirst.workspace.files import folders_above

_LOCK_FILE = re.compile(r"[.-]lock(\.json|\.yaml)?$|\.sum$")
_RELATIVE_PATH = re.compile(r"(?<![\w.])\.\./[\w./@-]*")
_DECLARED_NAME = re.compile(r"""(?m)(?:^module\s+|^name\s*=\s*"|"name"\s*:\s*")([\w./@-]+)""")
# These are often built into a module that the project around them loads.
_COMPILED = ("Go", "Rust")
# The start of a command, as a string in another language's code.
_COMMANDS = {
    "Python": r"""["'`](python[\d.]*|uv run|poetry run)["'` ]""",
    "JavaScript": r"""["'`](node|npm|npx|pnpm)(["'`]\s*,| )""",
    "Go": r"""["'`]go["'`, \[]+(run|build)\b""",
    "Rust": r"""["'`]cargo["'`, \[]+(run|build)\b""",
}


class AffectedSuites:
    """Answers for one base. A project's files are read only if that decides something."""

    def __init__(self, base: Base, projects: Sequence[DetectedProject], owners: Owners) -> None:
        self._base = base
        self._projects = projects
        self._owners = owners
        self._files = {project: _ProjectFiles(base, project, owners) for project in projects}

    def reasons(self, changed: Collection[str]) -> dict[DetectedProject, str]:
        """Return each project that changes to these files can affect, with a clause on why."""
        reasons = {}
        paths = sorted(changed, key=lambda path: (is_prose(path), path))
        for project in self._projects:
            own = (path for path in paths if self._owners.of(path) == project)
            if path := next(own, None):
                reasons[project] = f"{path} is one of its files"
            elif project.has_tests and (reason := next(self._doubts(project, paths), None)):
                reasons[project] = reason
        # A change can also reach a project through another one that it uses.
        waiting = [] if all(map(is_prose, paths)) else list(reasons)
        while waiting:
            used = waiting.pop()
            for project in self._projects:
                if project not in reasons and (reason := self._uses_project(project, used)):
                    reasons[project] = reason
                    waiting.append(project)
        return reasons

    def _doubts(self, project: DetectedProject, paths: Sequence[str]) -> Iterator[str]:
        """Yield the ways in which files that are not the project's own may reach its tests."""
        for path in paths:
            if self._owners.of(path) is None and not is_prose(path):
                yield f"{path} belongs to no single project"
        for path in paths:
            if user := self._files[project].file_that_names(path):
                yield f"{user} may refer to {path}"

    def _uses_project(self, project: DetectedProject, used: DetectedProject) -> str | None:
        """Say how a project's tests may run the code of another. None if there is no sign of it."""
        if not project.has_tests:
            return None
        files = self._files[project]
        if project.language_name == used.language_name:
            user = files.file_with_word(self._declared_names(used))
        elif used.language_name in _COMPILED and self._has_manifest_of(project, used):
            return f"the {used.label} may be built into it"
        else:
            user = files.code_that_matches(_COMMANDS[used.language_name])
        if user is None and not used.holds(project.folder):
            user = files.file_that_names_folder(used.folder)
        return f"{user} may use the {used.label}" if user else None

    def _has_manifest_of(self, project: DetectedProject, other: DetectedProject) -> bool:
        """Return True if a project's folder has part of another, such as one of its crates."""
        markers = other.conventions.project_markers
        manifests = (path for path in self._base.paths if posixpath.basename(path) in markers)
        return any(project.holds(path) and self._owners.of(path) == other for path in manifests)

    def _declared_names(self, project: DetectedProject) -> set[str]:
        """Return the names by which other projects would import this one."""
        markers = project.conventions.project_markers
        texts = (self._base.text(str(PurePosixPath(project.folder, name))) for name in markers)
        names = {found[1] for text in texts if (found := _DECLARED_NAME.search(text))}
        return names | {name.replace("-", "_") for name in names}


class _ProjectFiles:
    """Searches the text of one project's files. Each search returns the first file that fits."""

    def __init__(self, base: Base, project: DetectedProject, owners: Owners) -> None:
        self._base = base
        self._project = project
        self._owners = owners

    def file_that_names(self, path: str) -> str | None:
        """Look for the file's name, a relative path that leads to it, or its folder's name."""
        name, owner = posixpath.basename(path), self._owners.of(path)
        is_data = owner is None or not (is_code_of(owner, path) or is_tool_file_of(owner, path))
        # If the project has an index.ts of its own, that name most likely means its own.
        if (is_data or name not in self._own_names) and (user := self.file_with_word([name])):
            return user
        if user := self._file_with_path_to(path):
            return user
        if is_data and not is_prose(path):
            return self.file_that_names_folder(posixpath.dirname(path))
        return None

    def file_that_names_folder(self, folder: str) -> str | None:
        """Look for a path into the folder, or for its name as a string or as part of a path."""
        for user, target in self._relative_paths:
            if is_inside(target, folder):
                return user
        name = posixpath.basename(folder)
        if name in ("", ".") or name in self._own_names:
            return None
        word = re.escape(name)
        pattern = re.compile(rf"""(["'`/]|cd ){word}(?![\w-])|(?<![\w-]){word}/""")
        return self._first_match(pattern, [name])

    def file_with_word(self, words: Collection[str]) -> str | None:
        choices = "|".join(map(re.escape, words))
        return self._first_match(re.compile(rf"(?<![\w-])({choices})(?![\w-])"), words)

    def code_that_matches(self, pattern: str) -> str | None:
        code = (path for path in self._texts if is_code_of(self._project, path))
        return next((path for path in code if re.search(pattern, self._texts[path])), None)

    def _first_match(self, pattern: re.Pattern[str], words: Collection[str]) -> str | None:
        """Every match has one of `words`, which are far quicker to look for than the pattern."""
        for path, text in self._texts.items():
            if any(word in text for word in words) and pattern.search(text):
                return path
        return None

    def _file_with_path_to(self, path: str) -> str | None:
        return next((user for user, to in self._relative_paths if is_inside(path, to)), None)

    @cached_property
    def _relative_paths(self) -> list[tuple[str, str]]:
        """Each `../x` that leads out of the project's own folders, with the file that has it."""
        own_folders = {".", *(folder for path in self._texts for folder in folders_above(path))}
        found = []
        for path, text in self._texts.items():
            for relative in _RELATIVE_PATH.findall(text) if "../" in text else ():
                # It may start from the file, or from the folder in which the tests run.
                for start in (posixpath.dirname(path), self._project.folder):
                    target = posixpath.normpath(posixpath.join(start, relative))
                    if target not in own_folders:
                        found.append((path, target))
        return found

    @cached_property
    def _own_names(self) -> set[str]:
        """The names of the project's files and folders."""
        return {part for path in self._texts for part in path.split("/")}

    @cached_property
    def _texts(self) -> dict[str, str]:
        """The project's files, and code in its language that has no owner. A link's text is its
        target."""
        texts = {}
        for path in sorted(self._base.paths):
            owner = self._owners.of(path)
            is_ours = owner == self._project or (owner is None and is_code_of(self._project, path))
            if is_ours and not is_prose(path) and not _LOCK_FILE.search(path):
                text = self._base.text(path)
                texts[path] = "" if "\0" in text else text
        return texts
