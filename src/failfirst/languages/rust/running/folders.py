"""The files that the runner keeps in a workspace's temporary folder.

A workspace is a throwaway, sandboxed copy of the project. The folder holds cargo's build and the
commands' output.
"""

from dataclasses import dataclass
from pathlib import Path

from failfirst.languages.rust.manifests import joined
from failfirst.workspace import files
from failfirst.workspace.workspace import Workspace


@dataclass(frozen=True)
class WorkFolder:
    """One folder, which has different paths inside and outside the sandbox. It is not among the
    project's files, so no build output enters a patch."""

    ours: Path
    """Its path for failfirst."""
    theirs: Path
    """Its path for commands in the sandbox."""

    @classmethod
    def of(cls, workspace: Workspace) -> "WorkFolder":
        ours, theirs = workspace.hand_over("failfirst-cargo/.keep", b"")
        return cls(ours.parent, theirs.parent)

    def read(self, name: str) -> bytes:
        """Return what a command wrote to a file. Anything but a plain file counts as empty."""
        file = files.load(self.ours.parent, f"{self.ours.name}/{name}")
        return file.data if file and file.mode != files.LINK else b""

    def cleared(self, name: str) -> Path:
        """Delete a file or folder, and return its path for failfirst. No link is followed, since
        a test may have left one here."""
        return files.clear_way(self.ours.parent, f"{self.ours.name}/{name}")


def from_root(workspace: Workspace, *parts: str) -> str:
    """Join the parts of a path that a command gave. Returns it from the checkout's root if it is
    in the checkout, and otherwise absolute."""
    return joined(str(workspace.root), *parts).removeprefix(f"{workspace.root}/")
