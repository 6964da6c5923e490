"""Writes a run's folder as the work goes on, and reads it back.

The folder holds `run.json` (the record), `events.jsonl` (the log) and patches. It can be read
however the run ends.

It may be an `--out` that also holds the user's own files. So a run replaces or removes a file only
if it wrote those very bytes. Any other file that is in the way moves to `earlier-N`, with a note.
"""

import contextlib
import hashlib
import itertools
import json
import os
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from types import TracebackType
from typing import Generic, Self, TypeVar, cast

from pydantic import ValidationError

from failfirst.errors import FailfirstError, InputError
from failfirst.runs.catalogue import default_parent, new_folder, remember
from failfirst.runs.disk import DiskFull, is_disk_full_error, locked, write_whole, writing_to
from failfirst.runs.events import Emit, EventLogFile, discard
from failfirst.runs.record import (
    FORMAT,
    CodeRecord,
    FixRecord,
    RunRecord,
    Spend,
    TrainRecord,
    record_type,
    with_every_field,
)

RECORD, EVENTS, TEST_PATCH = "run.json", "events.jsonl", "test.patch"
# A model's unfinished test, and the test that was made from the bug report's own code.
DRAFT_PATCH, MODEL_FREE_PATCH = "draft.patch", "model-free.patch"
# The best fix so far, and the edits of an unfinished attempt at a fix.
FIX_PATCH, FIX_DRAFT = "fix.patch", "fix-draft.patch"
# The patch that `check` judged, and a test that the fix's author objected to.
CHECKED_PATCH, DISPUTED_PATCH = "checked.patch", "disputed.patch"
_RESERVED_NAMES = (RECORD, EVENTS, TEST_PATCH, DRAFT_PATCH, MODEL_FREE_PATCH)
_FILE_EVENT = "file"
"""The kind of event that logs the name and the SHA-256 of a file that the run writes. With these,
`--resume` can tell the run's files from the user's."""
_ANSWER_FIELDS = (
    *("exit_code", "reason", "next_step"),
    *("verdict", "evidence", "oracle", "complete", "check"),
)

_Record = TypeVar("_Record", bound=RunRecord)
_Record_co = TypeVar("_Record_co", bound=RunRecord, covariant=True)


