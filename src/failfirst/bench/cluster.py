"""Running a benchmark's workers on Ray, for `--executor ray`.

It uses the cluster at RAY_ADDRESS, or starts a local one that lasts as long as the run.

A worker is a process that does one piece of a benchmark's work, such as writing the test for one
bug. The driver is the `failfirst bench` process that sends it its request.
"""

import contextlib
import os
import site
from collections.abc import Generator, Iterator, Mapping
from pathlib import Path
from typing import Any

from failfirst.bench.executor import WorkerLost, run_worker
from failfirst.errors import SetupError
from failfirst.workspace.parallel import check_cancelled
from failfirst.workspace.scratch import scratch_folder

_QUIET = {"log_to_driver": False, "logging_level": "error"}


class Cluster:
    """An `Executor` that runs each worker as a Ray task, with `variables` added to its
    environment."""

    def __init__(self, ray: Any, variables: Mapping[str, str]) -> None:
        self._ray, self._environment_set = ray, variables
        # Ray's own retries would spend money that the driver never hears of.
        self._remote = ray.remote(num_cpus=1, max_retries=0)(run_worker)
        self.processors = max(1, int(ray.cluster_resources().get("CPU", 1)))

    def replies(self, request: bytes) -> Generator[bytes]:
        """Yield the lines that a worker writes for one request. Raises WorkerLost."""
        ray, lines = self._ray, self._remote.remote(request, self._environment_set)
        try:
            while True:
                check_cancelled()
                if ray.wait([lines], timeout=0.25)[0]:
                    if (line := next(lines, None)) is None:
                        return
                    yield ray.get(line)
        except ray.exceptions.RayError as error:
            cause = getattr(error, "cause", None) or error
            raise WorkerLost(f"Ray lost the worker: {str(cause)[:500]}") from error
        finally:
            ray.cancel(lines)


@contextlib.contextmanager
def connected() -> Iterator[Cluster]:
    """Connect to Ray or start it, and disconnect when the block ends. Raises SetupError."""
    address = os.environ.get("RAY_ADDRESS", "local")
    is_local = address in ("", "local")
    with scratch_folder() as home:
        restored = {"HOME": str(Path.home())} if is_local else {}
        with _environment_set(private_start(home) if is_local else {}):
            ray = _start("local" if is_local else address)
        try:
            yield Cluster(ray, restored)
        finally:
            ray.shutdown()


def private_start(home: Path) -> dict[str, str]:
    """Prepare `home`, and return environment variables with which a local Ray contacts no other
    machine."""
    # Even with statistics off, Ray asks the clouds' metadata servers unless this file is at home.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    return {
        "HOME": str(home),
        "PYTHONUSERBASE": site.getuserbase(),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    }


def _start(address: str) -> Any:
    """Import and initialise Ray, and return its module. Raises SetupError."""
    try:
        import ray
    except ImportError as error:
        raise SetupError(
            "--executor ray needs an extra.", "Install it: pip install 'failfirst[ray]'"
        ) from error
    options: dict[str, Any] = {"include_dashboard": False} if address == "local" else {}
    try:
        ray.init(address, **options, **_QUIET)
    except Exception as error:  # Ray has no one class for these
        raise SetupError(
            f"Cannot use Ray at {address}: {str(error)[:500]}",
            "Check RAY_ADDRESS, or unset it to have a local Ray started.",
        ) from error
    return ray


@contextlib.contextmanager
def _environment_set(values: Mapping[str, str]) -> Iterator[None]:
    """Set environment variables until the block ends."""
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            del os.environ[name]
        os.environ.update(before)
