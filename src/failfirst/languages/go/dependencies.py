"""Choosing the module cache that runs read: the user's own, or one that --install fills.

Tests run with no network, so every module has to be downloaded beforehand. `base` is the project's
code without the patch.
"""

import posixpath
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from failfirst.languages import installing
from failfirst.languages.go import modules
from failfirst.languages.go.installation import GoInstallation
from failfirst.languages.toolchain import Preparation
from failfirst.workspace import files
from failfirst.workspace.files import File


def read_manifests(preparation: Preparation) -> dict[str, File]:
    """Return every go.mod, go.work and sum file, as the patch has it if the user asked for that."""
    base, patch = preparation.base, preparation.patch_to_install
    paths = (p for p in (*base.paths, *patch) if posixpath.basename(p) in modules.MANIFESTS)
    return installing.dependency_files(base, paths, patch)


def find_module_cache(
    preparation: Preparation,
    go: GoInstallation,
    manifests: Mapping[str, File],
    module_folders: Sequence[str],
) -> Path | None:
    """Return the folder with the modules' dependencies, or None if they need none."""
    needing = [
        folder
        for folder in module_folders
        if modules.requirements(
            modules.text_of_file(manifests.get(modules.joined(folder, "go.mod")))
        )
        if modules.joined(folder, "vendor/modules.txt") not in preparation.base.paths
    ]
    if not needing:
        return None
    environment = installing.environment_folder("go", " ".join(needing), manifests)
    wants_install = preparation.settings.install or bool(preparation.patch_to_install)
    if wants_install and not installing.is_installed(environment):
        preparation.emit("stage", name="install the dependencies with `go mod download`")
        installing.install_once(environment, partial(_download, go, manifests, needing))
    return environment / "modules" if installing.is_installed(environment) else go.module_cache


def _download(
    go: GoInstallation, manifests: Mapping[str, File], module_folders: Sequence[str], into: Path
) -> None:
    """Download what the manifests ask for. That runs none of anyone's code."""
    for path, file in manifests.items():
        files.save(into, f"manifests/{path}", File(file.data))
    variables = {
        "GOMODCACHE": str(into / "modules"),
        "GOFLAGS": "-modcacherw",  # so that the folder can be pruned
        "GOTOOLCHAIN": "local",
        # A module cache is also a proxy, so what the user has is not downloaded again.
        "GOPROXY": f"{(go.module_cache / 'cache/download').as_uri()},{go.proxy}",
    }
    for folder in module_folders:
        go_work = modules.go_work_for(folder, manifests)
        variables["GOWORK"] = str(into / "manifests" / go_work) if go_work else "off"
        argv = [str(go.program), "mod", "download"]
        installing.run_installer(argv, into / "manifests" / folder, variables)
