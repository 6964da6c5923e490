"""`--sandbox none`: a copy, a clean environment and limits, but the user's own rights."""

import json
import os
import subprocess
import sys
from pathlib import Path

from failfirst.workspace.process import Finished, collect, limited
from failfirst.workspace.sandbox import Command, Mounts
from failfirst.workspace.scratch import short_folder
from failfirst.workspace.views import CopyView, View

_SUPERVISOR = Path(__file__).with_name("supervisor.py")


class Unsandboxed:
    name = "none"
    description = "none (unsandboxed: the code can reach your files and the network)"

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
        order = [limited(command.argv, command.cwd, command.limits), dict(command.env)]
        child = subprocess.Popen(
            [sys.executable, "-I", "-S", "-B", _SUPERVISOR, json.dumps(order)],
            # Some builds of Python find their own library only through this.
            env={name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        assert child.stdin is not None
        limits = command.limits
        return collect(child, limits.seconds, child.stdin.close, limits.should_stop)

    def close(self) -> None:
        pass
