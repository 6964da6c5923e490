"""The *record* of which code each test uses, and the file in which it is stored.

With a record, only the tests that a patch can affect need to run. It describes one *base*: the
project with no patch. The file is a zip. It holds `record.json`, and a copy of the base's files, so
that a later base can be compared with this one even where git no longer has it.
"""

import io
import zipfile
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path

import platformdirs
from pydantic import BaseModel, ConfigDict

from failfirst.judge.recording import Snapshot, Usage, unpack
from failfirst.judge.table.cells import Result
from failfirst.runs.disk import write_whole
from failfirst.workspace.files import File, checked

_RECORD, _FILES = "record.json", "files/"
DAMAGE = (OSError, ValueError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error)
"""What reading a file that is cut short, garbled or of another kind can raise."""


class RecordedTest(BaseModel):
    """How one test function ended on the base, over all of its cases."""

    cases: int
    seconds: float
    results: list[Result]


class Record(BaseModel):
    """What one run of the whole suite showed: how each test ended, and what it used."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    tree: str
    """The hash that identifies the base which this record describes."""
    seconds: float
    """How long the whole suite takes, with its start-up."""
    tests: dict[str, RecordedTest]
    usage: Usage
    leftovers: Snapshot
    """The module-level values that differ between the start and the end of the suite."""
    libraries: dict[str, str]
    """The digest of each file outside the project whose code ran."""


def default_folder() -> Path:
    """Return the folder for records in the user's cache."""
    return platformdirs.user_cache_path("failfirst") / "records"


def record_files() -> list[Path]:
    """Return the records in the cache. Each was last used at its modification time."""
    return sorted(default_folder().glob("*.zip"))


def save(file: Path, record: Record, base_files: Iterable[tuple[str, File]]) -> None:
    """Write a record, and the files of its base, to a zip file atomically."""
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(_RECORD, record.model_dump_json())
        for path, each in base_files:
            # Quoted, since a file's name need not be valid text.
            name = path.encode("unicode_escape").decode("ascii")
            archive.writestr(f"{_FILES}{each.mode}/{name}", each.data)
    file.parent.mkdir(parents=True, exist_ok=True)
    write_whole(file, data.getvalue())


class StoredRecord:
    """An open record file. Every method may raise one of the exceptions in DAMAGE."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive

    def record(self) -> Record:
        """Read and validate the record."""
        record = Record.model_validate_json(self._archive.read(_RECORD))
        usage = record.usage
        for packed in (usage.start_up, usage.set_up, *usage.by_function.values()):
            if max(unpack(packed)[-1:], default=-1) >= len(usage.units):
                raise ValueError("it names a unit that it does not have")
        return record

    def entries(self) -> Mapping[str, str]:
        """Return, for each path of the recorded base, the name to give to `read`."""
        entries = {}
        for entry in self._archive.namelist():
            if entry.startswith(_FILES):
                quoted = entry.removeprefix(_FILES).partition("/")[2]
                entries[checked(quoted.encode("ascii").decode("unicode_escape"))] = entry
        return entries

    def read(self, entry: str) -> File:
        """Return one file of the recorded base, by its name from `entries`."""
        return File(self._archive.read(entry), entry.removeprefix(_FILES).partition("/")[0])
