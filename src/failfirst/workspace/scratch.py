"""Each run's temporary folder. If a run is killed and leaves its folder, the next run deletes it.

A run holds a file lock on its folder, so a folder that can be locked has been abandoned.
"""

import contextlib
import os
import secrets
import tempfile
from collections.abc import Iterator
from pathlib import Path

import platformdirs

from failfirst.runs.disk import locked, require_room, writing_to
from failfirst.workspace.files import remove

_SHORT_PREFIX = "ff-"


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    """Give a private folder that is deleted on leaving. First deletes those of killed runs."""
    for other in abandoned():
        _remove(other)
    with contextlib.ExitStack() as held:
        with writing_to(_scratch_root()):
            _scratch_root().mkdir(parents=True, exist_ok=True)
            with locked(_scratch_root(), shared=True, wait=True):
                folder = Path(tempfile.mkdtemp(dir=_scratch_root())).resolve()
                held.enter_context(locked(folder))
        held.callback(_remove, folder)
        require_room(folder)
        with writing_to(_scratch_root()):
            yield folder


def abandoned() -> Iterator[Path]:
    """Yield the scratch folders that no run is using, holding each one's lock in turn."""
    if not _scratch_root().is_dir():
        return
    with locked(_scratch_root(), wait=True):  # so that none is new, and not yet locked by its owner
        folders = [f for f in _scratch_root().iterdir() if f.is_dir() and not f.is_symlink()]
    for folder in folders:
        with contextlib.suppress(OSError), locked(folder):  # it is in use, or gone
            yield folder


def short_folder(scratch: Path) -> Path:
    """Make a private folder with a short path, which is removed when `scratch` is.

    A Unix socket's path may have about 100 bytes, and a scratch folder's path can use them all up.
    """
    is_writable = os.access("/tmp", os.W_OK | os.X_OK)
    parent = Path("/tmp" if is_writable else tempfile.gettempdir()).resolve()
    folder = parent / f"{_SHORT_PREFIX}{secrets.token_hex(4)}"
    with writing_to(parent):
        folder.mkdir(mode=0o700)
    # After a kill, this link is how the next run finds the folder.
    (scratch / folder.name).symlink_to(folder)
    return folder


def remove_short_folders(scratch: Path) -> None:
    """Delete the folders that `short_folder` made for this scratch folder."""
    for link in filter(Path.is_symlink, scratch.glob(f"{_SHORT_PREFIX}*")):
        folder = link.readlink()
        with contextlib.suppress(FileNotFoundError):  # a restart may have emptied /tmp
            if folder.name == link.name and folder.lstat().st_uid == os.geteuid():
                remove(folder)


def _remove(scratch: Path) -> None:
    """Delete a scratch folder. If that fails, a later run finds it abandoned and tries again."""
    # A cancelled thread, or a killed run's last command, may still be changing it.
    with contextlib.suppress(OSError):
        remove_short_folders(scratch)
        remove(scratch)


def _scratch_root() -> Path:
    return platformdirs.user_cache_path("failfirst") / "scratch"
