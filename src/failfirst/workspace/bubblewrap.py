"""The bubblewrap sandbox: an allow-list of mounts, no network, and a process tree of its own.

Commands run in a view: a writable version of the project's files, which is an overlay mount where
the kernel allows one, and otherwise a copy. `protocols.Sandbox` documents the methods.
"""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from failfirst.errors import SetupError
from failfirst.workspace import files
from failfirst.workspace.process import (
    Finished,
    ProcessLimits,
    collect,
    temporary_process_group,
    with_limits,
)
from failfirst.workspace.sandbox import Command, Mounts
from failfirst.workspace.system_paths import SYSTEM_FOLDERS, system_settings
from failfirst.workspace.views import CopyView, OverlayView, View


class Bubblewrap:
    """Implements `protocols.Sandbox`. The view is mounted over the checkout's own path."""

    name = "bubblewrap"
    confines = True
    limitations: tuple[str, ...] = ()

    def __init__(self, program: str, *, overlay: bool, network: bool) -> None:
        self._program, self._overlay, self._network = program, overlay, network
        self.has_own_ports = not network
        reach = "network allowed" if network else "no network"
        self.description = f"bubblewrap ({'overlay' if overlay else 'copy'}, {reach})"

    @classmethod
    def detect(cls, scratch: Path, *, network: bool) -> "Bubblewrap":
        """Return the sandbox once a trial command has shown that it works, or raise SetupError.

        The kernel or AppArmor can forbid it. If only an overlay fails, views are copies.
        """
        program = shutil.which("bwrap")
        if program is None:
            install = "Install bubblewrap: `sudo apt install bubblewrap`, or the same with dnf."
            remedy = install if sys.platform == "linux" else "bubblewrap needs Linux."
            raise SetupError("bwrap is not on PATH.", remedy)
        if _overlay_works(cls(program, overlay=True, network=network), scratch / "trial"):
            return cls(program, overlay=True, network=network)
        copying = cls(program, overlay=False, network=network)
        done = _run_trial([*copying._common_arguments, "true"])
        if done.returncode:
            complaint = done.stderr.decode(errors="replace").strip().removesuffix(".")
            raise SetupError(
                f"bubblewrap does not work: {complaint}.",
                "bubblewrap needs user namespaces. On Ubuntu 24.04, allow them with `sudo sysctl "
                "kernel.apparmor_restrict_unprivileged_userns=0` or an AppArmor profile for bwrap; "
                "in Docker, run the container with --privileged.",
            )
        return copying

    def view(self, base: Path, home: Path) -> View:
        return OverlayView(base, home) if self._overlay else CopyView(base, home)

    def host_tmp(self, home: Path) -> Path:
        return home / "tmp"

    def root(self, mounts: Mounts) -> Path:
        # An import path has no way to spell a colon.
        return Path("/checkout") if os.pathsep in str(mounts.checkout) else mounts.checkout

    def tmp(self, mounts: Mounts) -> Path:
        return Path("/tmp")

    def run(self, mounts: Mounts, command: Command) -> Finished:
        root = self.root(mounts)
        argv = [*self._common_arguments, "--bind", str(mounts.tmp), "/tmp"]
        inside = [path for path in mounts.readable if path.is_relative_to(root)]
        argv += _mount_read_only([path for path in mounts.readable if path not in inside])
        argv += [*_mount_view(mounts.view, root), *_mount_read_only(inside), "--remount-ro", "/"]
        # Set inside, so that LD_PRELOAD and the like never apply to bwrap itself.
        argv += [word for pair in command.env.items() for word in ("--setenv", *pair)]
        script = with_limits(command.argv, command.cwd, command.limits)
        return _run_until_all_ended(argv, script, command.limits)

    def remove(self, mounts: Mounts, paths: Sequence[Path]) -> None:
        files.remove_all(paths)

    def close(self) -> None:
        pass

    @cached_property
    def _common_arguments(self) -> list[str]:
        """The start of every bwrap command: new namespaces, and the system's folders read-only."""
        argv = [self._program, "--unshare-all", "--unshare-user", "--cap-drop", "ALL"]
        argv += ["--die-with-parent", "--new-session", "--proc", "/proc", "--dev", "/dev"]
        if os.geteuid() == 0:
            # Root owns the kernel's settings even with no capability.
            argv += ["--remount-ro", "/proc"]
        if self._network:
            argv += ["--share-net", "--ro-bind-try", "/etc/resolv.conf", "/etc/resolv.conf"]
        for path in SYSTEM_FOLDERS:
            link = os.path.islink(path)
            argv += (
                ["--symlink", os.readlink(path), path] if link else ["--ro-bind-try", path, path]
            )
        for path in system_settings():
            argv += ["--ro-bind-try", path, path]
        if _in_system(Path.home()):
            argv += ["--tmpfs", str(Path.home())]
        return argv


