"""Environments that --install builds. Each is made once, in failfirst's cache, and then reused.

A project's own tool does the installing (uv, npm, pnpm, go or cargo). It needs the network and the
user's registry settings, so it runs outside the sandbox, and never in the user's checkout.
"""

import hashlib
import os
import shutil
import subprocess
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import platformdirs

from failfirst.errors import SetupError
from failfirst.runs.disk import locked, writing_to
from failfirst.workspace import files
from failfirst.workspace.base import Base
from failfirst.workspace.files import Changes, File

_FINISHED = ".failfirst-finished"
_SHOWN_LINES = 15


def dependency_files(base: Base, paths: Iterable[str], patch: Changes) -> dict[str, File]:
    """Return those of `paths` that exist, as `patch` has them or else as the base does."""
    versions = {path: patch[path] if path in patch else base.read(path) for path in paths}
    return {path: file for path, file in versions.items() if file is not None}


def environment_folder(tool: str, version: str, inputs: Mapping[str, File]) -> Path:
    """Return where the environment for these lock files and manifests belongs. It may not exist."""
    digest = hashlib.sha256(version.encode())
    for path, file in sorted(inputs.items()):
        digest.update(os.fsencode(path) + b"\0" + hashlib.sha256(file.data).digest())
    return _cache_folder() / f"{tool}-{digest.hexdigest()[:16]}"


def is_installed(folder: Path) -> bool:
    """Return True if an earlier --install finished this environment, and note that it is in use."""
    if not (folder / _FINISHED).exists():
        return False
    os.utime(folder)
    return True


def install_once(folder: Path, install: Callable[[Path], None]) -> None:
    """Have `install` fill the empty `folder`, unless that has been done."""
    with writing_to(_cache_folder()):
        folder.mkdir(parents=True, exist_ok=True)
        with locked(folder, wait=True):
            if is_installed(folder):
                return
            for left_by_a_failure in folder.iterdir():
                files.remove(left_by_a_failure)
            install(folder)
            (folder / _FINISHED).touch()


def run_installer(argv: Sequence[str], cwd: Path, env: Mapping[str, str] | None = None) -> None:
    """Run a package manager, with `env` added to the user's variables. Raises SetupError."""
    if shutil.which(argv[0]) is None:
        raise SetupError(
            f"--install needs `{argv[0]}` for this project, and it is not on PATH.",
            "Install that program, or install the project's dependencies yourself.",
        )
    done = subprocess.run(
        argv,
        cwd=cwd,
        env={**os.environ, **(env or {})},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        check=False,
    )
    if done.returncode != 0:
        last_lines = done.stdout.decode(errors="replace").strip().splitlines()[-_SHOWN_LINES:]
        raise SetupError(
            "\n".join([f"`{' '.join(argv)}` failed:", *last_lines]),
            "Correct that, or install the project's dependencies yourself and leave out --install.",
        )


def installed_environments() -> list[Path]:
    """Return every environment in the cache. Each was last used at its modification time."""
    return sorted(_cache_folder().glob("*-*"))


def _cache_folder() -> Path:
    return platformdirs.user_cache_path("failfirst") / "environments"
