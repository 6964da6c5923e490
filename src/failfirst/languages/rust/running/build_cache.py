"""Keeps cargo's build folder for each tree, so that later runs of that tree need not compile.

A tree is one version of the project's files, such as the code with the new tests but not the fix.
A `Selection` says which of cargo's targets were built.

A build is saved before any test has run, in a folder that no test can reach, and each run gets a
copy. A new tree starts from the compiled dependencies alone. So the project's own code is compiled
afresh for every tree, and nothing rests on cargo comparing file times.
"""

import contextlib
import shutil
import tempfile
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from pathlib import Path

from failfirst.languages.rust.running.building import CargoBuild
from failfirst.languages.rust.running.cargo import TARGET
from failfirst.languages.rust.running.folders import WorkFolder
from failfirst.languages.rust.running.packages import WHOLE_SUITE, Selection
from failfirst.runs.disk import writing_to
from failfirst.workspace import files
from failfirst.workspace.parallel import check_cancelled
from failfirst.workspace.process import POLL_SECONDS

# A verdict goes back and forth between about five trees. A mutant's is used once or twice.
_MAX_KEPT = 8


class CargoBuildCache:
    """Threads may share it."""

    def __init__(self, folder: Path, dependencies: Path | None) -> None:
        """`dependencies` is a build folder that has only the downloaded crates."""
        self._folder = folder
        self._dependencies = dependencies
        self._kept: dict[Hashable, tuple[CargoBuild, Path]] = {}
        self._kept_lock = threading.Lock()
        self._build_locks: defaultdict[Hashable, threading.Lock] = defaultdict(threading.Lock)

    def provide(
        self,
        tree: Hashable,
        selection: Selection,
        work: WorkFolder,
        build: Callable[[], CargoBuild],
    ) -> CargoBuild:
        """Fill a workspace's build folder for `tree`. Calls `build` unless that has been done."""
        with self._building((tree, selection)):
            for key in ((tree, selection), (tree, WHOLE_SUITE)):
                if kept := self._restore(key, work):
                    return kept
            target = work.cleared(TARGET)
            if self._dependencies:
                copy_build(self._dependencies, target)
            built = build()
            if not built.process.stopped:
                self._keep((tree, selection), built, target)
            return built

    @contextlib.contextmanager
    def _building(self, key: Hashable) -> Iterator[None]:
        """Two runs of one tree often start together. The second waits for the first one's build."""
        with self._kept_lock:
            lock = self._build_locks[key]
        while not lock.acquire(timeout=POLL_SECONDS):
            check_cancelled()
        try:
            yield
        finally:
            lock.release()

    def _restore(self, key: Hashable, work: WorkFolder) -> CargoBuild | None:
        with self._kept_lock:
            if key not in self._kept:
                return None
            # The dict is in the order of last use.
            build, saved = self._kept[key] = self._kept.pop(key)
            copy_build(saved / TARGET, work.cleared(TARGET))
            return build

    def _keep(self, key: Hashable, build: CargoBuild, target: Path) -> None:
        self._folder.mkdir(exist_ok=True)
        saved = Path(tempfile.mkdtemp(dir=self._folder))
        if build.programs:
            copy_build(target, saved / TARGET)
        with self._kept_lock:
            self._kept[key] = build, saved
            while len(self._kept) > _MAX_KEPT:
                _, oldest = self._kept.pop(next(iter(self._kept)))
                files.remove(oldest)


def copy_build(source: Path, destination: Path) -> None:
    """Copy a build folder with its file times. A build script may have put anything there, so no
    link is followed, and only plain files are read."""
    if source.is_symlink() or source.parent.is_symlink() or not source.is_dir():
        return
    with writing_to(destination):
        destination.mkdir()
        for path, entry in files.walk(source):
            if entry.is_dir(follow_symlinks=False):
                (destination / path).mkdir()
            elif entry.is_symlink() or entry.is_file():
                shutil.copy2(entry, destination / path, follow_symlinks=False)
