"""Deciding which of a Python project's tests have to run for a patch.

If the suite is slow and there is a *record* of which code each test uses, only the tests that the
patch can affect are selected. Otherwise all of them run, and this only puts the likeliest files
first. The *base* is the project before the patch.
"""

import re
from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import PurePosixPath

from failfirst.judge.edits import Edit, edits_of, is_prose
from failfirst.languages.python.files import PythonFiles
from failfirst.languages.python.parser import Parser
from failfirst.languages.python.ranking import NameRanking
from failfirst.languages.python.usage.record import Record
from failfirst.languages.python.usage.selection import RecordedSelection, select
from failfirst.languages.python.usage.store import FoundRecord, RecordStore
from failfirst.protocols import CannotSelect, Kind
from failfirst.settings import Settings
from failfirst.workspace.files import Changes

_RUNNER_SETTINGS = ["*.toml", "*.ini", "*.cfg"]


class PythonSelector:
    """Implements `protocols.TestSelector`."""

    def __init__(
        self,
        files: PythonFiles,
        parser: Parser,
        settings: Settings,
        ranking: NameRanking,
        store: RecordStore,
    ) -> None:
        self._files = files
        self._parser = parser
        self._settings = settings
        self._ranking = ranking
        self.store = store

    def rank(self, files: Collection[str], edits: Sequence[Edit]) -> list[str]:
        return self._ranking.rank(files, edits)

    def select(self, patch: Changes) -> RecordedSelection | None:
        """Return the tests that a patch can affect, or None if there is no record or the suite is
        quick. Raises CannotSelect, with the reason, if the record cannot be used for this patch."""
        record = self._current_record
        if isinstance(record, CannotSelect):
            raise record
        if record is None:
            return None
        edits = [self._parser.parsed(edit) for edit in edits_of(self._files.base, patch)]
        selection = select(self._files, edits, record)
        selection.require_worthwhile(selection.affected, 0)
        return selection

    def is_unread(self, patch: Changes) -> bool:
        """Return True if the patch changes only documentation that no test can read.

        That is so if no doctests are set up, the source does not name the files, and no test names
        the files, their folders or their suffixes.
        """
        if not all(map(is_prose, patch)) or "doctest" in (self._settings.test_command or ""):
            return False
        if None in patch.values():
            return False  # a test may follow a link to a deleted page
        base, layout = self._files.base, self._files.layout
        paths = [PurePosixPath(path) for path in patch]
        # pytest collects test*.txt unasked.
        if any(
            path.name.startswith("test") or layout.is_in_tests_folder(str(path)) for path in paths
        ):
            return False
        if any("doctest" in value for value in self._settings.env.values()):
            return False
        if base.grep({}, ["-E", "-edoctest|sybil|codeblock|markdown-docs"], _RUNNER_SETTINGS):
            return False
        names = {path.stem for path in paths}
        hints = {*(part for path in paths for part in path.parts[:-1]), *(p.suffix for p in paths)}
        for file, _, line in base.grep(
            {}, ["-F", *(f"-e{word}" for word in names | hints if word)], ["*.py"]
        ):
            is_source = layout.kind(file) is Kind.SOURCE
            if is_source and self._files.packages.module(file) is None:
                continue  # such as setup.py or docs/conf.py
            strings = " ".join(re.findall(r"""["'][^"'\s]+["']""", line))
            if any(word and word in strings for word in (names if is_source else names | hints)):
                return False
        return True

    def stored_record(self) -> Record | None:
        """Return the record as it is stored, which may be that of an earlier base."""
        found = self._found
        return found.record if isinstance(found, FoundRecord) else None

    @cached_property
    def _found(self) -> FoundRecord | CannotSelect | None:
        """The stored record, the reason why it is of no use, or None if there is none."""
        try:
            return self.store.find()
        except CannotSelect as reason:
            return reason

    @cached_property
    def _current_record(self) -> Record | CannotSelect | None:
        """The record of the base, or why it cannot be had. None if the suite is to run whole."""
        found = self._found
        if isinstance(found, CannotSelect):
            return CannotSelect(f"{found}. `failfirst record` makes a new one")
        if found is None or found.record.seconds < self._settings.quick_suite_time:
            return None
        try:
            return self.store.update(found)[0]
        except CannotSelect as reason:
            advice = "`failfirst record` makes a new one"
            return CannotSelect(
                f"the record is of an earlier base, and since then {reason}. {advice}"
            )
