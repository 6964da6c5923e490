"""Choosing which project of a checkout to test, and so which language.

The choice is made from the base, so a patch cannot pick the test suite that judges it.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import PurePosixPath

from failfirst.errors import InputError
from failfirst.languages.python import checkout as python
from failfirst.languages.registry import LANGUAGES
from failfirst.languages.toolchain import LanguageSupport
from failfirst.settings import Settings
from failfirst.workspace.base import Base

_PYTHON_RUNNERS = ("pytest", "unittest", "django", "sympy")
_PYTHON_TEST_FILE = re.compile(r"(^|/)(test[^/]*|[^/]*_test)\.py$")


@dataclass(frozen=True)
class DetectedProject:
    """One project of a checkout, before anything is prepared for it."""

    support: LanguageSupport | None
    """None for Python, which is built in."""
    folder: str
    """The project's top folder, from the checkout's root."""

    @property
    def language_name(self) -> str:
        return self.support.name if self.support else "Python"


def choose_project(base: Base, settings: Settings) -> DetectedProject:
    """Return the project to test at the folder that the user gave.

    --runner settles the language. Otherwise a folder that declares a Python project and has Python
    tests is Python, whatever else it holds. Otherwise the language with the most files there wins.
    """
    here = base.checkout.project.relative_to(base.checkout.root).as_posix()
    in_python = DetectedProject(None, here)
    if settings.runner in _PYTHON_RUNNERS:
        return in_python
    if settings.runner:
        support = _language_of_runner(settings.runner)
        return _only(_projects_at(here, support, base) or [DetectedProject(support, here)])

    paths_here = [path for path in base.paths if _is_inside(path, here)]
    has_python_tests = any(map(_PYTHON_TEST_FILE.search, paths_here))
    if has_python_tests and python.declares_project(_reader(base, here)):
        return in_python
    by_language = [found for s in LANGUAGES if (found := _projects_at(here, s, base))]
    if has_python_tests or not by_language:
        by_language.insert(0, [in_python])

    def count_files(projects: list[DetectedProject]) -> int:
        support = projects[0].support
        suffixes = (support.conventions if support else python.CONVENTIONS).source_suffixes
        return sum(path.endswith(suffixes) for path in paths_here)

    largest = max(by_language, key=count_files)
    if largest[0].support is None or _is_inside(here, largest[0].folder):
        return _only(largest)
    # The folder itself is no project, so nothing says which of those inside it is meant.
    return _only([project for found in by_language for project in found if project.support])


def _language_of_runner(runner: str) -> LanguageSupport:
    for support in LANGUAGES:
        if runner in support.runners:
            return support
    raise InputError(f"No language has the runner `{runner}`.", "Leave --runner out.")


def _projects_at(here: str, support: LanguageSupport, base: Base) -> list[DetectedProject]:
    """Return the innermost project that holds the folder `here`, or else all those inside it."""
    folders = support.find_projects(base)
    around = [folder for folder in folders if _is_inside(here, folder)]
    if around:
        return [DetectedProject(support, max(around, key=lambda f: len(PurePosixPath(f).parts)))]
    return [DetectedProject(support, folder) for folder in folders if _is_inside(folder, here)]


def _only(projects: list[DetectedProject]) -> DetectedProject:
    if len(projects) > 1:
        names = ", ".join(f"{project.folder} ({project.language_name})" for project in projects)
        raise InputError(
            f"This folder holds several projects: {names}.", "Give one of them as --repo."
        )
    return projects[0]


def _is_inside(path: str, folder: str) -> bool:
    return folder in (".", path) or path.startswith(f"{folder}/")


def _reader(base: Base, folder: str) -> Callable[[str], bytes | None]:
    """Return a function that gives the content of a file in the base's `folder`, by its name."""

    def read(name: str) -> bytes | None:
        file = base.read(str(PurePosixPath(folder, name)))
        return file.data if file else None

    return read
