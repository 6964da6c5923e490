"""Opens the user's project for a command, in whichever language it is.

The checkout is the user's repository or folder. Opening it starts the sandbox, takes a frozen copy
of the code without the patch (the base), and finds the test runner. The result includes a judge,
the object that runs the tests and gives the verdict on a patch.
"""

import contextlib
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from failfirst.errors import FailfirstError, InputError
from failfirst.judge.judge import Judge
from failfirst.judge.verdict import and_more
from failfirst.languages.detection import DetectedProject, find_projects
from failfirst.languages.junit.support import JUnitSupport
from failfirst.languages.mixed.judging import judge_for
from failfirst.languages.mixed.repository import Repository, Subject
from failfirst.languages.project import Project
from failfirst.languages.python import checkout as python
from failfirst.languages.python.dependencies import is_dependency_change
from failfirst.languages.python.environment import choose_python_sandbox
from failfirst.languages.python.project import PythonProject
from failfirst.languages.registry import LANGUAGES
from failfirst.languages.toolchain import Preparation
from failfirst.runs.events import Emit, discard
from failfirst.settings import Settings
from failfirst.workspace.base import AS_IT_STANDS, Base, Origin
from failfirst.workspace.checkout import Checkout
from failfirst.workspace.conventions import Conventions
from failfirst.workspace.files import Changes
from failfirst.workspace.scratch import scratch_folder

PatchReader = Callable[[Base], Changes]
"""Returns the changes of the patch that a command is about. It needs the base to apply it to."""


def find_checkout(folder: Path) -> Checkout:
    """Return the checkout that `folder` is in. Raises InputError if it cannot be a project's."""
    checkout = Checkout.find(folder, _conventions_of_all_languages())
    if _may_be_in_another_language(checkout.project):
        return checkout
    # Other languages' names, such as Rust's `target`, mean nothing in a Python project.
    return replace(checkout, conventions=python.CONVENTIONS)


@dataclass(frozen=True)
class Opened:
    """An open checkout."""

    project: Project
    """In a mixed repository, the one that the command is about."""
    judge: Judge
    """In a mixed repository, it runs the other projects' suites too."""


@contextlib.contextmanager
def open_checkout(
    checkout: Checkout,
    settings: Settings,
    origin: Origin = AS_IT_STANDS,
    emit: Emit = discard,
    read_patch: PatchReader | None = None,
    subject: Subject | None = None,
) -> Iterator[Opened]:
    """Record the base, choose its main project, and make that ready to test.

    Give `read_patch` if the command has a patch. Every workspace is removed on leaving.
    """
    subject = subject or Subject()
    with _repository(checkout, settings, origin, emit, read_patch) as (repository, patch):
        main = repository.choose_main(subject, patch)
        others = [each.label for each in repository.projects.included if each != main]
        if others and not patch:
            text = (
                f"This run works on the {main.label}. To work on another project "
                f"({', '.join(others)}), give its folder as --repo."
            )
            emit("note", text=text)
        yield Opened(repository.prepared(main), judge_for(repository, main, emit))


@contextlib.contextmanager
def open_project(
    checkout: Checkout,
    settings: Settings,
    origin: Origin = AS_IT_STANDS,
    emit: Emit = discard,
    read_patch: PatchReader | None = None,
) -> Iterator[Project]:
    """Like `open_checkout`, for a command that judges no patch."""
    with open_checkout(checkout, settings, origin, emit, read_patch) as opened:
        yield opened.project


@dataclass(frozen=True)
class PythonOnly:
    """A command that works only in Python, with what to tell the user of another language."""

    name: str
    next_step: str

    def error(self, language_name: str) -> InputError:
        return InputError(
            f"`failfirst {self.name}` works only in Python, and this project is in "
            f"{language_name}.",
            self.next_step,
        )


@contextlib.contextmanager
def open_python_project(
    checkout: Checkout, settings: Settings, origin: Origin, emit: Emit, command: PythonOnly
) -> Iterator[PythonProject]:
    """Like `open_project`, but raises InputError for a project in another language."""
    with _repository(checkout, settings, origin, emit, None) as (repository, _):
        included = repository.projects.included
        chosen = next((each for each in included if each.support is None), included[0])
        if chosen.support is not None:
            raise command.error(chosen.language_name)
        project = repository.prepared(chosen)
        assert isinstance(project, PythonProject)
        yield project


