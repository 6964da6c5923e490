"""Making a project ready at the start of a run."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace

from failfirst.errors import SetupError
from failfirst.languages.opening import PatchReader, open_project
from failfirst.languages.project import Project
from failfirst.languages.python.project import PythonProject
from failfirst.runs.folder import RunFolder
from failfirst.runs.record import Project as ProjectRecord
from failfirst.settings import Settings
from failfirst.workspace.base import Origin
from failfirst.workspace.checkout import Checkout


@contextlib.contextmanager
def prepared(
    run: RunFolder,
    checkout: Checkout,
    settings: Settings,
    origin: Origin,
    notes: Sequence[str],
    read_patch: PatchReader | None = None,
) -> Iterator[Project]:
    for note in notes:
        run.emit("note", text=note)
    run.emit("stage", name="prepare the workspace")
    origin = replace(origin, skip={*origin.skip, run.path})
    with open_project(checkout, settings, origin, run.emit, read_patch) as project:
        is_python = project.language_name == "Python"
        run.record.project = ProjectRecord(
            root=str(checkout.root),
            folder=project.folder,
            head=origin.commit or checkout.head(),
            base_tree=project.base.tree,
            python=project.program if is_python else "",
            python_version=project.version if is_python else "",
            language=project.language_name,
            toolchain=project.program,
            toolchain_version=project.version,
            runner=project.runner.name,
            sandbox=project.workspaces.sandbox.description,
        )
        run.save()
        yield project


def check_imports(project: PythonProject, report: str = "") -> None:
    """A package that does not import is a wrong set-up, unless that is what is reported."""
    failure = project.import_failure
    if failure and {"ImportError", "SyntaxError"} & set(failure.types):
        if failure.message.partition(" (")[0] not in report:
            raise SetupError(
                f"`{next(iter(project.packages.names))}` does not import with "
                f"{project.interpreter.executable}: {failure.headline}",
                "Give the interpreter that has the project's dependencies as --python. For "
                "compiled or generated modules, build them in the checkout, or give --build.",
            )
