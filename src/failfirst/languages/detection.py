"""Finds the projects in the user's repository (the checkout), and so their languages and suites.

A repository may hold several, such as Python at the top and JavaScript in `web/`. They are found in
the base (the code without the patch), so a patch cannot pick the test suites that judge it.
"""

import posixpath
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import PurePosixPath

from failfirst.errors import InputError
from failfirst.languages.junit.support import JUnitSupport
from failfirst.languages.project import PYTHON
from failfirst.languages.python import checkout as python
from failfirst.languages.registry import LANGUAGES
from failfirst.languages.toolchain import LanguageSupport
from failfirst.settings import Settings
from failfirst.workspace.base import Base
from failfirst.workspace.conventions import Conventions
from failfirst.workspace.files import Changes

_PYTHON_RUNNERS = ("pytest", "unittest", "django", "sympy")
_PYTHON_TEST_FILE = re.compile(r"(^|/)(test[^/]*|[^/]*_test)\.py$")
# An application often has one of these in place of a pyproject.toml.
_PYTHON_APPLICATION_FILES = ("requirements.txt", "pytest.ini")
_PYTHON_COMMAND = re.compile(r"\b(python[\d.]*|py\.?test)\b|\.py\b")
_TESTS_FOLDER = re.compile(r"(^|/)(\w+[_-])?(tests?|testing)(/|$)")
_SAMPLES = re.compile(
    r"(^|/)(examples?|samples?|demos?|templates?|_*fixtures?_*|testdata|vendor|third[_-]party)/"
)


@dataclass(frozen=True)
class DetectedProject:
    """One project of a checkout, before anything is prepared for it."""

    support: LanguageSupport | None
    """None for Python, which is built in."""
    folder: str
    """The project's top folder, from the checkout's root."""
    has_tests: bool = field(default=True, compare=False)

    @property
    def language_name(self) -> str:
        return self.support.name if self.support else PYTHON

    @property
    def conventions(self) -> Conventions:
        return self.support.conventions if self.support else python.CONVENTIONS

    @property
    def label(self) -> str:
        """Such as "Go in services/api"."""
        place = "the top folder" if self.folder == "." else self.folder
        return f"{self.language_name} in {place}"

    def holds(self, path: str) -> bool:
        """Return True if the path is in the project's folder, whichever project it belongs to."""
        return is_inside(path, self.folder)

    def is_tested_by(self, command: str, base: Base) -> bool:
        """Return True if the command starts a runner of this language. Always False for Python."""
        return self.support is not None and self.support.starts_runner(base, self.folder, command)


@dataclass(frozen=True)
class Projects:
    """The projects of one checkout."""

    included: Sequence[DetectedProject]
    """Those whose suites may run. There is at least one, and the outermost come first."""
    excluded: Mapping[DetectedProject, str] = field(default_factory=dict)
    """Those that the user's --repo or --runner rules out, each with a clause that says which."""
    without_suite: Mapping[DetectedProject, str] = field(default_factory=dict)
    """Those that have no suite which failfirst could run, each with a clause that says why."""
    stray_tests: Sequence[str] = ()
    """The Python test files that are in no Python project's folder, and so in no suite."""


def find_projects(base: Base, settings: Settings, patch: Changes | None = None) -> Projects:
    """Return the projects in the folder that the user gave, or else the one around that folder.

    A checkout that has no test suite in another language is one Python project.
    `patch` can only add a suite, by bringing a project's first test.
    """
    here = base.checkout.project.relative_to(base.checkout.root).as_posix()
    if settings.runner in JUnitSupport.runners:
        return Projects([DetectedProject(JUnitSupport(), here)])
    others = [DetectedProject(each, top) for each in LANGUAGES for top in each.find_projects(base)]
    others = [replace(each, has_tests=_has_tests(each, base, patch or {})) for each in others]
    in_python = _python_projects(base, here) if others else []
    if others and _is_python_command(settings, base, others, in_python):
        # The command was written for the user's folder, so that is where its project is.
        outside = [each for each in in_python if not is_inside(each.folder, here)]
        is_covered = any(each.holds(here) for each in outside)
        in_python = outside if is_covered else [*outside, DetectedProject(None, here)]
    found = _outermost_first([*in_python, *others], base)

    without_suite = {
        DetectedProject(support, top): "failfirst does not know its test runner"
        for support in LANGUAGES
        for top in support.find_unsupported_projects(base)
    }
    is_for_python = any(project.support is None for project in _reached_from(here, found))
    if is_for_python and settings.runner in (None, *_PYTHON_RUNNERS):
        # A Python project must not need the toolchain of a web site or a crate that has no tests.
        without_suite |= {each: "it has no tests" for each in others if not each.has_tests}
        found = [project for project in found if project not in without_suite]
        if not any(project.support for project in found):
            found = []

    if settings.runner in _PYTHON_RUNNERS:
        included = [DetectedProject(None, here)]
    elif settings.runner:
        support = _language_of_runner(settings.runner)
        in_language = [project for project in found if project.support is support]
        included = _reached_from(here, in_language) or [DetectedProject(support, here)]
    else:
        included = _reached_from(here, found) or [DetectedProject(None, here)]

    excluded = {}
    for project in found:
        if project not in included and (project.support or included[0].support):
            is_here = is_inside(project.folder, here)
            why = f"--runner is {settings.runner}" if is_here else f"it is outside {here}"
            excluded[project] = why
    without_suite = {each: why for each, why in without_suite.items() if each not in included}
    stray_tests = [] if settings.runner else _stray_python_tests(base, here, included)
    return Projects(included, excluded, without_suite, stray_tests)


