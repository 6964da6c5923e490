"""Whether the code under test is the workspace's, and not some other copy of the project."""

from collections.abc import Iterator, Mapping

from failfirst.errors import SetupError
from failfirst.languages.python.interpreter import Interpreter
from failfirst.languages.python.packages import PythonPackages
from failfirst.workspace.base import Base


class Imports:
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
        """`modules` gives each one's file, which is relative if it is in the workspace."""
        for name, file in modules.items():
            if file.startswith(("/", "<")) and (name in self._roots or self._is_original(file)):
                raise SetupError(
                    f"`{name}` is imported from {file}, not from the workspace, so a test would "
                    "say nothing about this checkout.",
                    "Uninstall that copy, or install this checkout with `pip install -e`. An "
                    "install that renames a folder needs --sandbox bubblewrap.",
                )

    def redirections(self) -> Iterator[str]:
        """A sentence for each package that the interpreter has another copy of."""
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
        """Without a sandbox, an editable install can still reach the checkout itself."""
        root = f"{self._base.checkout.root}/"
        return file.startswith(root) and file.removeprefix(root) in self._base.paths
