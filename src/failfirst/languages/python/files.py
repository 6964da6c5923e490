"""The base of a Python project, with what each of its files is."""

from dataclasses import dataclass

from failfirst.languages.python.layout import Layout
from failfirst.languages.python.packages import Packages
from failfirst.workspace.base import Base


@dataclass(frozen=True)
class PythonFiles:
    """All that is needed to read a project. Running it takes a `PythonProject`."""

    base: Base
    folder: str
    """Where tests are run from, relative to the checkout's root. "." outside a monorepo."""
    layout: Layout
    packages: Packages
