"""Reads the files in a run's folder for its page.

The folder may come from a stranger and the page may be published, so nothing outside the folder
must ever be read.
"""

from pathlib import Path

from failfirst.runs.folder import own_files
from failfirst.runs.record import RunRecord
from failfirst.workspace.patches import MAX_BYTES


def stored_file(record: RunRecord, name: str) -> Path | None:
    """Return the path of a plain file in the run's folder. None for a link, or if there is none."""
    path = Path(record.out, name)
    return path if path.name == name and path.is_file() and not path.is_symlink() else None


def stored_bytes(record: RunRecord, name: str) -> bytes:
    """Return the start of a file that the run wrote, or nothing if it wrote no such file."""
    path = stored_file(record, name) if name in own_files(record) else None
    if path is None:
        return b""
    with path.open("rb") as file:
        return file.read(MAX_BYTES)
