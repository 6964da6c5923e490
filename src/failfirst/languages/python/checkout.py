"""Finding the checkout of a Python project, by what Python's files are called."""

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


def find_checkout(folder: Path) -> Checkout:
    """Return the checkout that `folder` is in. Raises InputError if it cannot be a project's."""
    return Checkout.find(folder, CONVENTIONS)
