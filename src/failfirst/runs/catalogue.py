"""Keeps track of where runs are stored, so that `failfirst runs` can list and prune them.

A run goes into the user's data folder, unless --out names another place. For those, the data folder
gets a symbolic link.

A run is one use of a command, and the folder in which it saves its results.
"""

import contextlib
import hashlib
import os
import re
import secrets
from datetime import datetime
from pathlib import Path

import platformdirs

# The names that `new_folder` makes, such as 20260131-094500-3fa9c1.
_DEFAULT_NAME = re.compile(r"\d{8}-\d{6}-[0-9a-f]{6}")


def default_parent() -> Path:
    """Return the folder that holds the runs which had no --out."""
    return platformdirs.user_data_path("failfirst") / "runs"


def new_folder(started: datetime) -> Path:
    """Return a path for a new run that has no --out. The folder is not made yet."""
    return default_parent() / f"{started:%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"


def is_default(folder: Path) -> bool:
    """Return True if failfirst chose this folder. Only then may it delete what is there."""
    is_inside = folder.parent.resolve() == default_parent().resolve()
    return is_inside and not folder.is_symlink() and bool(_DEFAULT_NAME.fullmatch(folder.name))


def remember(folder: Path) -> None:
    """Link to a run that is stored elsewhere, so that it is listed and what it needs is kept."""
    cache = platformdirs.user_cache_path("failfirst").resolve()
    if is_default(folder) or folder.is_relative_to(cache):
        return
    # The link may exist already, or the data folder may be read-only. Neither should stop the run.
    with contextlib.suppress(OSError):
        _links_folder().mkdir(parents=True, exist_ok=True)
        (_links_folder() / hashlib.sha256(os.fsencode(folder)).hexdigest()[:16]).symlink_to(folder)


def known_folders() -> list[Path]:
    """Return the folder of every run that failfirst knows of and that still exists."""
    places = [*default_parent().resolve().glob("*"), *map(Path.readlink, _links())]
    return [place for place in dict.fromkeys(places) if os.path.isdir(place)]


def forget_deleted_runs(before: float) -> None:
    """Remove the links that were made before this time and lead nowhere any more."""
    for link in _links():
        if not os.path.exists(link) and link.lstat().st_mtime < before:
            link.unlink(missing_ok=True)


def _links() -> list[Path]:
    """Return the links to the runs that are stored elsewhere."""
    return [link for link in _links_folder().glob("*") if link.is_symlink()]


def _links_folder() -> Path:
    """Return the folder that holds those links."""
    return platformdirs.user_data_path("failfirst") / "elsewhere"
