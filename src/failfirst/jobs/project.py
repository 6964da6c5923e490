"""Opening a project at the start of a run, and noting in the run's record what it is.

A run is one use of a command, and its record is the `run.json` that it saves. Opening a project
copies its files, finds its test runner and starts a sandbox. The copy is called the base, and
`origin` says where its files come from: the checkout as it stands, a commit, or an earlier run.
"""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace

from failfirst.languages.junit.support import rests_on
from failfirst.languages.mixed.repository import Subject
from failfirst.languages.opening import (
    Opened,
    PatchReader,
    PythonOnly,
    open_checkout,
    open_python_project,
)
from failfirst.languages.project import PYTHON, Project
from failfirst.languages.python.project import PythonProject
from failfirst.runs import record
from failfirst.runs.folder import RunFolder
from failfirst.runs.record import ProjectRecord
from failfirst.settings import Settings
from failfirst.workspace.base import Origin
from failfirst.workspace.checkout import Checkout


@contextlib.contextmanager
def prepared(
    run: RunFolder[ProjectRecord],
    checkout: Checkout,
    settings: Settings,
    origin: Origin,
    notes: Sequence[str],
    read_patch: PatchReader | None = None,
    subject: Subject | None = None,
) -> Iterator[Opened]:
    """Open the checkout's project for a run, until the `with` block ends.

    `notes` are shown to the user first. `read_patch` returns the changes of the patch that the run
    is about, if there is one. `subject` helps to choose among the projects of a repository that has
    several.
    """
    origin = _begin(run, origin, notes)
    with open_checkout(checkout, settings, origin, run.emit, read_patch, subject) as opened:
        _record_project(run, checkout, opened.project, origin)
        yield opened


@contextlib.contextmanager
def prepared_python(
    run: RunFolder[ProjectRecord],
    checkout: Checkout,
    settings: Settings,
    origin: Origin,
    notes: Sequence[str],
    command: PythonOnly,
) -> Iterator[PythonProject]:
    """Like `prepared`, for a command that works only in Python."""
    origin = _begin(run, origin, notes)
    with open_python_project(checkout, settings, origin, run.emit, command) as project:
        _record_project(run, checkout, project, origin)
        yield project


def _begin(run: RunFolder[ProjectRecord], origin: Origin, notes: Sequence[str]) -> Origin:
    """Show the notes, and return `origin` with the run's own folder left out of the base."""
    for note in notes:
        run.emit("note", text=note)
    run.emit("stage", name="prepare the workspace")
    return replace(origin, skip={*origin.skip, run.path})


def _record_project(
    run: RunFolder[ProjectRecord], checkout: Checkout, project: Project, origin: Origin
) -> None:
    """Store the checkout, the base, the toolchain and the sandbox in the run's record."""
    is_python = project.language_name == PYTHON
    run.record.project = record.ProjectSummary(
        root=str(checkout.root),
        folder=project.folder,
        head=origin.commit or checkout.head(),
        base_tree=project.base.tree,
        python=project.program if is_python else "",
        python_version=project.version if is_python else "",
        runner=project.runner.name,
        sandbox=project.workspaces.sandbox.description,
        language=project.language_name,
        toolchain=project.program,
        toolchain_version=project.version,
        opened_in=checkout.project.relative_to(checkout.root).as_posix(),
        rests_on=rests_on(project.settings),
    )
    run.save()
