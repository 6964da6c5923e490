"""Finding the checkout (the user's working copy) that a folder of a Python project is in.

`CONVENTIONS` tells the language-neutral search which file names mark a Python project, a virtual
environment and the output of a test run.
"""

import re
from collections.abc import Callable
from pathlib import Path

from failfirst.languages.python.layout import RUNNER_FILES
from failfirst.workspace.checkout import Checkout
from failfirst.workspace.conventions import Conventions

CONVENTIONS = Conventions(
    project_markers=("pyproject.toml", "setup.py", "setup.cfg", "manage.py"),
    package_markers=("__init__.py",),
    environment_markers=("pyvenv.cfg", "conda-meta"),
    # A Python project's tests do not need the packages of its front end.
    tool_folders=(".tox", ".nox", "node_modules"),
    test_output=("__pycache__", "*.pyc", ".*_cache", ".hypothesis", ".coverage", ".coverage.*"),
    added_caches=("__pycache__/",),
    source_suffixes=(".py",),
    runner_files=RUNNER_FILES,
)
_PROJECT_TABLE = re.compile(rb"(?m)^\s*\[(project|build-system|tool\.poetry|tool\.pytest)\b")


def declares_project(read: Callable[[str], bytes | None]) -> bool:
    """Return True if a folder says that it is a Python project. `read` gives its files by name.

    A pyproject.toml that only configures a linter, or failfirst, can be in any project.
    """
    if any(read(name) is not None for name in ("setup.py", "manage.py")):
        return True
    if b"[metadata]" in (read("setup.cfg") or b""):
        return True
    return _PROJECT_TABLE.search(read("pyproject.toml") or b"") is not None


def find_checkout(folder: Path) -> Checkout:
    """Return the checkout that `folder` is in. Raises InputError if it cannot be a project's."""
    return Checkout.find(folder, CONVENTIONS)
