"""The folders of the last few bases, kept because writing out a large one takes seconds.

A base is the project's code without the patch, checked out from a commit in failfirst's own git
store. `Base` calls `take` when a run starts and `keep` when it ends. A cached folder is named after
its commit's hash.
"""

import contextlib
import os
from pathlib import Path

import platformdirs

from failfirst.workspace import files
from failfirst.workspace.git import GitError, git

_KEPT = 4


def take(commit: str, folder: Path) -> bool:
    """Move this commit's cached folder to `folder`. Returns False if there is none."""
    try:
        (_cache_folder() / commit).rename(folder)
        # A cache cleaner may have been at it.
        git(folder, "--git-dir=.git", "reset", "-q", "--hard", commit)
        _clean(folder)
    except (OSError, GitError):
        files.remove(folder)
        return False
    return True


def keep(commit: str, folder: Path) -> None:
    """Move `folder` into the cache. The oldest entries are moved out, to be deleted with the
    scratch folder that `folder` was in."""
    with contextlib.suppress(OSError, GitError):  # as when a parallel run has kept its own
        _clean(folder)  # the checkout's ignored files must not outlive the run
        os.utime(folder)
        _cache_folder().mkdir(exist_ok=True)
        folder.rename(_cache_folder() / commit)
        for oldest in sorted(_cache_folder().iterdir(), key=os.path.getmtime)[:-_KEPT]:
            oldest.rename(folder.with_name(oldest.name))


def kept() -> list[Path]:
    """Return the cached folders. Each was last used at its modification time."""
    return sorted(_cache_folder().glob("[0-9a-f]" * 40 + "*"))


def _clean(folder: Path) -> None:
    """Delete every file that is not in the commit."""
    git(folder, "--git-dir=.git", "clean", "-ffdxq")


def _cache_folder() -> Path:
    # Under another name, `runs prune` would miss what users have cached already.
    return platformdirs.user_cache_path("failfirst") / "spares"
