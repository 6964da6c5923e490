"""A workspace: a throwaway copy of the project, and the sandboxed commands that run in it.

It starts out equal to the base, which is the project's code without the patch. A caller writes some
changes, runs the tests, and resets it. Its files are held by a view (see views.py), which is an
overlay mount or a plain copy.
"""

import errno
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from failfirst.protocols import Sandbox
from failfirst.runs.disk import require_room
from failfirst.workspace import files
from failfirst.workspace.base import Base
from failfirst.workspace.environment import SYSTEM_PATH, Environment
from failfirst.workspace.files import Changes, File
from failfirst.workspace.process import Finished, ShouldStop
from failfirst.workspace.sandbox import Command, Mounts

# Not the temporary folder itself: a checkout under /tmp is mounted there, and runners prune it.
_HOME, _TMPDIR = "failfirst-home", "failfirst-tmp"
# The time limit for a command whose caller stops it through `should_stop`: in effect, none.
_WATCHED_SECONDS = 24 * 3600
_CANNOT_EXECUTE = 126  # as a shell says it


class Workspace:
    """A private, writable view of the base, with a temporary folder. Get one from `WorkspacePool`.

    Paths are relative to the checkout's root. One that could lead elsewhere raises UnsafePath.
    """

    def __init__(self, base: Base, sandbox: Sandbox, environment: Environment, home: Path) -> None:
        self.base = base
        self._sandbox, self._environment = sandbox, environment
        self._home, self._view = home, sandbox.view(base.folder, home)
        self.written: set[str] = set()
        """The paths that `write` has changed since the last reset."""
        readable = tuple(environment.readable)
        self._mounts = Mounts(self._view, environment.checkout, sandbox.host_tmp(home), readable)
        self.root = sandbox.root(self._mounts)
        """The view, as commands see it."""
        self._clear_tmp()

    def read(self, path: str) -> File | None:
        return self._view.read(files.checked(path))

    def write(self, path: str, file: File | None) -> None:
        """Put a file at `path`, or with None, delete it."""
        path = files.checked(path)
        self._view.write(path, file, self._remove)
        self.written.add(path)

    def apply(self, changes: Changes) -> None:
        """Make the changes. Deletions go first, so that a file can take the place of a folder."""
        for path, file in sorted(changes.items(), key=lambda change: change[1] is not None):
            self.write(path, file)

    def changes(self, *, products: bool = False) -> dict[str, File | None]:
        """Return how the view differs from the base. With `products`, include ignored files.

        The view's own .git is never consulted, since a command could have changed it.
        """
        touched = {path for path in self._view.touched() if ".git" not in path.lower().split("/")}
        if not products:
            touched -= self.base.ignored(touched - self.written)
        now = {path: self._view.read(path) for path in sorted(touched)}
        return {path: file for path, file in now.items() if file != self.base.read(path)}

    def touched_files(self) -> dict[str, Path]:
        """Return each plain file that has been written since the last reset, with its path on the
        host. Unlike `changes`, this reads none of them."""
        touched = self._view.touched()
        return {
            path: Path(entry)
            for path, entry in files.walk(self._view.folder)
            if path in touched and entry.is_file(follow_symlinks=False)
        }

    def diff(self) -> bytes:
        """Return the view's changes as a patch for the base."""
        return self.base.diff(self.changes())

    def reset(self) -> None:
        """Undo every change to the view, and empty the temporary folder."""
        self._view.reset(self._remove)
        self.written.clear()
        self._clear_tmp()

    def hand_over(self, name: str, data: bytes) -> tuple[Path, Path]:
        """Put a file in the temporary folder. Returns its path for us and for commands."""
        self._remove(files.in_the_way(self._mounts.tmp, name))
        files.save(self._mounts.tmp, name, File(data))
        return self._mounts.tmp / name, self._sandbox.tmp(self._mounts) / name

    def run(
        self,
        argv: Sequence[str],
        *,
        cwd: str = "",
        env: Mapping[str, str] | None = None,
        import_path: Sequence[Path] = (),
        seconds: float | None = None,
        should_stop: ShouldStop | None = None,
    ) -> Finished:
        """Run a command in the sandbox. `seconds` can shorten the usual time limit. A caller that
        gives `should_stop` keeps the time itself, and the usual limit does not apply."""
        limits = self._environment.limits
        longest = _WATCHED_SECONDS if should_stop else limits.seconds
        limits = replace(limits, seconds=min(longest, seconds or longest), should_stop=should_stop)
        variables, path = self._variables(import_path, env or {}), self._environment.import_path
        command = Command(argv, self.root / cwd, variables, limits, path.variable if path else None)
        if any("\0" in word for word in argv):
            return Finished(_CANNOT_EXECUTE, "A command cannot hold a NUL character.")
        try:
            finished = self._sandbox.run(self._mounts, command)
        except OSError as error:
            if error.errno != errno.E2BIG:
                raise
            return Finished(_CANNOT_EXECUTE, "The command is too long.")
        # On a full disk tests fail, and their results go missing, whatever the code does.
        require_room(self._home, finished.output)
        tmp = self._mounts.tmp
        if not tmp.is_relative_to(self._home) and os.access(tmp, os.W_OK):  # on another disk, maybe
            require_room(tmp, finished.output)
        return finished

    def _variables(self, import_path: Sequence[Path], env: Mapping[str, str]) -> dict[str, str]:
        """Return all of a command's environment variables. `env` holds the command's own."""
        environment, tmp = self._environment, self._sandbox.tmp(self._mounts)
        found = environment.inherited_variables() | {
            "PATH": SYSTEM_PATH,
            "HOME": str(tmp / _HOME),
            "TMPDIR": str(tmp / _TMPDIR),
            "LANG": "C.UTF-8",
            "GIT_CEILING_DIRECTORIES": str(self.root.parent),
        }
        found |= {**environment.defaults, **env, **environment.overrides}
        if path := environment.import_path:
            found[path.variable] = path.value(import_path, self.root, found.get(path.variable))
        return found

    def _remove(self, paths: Sequence[Path]) -> None:
        self._sandbox.remove(self._mounts, paths)

    def _clear_tmp(self) -> None:
        # The folder itself stays: a container may have it mounted.
        tmp = self._mounts.tmp
        if tmp.is_symlink() or not tmp.is_dir():
            files.remove(tmp)
            tmp.mkdir(parents=True)
        tmp.chmod(0o700)  # it may be in the host's /tmp, which other users can read
        self._remove(list(tmp.iterdir()))
        for name in (_HOME, _TMPDIR):
            (tmp / name).mkdir()
