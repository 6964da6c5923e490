"""Starting a worker process for each of a benchmark's requests.

A request is one line of JSON on the worker's standard input, and its replies are lines on its
standard output. This file runs workers on this machine. `cluster.py` runs them on Ray.

A worker is a process that does one piece of a benchmark's work, such as writing the test for one
bug.
"""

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

SECONDS_TO_STOP = 10


class WorkerLost(Exception):
    """A worker died before it sent its response."""


class Executor(Protocol):
    """A way to run workers. `processors` is how many it can run at once."""

    processors: int

    def replies(self, request: bytes) -> Generator[bytes]:
        """Start a worker for the request, and yield the lines that it writes. Closing the generator
        stops the worker. Raises WorkerLost."""


class LocalExecutor:
    """The executor that runs workers on this machine."""

    processors = os.cpu_count() or 1

    def replies(self, request: bytes) -> Generator[bytes]:
        """Yield the lines that a worker writes for one request. Raises WorkerLost."""
        return run_worker(request, {})


def run_worker(request: bytes, variables: Mapping[str, str]) -> Generator[bytes]:
    """Start a worker with these extra environment variables, send it the request, and yield the
    lines that it writes. Raises WorkerLost if it exits with an error."""
    with tempfile.TemporaryFile() as error_file:
        # -P: the folder that the user happens to be in may hold a project's own modules.
        worker = subprocess.Popen(
            [sys.executable, "-P", "-m", "failfirst.bench.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=error_file,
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
            _stop_worker(worker)
        if worker.returncode:
            error_file.seek(0)
            error_output = error_file.read()[-1000:].decode(errors="replace")
            raise WorkerLost(
                f"The worker ended with code {worker.returncode}. {error_output}".strip()
            )


def _lines(worker: "subprocess.Popen[bytes]") -> Iterator[bytes]:
    """Yield a worker's lines as they arrive, checking in between whether the run was cancelled."""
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


def _stop_worker(worker: "subprocess.Popen[bytes]") -> None:
    """Close the worker's input, which tells it to stop, and kill it if it takes too long."""
    try:
        worker.communicate(timeout=SECONDS_TO_STOP)
    except subprocess.TimeoutExpired:
        os.killpg(worker.pid, signal.SIGKILL)
        worker.wait()
