"""The sandbox in which the command of --agent runs.

It is looser than the one for tests. The agent keeps the user's files, variables and network,
because it needs them to reach its model. But it finds a copy in place of the checkout, and cannot
see failfirst's folders, where the hidden test is.

The agent is any command-line coding agent, which `failfirst fix` asks to fix a bug. The hidden test
is the one that will judge its fix. The base is the project before any fix. The confinement comes
from bubblewrap (`bwrap`), and without that the agent only gets the copy.
"""

import contextlib
import json
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import platformdirs

from failfirst.errors import SetupError
from failfirst.languages.project import PYTHON, Project
from failfirst.workspace import supervisor
from failfirst.workspace.bubblewrap import Bubblewrap
from failfirst.workspace.checkout import Checkout
from failfirst.workspace.files import Changes
from failfirst.workspace.git import git, line
from failfirst.workspace.process import Finished, collect
from failfirst.workspace.scratch import scratch_folder
from failfirst.workspace.unsandboxed import Unsandboxed
from failfirst.workspace.workspace import Workspace

# Git sets these variables for its hooks. If the agent inherited them, its git commands would act on
# the user's repository and not on the copy.
_GIT_PLACES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")


@contextlib.contextmanager
def open_agent_sandbox(
    project: Project, changes: Changes, hidden: Sequence[Path]
) -> Iterator["AgentSandbox"]:
    """Give a sandbox whose copy holds the base plus `changes`. The agent cannot read the `hidden`
    paths."""
    with scratch_folder() as home:
        sandbox = AgentSandbox(project, home, hidden)
        sandbox.workspace.apply(changes)
        yield sandbox


class AgentSandbox:
    """A copy of the base in `home`, and a way to run the agent's command on it."""

    def __init__(self, project: Project, home: Path, hidden: Sequence[Path]) -> None:
        self._project, self._hidden = project, hidden
        self._environment = project.for_repairers.environment
        # A full copy, because an overlay file system cannot rename a folder.
        self.workspace = Workspace(project.base, Unsandboxed(home), self._environment, home)
        self.is_confined = _has_bubblewrap(project, home)
        self._root = project.base.checkout.root if self.is_confined else self.workspace.root
        self._launcher_folder = home / "bin"
        self._launcher_folder.mkdir()
        self.launcher = None if project.settings.image else self._write_launcher()
        """Starts the project's interpreter or compiler on the copy. None if that is in an image."""

    def run(self, command: str, task: str, seconds: float) -> Finished:
        """Run the agent's shell command in the copy. It gets `task` on standard input and in the
        file $FAILFIRST_TASK, so that a report's text is never part of a shell line."""
        file, _ = self.workspace.hand_over("task.md", task.encode(errors="replace"))
        script = 'cd "$1" && unset OLDPWD && exec /bin/sh -c "$2" < "$FAILFIRST_TASK"'
        argv = ["/bin/sh", "-c", script, "sh", str(self._root), command]
        if self.is_confined:
            argv = [*self._bubblewrap_command(file.parent), "--", *argv]
        env = {name: value for name, value in os.environ.items() if name not in _GIT_PLACES}
        # The variables are inherited: on a command line, any user could read the keys among them.
        child = subprocess.Popen(
            [sys.executable, "-I", "-S", "-B", supervisor.__file__, json.dumps([argv, None])],
            env=env | {"FAILFIRST_TASK": str(file)},
            cwd=self._launcher_folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        assert child.stdin is not None
        return collect(child, seconds, child.stdin.close)

    def _bubblewrap_command(self, tmp: Path) -> list[str]:
        """Return a command that shows the agent this machine, with the copy over the checkout and
        with the hidden paths empty. `tmp` is the folder that holds its task."""
        checkout = self._project.base.checkout
        # With its own /proc, it cannot look through another process's root.
        argv = [str(shutil.which("bwrap")), "--unshare-user", "--unshare-pid", "--cap-drop", "ALL"]
        argv += ["--die-with-parent", "--bind", "/", "/", "--proc", "/proc", "--dev", "/dev"]
        root = checkout.root
        # The project's toolchain and dependencies, and failfirst itself, are read-only. The verdict
        # depends on them, and the agent could change them with `pip install -e .`.
        fixed = [*self._environment.readable] if self.launcher else []
        if not (ours := Path(__file__).resolve().parents[1]).is_relative_to(root):
            fixed.append(ours)
        readable = (path.resolve() for path in (*fixed, tmp, self._launcher_folder))
        mounts = {path: ["--ro-bind-try", str(path)] for path in readable}
        kept = platformdirs.user_data_path("failfirst"), platformdirs.user_cache_path("failfirst")
        for path in map(Path.resolve, (*kept, *self._hidden, *_history(checkout))):
            if path.exists() and not path.is_relative_to(root):  # the copy lacks what is inside
                mounts[path] = ["--tmpfs"] if path.is_dir() else ["--ro-bind", os.devnull]
        mounts[root] = ["--bind", str(self.workspace.root)]
        # Outer ones first, as any of them may lie inside another.
        return [*argv, *(word for path in sorted(mounts) for word in (*mounts[path], str(path)))]

    def _write_launcher(self) -> Path:
        """Write a script that sets the project's environment variables and starts its interpreter
        or compiler. Returns the script's path.

        The variables are not set for the agent itself, which might then import the project's
        modules in place of its own.
        """
        project = self._project
        variables = project.for_repairers.variables(self._root)
        exports = [f"export {name}={shlex.quote(value)}" for name, value in variables.items()]
        lines = ["#!/bin/sh", *exports, f'exec {shlex.quote(project.program)} "$@"', ""]
        name = "python" if project.language_name == PYTHON else Path(project.program).name
        script = self._launcher_folder / name
        script.write_bytes(os.fsencode("\n".join(lines)))
        script.chmod(0o700)
        return script


def _has_bubblewrap(project: Project, scratch: Path) -> bool:
    """Return True if bubblewrap can confine the agent. No other sandbox will do, because only
    mounts can show the user's home folder with a few parts of it hidden."""
    if not project.workspaces.sandbox.confines:
        return False
    if isinstance(project.workspaces.sandbox, Bubblewrap):
        return True
    try:
        Bubblewrap.detect(scratch, network=True)
    except SetupError:
        return False
    return True


def _history(checkout: Checkout) -> list[Path]:
    """Return the checkout's git folder, which may hold the real fix. For a worktree or a submodule
    it lies outside the checkout."""
    if not checkout.is_repository:
        return []
    found = git(checkout.root, "rev-parse", "--git-common-dir", users_config=True)
    return [checkout.root / line(found)]
