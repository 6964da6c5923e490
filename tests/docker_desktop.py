"""A stand-in for Docker Desktop on a Mac, which can go on serving a file that the host has deleted.

Real containers still run. After each reply from one, every path that it has mounted counts as
seen. If the host deletes, replaces or rewrites such a path, the next order to a container fails.
"""

import contextlib
import csv
import os

import pytest

from failfirst.workspace.running_container import RunningContainer


class StalePath(AssertionError):
    """On a Mac, the container could have found the old file here."""


@contextlib.contextmanager
def as_on_docker_desktop():
    start, send, receive = (
        RunningContainer.__init__,
        RunningContainer._send,
        RunningContainer._receive,
    )
    # By the host's folder, since Docker Desktop's cache outlives a container.
    seen = {}

    def start_and_note_mounts(self, image, argv, options, **others):
        mounts = (option.removeprefix("--mount=") for option in options if "--mount=" in option)
        self.sources = [row[1].removeprefix("source=") for row in csv.reader(mounts)]
        start(self, image, argv, options, **others)

    def check_and_send(self, order):
        for source in self.sources:
            now = _identities(source)
            stale = [path for path, old in seen.pop(source, {}).items() if now.get(path) != old]
            if stale:
                raise StalePath(f"The host changed what a container had seen: {stale}")
        send(self, order)

    def receive_and_note_files(self, *arguments):
        reply = receive(self, *arguments)
        if self._has_started and not isinstance(reply, str):  # a stopped command is still writing
            seen.update({source: _identities(source) for source in self.sources})
        return reply

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(RunningContainer, "__init__", start_and_note_mounts)
        patch.setattr(RunningContainer, "_send", check_and_send)
        patch.setattr(RunningContainer, "_receive", receive_and_note_files)
        yield


def _identities(top):
    """A new file can get a deleted one's inode number, but not its change time."""
    found = {}
    for folder, _, names in os.walk(top):
        found[folder] = os.lstat(folder).st_ino
        for name in names:
            with contextlib.suppress(PermissionError):
                info = os.lstat(os.path.join(folder, name))
                found[os.path.join(folder, name)] = info.st_ino, info.st_ctime_ns
    return found
