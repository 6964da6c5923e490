"""Go's entry point. The rest of the folder is imported only for a project that needs it."""

import posixpath
import re

from failfirst.languages.go import modules
from failfirst.languages.toolchain import Preparation, Toolchain
from failfirst.workspace.base import Base
from failfirst.workspace.conventions import Conventions
from failfirst.workspace.files import Changes


class GoSupport:
    """Implements `toolchain.LanguageSupport`."""

    name = "Go"
    runners: tuple[str, ...] = ("go",)
    conventions = Conventions(project_markers=("go.mod", "go.work"), source_suffixes=(".go",))

    def find_projects(self, base: Base) -> list[str]:
        """A module is one project with the modules inside it, and so is all that a go.work has."""
        tested = modules.modules_with_tests(base.paths, ".")
        if not tested and "go.mod" in base.paths:
            return ["."]  # a patch may bring the first test
        tops = {
            top for name in ("go.mod", "go.work") for top in modules.folders_with(name, base.paths)
        }
        outermost = (top for top in tops if modules.nearest(top, tops - {top}) is None)
        return sorted(top for top in outermost if any(modules.is_below(m, top) for m in tested))

    def find_unsupported_projects(self, base: Base) -> list[str]:
        return []

    def shows_tests(self, path: str, text: str) -> bool:
        return path.endswith("_test.go")

    def starts_runner(self, base: Base, folder: str, command: str) -> bool:
        return re.search(r"\bgo\s+test\b", command) is not None

    def is_dependency_change(self, base: Base, path: str, patch: Changes) -> bool:
        if posixpath.basename(path) not in ("go.mod", "go.work"):
            return False
        old, new = base.text(path), modules.text_of_file(patch.get(path))
        return _downloaded_modules(old) != _downloaded_modules(new)

    def prepare(self, preparation: Preparation) -> Toolchain:
        from failfirst.languages.go.preparing import prepare_toolchain

        return prepare_toolchain(preparation)


def _downloaded_modules(manifest: str) -> tuple[dict[str, str], list[list[str]]]:
    """Return a manifest's requirements, and its replacements that are not folders."""
    folders = modules.local_folders(manifest)
    replacements = modules.directives(manifest, "replace")
    remote = sorted(words for words in replacements if words[-1] not in folders)
    return modules.requirements(manifest), remote
