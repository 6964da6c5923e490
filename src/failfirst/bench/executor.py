"""Where requests run. Each gets a process of its own, here or on a node of a cluster."""

import contextlib
import os
import selectors
import signal
import subprocess
import sys
import tempfile
from collections.abc import Generator, Iterator, Mapping
from typing import Protocol

from failfirst.workspace.parallel import check_cancelled

SECONDS_TO_WIND_UP = 10


class WorkerLost(Exception):
    """It ended with no response."""


class Executor(Protocol):
    processors: int

    def replies(self, request: bytes) -> Generator[bytes]:
        """The worker's lines. Closing it stops the worker. Raises WorkerLost."""


class Local:
    processors = os.cpu_count() or 1

    def replies(self, request: bytes) -> Generator[bytes]:
        return run_worker(request, {})


def run_worker(request: bytes, variables: Mapping[str, str]) -> Generator[bytes]:
    with tempfile.TemporaryFile() as complaints:
        # -P: the folder that the user happens to be in may hold a project's own modules.
        worker = subprocess.Popen(
            [sys.executable, "-P", "-m", "failfirst.bench.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=complaints,
            env={**os.environ, **variables},
            start_new_session=True,
        )
        assert worker.stdin is not None
        try:
            with contextlib.suppress(BrokenPipeError):
                worker.stdin.write(request + b"\n")
                worker.stdin.flush()
            yield from _lines(worker)
        finally:
            _wind_up(worker)
        if worker.returncode:
            complaints.seek(0)
            said = complaints.read()[-1000:].decode(errors="replace")
            raise WorkerLost(f"The worker ended with code {worker.returncode}. {said}".strip())


def _lines(worker: "subprocess.Popen[bytes]") -> Iterator[bytes]:
    assert worker.stdout is not None
    pending = bytearray()
    with selectors.DefaultSelector() as selector:
        selector.register(worker.stdout, selectors.EVENT_READ)
        while True:
            check_cancelled()
            if not selector.select(0.25):
                continue
            if not (chunk := os.read(worker.stdout.fileno(), 2**20)):
                return
            pending += chunk
            if b"\n" in chunk:
                *lines, pending = pending.split(b"\n")
                # Not a `map`: Ray sends values into the generator, and only another can take them.
                yield from (bytes(line) for line in lines)


def _wind_up(worker: "subprocess.Popen[bytes]") -> None:
    """A worker stops when its input closes, and so also when this process is killed."""
    try:
        worker.communicate(timeout=SECONDS_TO_WIND_UP)
    except subprocess.TimeoutExpired:
        os.killpg(worker.pid, signal.SIGKILL)
        worker.wait()
