"""Decides which test suites a patch can affect, in a repository that has several projects.

Say there is Python in `api/` and JavaScript in `web/`. A patch to `web/app.ts` runs the JavaScript
suite. It runs the Python suite too if a Python file seems to use the changed file or its project,
for example by mentioning `app.ts` or `../web`, or by starting `node`.

This is a plain text search of the base (the code without the patch). When in doubt, a suite counts
as affected. A file's owner is the project that it belongs to (see owners.py), and prose is
documentation. judging.py runs the affected suites, and shows the user the reason for each.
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
# The settings of CI services, editors and git. A suite is affected only if it names one.
_REPOSITORY_SETTINGS = re.compile(
    r"(?:^|/)(\.(?:github|gitlab|gitea|circleci|buildkite|devcontainer|vscode|idea|husky)(?=/)"
    r"|(?:\.editorconfig|\.git(?:ignore|attributes|-blame-ignore-revs)|CODEOWNERS|Jenkinsfile"
    r"|\.?(?:gitlab-ci|travis|appveyor|azure-pipelines|pre-commit-config|readthedocs|codecov)"
    r"\.ya?ml)$)"
)
_RELATIVE_PATH = re.compile(r"(?<![\w.])\.\./[\w./@-]*")
_DECLARED_NAME = re.compile(r"""(?m)(?:^module\s+|^name\s*=\s*"|"name"\s*:\s*")([\w./@-]+)""")
# Code in these languages is often compiled into an extension that the surrounding project loads.
_COMPILED = ("Go", "Rust")
# For each language, how other code would start its programs, as in `subprocess.run(["node", ...])`.
_COMMANDS = {
    "Python": r"""["'`](python[\d.]*|uv run|poetry run)["'` ]""",
    "JavaScript": r"""["'`](node|npm|npx|pnpm)(["'`]\s*,| )""",
    "Go": r"""["'`]go["'`, \[]+(run|build)\b""",
    "Rust": r"""["'`]cargo["'`, \[]+(run|build)\b""",
}


class AffectedSuites:
    """Finds the projects whose tests a change can affect.

    Reading a project's files is slow, so that is put off until a search needs them.
    """

    def __init__(self, base: Base, projects: Sequence[DetectedProject], owners: Owners) -> None:
        self._base = base
        self._projects = projects
        self._owners = owners
        self._files = {project: _ProjectFiles(base, project, owners) for project in projects}

    def reasons(self, changed: Collection[str]) -> dict[DetectedProject, str]:
        """Return each project that changes to these files can affect, with the reason as a clause,
        such as "web/app.ts is one of its files"."""
        reasons = {}
        paths = sorted(changed, key=lambda path: (is_prose(path), path))
        for project in self._projects:
            own = (path for path in paths if self._is_own(project, path))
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

    def _is_own(self, project: DetectedProject, path: str) -> bool:
        is_setting = _REPOSITORY_SETTINGS.search(path) and not is_code_of(project, path)
        return self._owners.of(path) == project and not is_setting

    def _doubts(self, project: DetectedProject, paths: Sequence[str]) -> Iterator[str]:
        """Yield each reason why changes to `paths`, none of which the project owns, may affect its
        tests."""
        for path in paths:
            may_be_input = not (is_prose(path) or _REPOSITORY_SETTINGS.search(path))
            if may_be_input and self._owners.of(path) is None:
                yield f"{path} belongs to no single project"
        for path in paths:
            if referring_file := self._files[project].file_that_names(path):
                yield f"{referring_file} may refer to {path}"

    def _uses_project(self, project: DetectedProject, used: DetectedProject) -> str | None:
        """Return a reason to think that `project` runs the code of `used`, or None if none is
        found."""
        if not project.has_tests:
            return None
        files = self._files[project]
        if project.language_name == used.language_name:
            referring_file = files.file_with_word(self._declared_names(used))
        elif used.language_name in _COMPILED and self._has_manifest_of(project, used):
            return f"the {used.label} may be built into it"
        else:
            referring_file = files.code_that_matches(_COMMANDS[used.language_name])
        if referring_file is None and not used.holds(project.folder):
            referring_file = files.file_that_names_folder(used.folder)
        return f"{referring_file} may use the {used.label}" if referring_file else None

    def _has_manifest_of(self, project: DetectedProject, other: DetectedProject) -> bool:
        """Return True if `project`'s folder holds a manifest of `other`, such as a Cargo.toml."""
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
    """Searches the text of one project's files. Each search returns the path of the first file that
    matches, or None."""

    def __init__(self, base: Base, project: DetectedProject, owners: Owners) -> None:
        self._base = base
        self._project = project
        self._owners = owners

    def file_that_names(self, path: str) -> str | None:
        """Find a file that mentions `path`: by its name, by a relative path that leads to it, or,
        if `path` is a data file, by its folder."""
        name, owner = posixpath.basename(path), self._owners.of(path)
        if setting := _REPOSITORY_SETTINGS.search(path):
            return self.file_with_word([name, setting[1]])
        is_data = owner is None or not (is_code_of(owner, path) or is_tool_file_of(owner, path))
        # If the project has an index.ts of its own, that name most likely means its own.
        if (is_data or name not in self._own_names) and (
            referring_file := self.file_with_word([name])
        ):
            return referring_file
        if referring_file := self._file_with_path_to(path):
            return referring_file
        if is_data and not is_prose(path):
            return self.file_that_names_folder(posixpath.dirname(path))
        return None

    def file_that_names_folder(self, folder: str) -> str | None:
        """Look for a path into the folder, or for its name as a string or as part of a path."""
        for referring_file, target in self._relative_paths:
            if is_inside(target, folder):
                return referring_file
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
        """Find a file that matches `pattern`. Files that have none of `words` are passed over
        first, which is far quicker, so every match must contain one of the words."""
        for path, text in self._texts.items():
            if any(word in text for word in words) and pattern.search(text):
                return path
        return None

    def _file_with_path_to(self, path: str) -> str | None:
        return next(
            (referring_file for referring_file, to in self._relative_paths if is_inside(path, to)),
            None,
        )

    @cached_property
    def _relative_paths(self) -> list[tuple[str, str]]:
        """A (file, target) pair for each `../x` in the project's files that leads out of the
        project's own folders. Both paths are from the repository's root."""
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
        """The text to search, by path: the project's files, and code in its language that no
        project owns. Documentation and lock files are left out, and a binary file's text is
        empty."""
        texts = {}
        for path in sorted(self._base.paths):
            owner = self._owners.of(path)
            is_ours = owner == self._project or (owner is None and is_code_of(self._project, path))
            if is_ours and not is_prose(path) and not _LOCK_FILE.search(path):
                text = self._base.text(path)
                texts[path] = "" if "\0" in text else text
        return texts