def looks_like_python(folder: Path) -> bool:
    """Guess, without opening it, whether the project at `folder` is Python. True when unsure."""
    try:
        return find_checkout(folder).conventions is python.CONVENTIONS
    except FailfirstError:
        return True


def source_suffixes() -> tuple[str, ...]:
    """Return how the names of code files end, in every language."""
    return _conventions_of_all_languages().source_suffixes


@contextlib.contextmanager
def _repository(
    checkout: Checkout,
    settings: Settings,
    origin: Origin,
    emit: Emit,
    read_patch: PatchReader | None,
) -> Iterator[tuple[Repository, Changes]]:
    """Start the sandbox and record the base. Gives its projects, and the command's patch."""
    if settings.runner in JUnitSupport.runners:
        checkout = replace(checkout, conventions=JUnitSupport.conventions)
    elif settings.junit_report:
        raise InputError("--junit-report is only for --runner junit.", "Add that, or leave it out.")
    elif any(settings.runner in support.runners for support in LANGUAGES):
        checkout = replace(checkout, conventions=_conventions_of_all_languages())
    if settings.install_from_patch:
        settings = settings.model_copy(update={"install": True})
    with scratch_folder() as scratch:
        with contextlib.closing(choose_python_sandbox(settings, scratch)) as sandbox:
            base = Base(checkout, scratch, origin, emit)
            patch = read_patch(base) if read_patch else {}
            projects = find_projects(base, settings, patch)
            if note := _note_on_dependencies(projects.included, base, patch, settings):
                emit("note", text=note)
            if projects.stray_tests:
                emit("note", text=_note_on_stray_tests(projects.stray_tests))
            to_install = patch if settings.install_from_patch else {}
            here = checkout.project.relative_to(checkout.root).as_posix()
            preparation = Preparation(base, here, settings, sandbox, scratch, emit, to_install)
            repository = Repository(projects, preparation)
            for note in repository.notes_on_commands():
                emit("note", text=note)
            yield repository, patch
        base.close()


def _note_on_stray_tests(paths: Sequence[str]) -> str:
    """Return what to tell the user about Python test files that belong to no project."""
    return (
        f"The tests in {paths[0]}{and_more(paths)} do not run, because they are outside every "
        "Python project. `--runner pytest` runs all Python tests below this folder as one suite."
    )


def _note_on_dependencies(
    projects: Sequence[DetectedProject], base: Base, patch: Changes, settings: Settings
) -> str | None:
    """Return what to tell the user if the patch asks for other libraries than the base does."""
    changed: set[str] = set()
    for project in projects:
        support = project.support
        is_change = support.is_dependency_change if support else is_dependency_change
        changed.update(path for path in patch if is_change(base, path, patch))
    files = ", ".join(sorted(changed))
    if not files:
        return None
    if settings.install_from_patch:
        return f"The patch changes dependencies ({files}). All tests run with the patch's."
    return (
        f"The patch changes dependencies ({files}), and failfirst did not install them. If you "
        "trust the patch, add --install-from-patch. That may run its code with no sandbox."
    )


def _conventions_of_all_languages() -> Conventions:
    """Return conventions that have every language's patterns."""
    each = [python.CONVENTIONS, *(support.conventions for support in LANGUAGES)]
    merged: dict[str, Any] = {
        field.name: tuple(dict.fromkeys(name for one in each for name in getattr(one, field.name)))
        for field in fields(Conventions)
        if field.name != "runner_files"
    }
    patterns = [f"(?:{one.runner_files.pattern})" for one in each if one.runner_files]
    return Conventions(**merged, runner_files=re.compile("|".join(patterns)))


def _may_be_in_another_language(project: Path) -> bool:
    """Return True if the folder declares no Python project, and another language's marker, such as
    go.mod, is in it or up to two folders down."""

    def read(name: str) -> bytes | None:
        file = project / name
        return file.read_bytes() if file.is_file() and os.access(file, os.R_OK) else None

    markers = [marker for support in LANGUAGES for marker in support.conventions.project_markers]
    patterns = (f"{folders}{marker}" for folders in ("", "*/", "*/*/") for marker in markers)
    if python.declares_project(read):
        return False
    return any(any(project.glob(pattern)) for pattern in patterns)