class RunFolder(Generic[_Record_co]):
    """The folder of a run in progress, with its `record`. Threads may share it.

    Use it in a `with` block. However the block is left, the record then says how the run ended. The
    command decides the record's type, and callers name that type for the type checker:
    `RunFolder[FixRecord](out, "fix", report)`.
    """

    def __init__(
        self,
        out: Path | None,
        command: str,
        report: str,
        emit: Emit = discard,
        resumed: RunRecord | None = None,
    ) -> None:
        """Make and lock the folder, and save a first record. Raises InputError if it cannot.

        Without `out`, a new folder is chosen. `emit` also receives every event. To continue a run,
        pass the record that `out` holds as `resumed`.
        """
        started = datetime.now(UTC)
        self.path = (out or new_folder(started)).expanduser().resolve()
        self._emit, self._start = emit, time.monotonic()
        self._writing = threading.RLock()
        self._written: set[tuple[str, str]] = set()
        """The name and the SHA-256 of everything that this run has written."""
        record = record_type(command)(
            command=command,
            out=str(self.path),
            started=started,
            version=version("failfirst"),
            report=report,
        )
        if resumed:
            record = resumed.model_copy(update={"status": "running"})
            _clear_answer(record)
            self._start -= resumed.seconds
        self.record = cast(_Record_co, record)
        try:
            with writing_to(self.path), contextlib.ExitStack() as held:
                self.path.mkdir(parents=True, exist_ok=True)
                held.enter_context(claimed(self.path))
                note = None if resumed else _set_aside_earlier_run(self.path)
                self.save()  # first, so that a folder with anything in it can be read
                self._events = held.enter_context(
                    contextlib.closing(EventLogFile(self.path / EVENTS))
                )
                if note:
                    self.emit("note", text=note)
                if resumed:
                    self._written = _logged_files(self.path / EVENTS)
                    self._note_changes_since_the_last_stop()
                self._held = held.pop_all()
        except OSError as error:
            raise InputError(
                f"Cannot keep the run in {self.path}: {error.strerror}.",
                "Give a folder that you can write to as --out.",
            ) from error
        if not any(map(_is_training, self.path.parents)):  # `train` makes many, as parts of itself
            remember(self.path)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        """Save how the run ended, and unlock the folder. A full disk is raised as DiskFull."""
        with self._held:
            cause = error
            if is_disk_full_error(error):
                cause = DiskFull(getattr(error, "filename", None) or "failfirst's files")
            if cause is None:
                self.save()
            else:
                self._record_failure(cause)
            with contextlib.suppress(DiskFull):  # run.json already says how the run ended
                self.emit("end", status=self.record.status, out=self.record.out)
            if cause is not None and cause is not error:
                raise cause from error

    def _record_failure(self, error: BaseException) -> None:
        """Save the record of a run that an error or an interrupt has ended."""
        record = self.record
        _clear_answer(record)  # a run that did not end well has no verdict
        if isinstance(error, FailfirstError):
            record.status, record.exit_code = "error", error.exit_code
            record.reason, record.next_step = error.cause, error.next_step
            error.out = self.path
        elif isinstance(error, Exception):
            record.status, record.exit_code, record.reason = "error", 3, repr(error)
        else:
            record.status, record.exit_code, record.reason = "interrupted", 130, "Interrupted."
        with contextlib.suppress(DiskFull):  # then the record that was last saved stays
            self.save()

    def emit(self, kind: str, /, **fields: object) -> None:
        """Log an event and pass it on. A note, or what was spent, also goes into the record."""
        with self._writing:
            self._log(kind, **fields)
            if kind == "note":
                self.record.notes.append(str(fields["text"]))
            elif kind == "spend":
                self.record.spend = Spend.model_validate(fields)
                self.save()
            self._emit(kind, **fields)

    def save(self) -> None:
        """Write the record to `run.json`."""
        with self._writing:
            self.record.seconds = round(time.monotonic() - self._start, 1)
            write_whole(self.path / RECORD, as_json(self.record).encode())

    def write(self, name: str, data: bytes) -> None:
        """Write one of the run's files. A file of the user's with that name is moved first."""
        with self._writing:
            self._move_users_file(name)
            digest = hashlib.sha256(data).hexdigest()
            if (name, digest) not in self._written:
                # Logged first, so that the file is known to be the run's even after a kill.
                self._log(_FILE_EVENT, name=name, sha256=digest)
                self._written.add((name, digest))
            write_whole(self.path / name, data)
            if name not in self.record.files:
                self.record.files.append(name)
                self.save()

    def remove(self, name: str) -> None:
        """Remove one of the run's files. A file of the user's with that name is moved aside."""
        with self._writing:
            if name in self.record.files:
                self.record.files.remove(name)
                self.save()  # first, so that the record never names a file that is gone
            self._move_users_file(name)
            (self.path / name).unlink(missing_ok=True)

    def _log(self, kind: str, /, **fields: object) -> None:
        """Append an event to the log, with the time since the run began."""
        event = {"kind": kind, "seconds": round(time.monotonic() - self._start, 3), **fields}
        with writing_to(self.path):
            self._events.add(event)

    def _is_users_file(self, name: str) -> bool:
        """Return True if something has this name, and is not what the run wrote there."""
        file = self.path / name
        if not os.path.lexists(file):
            return False
        if file.is_symlink() or not file.is_file() or not os.access(file, os.R_OK):
            return True
        with file.open("rb") as contents:
            digest = hashlib.file_digest(contents, "sha256").hexdigest()
        return (name, digest) not in self._written

    def _move_users_file(self, name: str) -> None:
        """If a file of the user's has this name, move it into a new `earlier-N` and say so."""
        if not self._is_users_file(name):
            return
        # It gets a new folder. Beside an earlier run's record, it would seem to be that run's.
        with writing_to(self.path):
            moved = _new_earlier_folder(self.path) / name
            (self.path / name).rename(moved)
        self.emit("note", text=f"Moved {self.path / name} to {moved}: the run uses that name.")
        self.save()

    def _note_changes_since_the_last_stop(self) -> None:
        """On resuming, tell the user of files that could be mistaken for the run's own work."""
        hashed = {name for name, _ in self._written}  # an older failfirst logged no hashes
        for name in self.record.files:
            if name in hashed and self._is_users_file(name):
                self.emit("note", text=f"{self.path / name} has changed since the run wrote it.")
        has_test = isinstance(self.record, CodeRecord) and self.record.test_patch
        sealed = [TEST_PATCH] if has_test else []  # an old record lists no files
        for name in (TEST_PATCH, DRAFT_PATCH, MODEL_FREE_PATCH):
            if name not in (*self.record.files, *sealed):
                self._move_users_file(name)


def as_json(record: RunRecord) -> str:
    """Return the text of `run.json`, which is also what --json prints."""
    return json.dumps(with_every_field(record.model_dump(mode="json")), indent=2) + "\n"


