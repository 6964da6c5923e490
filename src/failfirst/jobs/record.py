"""`record`: running a Python suite once to store what each test uses. `check` can then leave out
the tests that a patch cannot affect.

The record is a file that lists the functions and files which each test uses. It is not the
`run.json` that other commands save.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from failfirst.errors import InputError
from failfirst.languages.opening import PythonOnly, find_checkout, open_python_project
from failfirst.languages.python.usage.record import Record
from failfirst.languages.python.usage.store import RecordStore
from failfirst.protocols import CannotSelect
from failfirst.runs.events import Emit, discard
from failfirst.settings import load_settings
from failfirst.workspace.base import Origin
from failfirst.workspace.history import branch_point, file_at

# Older versions cannot report which files a process opens.
_OLDEST_PYTHON = (3, 8)
_COMMAND = PythonOnly("record", "Use `failfirst check` with no record. It runs the whole suite.")


@dataclass(frozen=True)
class RecordSummary:
    """What `record` tells the user about the record that it stored in `file`."""

    file: Path
    tests: int
    """How many tests the record describes."""
    tests_run: int
    """How many tests ran to make the record, or to bring it up to date."""
    suite_seconds: float
    is_used: bool
    """False if the suite is so quick that `check` runs all of it anyway."""


def run_record(
    repo: Path,
    given: Mapping[str, Any],
    *,
    base: str | None = None,
    rebuild: bool = False,
    emit: Emit = discard,
) -> RecordSummary:
    """Record what each test uses at HEAD, or at the merge base of HEAD and `base`.

    An existing record is brought up to date, unless `rebuild` is set. `given` holds the settings
    that the user passed explicitly.
    """
    checkout = find_checkout(repo)
    commit = pyproject = None
    if base is not None or checkout.head():
        commit = branch_point(checkout, base or "HEAD")
        pyproject = file_at(checkout, commit, checkout.project / "pyproject.toml")
    settings, notes = load_settings(checkout.project, given, pyproject)
    for note in notes:
        emit("note", text=note)
    emit("stage", name="prepare the workspace")
    with open_python_project(checkout, settings, Origin(commit=commit), emit, _COMMAND) as project:
        if project.interpreter.version < _OLDEST_PYTHON:
            raise InputError(
                f"A record needs Python 3.8 or later, and the project has "
                f"{project.interpreter.release}.",
                "Give a newer interpreter as --python, or use `failfirst check` without a record.",
            )
        store = project.selector.store
        updated = None if rebuild else _updated(store, emit)
        record = updated[0] if updated else store.build()
    tests = sum(test.cases for test in record.tests.values())
    is_used = record.seconds >= settings.quick_suite_time
    return RecordSummary(
        store.file, tests, updated[1] if updated else tests, record.seconds, is_used
    )


def _updated(store: RecordStore, emit: Emit) -> tuple[Record, int] | None:
    """Bring the stored record up to date, and return it with the number of tests that ran for that.
    Returns None if the whole suite has to be recorded again."""
    try:
        found = store.find()
        return store.update(found) if found else None
    except CannotSelect as reason:
        emit("note", text=f"Recording the whole suite again, because {reason}.")
        return None
