"""Making sure that tests import the code under test, and not another copy of the project.

The code under test is in a *workspace*: a throwaway copy of the project with the patch applied or
not. If an installed copy were imported instead, the results would say nothing about the patch.
"""

from collections.abc import Iterator, Mapping

from failfirst.errors import SetupError
from failfirst.languages.python.interpreter import Interpreter
from failfirst.languages.python.packages import PythonPackages
from failfirst.workspace.base import Base


class Imports:
    """Knows which packages are the project's, and checks where they were imported from."""

    def __init__(self, base: Base, packages: PythonPackages, interpreter: Interpreter) -> None:
        self._base, self._interpreter = base, interpreter
        main = next(iter(packages.names))
        # A loose script or a plain folder may share its name with a library by chance.
        self._roots = {
            name: root
            for name, root in packages.names.items()
            if name == main or (base.folder / root / name / "__init__.py").exists()
        }

    @property
    def names(self) -> list[str]:
        """The packages that must come from the workspace."""
        return list(self._roots)

    def require_from_workspace(self, modules: Mapping[str, str]) -> None:
        """Raise SetupError if one of the project's modules was loaded from outside the workspace.

        `modules` maps each name to its file, which is a relative path if it is in the workspace.
        """
        for name, file in modules.items():
            if file.startswith(("/", "<")) and (name in self._roots or self._is_original(file)):
                raise SetupError(
                    f"`{name}` is imported from {file}, not from the workspace, so a test would "
                    "say nothing about this checkout.",
                    "Uninstall that copy, or install this checkout with `pip install -e`. An "
                    "install that renames a folder needs --sandbox bubblewrap.",
                )

    def redirections(self) -> Iterator[str]:
        """Yield a note for the user about each package that is also installed somewhere else."""
        for name, root in self._roots.items():
            copy = self._interpreter.installed_copy(name)
            if copy and copy.parent != self._interpreter.checkout / root:
                yield (
                    f"The interpreter has another copy of `{name}`, at {copy}. "
                    "failfirst imports this checkout's instead."
                )

    def uninstalled_roots(self) -> list[str]:
        """The folders that a person has to put on the import path to test this checkout."""
        editable, checkout = self._interpreter.editable, self._interpreter.checkout
        return [root for root in self._roots.values() if checkout / root not in editable]

    def _is_original(self, file: str) -> bool:
        """Return True for a file of the user's own checkout, which an editable install can reach
        when there is no sandbox."""
        root = f"{self._base.checkout.root}/"
        return file.startswith(root) and file.removeprefix(root) in self._base.paths
