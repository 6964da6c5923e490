"""What a sandbox is given: the folders to mount, and the command to run.

The view is a writable, throwaway version of the project's files. Commands work on the view in place
of the checkout, which is the user's own folder.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from failfirst.workspace.process import ProcessLimits
from failfirst.workspace.views import View


@dataclass(frozen=True)
class Mounts:
    """The folders that one workspace's commands can reach."""

    view: View
    checkout: Path
    """The path that the view stands in for."""
    tmp: Path
    """The command's temporary folder, as the host sees it."""
    readable: tuple[Path, ...]
    """Folders that commands may read, each at its own path. Only a container moves them."""


@dataclass(frozen=True)
class Command:
    """One command to run. `cwd` is a path as the command sees it, and `env` is all that it gets."""

    argv: Sequence[str]
    cwd: Path
    env: Mapping[str, str]
    limits: ProcessLimits
    path_variable: str | None = None
    """The variable in `env` that lists readable folders. A sandbox that moves them corrects it."""