def _run_until_all_ended(bwrap: list[str], argv: list[str], limits: ProcessLimits) -> Finished:
    """Run `argv` under the `bwrap` command line, and return once all of its processes are gone."""
    # If failfirst is killed, the sandbox must die too. --die-with-parent works only once bwrap has
    # built the sandbox, and until then the temporary process group does that job. So this script
    # writes a newline from inside the sandbox, and starts the command only after our reply.
    first = 'echo >&0 && read _ && exec </dev/null && "$@"; exit $?'
    # With --as-pid-1 our shell is process 1, and bwrap waits for it. bwrap would not wait for the
    # process 1 that it otherwise supplies.
    argv = ["--as-pid-1", "--", "/bin/sh", "-c", first, "sh", *argv]
    ours, theirs = socket.socketpair()
    with ours, ours.makefile("rb") as status, temporary_process_group() as group:
        with theirs:
            child = subprocess.Popen(
                [*bwrap, "--json-status-fd", str(theirs.fileno()), *argv],
                env={},
                stdin=theirs.fileno(),
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=[theirs.fileno()],
                process_group=group,
            )
        started = status.readline()
        if status.readline() == b"\n":
            ours.sendall(b"\n")

        def stop() -> None:
            if started and child.poll() is None:
                os.kill(json.loads(started)["child-pid"], signal.SIGKILL)

        finished = collect(child, limits.seconds, stop, limits.should_stop)
        # bwrap reports an exit code only for a command that it managed to start.
        if finished.stopped is None and b"exit-code" not in status.read():
            raise SetupError(
                f"The sandbox did not start: {finished.output.strip()[-500:]}",
                "Run `failfirst doctor` to check the set-up.",
            )
    return finished


def _run_trial(argv: list[str]) -> "subprocess.CompletedProcess[bytes]":
    with temporary_process_group() as group:
        return subprocess.run(argv, capture_output=True, process_group=group, check=False)


def _mount_view(view: View, target: Path) -> list[str]:
    """Return bwrap's arguments that mount the view at `target`."""
    if isinstance(view, OverlayView):
        layers = [str(view.base), "--overlay", str(view.folder), str(view.work)]
        return ["--overlay-src", *layers, str(target)]
    return ["--bind", str(view.folder), str(target)]


def _mount_read_only(paths: list[Path]) -> list[str]:
    """Return bwrap's arguments that mount these paths, less those that are visible already."""
    outermost = [p for p in paths if not any(other in p.parents for other in paths)]
    needed = [p for p in outermost if not _in_system(p) or p.is_relative_to(Path.home())]
    return [word for path in needed for word in ("--ro-bind-try", str(path), str(path))]


def _in_system(path: Path) -> bool:
    return any(path.is_relative_to(folder) for folder in SYSTEM_FOLDERS)


def _overlay_works(sandbox: Bubblewrap, home: Path) -> bool:
    """Try an overlay in the new folder `home`. Returns True if deleting files works in it."""
    (home / "base/folder").mkdir(parents=True)
    for name in ("ours", "folder/theirs"):
        (home / "base" / name).touch()
    try:
        view = OverlayView(home / "base", home)
        view.write("ours", None)
        script = "cd /view && test ! -e ours && rm -r folder && mkdir folder"
        argv = [
            *sandbox._common_arguments,
            *_mount_view(view, Path("/view")),
            "/bin/sh",
            "-c",
            script,
        ]
        return _run_trial(argv).returncode == 0 and view.read("folder/theirs") is None
    except OSError:
        return False
    finally:
        files.remove(home)