def read_run(folder: Path) -> RunRecord:
    """Read a run's record, as the type that its command stores. Raises InputError.

    A run that says it is running, but whose process has gone, is returned as interrupted.
    """
    advice = "Give the folder that a run printed, or that was its --out."
    try:
        with _reading(folder) as is_in_use:
            data = json.loads((folder / RECORD).read_bytes())
        if data["format"] > FORMAT:
            raise InputError(f"A newer failfirst wrote {folder}.", "Upgrade failfirst to read it.")
        record = record_type(str(data["command"])).model_validate(data)
    except OSError as error:
        raise InputError(f"Cannot read {folder / RECORD}: {error.strerror}.", advice) from error
    except (ValidationError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{folder / RECORD} is damaged, or is not a run's.", advice) from error
    record.out = str(folder.resolve())  # the folder may have been moved
    if isinstance(record, CodeRecord) and record.test_patch:
        record.test_patch = str(folder.resolve() / TEST_PATCH)
    if isinstance(record, FixRecord) and record.fix_patch:
        record.fix_patch = str(folder.resolve() / FIX_PATCH)
    if record.status == "running" and not is_in_use:
        record.status, record.reason = "interrupted", "The run was killed, or its disk was full."
    return record


def read_run_as(folder: Path, expected: type[_Record]) -> _Record:
    """Like `read_run`, but also raises InputError if the record is not of the expected type."""
    record = read_run(folder)
    if not isinstance(record, expected):
        raise InputError(
            f"{folder} holds a run of `{record.command}`, which cannot be used here.",
            "Give another folder.",
        )
    return record


def latest_run(wanted: Callable[[RunRecord], bool]) -> RunRecord | None:
    """Return the newest `wanted` run in the user's data folder. Damaged runs are skipped."""
    records = sorted(default_parent().glob(f"*/{RECORD}"), key=last_written, reverse=True)
    for file in records:
        try:
            record = read_run(file.parent)
        except InputError:
            continue
        if wanted(record):
            return record
    return None


def own_files(record: RunRecord) -> set[str]:
    """Return the names in a run's folder that belong to the run and not to the user."""
    return {*_RESERVED_NAMES, *record.files}


def last_written(path: Path) -> float:
    """Return the time at which a path was last changed, or 0 if it has just been deleted."""
    try:
        return path.lstat().st_mtime
    except OSError:
        return 0


@contextlib.contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Lock a folder for writing. Raises InputError if another run is writing to it.

    A reader holds its lock for only a moment, so readers are waited for.
    """
    with contextlib.ExitStack() as held:
        while True:
            with contextlib.suppress(BlockingIOError):
                held.enter_context(locked(folder))
                break
            with _reading(folder) as is_in_use:
                if is_in_use:
                    raise InputError(f"Another run is writing to {folder}.", "Give another --out.")
            time.sleep(0.01)
        yield


@contextlib.contextmanager
def _reading(folder: Path) -> Iterator[bool]:
    """Give True if a run is writing to the folder. If none is, none can start meanwhile."""
    with contextlib.ExitStack() as held:
        is_in_use = True
        with contextlib.suppress(BlockingIOError):
            held.enter_context(locked(folder, shared=True))
            is_in_use = False
        yield is_in_use


def _clear_answer(record: RunRecord) -> None:
    """Remove the exit code, the reason and any verdict from a record."""
    for name in _ANSWER_FIELDS:
        if name in type(record).model_fields:
            setattr(record, name, None)


def _is_training(folder: Path) -> bool:
    """Return True if the folder is that of a `train` command which is still running."""
    with contextlib.suppress(InputError):
        record = read_run(folder)
        has_begun = isinstance(record, TrainRecord) and record.train is not None
        return has_begun and record.status == "running"
    return False


def _logged_files(log: Path) -> set[tuple[str, str]]:
    """Return the name and the SHA-256 of each file that the log says the run wrote."""
    written = set()
    with log.open("rb") as lines:
        for line in lines:
            # A damaged line costs little: its file is kept, as if it were the user's.
            with contextlib.suppress(ValueError, KeyError, TypeError):
                event = json.loads(line)
                if event["kind"] == _FILE_EVENT:
                    written.add((event["name"], event["sha256"]))
    return written


def _new_earlier_folder(folder: Path) -> Path:
    """Make `earlier-N` in the folder, with the first number that is free."""
    names = (folder / f"earlier-{number}" for number in itertools.count(1))
    free = next(path for path in names if not os.path.lexists(path))
    free.mkdir()
    return free


def _set_aside_earlier_run(folder: Path) -> str | None:
    """Move an earlier run's files into `earlier-N`, so they are neither lost nor taken as new.

    Returns a note that says what moved where, if anything did.
    """
    try:
        names = own_files(read_run(folder))
    except InputError:
        names = set(_RESERVED_NAMES)
    earlier = [file for file in folder.iterdir() if file.name in names and not file.is_dir()]
    if not earlier:
        return None
    aside = _new_earlier_folder(folder)
    # The record is copied last and deleted first, so a kill never parts it from its files.
    earlier.sort(key=lambda file: file.name == RECORD)
    try:
        for file in earlier:
            shutil.copy2(file, aside, follow_symlinks=False)
    except BaseException:
        shutil.rmtree(aside)
        raise
    for file in reversed(earlier):
        file.unlink()
    moved = ", ".join(sorted(file.name for file in earlier))
    return f"Moved {moved} from {folder} to {aside}, to make way for this run."
