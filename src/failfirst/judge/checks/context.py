"""What the judge gives to each check: the patch, the outcome table, and a way to run more tests.

A check is one function that looks for one kind of problem with a patch. The outcome table has a row
for each test, and a column for each tree: a version of the project's files, such as the base (the
code without the patch) or the base plus the new tests.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from failfirst.judge.edits import Edit
from failfirst.judge.evidence import FixAuthor
from failfirst.judge.running.table_filler import TableFiller
from failfirst.judge.table.comparison import Comparison
from failfirst.protocols import Language, SplitPatch
from failfirst.workspace.base import Base
from failfirst.workspace.files import Changes


@dataclass(frozen=True)
class PatchUnderTest:
    """The patch that is being judged, whole and taken apart."""

    whole: Changes
    parts: SplitPatch
    source_edits: Sequence[Edit]
    """The changed source files, each as the patch leaves it, less those that nothing loads."""
    test_edits: Sequence[Edit]
    """The changed tests, helpers and runner settings."""
    author: FixAuthor


@dataclass(frozen=True)
class CheckContext:
    """The one argument of a check."""

    patch: PatchUnderTest
    comparison: Comparison
    """The outcome table, and the trees that are its columns."""
    base: Base
    language: Language
    runs: TableFiller
    """For asking for more runs."""
    has_time_limit: bool
    """Whether the user has accepted, with --regression-time, that not every test will run."""

    def source_file_names(self) -> str:
        """Name the changed source, for a finding that cannot be put down to one file."""
        paths = [edit.path for edit in self.patch.source_edits]
        code = [path for path in paths if self.language.source.is_code(path)]
        return ", ".join((code or paths)[:5])
