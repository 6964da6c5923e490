"""The files of a Python project before the patch (the *base*), and what is known about them.

`layout` says whether a path is source, a test or configuration. `packages` says under which name a
file is imported.
"""

from dataclasses import dataclass

from failfirst.languages.python.layout import Layout
from failfirst.languages.python.packages import PythonPackages
from failfirst.workspace.base import Base
from failfirst.workspace.files import Changes, File


@dataclass(frozen=True)
class PythonFiles:
    """All that is needed to read a project. Running it takes a `PythonProject`."""

    base: Base
    folder: str
    """Where tests are run from, relative to the checkout's root. "." outside a monorepo."""
    layout: Layout
    packages: PythonPackages

    def read_with(self, changes: Changes, path: str) -> File | None:
        """Return a file as `changes` leave it: their version if they have one, else the base's."""
        return changes[path] if path in changes else self.base.read(path)