def is_inside(path: str, folder: str) -> bool:
    """Return True if `path` is the folder itself, or is below it."""
    return folder in (".", path) or path.startswith(f"{folder}/")


def _has_tests(project: DetectedProject, base: Base, patch: Changes) -> bool:
    """Return True if a project that is not Python has tests, or the patch brings its first."""
    assert project.support is not None
    suffixes = project.conventions.source_suffixes

    def is_its_code(path: str) -> bool:
        return project.holds(path) and path.endswith(suffixes)

    old = ((path, base.read(path)) for path in base.paths if is_its_code(path))
    new = ((path, file) for path, file in patch.items() if is_its_code(path))
    for path, file in chain(old, new):
        own_path = path.removeprefix(f"{project.folder}/")
        if file and project.support.shows_tests(own_path, file.data.decode(errors="replace")):
            return True
    return False


def _is_python_command(
    settings: Settings,
    base: Base,
    others: Sequence[DetectedProject],
    in_python: Sequence[DetectedProject],
) -> bool:
    """Return True if there is a --test-command that only a Python project can be meant by.

    Python takes any command, such as `make test`. Other languages need one of their own runners.
    """
    command = settings.test_command
    if not command or settings.runner or any(each.is_tested_by(command, base) for each in others):
        return False
    return bool(in_python or _PYTHON_COMMAND.search(command))


def _reached_from(here: str, projects: Sequence[DetectedProject]) -> list[DetectedProject]:
    """Return the projects inside a folder and, unless one is at its top, the nearest around it."""
    inside = [project for project in projects if is_inside(project.folder, here)]
    around = [project for project in projects if project.holds(here)]
    nearest = [project for project in around if project.folder == around[-1].folder]
    return list(dict.fromkeys([*nearest, *inside]))


def _outermost_first(projects: list[DetectedProject], base: Base) -> list[DetectedProject]:
    """Of projects in one folder, a declared Python project that has tests comes first, and then the
    one with the most files."""

    def rank(project: DetectedProject) -> tuple[int, bool, int]:
        is_python = project.support is None and project.has_tests
        is_declared = is_python and python.declares_project(_reader(base, project.folder))
        suffixes = project.conventions.source_suffixes
        size = sum(project.holds(path) for path in base.paths if path.endswith(suffixes))
        return len(PurePosixPath(project.folder).parts), not is_declared, -size

    return sorted(projects, key=rank)


def _python_projects(base: Base, here: str) -> list[DetectedProject]:
    """Return the Python projects of a checkout that has other languages too.

    One pytest run covers all that is below its folder, so no project is inside another.
    """
    paths = _paths_without_samples(base, here)
    tests = list(filter(_PYTHON_TEST_FILE.search, paths))

    def has_tests(folder: str) -> bool:
        return any(is_inside(test, folder) for test in tests)

    def is_only_for_tests(folder: str) -> bool:
        code = (path for path in paths if path.endswith(".py") and is_inside(path, folder))
        has_only_tests = all(
            _PYTHON_TEST_FILE.search(path) or posixpath.basename(path) == "conftest.py"
            for path in code
        )
        return has_only_tests or bool(_TESTS_FOLDER.search(folder.removeprefix(f"{here}/")))

    names = (*python.CONVENTIONS.project_markers, *_PYTHON_APPLICATION_FILES)
    tops = set()
    for path in paths:
        folder, name = posixpath.dirname(path) or ".", posixpath.basename(path)
        if name in names and has_tests(folder):
            if name in _PYTHON_APPLICATION_FILES or python.declares_project(_reader(base, folder)):
                # tests/requirements.txt does not make tests/ a project: the code is elsewhere.
                is_below = folder != here and is_inside(folder, here)
                tops.add(here if is_below and is_only_for_tests(folder) else folder)
    has_code = any(path.endswith(".py") and is_inside(path, here) for path in paths)
    if has_code and python.declares_project(_reader(base, here)):
        tops = {here, *(top for top in tops if not is_inside(here, top))}
    if tests and not tops:
        tops = {here if has_tests(here) else "."}
    outermost = (top for top in tops if not any(is_inside(top, other) for other in tops - {top}))
    return [DetectedProject(None, top, has_tests(top)) for top in sorted(outermost)]


def _stray_python_tests(base: Base, here: str, included: Sequence[DetectedProject]) -> list[str]:
    """Return the Python test files below the user's folder that no Python project holds."""
    in_python = [project for project in included if project.support is None]
    if any(project.holds(here) for project in in_python):
        return []
    tests = filter(_PYTHON_TEST_FILE.search, _paths_without_samples(base, here))
    return sorted(
        test
        for test in tests
        if is_inside(test, here) and not any(project.holds(test) for project in in_python)
    )


def _paths_without_samples(base: Base, here: str) -> list[str]:
    """Return the base's files, except those in folders of examples, fixtures or vendored code."""
    return [path for path in base.paths if not _SAMPLES.search(path.removeprefix(here))]


def _language_of_runner(runner: str) -> LanguageSupport:
    for support in LANGUAGES:
        if runner in support.runners:
            return support
    raise InputError(f"No language has the runner `{runner}`.", "Leave --runner out.")


def _reader(base: Base, folder: str) -> Callable[[str], bytes | None]:
    """Return a function that gives the content of a file in the base's `folder`, by its name."""

    def read(name: str) -> bytes | None:
        file = base.read(str(PurePosixPath(folder, name)))
        return file.data if file else None

    return read
