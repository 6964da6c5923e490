"""Keeping a project's .pyc files between runs of failfirst, so that only the first compiles them.

There is one SQLite file for each project and interpreter, in the user's cache folder. The *base* is
failfirst's copy of the project before the patch.
"""

import contextlib
import hashlib
import os
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import platformdirs

from failfirst.languages.python.interpreter import Interpreter
from failfirst.workspace import files
from failfirst.workspace.base import Base
from failfirst.workspace.files import File

# The cache only saves time, so these errors (it is busy, full or damaged) are ignored.
_UNAVAILABLE = (sqlite3.Error, OSError)


def cache_files() -> list[Path]:
    """Return the cache's files. A file's modification time is when it was last used."""
    return sorted(_cache_folder().glob("*.sqlite"))


def _cache_folder() -> Path:
    return platformdirs.user_cache_path("failfirst") / "bytecode"


class BytecodeCache:
    """Stores one .pyc file for each module, and uses it only if the source has the same bytes."""

    def __init__(self, base: Base, interpreter: Interpreter, project: str) -> None:
        self._folder = base.folder
        owner = ascii((interpreter.executable.resolve(), interpreter.version, project))
        name = hashlib.sha256(owner.encode()).hexdigest()[:16]
        self._file = _cache_folder() / f"{name}.sqlite"

    def restore(self, is_wanted: Callable[[str], bool]) -> set[str]:
        """Write the stored .pyc files that are still valid into the base. Returns their modules."""
        restored, made_folders = set(), set()
        for stored_path, source_hash, stored_target, code in self._entries():
            path, target = os.fsdecode(stored_path), os.fsdecode(stored_target)
            if not is_wanted(path) or source_hash != self._digest(path):
                continue
            # `save` looks at every folder on the way, which need not be done for each module.
            folder, file = os.path.dirname(target), self._folder / target
            if folder in made_folders and not os.path.lexists(file):
                file.write_bytes(code)
            else:
                files.save(self._folder, target, File(code))
                made_folders.add(folder)
            restored.add(path)
        return restored

    def keep(self, compiled: Mapping[str, str]) -> None:
        """Store new .pyc files. `compiled` maps each module's path to that of its .pyc file."""
        rows = (
            (os.fsencode(path), self._digest(path), os.fsencode(file), self._read(file))
            for path, file in compiled.items()
        )
        with (
            contextlib.suppress(*_UNAVAILABLE),
            contextlib.closing(self._open()) as database,
            database,
        ):
            database.executemany("replace into modules values (?, ?, ?, ?)", rows)

    def _entries(self) -> Iterator[tuple[bytes, bytes, bytes, bytes]]:
        """Yield each row: the module's path, its digest, the .pyc file's path and its content."""
        with contextlib.suppress(*_UNAVAILABLE), contextlib.closing(self._open()) as database:
            yield from database.execute("select * from modules")

    def _open(self) -> sqlite3.Connection:
        """Open the database, create it if it is new, and mark it as used just now."""
        self._file.parent.mkdir(parents=True, exist_ok=True)
        self._file.touch()
        database = sqlite3.connect(self._file)
        database.execute(
            "create table if not exists modules (path primary key, source, file, code)"
        )
        return database

    def _read(self, path: str) -> bytes:
        return (self._folder / path).read_bytes()

    def _digest(self, path: str) -> bytes:
        return hashlib.sha256(self._read(path)).digest()
