"""Keeps the code that each run started from, after the run has ended.

That code is the run's base. It is stored as a git tree, in one bare repository (a `Store`) for each
checkout, so that a saved test can later be run on exactly the files that it was written for.
`failfirst runs prune` deletes old trees through `prune_bases`.
"""

import contextlib
import hashlib
import os
import tempfile
import weakref
from collections.abc import Collection, Iterator
from pathlib import Path

import platformdirs

from failfirst.runs.disk import locked, require_room, writing_to
from failfirst.workspace import files
from failfirst.workspace.store import Store

_HEX = "[0-9a-f]"
_UNFINISHED = "unfinished-"


class Archive:
    """The lasting store of one checkout's bases.

    It holds a lock that keeps `prune_bases` away until `close` is called or the object is
    collected.
    """

    def __init__(self, checkout: Path) -> None:
        folder = _bases_folder() / hashlib.sha256(os.fsencode(checkout)).hexdigest()[:16]
        held = contextlib.ExitStack()
        self.close = weakref.finalize(self, held.close)
        with writing_to(_bases_folder()):
            _bases_folder().mkdir(parents=True, exist_ok=True)
            with locked(_bases_folder(), shared=True, wait=True):
                if not folder.is_dir():
                    _create(folder)
                held.enter_context(locked(folder, shared=True, wait=True))
        self.store = Store(folder)

    def note_use(self, tree: str) -> None:
        """Record that a run uses this tree now. Pruning goes by that time."""
        with writing_to(self.store.folder):
            (self.store.folder / "used").mkdir(exist_ok=True)
            (self.store.folder / "used" / tree).touch()


def prune_bases(
    needed: Collection[str], before: float, *, dry_run: bool
) -> Iterator[tuple[Path, int]]:
    """Delete each tree that is not `needed`, and has not been used since the time `before`.

    Yields each store that shrinks or is deleted, with the bytes freed. A store that a run is using
    is left as it is.
    """
    if not _bases_folder().is_dir():
        return
    with locked(_bases_folder(), wait=True):  # no run can open or create a store meanwhile
        for folder in sorted(_bases_folder().glob(f"{_UNFINISHED}*")):
            yield folder, files.size(folder)
            if not dry_run:
                files.remove(folder)
        for folder in sorted(_bases_folder().glob(_HEX * 16)):
            if not folder.is_symlink() and (folder / "objects").is_dir():
                with contextlib.suppress(BlockingIOError), locked(folder):
                    yield from _prune(Store(folder), needed, before, dry_run)


def _prune(
    store: Store, needed: Collection[str], before: float, dry_run: bool
) -> Iterator[tuple[Path, int]]:
    """Prune one store, and delete it whole if none of its trees is to be kept."""
    folder = store.folder
    used = {mark.name: mark.stat().st_mtime for mark in folder.glob(f"used/{_HEX * 40}")}
    stale = {tree for tree, when in used.items() if when < before and tree not in needed}
    if not stale and (used or (folder / "HEAD").stat().st_mtime >= before):
        return
    kept = list(filter(store.has, {*used, *needed} - stale))
    if not kept:
        yield folder, files.size(folder)
        if not dry_run:
            files.remove(folder.rename(folder.with_name(_UNFINISHED + folder.name)))
    elif stale:
        yield folder, max(0, files.size(folder / "objects") - store.size_of(kept))
        if not dry_run:
            store.keep_only(kept)
            for tree in stale:
                (folder / "used" / tree).unlink()


def _create(folder: Path) -> None:
    """Make an empty store at `folder` in one step, so that no run finds half of one."""
    require_room(folder.parent)
    with tempfile.TemporaryDirectory(prefix=_UNFINISHED, dir=folder.parent) as scratch:
        made = Store.create(Path(scratch, "git")).folder
        try:
            made.rename(folder)
        except OSError:
            if not folder.is_dir():  # otherwise, a parallel run got there first
                raise


def _bases_folder() -> Path:
    return platformdirs.user_data_path("failfirst") / "bases"
