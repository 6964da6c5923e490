"""Finding the user's Go, and the variables with which it works in a sandbox."""

import json
import os
import re
import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from failfirst.errors import SetupError
from failfirst.workspace.environment import SYSTEM_PATH

_OLDEST_MINOR_VERSION = 21
_BUILD_SETTINGS = ("GOFLAGS", "GOEXPERIMENT", "CGO_ENABLED", "CGO_CFLAGS", "CGO_LDFLAGS")


@dataclass(frozen=True)
class GoInstallation:
    root: Path
    version: str
    module_cache: Path
    """The user's own. It is only ever read."""
    proxy: str
    """The user's GOPROXY, for --install."""
    variables: Mapping[str, str]
    """The user's settings that change what is built."""

    @property
    def program(self) -> Path:
        return self.root / "bin" / "go"

    @property
    def folders(self) -> list[Path]:
        """What Go has to read. Debian keeps parts of it elsewhere, behind links."""
        parts = (self.root / name for name in ("bin", "lib", "pkg", "src"))
        return [self.root, *(part.resolve() for part in parts if part.is_symlink())]


def find_installation(project: Path) -> GoInstallation:
    """Return the Go that the user's `go` would use in the folder `project`. Raises SetupError."""
    program = shutil.which("go")
    if program is None:
        raise SetupError(
            "This is a Go project, and `go` is not on PATH.",
            f"Install Go 1.{_OLDEST_MINOR_VERSION} or later.",
        )
    # A go.mod may ask for a newer Go, which counts only if it has been downloaded already.
    done = _go_env(program, project, {"GOPROXY": "off"})
    local = _go_env(program, Path("/"), {"GOTOOLCHAIN": "local"})
    if local.returncode != 0:
        raise SetupError(f"`{program} env` failed: {local.stderr.strip()}", "Repair that Go.")
    users = json.loads(local.stdout)
    chosen = json.loads(done.stdout) if done.returncode == 0 else users
    version = chosen.get("GOVERSION", "a Go before 1.16")
    minor = re.search(r"go1\.(\d+)", version)
    if minor is None or int(minor[1]) < _OLDEST_MINOR_VERSION:
        raise SetupError(
            f"{program} is {version}, and failfirst needs Go 1.{_OLDEST_MINOR_VERSION} or later.",
            "Put a newer `go` first on PATH.",
        )
    variables = {name: users[name] for name in _BUILD_SETTINGS if users.get(name)}
    return GoInstallation(
        root=Path(chosen["GOROOT"]).resolve(),
        version=version.removeprefix("go"),
        module_cache=Path(users["GOMODCACHE"]).resolve(),
        proxy=users["GOPROXY"],
        variables=variables | _c_compiler(users["CC"]),
    )


def _go_env(program: str, cwd: Path, env: Mapping[str, str]) -> "subprocess.CompletedProcess[str]":
    return subprocess.run(
        [program, "env", "-json"],
        cwd=cwd,
        env={**os.environ, **env},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )


def _c_compiler(preferred: str) -> dict[str, str]:
    """Name a C compiler that a sandbox can see, or turn cgo off. Even `net` needs one or the other,
    and conda's Go names a compiler that may not be installed."""
    for name in (preferred, "gcc", "clang"):
        if "/" not in name and shutil.which(name, path=SYSTEM_PATH):
            return {"CC": name}
    return {"CGO_ENABLED": "0"}
