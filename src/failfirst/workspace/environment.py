"""What every command in a workspace is given. The language fills this in."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from failfirst.workspace.process import Limits

SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"


@dataclass(frozen=True)
class ImportPath:
    """The list of folders in which a program looks for the code that it imports."""

    variable: str
    """The environment variable that holds the list, such as NODE_PATH."""
    roots: Sequence[str] = ()
    """Folders of the view, which go before any value that the variable has."""
    last: Sequence[Path] = ()
    """Folders that go after that value."""

    def value(self, first: Sequence[Path], root: Path, given: str | None) -> str:
        """Return the variable's value for a view at `root`. `given` is its value so far."""
        entries = [*first, *(root / folder for folder in self.roots), given, *self.last]
        return os.pathsep.join(str(entry) for entry in entries if entry)


@dataclass(frozen=True)
class Environment:
    checkout: Path
    """The path at which the project's tools expect the checkout. A sandbox puts the view there."""
    limits: Limits
    readable: Sequence[Path] = ()
    """Paths to mount read-only, such as a toolchain and the installed dependencies."""
    inherited: Sequence[str] = ()
    """Shell patterns for the user's variables to pass on. No other gets in, so no key does."""
    defaults: Mapping[str, str] = field(default_factory=dict)
    """Variables that a single command's own replace."""
    overrides: Mapping[str, str] = field(default_factory=dict)
    """Variables that replace all others: the user's --env."""
    import_path: ImportPath | None = None

    def inherited_variables(self) -> dict[str, str]:
        """Return the time zone, and those of the user's variables that `inherited` names."""
        patterns = ("TZ", *self.inherited)
        return {
            name: value
            for name, value in os.environ.items()
            if any(fnmatchcase(name, pattern) for pattern in patterns)
        }
