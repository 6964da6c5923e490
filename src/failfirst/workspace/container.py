"""The container sandbox: a read-only container for each workspace, kept between its commands."""

import json
import tempfile
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from failfirst.workspace import files
from failfirst.workspace.engine import Image, bind
from failfirst.workspace.files import Changes, File
from failfirst.workspace.parallel import Cancelled
from failfirst.workspace.process import Finished, Limits
from failfirst.workspace.resident import Resident
from failfirst.workspace.sandbox import Command, Mounts
from failfirst.workspace.views import CopyView, View

ELSEWHERE = Path("/checkout")
"""Where the view is mounted if the image has no place of its own for the project."""
_SERVE = Path(__file__).with_name("guest") / "serve.py"
_TOOL_LIMITS = Limits(seconds=120, memory_mb=2048)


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
        self._aside = Mounts(CopyView(home / "empty", home), ELSEWHERE, home / "tmp", ())
        reach = "network allowed" if network else "no network"
        self.description = f"container ({self.image.engine.name}, {image}, {reach})"
        self._lock, self._is_closed = threading.Lock(), False
        self._idle: dict[Mounts, Resident] = {}
        self._running: set[Resident] = set()

    def view(self, base: Path, home: Path) -> View:
        return CopyView(base, home)

    def host_tmp(self, home: Path) -> Path:
        return home / "tmp"

    def root(self, mounts: Mounts) -> Path:
        return mounts.checkout

    def tmp(self, mounts: Mounts) -> Path:
        return Path("/tmp")

    def run(self, mounts: Mounts, command: Command) -> Finished:
        with self._lock:
            if self._is_closed:
                raise Cancelled
            resident = self._idle.pop(mounts, None) or self._start(mounts)
            self._running.add(resident)
        try:
            return resident.run(_relocated(command, mounts))
        finally:
            if resident.is_clean:
                self._idle[mounts] = resident
            else:
                resident.end()
                self._running.discard(resident)

    def derive(self, sources: Changes, argv: Sequence[str], stdin: bytes) -> dict[str, File]:
        """The new files that a command makes beside copies of `sources`. One call at a time."""
        view, script = self._aside.view, 'exec "$@" </tmp/stdin'
        view.reset()
        for path, file in sources.items():
            view.write(path, file)
        files.save(self._aside.tmp, "stdin", File(stdin))
        env = {"LANG": "C.UTF-8", **self.image.variables}
        shell = ["/bin/sh", "-c", script, "sh", *argv]
        self.run(self._aside, Command(shell, ELSEWHERE, env, _TOOL_LIMITS))
        return {path: new for path in view.touched() - sources.keys() if (new := view.read(path))}

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            residents = list(self._running)
        for resident in residents:
            resident.hang_up()
        for resident in residents:
            resident.end()

    def _start(self, mounts: Mounts) -> Resident:
        writable = {self.root(mounts): mounts.view.folder, self.tmp(mounts): mounts.tmp}
        options = ["--user={}:{}".format(*self.guest.owner), "--workdir=/"]
        options += [bind(source, target, writable=True) for target, source in writable.items()]
        options += [bind(source, target) for source, target in _readable(mounts).items()]
        order = json.dumps([[str(path) for path in writable], not self._network])
        argv = [str(self.guest.executable), "-I", "-S", "-B", "-c", _SERVE.read_text(), order]
        return Resident(self.image, argv, options, network=self._network)


def _readable(mounts: Mounts) -> dict[Path, Path]:
    """At its own path, a folder could lie below the image's /root, or in the command's /tmp."""
    return {path: Path(f"/failfirst/{n}", path.name) for n, path in enumerate(mounts.readable)}


def _relocated(command: Command, mounts: Mounts) -> Command:
    if command.path_variable is None:
        return command
    path = command.env[command.path_variable]
    for source, target in _readable(mounts).items():
        path = path.replace(str(source), str(target))
    return replace(command, env={**command.env, command.path_variable: path})
