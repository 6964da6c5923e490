"""Where the user's own agent works. It keeps the user's files, variables and network, as it must
to reach its model, but finds a copy in place of the checkout and none of failfirst's folders."""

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
from failfirst.languages.python.environment import python_environment
from failfirst.languages.python.project import PythonProject
from failfirst.workspace import supervisor
from failfirst.workspace.bubblewrap import Bubblewrap
from failfirst.workspace.checkout import Checkout
from failfirst.workspace.files import Changes
from failfirst.workspace.git import git, line
from failfirst.workspace.process import Finished, collect
from failfirst.workspace.scratch import scratch_folder
from failfirst.workspace.unsandboxed import Unsandboxed
from failfirst.workspace.workspace import Workspace

# They would lead git out of the copy, as when failfirst is started by a hook.
_GIT_PLACES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")


@contextlib.contextmanager
def open_agent_sandbox(
    project: PythonProject, changes: Changes, hidden: Sequence[Path]
) -> Iterator["AgentSandbox"]:
    with scratch_folder() as home:
        sandbox = AgentSandbox(project, home, hidden)
        sandbox.workspace.apply(changes)
        yield sandbox


class AgentSandbox:
    def __init__(self, project: PythonProject, home: Path, hidden: Sequence[Path]) -> None:
        self._project, self._hidden, settings = project, hidden, project.settings
        environment = python_environment(project.interpreter, settings)
        # A whole copy, because an overlay cannot rename a folder.
        self.workspace = Workspace(project.base, Unsandboxed(home), environment, home)
        self.is_walled = _has_bubblewrap(project, home)
        self._root = project.base.checkout.root if self.is_walled else self.workspace.root
        self._desk = home / "desk"
        self._desk.mkdir()
        self.python = None if settings.image else self._write_python()
        """Starts the project's interpreter on the copy. None if that is in an image."""

    def run(self, command: str, task: str, seconds: float) -> Finished:
        """The task is on standard input and in a file, and so never part of a shell line."""
        file, _ = self.workspace.hand_over("task.md", task.encode(errors="replace"))
        script = 'cd "$1" && unset OLDPWD && exec /bin/sh -c "$2" < "$FAILFIRST_TASK"'
        argv = ["/bin/sh", "-c", script, "sh", str(self._root), command]
        if self.is_walled:
            argv = [*self._walls(file.parent), "--", *argv]
        env = {name: value for name, value in os.environ.items() if name not in _GIT_PLACES}
        # The variables are inherited: on a command line, any user could read the keys among them.
        child = subprocess.Popen(
            [sys.executable, "-I", "-S", "-B", supervisor.__file__, json.dumps([argv, None])],
            env=env | {"FAILFIRST_TASK": str(file)},
            cwd=self._desk,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        assert child.stdin is not None
        return collect(child, seconds, child.stdin.close)

    def _walls(self, tmp: Path) -> list[str]:
        checkout, interpreter = self._project.base.checkout, self._project.interpreter
        # With its own /proc, it cannot look through another process's root.
        argv = [str(shutil.which("bwrap")), "--unshare-user", "--unshare-pid", "--cap-drop", "ALL"]
        argv += ["--die-with-parent", "--bind", "/", "/", "--proc", "/proc", "--dev", "/dev"]
        root = checkout.root
        # The verdict rests on these, and `pip install -e .` would change them.
        fixed = [*interpreter.folders] if self.python else []
        if not (ours := Path(__file__).resolve().parents[1]).is_relative_to(root):
            fixed.append(ours)
        readable = (path.resolve() for path in (*fixed, tmp, self._desk))
        mounts = {path: ["--ro-bind-try", str(path)] for path in readable}
        kept = platformdirs.user_data_path("failfirst"), platformdirs.user_cache_path("failfirst")
        for path in map(Path.resolve, (*kept, *self._hidden, *_history(checkout))):
            if path.exists() and not path.is_relative_to(root):  # the copy lacks what is inside
                mounts[path] = ["--tmpfs"] if path.is_dir() else ["--ro-bind", os.devnull]
        mounts[root] = ["--bind", str(self.workspace.root)]
        # Outer ones first, as any of them may lie inside another.
        return [*argv, *(word for path in sorted(mounts) for word in (*mounts[path], str(path)))]

    def _write_python(self) -> Path:
        """Set for the agent itself, the project's variables and modules could take it over."""
        project, variables = self._project, self._project.settings.env
        roots = [str(self._root / folder) for folder in project.packages.roots]
        path = os.pathsep.join(filter(None, [*roots, variables.get("PYTHONPATH")]))
        variables = variables | {"PYTHONPATH": path, "PYTHONDONTWRITEBYTECODE": "1"}
        exports = "".join(f"export {name}={shlex.quote(v)}\n" for name, v in variables.items())
        start = f'exec {shlex.quote(str(project.interpreter.executable))} "$@"\n'
        (script := self._desk / "python").write_bytes(os.fsencode(f"#!/bin/sh\n{exports}{start}"))
        script.chmod(0o700)
        return script


def _has_bubblewrap(project: PythonProject, scratch: Path) -> bool:
    """The agent needs the user's home less a few folders, which only mounts can give."""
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
    """That of a worktree or a submodule lies outside it."""
    if not checkout.is_repository:
        return []
    found = git(checkout.root, "rev-parse", "--git-common-dir", users_config=True)
    return [checkout.root / line(found)]
