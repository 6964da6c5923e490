"""Loading, making and updating a project's *record* of which code each test uses.

With a record, only the tests that a patch can affect need to run. It describes one *base*: the
project with no patch. Only runs on the base are ever recorded, so a patch cannot influence which
tests it is judged by. Raising CannotSelect means that the whole suite has to run.
"""

import contextlib
import hashlib
import os
import zipfile
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from failfirst.errors import SetupError
from failfirst.judge.outcomes import Results, file_of
from failfirst.judge.recording import Recording
from failfirst.judge.running.cached_runner import CachedRunner
from failfirst.judge.running.progress import SuiteProgress
from failfirst.judge.running.selected import run_affected
from failfirst.judge.running.table_filler import TableFiller
from failfirst.judge.running.watchers import HangWatcher
from failfirst.judge.table.runs import BASE, Purpose, Run, RunRequest, Tree
from failfirst.languages.python.edits import ParsedEdit
from failfirst.languages.python.files import PythonFiles
from failfirst.languages.python.parser import Parser
from failfirst.languages.python.usage.building import merged, record_of
from failfirst.languages.python.usage.record import DAMAGE, Record, StoredRecord, save
from failfirst.languages.python.usage.selection import select
from failfirst.protocols import CannotSelect
from failfirst.runs.events import Emit
from failfirst.workspace import files as on_disk
from failfirst.workspace.files import File
from failfirst.workspace.process import StopReason

_CODE = (".py", ".so", ".pyd")
_EVERYTHING = Recording(usage=True, state=True)


@dataclass(frozen=True)
class FoundRecord:
    """A stored record, and how the project has changed since it was made."""

    record: Record
    edits: Sequence[ParsedEdit]
    """From the recorded base to the present one."""


@dataclass(frozen=True)
class RecordStore:
    """The record file of one project in one environment."""

    file: Path
    """Its name stands for the project and its environment."""
    files: PythonFiles
    parser: Parser
    runner: CachedRunner
    timeout: float
    emit: Emit

    def find(self) -> FoundRecord | None:
        """Return the stored record, if there is one. Raises CannotSelect if it is of no use."""
        if not os.path.exists(self.file):
            return None
        try:
            with zipfile.ZipFile(self.file) as archive:
                stored = StoredRecord(archive)
                record = stored.record()
                edits = self._edits_since(stored, record)
        except DAMAGE as error:
            raise CannotSelect(f"the record {self.file} is damaged") from error
        for path, digest in record.libraries.items():
            if _digest(path) != digest:
                raise CannotSelect(f"{path} has changed since the record was made")
        with contextlib.suppress(OSError):
            self.file.touch()  # so that `runs prune` keeps it
        return FoundRecord(record, edits)

    def build(self) -> Record:
        """Run the whole suite on the base, and store its record. Raises SetupError."""
        self.emit("stage", name="record what each test uses")
        run = self._recorded_run(skip=())
        if problem := _problem(run):
            # A file that does not load is no obstacle, so it is not what to show.
            output = replace(run.results, errors=[]).trouble()
            raise SetupError(
                f"The suite cannot be recorded: {problem}.\n{output}",
                "Run `failfirst doctor`. If one test hangs or ends the process, leave it out of "
                "--test-command. `failfirst check` works without a record.",
            )
        return self._store(record_of(run, self.files.base.tree))

    def update(self, found: FoundRecord) -> tuple[Record, int]:
        """Record again the tests that the changes since the recorded base can affect.

        Returns the record, and how many tests ran for it. Raises CannotSelect if they are too many.
        """
        old, edits = found.record, found.edits
        if not edits:
            return old, 0
        selection = select(self.files, edits, old)
        selection.require_worthwhile(selection.affected, 0)
        self.emit("stage", name="bring the record up to date with the base")
        old_base = Tree.of({edit.path: edit.old for edit in edits})
        runs = run_affected(TableFiller(self.runner, self.timeout), selection, old_base, BASE)

        again = {*(runs.after.request.only or ()), *selection.neighbours}
        paths = {edit.path for edit in edits}
        unchanged = [name for name in old.tests if name not in again and file_of(name) not in paths]
        run = self._recorded_run(skip=unchanged)
        if problem := _problem(run):
            raise CannotSelect(problem)
        new = record_of(run, self.files.base.tree)
        record = self._store(merged(old, new, edits, run.results.collected))
        return record, sum(test.cases for test in new.tests.values())

    def _recorded_run(self, skip: Collection[str]) -> Run:
        """Run the suite on the base, except the tests in `skip`, and record usage and state."""
        request = RunRequest(Purpose.IN_ORDER, skip=frozenset(skip), recording=_EVERYTHING)
        hang, progress = HangWatcher({}, self.timeout), SuiteProgress(self.emit)

        def watch(results: Results) -> StopReason | None:
            if not skip:
                progress.report(len(results.outcomes), len(results.collected))
            return hang(results)

        return self.runner.run(BASE, request, watch)

    def _store(self, record: Record) -> Record:
        """Add the digests of the libraries to the record, save it with the base's files, and return
        it."""
        used = {unit.file for unit in record.usage.units}
        record.libraries = {path: _digest(path) for path in sorted(used) if _is_library(path)}
        paths = self._paths(used)
        contents = ((path, self._read(path)) for path in sorted(paths))
        save(self.file, record, ((path, file) for path, file in contents if file))
        return record

    def _edits_since(self, stored: StoredRecord, record: Record) -> list[ParsedEdit]:
        """Return an edit for each file that differs between the recorded base and the present
        one."""
        base, entries = self.files.base, stored.entries()
        paths = {*entries, *self._paths(unit.file for unit in record.usage.units)}
        if record.tree == base.tree:
            paths -= base.paths
        edits = []
        for path in sorted(paths):
            old = stored.read(entries[path]) if path in entries else None
            if old != (new := self._read(path)):
                edits.append(ParsedEdit(path, old, new, self.parser.parse))
        return edits

    def _paths(self, used: Iterable[str]) -> set[str]:
        """Return the base's files, with those of its ignored files that can matter to a test."""
        base = self.files.base
        code = (path for path in base.products if path.endswith(_CODE))
        return {*base.paths, *code, *base.products.intersection(used)}

    def _read(self, path: str) -> File | None:
        """Return a file of the present base, even one that git ignores, or None."""
        return on_disk.load(self.files.base.folder, path)


def _problem(run: Run) -> str | None:
    """Return why a run cannot be made into a record, or None if it can."""
    results = run.results
    if results.unfinished_test:
        return f"{results.unfinished_test.id} did not end"
    if results.process.stopped or not results.collection_ended or not results.ended_normally:
        return "it did not run to its end"
    if not results.state.is_whole:
        return "the state of its modules cannot be read"
    if results.usage is None:
        return "something overwrote the recording"
    return None


def _is_library(path: str) -> bool:
    """Return True for a module outside the project, unless a test wrote it to a temporary
    folder."""
    return os.path.isabs(path) and path.endswith(".py") and "/failfirst-" not in path


def _digest(path: str) -> str:
    """Return a short hash of a file, or an empty string if it cannot be read."""
    try:
        return hashlib.sha256(Path(path).read_bytes()).hexdigest()[:16]
    except OSError:
        return ""
