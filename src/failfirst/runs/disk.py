"""Writes and locks files safely, though the disk may fill or the process be killed."""

import contextlib
import errno
import fcntl
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from failfirst.errors import SetupError

_DISK_FULL_ERRNOS = (errno.ENOSPC, errno.EDQUOT)
_DISK_FULL_MESSAGES = (
    *map(os.strerror, _DISK_FULL_ERRNOS),
    "Out of diskspace",
    "database or disk is full",
)
_MIN_FREE_BYTES = 2**20
# If this much is free, a "disk full" message in a program's output is not about the real disk. It
# may come from the project's own test of a full disk.
_PLENTY_BYTES = 2 * 2**30


class DiskFull(SetupError):
    """The error for a full disk. It names a path on that disk."""

    def __init__(self, where: Path | str) -> None:
        super().__init__(
            f"The disk that holds {where} is full, or nearly so.",
            "Free some space, then run again. `failfirst runs prune` removes old runs and caches.",
        )


def is_disk_full_error(error: BaseException | None) -> bool:
    """Return True for the OSError of a full disk or a used-up quota."""
    return isinstance(error, OSError) and error.errno in _DISK_FULL_ERRNOS


@contextlib.contextmanager
def writing_to(place: Path) -> Iterator[None]:
    """Turn a full disk's OSError, which names no file, into a DiskFull that names `place`."""
    try:
        yield
    except OSError as error:
        if is_disk_full_error(error):
            raise DiskFull(place) from error
        raise


def require_room(folder: Path, output: str = "") -> None:
    """Raise DiskFull if the disk of `folder` is full, or was while another program used it.

    Call this before trusting that program's result. Pass its `output` too, because it may have
    freed the space again as it failed.
    """
    has_complained = any(message in output for message in _DISK_FULL_MESSAGES)
    if has_complained and shutil.disk_usage(folder).free < _PLENTY_BYTES:
        raise DiskFull(folder)
    # Free space does not show a used-up quota or a lack of inodes. Only a real write does.
    with writing_to(folder), tempfile.TemporaryFile(dir=folder) as trial:
        trial.write(bytes(_MIN_FREE_BYTES))


def write_whole(file: Path, data: bytes) -> None:
    """Replace a file atomically, so that a reader never finds it half written."""
    partial = file.with_name(f".{secrets.token_hex(4)}.partial")
    try:
        with writing_to(file.parent):
            partial.write_bytes(data)
            partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)


def is_partial(name: str) -> bool:
    """Return True for the name of a temporary file that a killed `write_whole` left behind."""
    return name.startswith(".") and name.endswith(".partial")


@contextlib.contextmanager
def locked(path: Path, *, shared: bool = False, wait: bool = False) -> Iterator[int]:
    """Lock a file or folder, and give the descriptor that holds the lock.

    Without `wait`, raises BlockingIOError if another process has the lock. A child process that
    inherits the descriptor keeps the lock alive.
    """
    descriptor = os.open(path, os.O_RDONLY)
    try:
        kind = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
        fcntl.flock(descriptor, kind if wait else kind | fcntl.LOCK_NB)
        yield descriptor
    finally:
        os.close(descriptor)
