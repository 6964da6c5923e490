"""The container sandbox: a read-only container for each workspace, kept between its commands.

A workspace is a throwaway copy of the project, and its view is the folder that holds that copy. The
container can write only to the view and to /tmp. Its first process is guest/serve.py, which runs
each command that failfirst sends. `protocols.Sandbox` documents the methods.
"""

import contextlib
import json
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Protocol

from failfirst.workspace import files
from failfirst.workspace.engine import Image, bind
from failfirst.workspace.files import Changes, File
from failfirst.workspace.parallel import Cancelled
from failfirst.workspace.process import Finished, ProcessLimits
from failfirst.workspace.running_container import RunningContainer
from failfirst.workspace.sandbox import Command, Mounts
from failfirst.workspace.views import CopyView, View

ELSEWHERE = Path("/checkout")
"""Where the view is mounted if the image has no place of its own for the project."""
_SERVE = Path(__file__).with_name("guest") / "serve.py"
_TOOL_LIMITS = ProcessLimits(seconds=120, memory_mb=2048)


class Guest(Protocol):
    """How to start guest/serve.py, failfirst's own first process, in an image."""

    @property
    def executable(self) -> Path:
        """A Python 3.6 or later in the image."""

    @property
    def owner(self) -> tuple[int, int]:
        """The user and group in the container whose files are the host user's own."""


FindGuest = Callable[[Image, Path], Guest]
"""Looks into an image. It is given an empty folder of the host, which it may mount."""


class Container:
    """Implements `protocols.Sandbox`. The view is a copy, mounted in the container."""

    name = "container"
    confines = True
    limitations: tuple[str, ...] = ()

    def __init__(self, image: str, find_guest: FindGuest, scratch: Path, *, network: bool) -> None:
        self.image, self._network = Image.find(image), network
        self.has_own_ports = not network
        home = Path(tempfile.mkdtemp(dir=scratch))
        for name in ("empty", "tmp"):
            (home / name).mkdir()
        self.guest = find_guest(self.image, home / "empty")
        self._tool_mounts = Mounts(CopyView(home / "empty", home), ELSEWHERE, home / "tmp", ())
        reach = "network allowed" if network else "no network"
        self.description = f"container ({self.image.engine.name}, {image}, {reach})"
        self._lock, self._is_closed = threading.Lock(), False
        self._idle: dict[Mounts, RunningContainer] = {}
        self._running: set[RunningContainer] = set()
        self._ever_mounted: set[Mounts] = set()

    def view(self, base: Path, home: Path) -> View:
        return CopyView(base, home)

    def host_tmp(self, home: Path) -> Path:
        return home / "tmp"

    def root(self, mounts: Mounts) -> Path:
        return mounts.checkout

    def tmp(self, mounts: Mounts) -> Path:
        return Path("/tmp")

    def run(self, mounts: Mounts, command: Command) -> Finished:
        with self._container_for(mounts) as container:
            return container.run(_with_moved_paths(command, mounts))

    def remove(self, mounts: Mounts, paths: Sequence[Path]) -> None:
        """Delete through the container. Docker Desktop does not tell a container when the host
        deletes a file, and serves the old one for up to an hour (docker/desktop-feedback, 520)."""
        if not paths or mounts not in self._ever_mounted:
            files.remove_all(paths)
            return
        paths_inside = [
            target / path.relative_to(source)
            for path in paths
            for target, source in self._writable(mounts).items()
            if path.is_relative_to(source)
        ]
        with self._container_for(mounts) as container:
            container.remove(paths_inside)

    def derive(self, sources: Changes, argv: Sequence[str], stdin: bytes) -> dict[str, File]:
        """Run a tool, such as a compiler, beside copies of `sources`, and return the files that it
        made. Only one thread may call this at a time."""
        mounts = self._tool_mounts
        view, remove = mounts.view, partial(self.remove, mounts)
        view.reset(remove)
        for path, file in sources.items():
            view.write(path, file, remove)
        remove(files.in_the_way(mounts.tmp, "stdin"))
        files.save(mounts.tmp, "stdin", File(stdin))
        env = {"LANG": "C.UTF-8", **self.image.variables}
        shell = ["/bin/sh", "-c", 'exec "$@" </tmp/stdin', "sh", *argv]
        self.run(mounts, Command(shell, ELSEWHERE, env, _TOOL_LIMITS))
        return {path: new for path in view.touched() - sources.keys() if (new := view.read(path))}

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            containers = list(self._running)
        for container in containers:
            container.close_input()  # so that they all end at the same time
        for container in containers:
            container.end()

    @contextlib.contextmanager
    def _container_for(self, mounts: Mounts) -> Iterator[RunningContainer]:
        """Give the workspace's container, or a new one. It is kept only if it is left clean."""
        with self._lock:
            if self._is_closed:
                raise Cancelled
            container = self._idle.pop(mounts, None) or self._start(mounts)
            self._running.add(container)
            self._ever_mounted.add(mounts)
        try:
            yield container
        finally:
            if container.is_clean:
                self._idle[mounts] = container
            else:
                container.end()
                self._running.discard(container)

    def _writable(self, mounts: Mounts) -> dict[Path, Path]:
        """Return the host's folder for each path that the container may write."""
        return {self.root(mounts): mounts.view.folder, self.tmp(mounts): mounts.tmp}

    def _start(self, mounts: Mounts) -> RunningContainer:
        writable = self._writable(mounts)
        options = ["--user={}:{}".format(*self.guest.owner), "--workdir=/"]
        options += [bind(source, target, writable=True) for target, source in writable.items()]
        options += [bind(source, target) for source, target in _readable(mounts).items()]
        order = json.dumps([[str(path) for path in writable], not self._network])
        argv = [str(self.guest.executable), "-I", "-S", "-B", "-c", _SERVE.read_text(), order]
        return RunningContainer(self.image, argv, options, network=self._network)


def _readable(mounts: Mounts) -> dict[Path, Path]:
    """Return where each readable folder is mounted. At its own path, it could lie below the
    image's /root, or in the command's /tmp."""
    return {path: Path(f"/failfirst/{n}", path.name) for n, path in enumerate(mounts.readable)}


def _with_moved_paths(command: Command, mounts: Mounts) -> Command:
    """Point the command's import path at the places where the readable folders are mounted."""
    if command.path_variable is None:
        return command
    path = command.env[command.path_variable]
    for source, target in _readable(mounts).items():
        path = path.replace(str(source), str(target))
    return replace(command, env={**command.env, command.path_variable: path})
