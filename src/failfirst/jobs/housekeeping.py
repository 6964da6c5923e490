"""`runs` and `runs prune`: listing the runs on this machine, and deleting old runs and caches.

A run is the folder that one command saved its results in. A base is a stored copy of a project as
it was before a patch, which a run needs in order to be resumed or applied.
"""

import contextlib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from failfirst.errors import InputError
from failfirst.languages.installing import installed_environments
from failfirst.languages.python.running.bytecode_cache import cache_files
from failfirst.languages.python.usage.record import record_files
from failfirst.runs.catalogue import default_parent, forget_deleted_runs, is_default, known_folders
from failfirst.runs.disk import is_partial
from failfirst.runs.folder import RECORD, claimed, last_written, own_files, read_run
from failfirst.runs.record import BenchRecord, CodeRecord, ProjectRecord, RunRecord, TrainRecord
from failfirst.workspace import base_cache, files
from failfirst.workspace.archive import prune_bases
from failfirst.workspace.scratch import abandoned, remove_short_folders

Kind = Literal["run", "base", "bytecode", "environment", "record", "scratch"]
"""What can be deleted.

- `run`: a run's folder.
- `base`: stored copies of a project.
- `bytecode`: cached Python bytecode.
- `environment`: dependencies that --install installed.
- `record`: a file that `failfirst record` wrote.
- `scratch`: temporary files of a run that was killed.
"""
# The suffix that a folder is given just before it is deleted.
_BEING_DELETED = ".pruned"


@dataclass(frozen=True)
class StoredRun:
    """A run's folder, with the time at which its record was last written."""

    folder: Path
    written: float
    record: RunRecord | None
    """None if this version cannot read it."""

    @property
    def root(self) -> str | None:
        """The checkout that the run was about, if it got as far as opening one."""
        if isinstance(self.record, ProjectRecord) and self.record.project:
            return self.record.project.root
        return None


@dataclass(frozen=True)
class Removal:
    """One thing that was deleted, or that would be in a dry run."""

    kind: Kind
    path: Path
    size: int
    """The bytes that this frees. A store of bases may be only partly deleted."""


@dataclass
class Pruning:
    """What `prune` deleted, and what it did not."""

    removed: list[Removal] = field(default_factory=list)
    spared: dict[Path, str] = field(default_factory=dict)
    """The runs that are old enough to go, and why each stays."""


def stored_runs() -> list[StoredRun]:
    """Return every run that failfirst knows of, newest first."""
    found = []
    for folder in known_folders():
        if (written := last_written(folder / RECORD)) and not _is_being_deleted(folder):
            record = None
            with contextlib.suppress(InputError):
                record = read_run(folder)
            found.append(StoredRun(folder, written, record))
    return sorted(found, key=lambda run: run.written, reverse=True)


def prune(
    before: float, keep: int = 0, *, dry_run: bool, only: Collection[Path] | None = None
) -> Pruning:
    """Delete the runs that were last written before the time `before`, except for the newest
    `keep`. Then delete the bases and caches that have not been used since that time.

    If `only` is given, no other run is deleted: those are the ones that the user agreed to.
    """
    pruning, runs = Pruning(), stored_runs()
    for run in [each for each in runs if is_default(each.folder)][keep:]:
        if run.written < before and (only is None or run.folder in only):
            _prune_run(run, pruning, dry_run)
    gone = {removal.path for removal in pruning.removed}
    needed = _bases_of([run for run in runs if run.folder not in gone])
    for folder, size in prune_bases(needed, before, dry_run=dry_run):
        pruning.removed.append(Removal("base", folder, size))
    for kind, path in _leftovers(before):
        with contextlib.suppress(FileNotFoundError):  # a run has just taken it
            size = files.size(path)
            if not dry_run:
                if kind == "scratch":
                    remove_short_folders(path)
                _delete(path)
            pruning.removed.append(Removal(kind, path, size))
    if not dry_run:
        forget_deleted_runs(before)
    return pruning


def _prune_run(run: StoredRun, pruning: Pruning, dry_run: bool) -> None:
    """Delete one run, or note in `pruning` why it stays."""
    folder = run.folder
    try:
        with claimed(folder):
            if reason := _reason_to_spare(run):
                pruning.spared[folder] = reason
                return
            size = files.size(folder)
            if not dry_run:
                _delete(folder)
            pruning.removed.append(Removal("run", folder, size))
    except InputError:
        pruning.spared[folder] = "It is in progress."
    except OSError as error:
        pruning.spared[folder] = f"{error.strerror}."


def _reason_to_spare(run: StoredRun) -> str | None:
    """Return why deleting this run could lose something, or None if it is safe."""
    if run.record is None:
        return "This version of failfirst cannot read it."
    if last_written(run.folder / RECORD) != run.written:
        return "It has just been written."
    if isinstance(run.record, TrainRecord) and run.record.train and run.record.files:
        return "It holds tasks, which a training run may need."
    ours = own_files(run.record) | ({"tasks"} if isinstance(run.record, BenchRecord) else set())
    names = (entry.name for entry in run.folder.iterdir())
    if others := sorted(name for name in names if name not in ours and not is_partial(name)):
        return f"It holds {others[0]}, which the run did not record."
    return None


def _bases_of(runs: Sequence[StoredRun]) -> set[str]:
    """Return the git trees of the bases that these runs need."""
    trees = set()
    for run in runs:
        if isinstance(run.record, ProjectRecord) and run.record.project:
            trees.add(run.record.project.base_tree)
        if isinstance(run.record, CodeRecord) and run.record.test:
            trees.add(run.record.test.base_tree)
    return trees


def _leftovers(before: float) -> Iterator[tuple[Kind, Path]]:
    """Yield the caches that have not been used since `before`, and what killed runs left behind."""
    for folder in default_parent().resolve().glob("*"):
        if _is_being_deleted(folder) or (last_written(folder) < before and _never_began(folder)):
            yield "scratch", folder
    for folder in abandoned():
        yield "scratch", folder
    for folder in base_cache.kept():
        if last_written(folder) < before:
            yield "base", folder
    for file in cache_files():
        if last_written(file) < before:
            yield "bytecode", file
    for folder in installed_environments():
        if last_written(folder) < before:
            yield "environment", folder
    for file in record_files():
        if last_written(file) < before:
            yield "record", file


def _never_began(folder: Path) -> bool:
    """Return True for the folder of a run that was killed before it wrote anything."""
    with contextlib.suppress(InputError, OSError), claimed(folder):
        return is_default(folder) and all(is_partial(entry.name) for entry in folder.iterdir())
    return False


def _is_being_deleted(folder: Path) -> bool:
    """Return True for a run's folder that `_delete` has renamed."""
    return folder.suffix == _BEING_DELETED and is_default(folder.with_suffix(""))


def _delete(path: Path) -> None:
    """Delete a file or a folder. A folder is renamed first, so that nothing opens it half
    deleted."""
    files.remove(path.rename(path.with_suffix(_BEING_DELETED)) if path.is_dir() else path)
