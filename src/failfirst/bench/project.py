"""Getting a benchmark task's code onto this machine, with the settings that run its tests.

The code comes from a release on PyPI, from a stored project with a planted bug, or from a container
image.
"""

import fcntl
import hashlib
import shlex
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import platformdirs

from failfirst.bench.project_copies import checkout_with_bug, describe_project_copy
from failfirst.bench.task import Release, Task
from failfirst.workspace import files


def prepare_project(task: Task, given: Mapping[str, Any]) -> tuple[Path, dict[str, Any]]:
    """Return the task's checkout, and the `given` settings plus those that its project needs. The
    checkout is built on first use, and then cached."""
    # With the network, an agent could download the release that has the real fix.
    settings = {**given, "allow_network": False}
    if task.release:
        return _from_release(task.release, settings)
    if planted := task.planted:
        folder, project_settings = describe_project_copy(planted.tree)
        home = _cached(
            planted.tree + planted.patch, lambda home: checkout_with_bug(planted, home / "repo")
        )
        return home / "repo" / folder, project_settings | settings
    from failfirst.workspace.images import export_project

    image = task.image or official_image(task.instance_id)
    home = _cached(image, lambda home: export_project(image, home / "repo"))
    return home / "repo", settings | {"sandbox": "container", "image": image}


def official_image(instance_id: str) -> str:
    """Return the name of SWE-bench's own container image for an instance."""
    return f"docker.io/swebench/sweb.eval.x86_64.{instance_id.replace('__', '_1776_').lower()}"


def _from_release(release: Release, settings: dict[str, Any]) -> tuple[Path, dict[str, Any]]:
    """Like `prepare_project`, for a release on PyPI. It gets a virtual environment of its own."""

    def build(home: Path) -> None:
        from failfirst.bench.release import build_release  # its client is slow to import

        build_release(release, home / "repo", home / "venv", settings.get("sandbox", "auto"))

    home = _cached(release.model_dump_json(include={"sha256", "python", "requirements"}), build)
    # PYTHONHASHSEED is left to failfirst, which varies it between runs of a new test to find out
    # whether the test is flaky. A single run has seed 0.
    env = {k: v for k, v in release.env.items() if v is not None and k != "PYTHONHASHSEED"}
    command = shlex.join(["python", *release.test_command]) if release.test_command else None
    return home / "repo", settings | {
        "python": str(home / "venv/bin/python"),
        "runner": release.runner,
        "test_command": command,
        "env": env,
    }


def _cached(key: str, build: Callable[[Path], object]) -> Path:
    """Return the cache folder for `key`. The first caller fills it with `build`, while others
    wait."""
    name = hashlib.sha256(key.encode()).hexdigest()[:20]
    home = platformdirs.user_cache_path("failfirst").resolve() / "projects" / name
    home.parent.mkdir(parents=True, exist_ok=True)
    # A venv cannot be moved, so it is built in place, and marked when whole.
    with home.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (home / "ready").exists():
            files.remove(home)
            home.mkdir()
            build(home)
            (home / "ready").touch()
    return home
