"""A script that runs one command, and then ends every process that the command started.

It stands between failfirst and a command that has no process namespace of its own. Its standard
input closes when failfirst wants the command stopped, or when failfirst has itself been killed.
"""

import contextlib
import ctypes
import json
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

_PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> None:
    """Become the parent of daemons that our commands leave behind. Otherwise init would."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def parent_of(pid: int) -> int | None:
    """Return the id of a process's parent, or None if the process is gone."""
    try:
        status = Path(f"/proc/{pid}/stat").read_bytes()
        # The program's name comes first, in brackets, and may hold any character.
        return int(status.rpartition(b")")[2].split()[1])
    except (OSError, IndexError):
        return None


def all_processes() -> list[int]:
    """Return the id of every process on this machine. Without /proc, there are none."""
    return [int(folder.name) for folder in Path("/proc").glob("[0-9]*")]


def children() -> list[int]:
    """Return the id of each child of this process, adopted ones included."""
    return [pid for pid in all_processes() if parent_of(pid) == os.getpid()]


def supervise(child: "subprocess.Popen[bytes]") -> int:
    """Wait for `child`, which leads a process group, and then kill all that it started.

    Returns its exit code as a shell would report it.
    """

    def stop_when_asked() -> None:
        os.read(0, 1)
        _kill_group(child.pid)
        with contextlib.suppress(ProcessLookupError):
            os.kill(child.pid, signal.SIGKILL)

    threading.Thread(target=stop_when_asked, daemon=True).start()
    # Adopted daemons are waited for too: a test may be watching for one of them to disappear.
    ended, status = os.wait()
    while ended != child.pid:
        ended, status = os.wait()
    _kill_group(child.pid)
    _kill_orphans()
    code = os.waitstatus_to_exitcode(status)
    return code if code >= 0 else 128 - code


def _kill_group(leader: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def _kill_orphans() -> None:
    """Kill our children, whose own children then become ours, until none is left."""
    with contextlib.suppress(ChildProcessError):
        while True:
            os.waitpid(-1, os.WNOHANG)  # raises when there is no child
            orphans = children()
            for orphan in orphans:
                os.kill(orphan, signal.SIGKILL)
            for orphan in orphans:
                os.waitpid(orphan, 0)


def main() -> int:
    argv, env = json.loads(sys.argv[1])
    adopt_orphans()
    return supervise(subprocess.Popen(argv, env=env, stdin=subprocess.DEVNULL, process_group=0))


if __name__ == "__main__":
    sys.exit(main())
