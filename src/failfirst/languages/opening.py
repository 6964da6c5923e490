"""Finding a checkout and opening its project, in whichever language that is."""

import contextlib
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from failfirst.languages.common.project import prepare_project
from failfirst.languages.detection import choose_project
from failfirst.languages.project import Project
from failfirst.languages.python import checkout as python
from failfirst.languages.python.environment import choose_python_sandbox
from failfirst.languages.python.project import prepare_python_project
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


@contextlib.contextmanager
def open_project(
    checkout: Checkout,
    settings: Settings,
    origin: Origin = AS_IT_STANDS,
    emit: Emit = discard,
    read_patch: PatchReader | None = None,
) -> Iterator[Project]:
    """Record the base, choose its project, and make that ready to test.

    Give `read_patch` if the command has a patch. Every workspace is removed on leaving.
    """
    if any(settings.runner in support.runners for support in LANGUAGES):
        checkout = replace(checkout, conventions=_conventions_of_all_languages())
    with scratch_folder() as scratch:
        with contextlib.closing(choose_python_sandbox(settings, scratch)) as sandbox:
            base = Base(checkout, scratch, origin, emit)
            patch = read_patch(base) if read_patch else {}
            chosen = choose_project(base, settings)
            if settings.install_from_patch:
                settings = settings.model_copy(update={"install": True})
            to_install = patch if settings.install_from_patch else {}
            preparation = Preparation(
                base, chosen.folder, settings, sandbox, scratch, emit, to_install
            )
            if chosen.support is None:
                yield prepare_python_project(preparation)
            else:
                yield prepare_project(chosen.support, preparation)
        base.close()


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
