"""Stores the project's files in failfirst's own git repository, as a run begins.

Reading every file of a large project is slow. So, like git's index, `stamps.json` remembers each
file's size and times from the last snapshot, and only files whose stamp differs are read again.
"""

import contextlib
import itertools
import json
import os
import time
from collections.abc import Sequence
from pathlib import Path

from failfirst.errors import InputError
from failfirst.runs.disk import write_whole
from failfirst.workspace import files
from failfirst.workspace.files import Changes
from failfirst.workspace.store import Store

MAX_FILES = 200_000
MAX_BYTES = 2 * 2**30
# Clocks tick coarsely: a file this new could change again and keep its times.
_SETTLED_NS = 3 * 10**9

Stamps = dict[str, list[int] | None]
"""Each file's mode, inode, size and times. None means that the file must be read again."""


def snapshot(store: Store, root: Path, paths: Sequence[str], instead: Changes) -> str:
    """Store the files at `paths` below `root`, and return the git tree's hash.

    A path in `instead` is stored with the contents given there, or left out if those are None.
    """
    stamps = _stamps(root, paths) | dict.fromkeys(instead)
    parent, known = _last_snapshot(store)
    gone = ((path, None) for path in known if path not in stamps)
    stale = [path for path, stamp in stamps.items() if stamp is None or stamp != known.get(path)]
    if parent and not stale and known.keys() == stamps.keys():
        return store.tree(parent)
    # All that may be gone goes first, so that a file can take the place of a folder.
    cleared = ((path, None) for path in stale if path in known)
    loaded = ((p, instead[p] if p in instead else files.load(root, p)) for p in stale)
    commit = store.commit(itertools.chain(gone, cleared, (e for e in loaded if e[1])), parent)
    tree = store.tree(commit)
    stored = {path: stamps[path] for path in store.paths(commit)}
    write_whole(store.folder / "stamps.json", json.dumps([tree, stored]).encode())
    return tree


def _stamps(root: Path, paths: Sequence[str]) -> Stamps:
    """Return each file's stamp. Raises InputError if the files are too many or too large."""
    settled = time.time_ns() - _SETTLED_NS
    found = {}
    for path in paths[: MAX_FILES + 1]:
        with contextlib.suppress(FileNotFoundError):  # an editor's or another run's, gone again
            found[path] = os.lstat(f"{root}/{path}")
    if len(found) > MAX_FILES or sum(info.st_size for info in found.values()) > MAX_BYTES:
        raise InputError(
            f"{root} holds more than {MAX_FILES:,} files or {MAX_BYTES >> 30} GB that git does "
            "not ignore.",
            "Give the project's own folder as --repo, or add its data to .gitignore.",
        )
    # A program can put a file's modification time back, but not its change time.
    return {
        path: [info.st_mode, info.st_ino, info.st_size, info.st_mtime_ns, info.st_ctime_ns]
        if max(info.st_mtime_ns, info.st_ctime_ns) < settled
        else None
        for path, info in found.items()
    }


def _last_snapshot(store: Store) -> tuple[str | None, Stamps]:
    """Return the last snapshot's commit and its files' stamps, or nothing if it is gone."""
    try:
        tree, stamps = json.loads((store.folder / "stamps.json").read_bytes())
    except (OSError, ValueError):
        return None, {}
    commit = store.commit_of(tree)
    return commit, stamps if commit else {}
