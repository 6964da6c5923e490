"""What a sandbox is given: the folders to mount, and the command to run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from failfirst.workspace.process import Limits
from failfirst.workspace.views import View


@dataclass(frozen=True)
class Mounts:
    view: View
    checkout: Path
    """The path that the view stands in for."""
    tmp: Path
    """The command's temporary folder, as the host sees it."""
    readable: tuple[Path, ...]
    """Mounted read-only, each at its own path. A container moves them."""


@dataclass(frozen=True)
class Command:
    argv: Sequence[str]
    cwd: Path
    env: Mapping[str, str]
    limits: Limits
    path_variable: str | None = None
    """The variable in `env` that lists readable folders. A sandbox that moves them corrects it."""
