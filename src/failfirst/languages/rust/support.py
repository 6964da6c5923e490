"""The entry point for Rust."""

import posixpath
import re

from failfirst.languages.rust import manifests
from failfirst.languages.toolchain import Preparation, Toolchain
from failfirst.workspace.base import Base
from failfirst.workspace.conventions import Conventions
from failfirst.workspace.files import Changes


class RustSupport:
    """Implements `toolchain.LanguageSupport`."""

    name = "Rust"
    runners = ("cargo",)
    conventions = Conventions(
        project_markers=(manifests.MANIFEST,),
        package_markers=("mod.rs", manifests.MANIFEST),
        # These mark cargo's build folder. Its name does not, since src/target/ may be a module.
        environment_markers=(".rustc_info.json", "CACHEDIR.TAG"),
        test_output=("*.snap.new", "*.pending-snap"),
        source_suffixes=(".rs",),
    )

    def find_projects(self, base: Base) -> list[str]:
        return manifests.find_projects(base)

    def find_unsupported_projects(self, base: Base) -> list[str]:
        return []

    def shows_tests(self, path: str, text: str) -> bool:
        return manifests.shows_tests(path, text)

    def starts_runner(self, base: Base, folder: str, command: str) -> bool:
        return re.search(r"\bcargo\s", command) is not None

    def is_dependency_change(self, base: Base, path: str, patch: Changes) -> bool:
        old, new, name = base.read(path), patch.get(path), posixpath.basename(path)
        if name == manifests.MANIFEST:
            return manifests.libraries_asked_for(old) != manifests.libraries_asked_for(new)
        if name == manifests.LOCK_FILE:
            return manifests.libraries_locked(old) != manifests.libraries_locked(new)
        return False

    def prepare(self, preparation: Preparation) -> Toolchain:
        # Imported here, so that a project in another language does not wait for it.
        from failfirst.languages.rust.preparing import prepare

        return prepare(preparation)
