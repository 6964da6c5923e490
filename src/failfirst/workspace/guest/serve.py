"""A script: a container's first process, which carries out an order for each line of JSON it reads.

An order is a command to run, or a list of files to delete. The reply is one line of JSON.

Its standard input closes when failfirst is done, or has been killed. It then exits, and the kernel
ends everything else in the container.
"""

import contextlib
import ctypes
import json
import os
import select
import shutil
import signal
import stat
import subprocess
import sys
import time
from typing import Any, Dict, List, Optional

_PR_SET_DUMPABLE = 4
# File systems that show the kernel's state and hold no files that a command left behind.
_VIEWS_OF_THE_KERNEL = ("proc", "sysfs", "cgroup", "cgroup2", "devpts")
# Files below /proc that show state which one command could leave for the next.
_SHARED = ("sysvipc/shm", "sysvipc/sem", "sysvipc/msg", "self/limits", "self/oom_score_adj")
_LINGERING_PORTS = ("net/tcp", "net/tcp6")


class _Output:
    """Keeps the first and the last `kept` bytes that come through a pipe."""

    def __init__(self, pipe: int, kept: int) -> None:
        self.pipe, self._kept = pipe, kept
        self.head, self.tail, self.size, self.is_open = b"", b"", 0, True

    def read(self) -> None:
        chunk = os.read(self.pipe, self._kept)
        room = self._kept - len(self.head)
        self.head += chunk[:room]
        self.tail = (self.tail + chunk[room:])[-self._kept :]
        self.size += len(chunk)
        self.is_open = bool(chunk)


def _run(order: Dict[str, Any], wakeup: int) -> Dict[str, Any]:
    """Run a command, and kill what it leaves running. `wakeup` is readable when a child ends."""
    started = time.monotonic()
    try:
        child = subprocess.Popen(
            [word.encode("latin-1") for word in order["argv"]],
            env={k.encode("latin-1"): v.encode("latin-1") for k, v in order["env"].items()},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    except OSError as error:
        return {"errno": error.errno}
    assert child.stdout is not None
    output = _Output(child.stdout.fileno(), order["kept_bytes"])
    stopped: Optional[str] = None
    while child.returncode is None and stopped is None:
        left = started + order["seconds"] - time.monotonic()
        if left <= 0 or output.size > order["max_bytes"]:
            stopped = "time" if left <= 0 else "output"
            continue
        watched = [0, wakeup, output.pipe] if output.is_open else [0, wakeup]
        ready = select.select(watched, [], [], left)[0]
        if 0 in ready:
            os._exit(0)
        if output.pipe in ready:
            output.read()
        if wakeup in ready:
            os.read(wakeup, 4096)
            _reap(child, os.WNOHANG)
    with contextlib.suppress(ProcessLookupError):
        os.kill(-1, signal.SIGKILL)
    _reap(child, 0)
    while output.is_open and select.select([output.pipe], [], [], 0)[0]:
        output.read()
    child.stdout.close()
    return {
        "exit_code": child.returncode,
        "head": output.head.decode("latin-1"),
        "tail": output.tail.decode("latin-1"),
        "size": output.size,
        "stopped": stopped,
        "seconds": time.monotonic() - started,
    }


def _reap(child: "subprocess.Popen[bytes]", options: int) -> None:
    """Collect the processes that have ended, and note the exit code if `child` is among them."""
    with contextlib.suppress(ChildProcessError):
        for pid, status in iter(lambda: os.waitpid(-1, options), (0, 0)):
            if pid == child.pid:
                killed = os.WIFSIGNALED(status)
                child.returncode = 128 + os.WTERMSIG(status) if killed else os.WEXITSTATUS(status)


def _remove_all(paths: List[str]) -> Dict[str, Any]:
    try:
        for path in paths:
            _remove(path.encode("latin-1"))
    except OSError as error:
        return {"errno": error.errno}
    return {}


def _remove(path: bytes) -> None:
    """Delete a file or a folder, even one that a test left without permissions."""
    if not os.path.lexists(path):
        return
    if not os.access(os.path.dirname(path), os.W_OK):
        os.chmod(os.path.dirname(path), 0o755)
    if os.path.islink(path) or not os.path.isdir(path):
        os.unlink(path)
        return
    os.chmod(path, 0o700)
    for folder, children, _ in os.walk(path):
        for child in children:
            if not os.path.islink(os.path.join(folder, child)):
                os.chmod(os.path.join(folder, child), 0o700)
    shutil.rmtree(path)


def _shared_state(workspace: List[str], own_network: bool) -> List[object]:
    """Return a snapshot of what a command could change outside the `workspace` folders.

    If the snapshot differs after a command, the reply has `is_clean` false, and failfirst starts a
    new container for the next command.
    """
    found: List[object] = [os.nice(0), os.sched_getaffinity(0), os.sched_getscheduler(0)]
    names = _SHARED + _LINGERING_PORTS if own_network else _SHARED
    for name in names:
        with contextlib.suppress(OSError), open("/proc/" + name, "rb") as file:
            found.append(file.read())
    with open("/proc/mounts", "rb") as file:
        mounts = [os.fsdecode(line).split() for line in file]
    for _, escaped, kind, options, *_ in mounts:
        top = escaped.replace("\\040", " ")
        if options.startswith("rw") and kind not in _VIEWS_OF_THE_KERNEL and top not in workspace:
            below = [
                os.path.join(folder, name)
                for folder, subfolders, files in os.walk(top)
                for name in subfolders + files
            ]
            found += [_stamp(path) for path in sorted([top, *below])]
    return found


def _stamp(path: str) -> object:
    """Return facts about a file that differ once it has been changed."""
    try:
        info = os.lstat(path)
    except OSError:
        return path
    return path, info.st_mode, stat.S_ISREG(info.st_mode) and info.st_ctime_ns


def _answer(reply: Dict[str, Any]) -> None:
    print(json.dumps(reply), flush=True)


def main() -> None:
    if os.getpid() != 1:  # kill(-1) would reach processes that are not this container's
        sys.exit("The engine gave the container no process namespace of its own.")
    # No command can trace this process, reach its pipes, or end it with a signal.
    ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    wakeup, waker = os.pipe()
    os.set_blocking(waker, False)
    # The handler does nothing, but Python writes to the wakeup pipe only for a handled signal.
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(waker)
    workspace, own_network = json.loads(sys.argv[1])
    clean = _shared_state(workspace, own_network)
    _answer({})
    for line in sys.stdin.buffer:
        order = json.loads(line.decode())
        if "remove" in order:
            _answer(_remove_all(order["remove"]))
        else:
            reply = _run(order, wakeup)
            _answer({**reply, "is_clean": _shared_state(workspace, own_network) == clean})


if __name__ == "__main__":
    main()
