"""Running commands for one test run: in one workspace, with one build cache and one time limit.

The workspace is a throwaway copy of the base (the project's code without the patch), with some
files changed. Commands run in a sandbox, where a file may have another path: `ours` is the path for
failfirst, and `theirs` the path for the command.
"""

import hashlib
import math
import posixpath
import time
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

from failfirst.languages.go import modules
from failfirst.languages.go.running.build_cache import GoBuildCache
from failfirst.workspace import files
from failfirst.workspace.files import File
from failfirst.workspace.process import Finished, ShouldStop, StopReason
from failfirst.workspace.workspace import Workspace

_FOLDER = ".failfirst-go"
# cgo and the assembler can include a file that Go's cache does not know about.
_INCLUDING_SUFFIXES = (".c", ".cc", ".cpp", ".h", ".hpp", ".s", ".S")


class Stopped(Exception):
    """A command was stopped before any test had begun."""

    def __init__(self, process: Finished) -> None:
        super().__init__(process.stopped)
        self.process = process


class Shell:
    def __init__(
        self,
        workspace: Workspace,
        cache: GoBuildCache,
        seconds: float | None = None,
        should_stop: ShouldStop = lambda: None,
    ) -> None:
        """`seconds` is for all commands together. `should_stop` is called while a command runs, and
        returns a reason to stop it, or None to let it go on. The default never stops it."""
        self.workspace = workspace
        self.cache = cache
        self._deadline = time.monotonic() + (seconds or math.inf)
        self._should_stop = should_stop

    @cached_property
    def changes(self) -> dict[str, File | None]:
        """How the workspace differed from the base when the run began."""
        return self.workspace.changes(products=True)

    @cached_property
    def paths(self) -> frozenset[str]:
        """Every file in the workspace."""
        base, changes = self.workspace.base, self.changes
        written = {path for path, file in changes.items() if file is not None}
        return (base.paths - changes.keys()) | written

    @cached_property
    def digest(self) -> str:
        """Equal for two workspaces only if the same files lie at the same path."""
        digest = hashlib.sha256(ascii(self.workspace.root).encode())
        for path, file in sorted(self.changes.items()):
            content = file and (file.mode, hashlib.sha256(file.data).digest())
            digest.update(ascii((path, content)).encode())
        return digest.hexdigest()

    def hand_over(self, name: str, data: bytes = b"") -> tuple[Path, Path]:
        """Write a file outside the checkout. Returns its path for us, and its path for commands."""
        return self.workspace.hand_over(f"{_FOLDER}/{name}", data)

    def new_folder(self, name: str) -> tuple[Path, Path]:
        """Make an empty folder outside the checkout. Returns its two paths, as `hand_over` does."""
        ours, theirs = self.hand_over(name)
        files.remove(ours)
        ours.mkdir()
        return ours, theirs

    @cached_property
    def private_cache(self) -> tuple[Path, Path]:
        """This run's GOCACHE. It is made anew, as an earlier command may have altered the last."""
        ours, theirs = self.new_folder("cache")
        changes_only_go = all(path.endswith(".go") for path in self.changes)
        includes_files = any(path.endswith(_INCLUDING_SUFFIXES) for path in self.paths)
        self.cache.start_private_cache(ours, with_base=changes_only_go or not includes_files)
        return ours, theirs

    def go(self, arguments: Sequence[str], module: str, output: Path | None = None) -> Finished:
        """Run `go` in a module's folder, with its standard output in a file if one is named.
        Raises Stopped."""
        # With an empty home folder, Go would start a process for its telemetry every time.
        _, mode = self.hand_over("config/go/telemetry/mode", b"off")
        argv = ["env", f"XDG_CONFIG_HOME={mode.parents[2]}", "go", *arguments]
        process = self.run(argv, cwd=module, module=module, may_build=True, output=output)
        if process.stopped:
            raise Stopped(process)
        return process

    def run(
        self,
        argv: Sequence[str],
        *,
        cwd: str,
        module: str,
        may_build: bool,
        output: Path | None = None,
        poll: Callable[[], StopReason | None] = lambda: None,
    ) -> Finished:
        """Run a command. `poll` is called a few times a second, and may stop it. Only a
        command that `may_build` gets the build cache, which takes a while to set up."""

        def should_stop() -> StopReason | None:
            if time.monotonic() > self._deadline:
                return "time"
            return poll() or self._should_stop()

        if output:
            argv = ["/bin/sh", "-c", 'exec "$@" > "$0"', str(output), *argv]
        go_work = modules.go_work_for(module, self._go_works)
        variables = {"GOWORK": str(self.workspace.root / go_work) if go_work else "off"}
        if may_build:
            variables["GOCACHE"] = str(self.private_cache[1])
        return self.workspace.run(argv, cwd=cwd, env=variables, should_stop=should_stop)

    @cached_property
    def _go_works(self) -> dict[str, File]:
        paths = (path for path in self.paths if posixpath.basename(path) == "go.work")
        return {path: file for path in paths if (file := self.workspace.read(path))}

    def relative(self, path: str) -> str:
        """Return a path from the checkout's root, or the absolute path of a file outside it."""
        root = str(self.workspace.root)
        return "." if path == root else path.removeprefix(f"{root}/")
