"""Running the project's --build command, and collecting the files that it makes (its products).

It runs once on the base, which is the project before the patch, and again for changes to compiled
code. Each build runs in a workspace: a throwaway copy of the project.
"""

from collections.abc import Collection

from failfirst.errors import InputError, SetupError
from failfirst.languages.python.binaries import Binaries, is_binary
from failfirst.languages.python.checkout import CONVENTIONS
from failfirst.protocols import BuildFailed
from failfirst.workspace.base import Base
from failfirst.workspace.files import Changes, File
from failfirst.workspace.pool import WorkspacePool


class ExtensionBuilder:
    """Builds a project's extension modules in a workspace."""

    def __init__(
        self,
        base: Base,
        workspaces: WorkspacePool,
        binaries: Binaries,
        command: str | None,
        folder: str,
    ) -> None:
        """`command` is --build, if the user gave one. It runs in `folder`."""
        self.has_cython = False
        """Whether the project's interpreter can import Cython. Known once the base is built."""
        self._base = base
        self._workspaces = workspaces
        self._binaries = binaries
        self._command = command
        self._folder = folder
        self._built: list[str] = []

    def build_base(self) -> None:
        """Build the base, and add the products to it so that every workspace has them."""
        try:
            products = self.build({})
        except BuildFailed as failure:
            raise SetupError(
                str(failure),
                "Correct --build. It runs in the sandbox, so it cannot download or install.",
            ) from None
        for path, file in products.items():
            if file:
                self._base.add_product(path, file)
                self._built.append(path)
        self._binaries.note_build(self._built)
        self._workspaces.discard_idle()

    def build(self, changes: Changes) -> dict[str, File | None]:
        """Build the base with `changes` applied, and return the products by path.

        A product of the base that is no longer made maps to None. Raises BuildFailed.
        """
        if not self._command:
            return {}
        base, binaries = self._base, self._binaries
        # With its products gone and its sources just written, a build cannot take anything to be
        # up to date. Few builds know which headers they use, and a patch may hold an old product.
        outdated = binaries.outdated_c_files(changes)
        removed = dict.fromkeys([*self._built, *outdated, *binaries.old_products(changes)])
        rewritten = {path: base.read(path) for path in binaries.inputs()}
        with self._workspaces.open({**rewritten, **changes, **removed}) as workspace:
            done = workspace.run(["/bin/sh", "-c", self._command], cwd=self._folder)
            changed = workspace.changes(products=True)
            made = {path: file for path, file in changed.items() if path not in removed}
            made |= {path: file for path in removed if (file := workspace.read(path))}

        missing_extension = binaries.missing_extension(changes, made)
        if done.exit_code or missing_extension:
            if outdated and made.keys().isdisjoint(outdated) and not self.has_cython:
                raise InputError(
                    f"The patch changes Cython code, and --build does not remake {outdated[0]}.",
                    "Install Cython in the project's environment, or have --build run it.",
                )
            if not done.exit_code:
                how = f"no longer makes {missing_extension}"
            elif done.stopped:
                how = f"failed at its {done.stopped} limit"
            else:
                how = "failed"
            raise BuildFailed(f"The build {how}:\n{done.output.strip()[-1500:]}")

        # A binary counts as a product of the build, even if git does not ignore it.
        known = (*base.paths, *changes)
        inputs = {path for path in known if not is_binary(path) and path not in self._built}
        products = {
            path: file
            for path, file in made.items()
            if path not in inputs and not CONVENTIONS.is_test_output(path)
        }
        return dict.fromkeys(self._built) | products

    def needs_build(self, path: str) -> bool:
        """Return True if a change to this file takes effect only after a build."""
        return self._binaries.depend_on(path)

    def require_current(self, changed: Collection[str]) -> None:
        """Raise InputError if the tests would run a binary that is older than the `changed`
        files."""
        self._binaries.require_fresh(changed)
