"""`--sandbox none`: commands run with the user's own rights, and can reach all that the user can.

They still run in a throwaway copy of the project (the view), with a clean environment and limits on
time and memory. `protocols.Sandbox` documents the methods.
"""

import json
from collections.abc import Sequence
from pathlib import Path

from failfirst.workspace import files, supervisor
from failfirst.workspace.process import Finished, collect, start_helper, with_limits
from failfirst.workspace.sandbox import Command, Mounts
from failfirst.workspace.scratch import short_folder
from failfirst.workspace.views import CopyView, View


class Unsandboxed:
    """Implements `protocols.Sandbox`. The view is a copy, at a path of its own."""

    name = "none"
    description = "none (unsandboxed: the code can reach your files and the network)"
    confines = False
    has_own_ports = False
    limitations: tuple[str, ...] = ()

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch

    def view(self, base: Path, home: Path) -> View:
        return CopyView(base, home)

    def host_tmp(self, home: Path) -> Path:
        # Commands see this very path, as nothing can be mounted at /tmp.
        return short_folder(self._scratch)

    def root(self, mounts: Mounts) -> Path:
        return mounts.view.folder

    def tmp(self, mounts: Mounts) -> Path:
        return mounts.tmp

    def run(self, mounts: Mounts, command: Command) -> Finished:
        limits = command.limits
        order = [with_limits(command.argv, command.cwd, limits), dict(command.env)]
        child = start_helper([supervisor.__file__, json.dumps(order)])
        assert child.stdin is not None
        return collect(child, limits.seconds, child.stdin.close, limits.should_stop)

    def remove(self, mounts: Mounts, paths: Sequence[Path]) -> None:
        files.remove_all(paths)

    def close(self) -> None:
        pass
