"""One command under limits of time, memory and output."""

import contextlib
import os
import selectors
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from failfirst.workspace.parallel import check_cancelled

KEPT_BYTES = 64 * 1024
MAX_OUTPUT_BYTES = 256 * 2**20
MAX_FILE_BYTES = 2 * 2**30
POLL_SECONDS = 0.25


StopReason = Literal["time", "output", "request"]
"""Why failfirst ended a command. `time`: it ran too long. `output`: it printed too much. `request`:
the caller had seen enough, which is no fault of the command."""
ShouldStop = Callable[[], StopReason | None]


@dataclass(frozen=True)
class ProcessLimits:
    """How long a command may run, and how much memory each of its processes may use."""

    seconds: float
    memory_mb: int
    should_stop: ShouldStop | None = None
    """Asked a few times a second while the command runs."""


@dataclass(frozen=True)
class Finished:
    """How a command ended. `stopped` says why failfirst ended it, if it did."""

    exit_code: int
    output: str
    """Both streams. Of a long output, the start and the end."""
    stopped: StopReason | None = None
    seconds: float = field(default=0, compare=False)
    refusal: str | None = None
    """If the command failed for want of something that this sandbox cannot give, what that was.
    Such a failure says nothing about the code."""


def with_limits(argv: Sequence[str], cwd: Path, limits: ProcessLimits) -> list[str]:
    """Return a command that runs `argv` in `cwd`, with limits on memory and file size."""
    # The data limit counts memory that a process can write. The address-space limit would also
    # count what numerical libraries only reserve.
    caps = (f"-d {limits.memory_mb * 1024}", f"-f {MAX_FILE_BYTES // 512}", "-c 0")
    script = "".join(f"ulimit {cap} 2>/dev/null; " for cap in caps)
    # The shell enters the folder, so that one which a command removed is only a failed command.
    return ["/bin/sh", "-c", script + 'cd "$1" && shift && exec "$@"', "sh", str(cwd), *argv]


def start_helper(
    arguments: Sequence[str], pass_fds: Sequence[int] = ()
) -> "subprocess.Popen[bytes]":
    """Start failfirst's own Python with pipes for its input and output, and none of our keys."""
    return subprocess.Popen(
        [sys.executable, "-I", "-S", *arguments],
        # Some builds of Python find their own library only through this.
        env={name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        pass_fds=pass_fds,
        start_new_session=True,
    )


@contextlib.contextmanager
def temporary_process_group() -> Iterator[int]:
    """Give the id of a process group that is killed when the block ends, or when we are killed."""
    watch = ["/bin/sh", "-c", "read _; kill -s KILL -- -$$"]
    with subprocess.Popen(watch, env={}, stdin=subprocess.PIPE, process_group=0) as leader:
        try:
            yield leader.pid
        finally:
            os.killpg(leader.pid, signal.SIGKILL)


def _ends_soon(child: "subprocess.Popen[bytes]") -> bool:
    try:
        child.wait(POLL_SECONDS)
    except subprocess.TimeoutExpired:
        return False
    return True


def collect(
    child: "subprocess.Popen[bytes]",
    seconds: float,
    stop: Callable[[], None],
    should_stop: ShouldStop | None = None,
) -> Finished:
    """Read the child's output until it ends or reaches a limit.

    `stop` is called at the end in any case. It must end the child and all that the child started.
    """
    assert child.stdout is not None
    started = time.monotonic()
    deadline = started + seconds
    head, tail, size = b"", b"", 0
    stopped: StopReason | None = None
    try:
        with selectors.DefaultSelector() as selector:
            selector.register(child.stdout, selectors.EVENT_READ)
            while stopped is None:
                check_cancelled()
                if time.monotonic() > deadline:
                    stopped = "time"
                elif size > MAX_OUTPUT_BYTES:
                    stopped = "output"
                elif not selector.get_map():  # it has closed its output, but may run on
                    if _ends_soon(child):
                        break
                elif selector.select(min(deadline - time.monotonic(), POLL_SECONDS)):
                    chunk = os.read(child.stdout.fileno(), KEPT_BYTES)
                    if not chunk:
                        selector.unregister(child.stdout)
                    room = KEPT_BYTES - len(head)
                    head, tail = head + chunk[:room], (tail + chunk[room:])[-KEPT_BYTES:]
                    size += len(chunk)
                elif child.poll() is not None:
                    break
                if should_stop and not stopped and child.poll() is None:
                    stopped = should_stop()
    finally:
        with contextlib.suppress(ProcessLookupError):
            stop()
        child.wait()
        child.stdout.close()
    output = joined_output(head, tail, size)
    return Finished(child.returncode, output, stopped, time.monotonic() - started)


def joined_output(head: bytes, tail: bytes, size: int) -> str:
    """Join the start and the end of `size` bytes of output, saying how much is missing between."""
    cut = size - len(head) - len(tail)
    gap = f"\n[{cut:,} bytes of output left out]\n".encode() if cut else b""
    return (head + gap + tail).decode(errors="replace")
