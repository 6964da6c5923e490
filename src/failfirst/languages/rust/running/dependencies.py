"""Checks that a project's downloaded crates are there, and compiles them once.

The tests run on several trees: versions of the project's files, such as with and without the fix.
Each tree's build starts from these compiled crates. The base is the code without the patch.
"""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from failfirst.errors import SetupError
from failfirst.languages import installing
from failfirst.languages.rust.cargo_home import CargoHome, dependency_inputs
from failfirst.languages.rust.running.build_cache import copy_build
from failfirst.languages.rust.running.cargo import TARGET, Cargo, Message
from failfirst.languages.rust.running.folders import WorkFolder, from_root
from failfirst.languages.rust.running.recording import build_and_record
from failfirst.languages.toolchain import Preparation
from failfirst.workspace.files import File
from failfirst.workspace.pool import WorkspacePool
from failfirst.workspace.workspace import Workspace

_NOT_DOWNLOADED = re.compile(
    r"offline|no matching package|failed to (get|download|unpack|select a version|load source)"
)
_GIT_IS_DENIED = re.compile(r"Permission denied; class=")  # as libgit2 words it
_EMPTY_CRATE = File(b"#![allow(warnings)]\nfn main() {}\n")


def compile_dependencies(
    preparation: Preparation, cargo: Cargo, home: CargoHome, workspaces: WorkspacePool
) -> Path | None:
    """Return a build folder that holds the base's downloaded crates, and nothing of the project's.

    Returns None if there are none. Raises SetupError if some have not been downloaded.
    """
    with workspaces.open() as workspace:
        options = ["--format-version", "1", "--filter-platform", cargo.compiler.host]
        process, printed = cargo.run(workspace, "metadata", options)
        if preparation.sandbox.name == "landlock" and _GIT_IS_DENIED.search(process.output):
            raise SetupError(
                f"cargo cannot open a git dependency under Landlock:\n{process.output[-500:]}",
                "That happens where /etc/gitconfig exists, which tests may not read. Use "
                "--sandbox bubblewrap, or `cargo vendor`.",
            )
        if process.exit_code != 0 and _NOT_DOWNLOADED.search(process.output):
            complaint = "\n".join(process.output.strip().splitlines()[:8])
            raise SetupError(
                f"{cargo.compiler.cargo} does not have this project's dependencies:\n{complaint}",
                "Add --install to have failfirst download them, or run `cargo fetch` first.",
            )
        packages = printed[0]["packages"] if printed else []
        own = [package for package in packages if _is_in_checkout(package, workspace)]
        if len(own) == len(packages):
            return None

        def install(folder: Path) -> None:
            preparation.emit("stage", name="compile the dependencies")
            _build_without(own, cargo, workspace, folder / TARGET)

        base, flags = preparation.base, os.environ.get("RUSTFLAGS")
        how = (base.checkout.root, cargo, home.folder, preparation.settings.env, flags)
        folder = installing.environment_folder(
            "cargo-built", repr(how), dependency_inputs(base, {})
        )
        installing.install_once(folder, install)
        return folder / TARGET


def _is_in_checkout(package: Message, workspace: Workspace) -> bool:
    """A vendored crate counts too, because a patch can edit it."""
    manifest = from_root(workspace, package["manifest_path"])
    return package["source"] is None or not manifest.startswith("/")


def _build_without(
    own: Sequence[Message], cargo: Cargo, workspace: Workspace, destination: Path
) -> None:
    """Build the suite with each of the project's `own` packages emptied, so that none of their
    code can touch the result. A crate that fails here is simply compiled for each tree."""
    for target in (target for package in own for target in package["targets"]):
        root = from_root(workspace, target["src_path"])
        if not root.startswith("/"):
            workspace.write(root, _EMPTY_CRATE)
    # Nothing else is waiting on this build, so --timeout does not apply to it.
    # Giving a `should_stop` turns the time limit off, and this one never asks to stop.
    build_and_record(cargo, workspace, (), should_stop=lambda: None)
    names = [word for name in sorted({package["name"] for package in own}) for word in ("-p", name)]
    process, _ = cargo.run(workspace, "clean", [*cargo.suite.profile_options, *names])
    if process.exit_code == 0:
        copy_build(WorkFolder.of(workspace).ours / TARGET, destination)
