"""Ordering test files by their nearness to a change. No test is ever left out.

When there is too little time for the whole suite, the first files are the ones that run. `base` is
the project's code without the patch.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from failfirst.judge.edits import Edit
from failfirst.protocols import SourceReader
from failfirst.workspace.base import Base
from failfirst.workspace.files import Changes


@dataclass(frozen=True)
class WholeSuiteSelector:
    """Implements `protocols.TestSelector` for runners that cannot record what a test uses."""

    base: Base
    source: SourceReader

    def rank(self, files: Collection[str], edits: Sequence[Edit]) -> list[str]:
        """Files that are named after a changed file come first, then those that mention the most
        changed names, and then those in a changed folder."""
        changed_names = {name for edit in edits for name in self.source.changed_names(edit)}
        changed_files = [PurePosixPath(edit.path) for edit in edits]

        def nearness(file: str) -> tuple[bool, int, bool]:
            path = PurePosixPath(file)
            words = re.findall(r"\w+", self.base.text(file))
            return (
                any(path.name.startswith(changed.stem) for changed in changed_files),
                len(changed_names.intersection(words)),
                any(path.parent == changed.parent for changed in changed_files),
            )

        return sorted(sorted(files), key=nearness, reverse=True)

    def select(self, patch: Changes) -> None:
        return None

    def is_unread(self, patch: Changes) -> bool:
        """A test may read any file, as a Rust doctest can come from the README."""
        return False
