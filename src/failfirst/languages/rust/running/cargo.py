"""Starting cargo in a workspace, and reading its JSON.

A workspace here is failfirst's throwaway, sandboxed copy of the project, and not a cargo workspace.
`work.theirs` is the path of a temporary folder, as the sandboxed command sees it.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from failfirst.languages.rust import manifests
from failfirst.languages.rust.compiler import RustCompiler
from failfirst.languages.rust.running.folders import WorkFolder
from failfirst.languages.rust.running.suite_command import SuiteCommand
from failfirst.workspace.process import Finished, ShouldStop
from failfirst.workspace.workspace import Workspace

TARGET = "target"
"""The build folder's name, in the `WorkFolder`."""

Message = dict[str, Any]


@dataclass(frozen=True)
class Cargo:
    compiler: RustCompiler
    folder: str
    """The project's top folder, from the checkout's root."""
    suite: SuiteCommand

    def run(
        self,
        workspace: Workspace,
        subcommand: str,
        arguments: Sequence[str],
        *,
        env: Mapping[str, str] | None = None,
        should_stop: ShouldStop | None = None,
    ) -> tuple[Finished, list[Message]]:
        """Run `cargo SUBCOMMAND`. Returns how it ended, and the JSON objects that it printed."""
        work = WorkFolder.of(workspace)
        manifest = workspace.root / self.folder / manifests.MANIFEST
        argv = [str(self.compiler.cargo), subcommand, "--offline", "--color", "never"]
        argv += ["--manifest-path", str(manifest), *self._config_options(workspace), *arguments]
        variables = {
            "CARGO_TARGET_DIR": str(work.theirs / TARGET),
            "CARGO_BUILD_BUILD_DIR": str(work.theirs / TARGET),
            # These replace any program that the project's settings put in the compiler's place.
            "RUSTC": str(self.compiler.rustc),
            "RUSTC_WRAPPER": "",
            "RUSTC_WORKSPACE_WRAPPER": "",
            **(env or {}),
        }
        work.cleared("stdout")
        process = workspace.run(
            ["/bin/sh", "-c", 'exec "$@" >stdout', "sh", *argv],
            cwd=str(work.theirs),
            env=variables,
            should_stop=should_stop,
        )
        return process, _json_objects(work.read("stdout"))

    def _config_options(self, workspace: Workspace) -> list[str]:
        """cargo reads settings in every folder above the one that it starts in. A copy of the
        checkout may lie below the user's home, so cargo starts elsewhere and gets the files."""
        options = []
        for folder in manifests.folders_down_to(self.folder):
            paths = (manifests.joined(folder, name) for name in manifests.CONFIG_FILES)
            if path := next(filter(workspace.read, paths), None):
                options += ["--config", str(workspace.root / path)]
        return options


def _json_objects(output: bytes) -> list[Message]:
    objects = []
    for line in output.splitlines():
        try:
            objects.append(json.loads(line))
        except ValueError:
            continue  # a procedural macro may print anything
    return [each for each in objects if isinstance(each, dict)]
