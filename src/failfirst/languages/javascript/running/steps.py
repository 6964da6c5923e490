"""Running one command of a package.json script, with the variables that npm would give it.

The command runs in a workspace: a throwaway, sandboxed copy of the project.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass

from failfirst.languages.javascript.packages import MANIFEST, NpmPackage, folders_up_from
from failfirst.workspace.process import Finished, ShouldStop
from failfirst.workspace.workspace import Workspace


@dataclass(frozen=True)
class StepRunner:
    search_path: str
    """What PATH has after the project's own programs."""

    def run(
        self,
        workspace: Workspace,
        folder: str,
        command: str,
        *,
        env: Mapping[str, str] | None = None,
        seconds: float | None = None,
        should_stop: ShouldStop | None = None,
    ) -> Finished:
        """Run a shell command in a folder of the workspace."""
        package = NpmPackage.read(folder, workspace.read)
        programs = [
            str(workspace.root / up / "node_modules/.bin") for up in folders_up_from(folder)
        ]
        variables = {
            "PATH": os.pathsep.join([*programs, self.search_path]),
            "INIT_CWD": str(workspace.root / folder),
            "npm_package_json": str(workspace.root / folder / MANIFEST),
            "npm_package_name": package.name.replace("\0", ""),
            "npm_package_version": str(package.manifest.get("version", "")).replace("\0", ""),
            **(env or {}),
        }
        argv = ["/bin/sh", "-c", command]
        return workspace.run(
            argv, cwd=folder, env=variables, seconds=seconds, should_stop=should_stop
        )
