"""The variables, limits and readable folders that every test command gets.

Each language builds one `Environment`, and `Workspace.run` applies it. A workspace is a throwaway
copy of the project, and "the view" is that copy as a sandboxed command sees it.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from failfirst.workspace.process import ProcessLimits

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
        """Return the variable's full value. The order is: the `first` folders, `roots` below the
        project's copy at `root`, the variable's `given` value so far, and then `last`."""
        entries = [*first, *(root / folder for folder in self.roots), given, *self.last]
        return os.pathsep.join(str(entry) for entry in entries if entry)


@dataclass(frozen=True)
class Environment:
    checkout: Path
    """The path at which the project's tools expect the checkout. A sandbox puts the view there."""
    limits: ProcessLimits
    readable: Sequence[Path] = ()
    """Paths to mount read-only, such as a toolchain and the installed dependencies."""
    inherited: Sequence[str] = ()
    """Shell patterns for the user's variables to pass on. The rest, API keys included, stay out."""
    defaults: Mapping[str, str] = field(default_factory=dict)
    """Variables that apply unless a command sets the same name itself."""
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
