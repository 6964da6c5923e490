"""Making a project ready at the start of a run."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace

from failfirst.errors import SetupError
from failfirst.languages.python.project import PythonProject, open_project
from failfirst.runs.folder import RunFolder
from failfirst.runs.record import Project
from failfirst.settings import Settings
from failfirst.workspace.base import Origin
from failfirst.workspace.checkout import Checkout


@contextlib.contextmanager
def prepared(
    run: RunFolder, checkout: Checkout, settings: Settings, origin: Origin, notes: Sequence[str]
) -> Iterator[PythonProject]:
    for note in notes:
        run.emit("note", text=note)
    run.emit("stage", name="prepare the workspace")
    origin = replace(origin, skip={*origin.skip, run.path})
    with open_project(checkout, settings, origin, run.emit) as project:
        run.record.project = Project(
            root=str(checkout.root),
            folder=project.folder,
            head=origin.commit or checkout.head(),
            base_tree=project.base.tree,
            python=str(project.interpreter.executable),
            python_version=project.interpreter.release,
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
