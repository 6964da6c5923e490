"""Views: writable versions of the base, which is the frozen copy of the project's code.

Each workspace has one view, so that tests can change files while the base stays as it is. An
`OverlayView` stores only the changed files, as the upper layer of a Linux overlay mount. A
`CopyView` is a whole copy, and works in every sandbox.
"""

import errno
import os
import shutil
import stat
from pathlib import Path
from typing import Protocol

from failfirst.workspace import files
from failfirst.workspace.files import File, Remove


class View(Protocol):
    """The files of one workspace, as failfirst reads and writes them between commands."""

    folder: Path
    """Where the view's own files are."""

    def read(self, path: str) -> File | None:
        """Return the file at `path`, or None if there is none."""

    def write(self, path: str, file: File | None, remove: Remove = ...) -> None:
        """Put a file at `path`, or with None, delete it. `remove` deletes what was there."""

    def touched(self) -> set[str]:
        """Return every path that may differ from the base."""

    def reset(self, remove: Remove = ...) -> None:
        """Make the view equal to the base again. `remove` deletes what has changed."""


class OverlayView:
    """Reads and writes the kernel's overlay format, between commands, while it is not mounted."""

    def __init__(self, base: Path, home: Path) -> None:
        self.base = base
        self.folder = home / "upper"
        self.work = home / "work"
        self.reset()

    def read(self, path: str) -> File | None:
        if os.path.lexists(self.folder / path) or self._hidden_from_above(path):
            return files.load(self.folder, path)
        return files.load(self.base, path)

    def write(self, path: str, file: File | None, remove: Remove = files.remove_all) -> None:
        if file is None and self.read(path) is None:
            return
        replaced = [above for above in files.folders_above(path) if self._is_no_folder(above)]
        remove(files.in_the_way(self.folder, path))
        target = files.clear_way(self.folder, path)
        if replaced:
            # A new folder where one was deleted must not bring the deleted files back.
            os.setxattr(self.folder / replaced[0], "user.overlay.opaque", b"y")
        if file is not None:
            files.save(self.folder, path, file)
        elif os.path.lexists(self.base / path) and not self._hidden_from_above(path):
            os.mknod(target, stat.S_IFCHR, os.makedev(0, 0))  # the overlay's mark of a deletion

    def touched(self) -> set[str]:
        found = set()
        for path, entry in files.walk(self.folder):
            found.add(path)
            below = self.base / path
            hides = not entry.is_dir(follow_symlinks=False) or _is_opaque(entry.path)
            if hides and below.is_dir() and not below.is_symlink():
                found |= {f"{path}/{hidden}" for hidden, _ in files.walk(below)}
        return found

    def reset(self, remove: Remove = files.remove_all) -> None:
        remove([self.folder, self.work])
        self.folder.mkdir()
        self.work.mkdir()

    def _is_no_folder(self, path: str) -> bool:
        """Return True if the upper layer has a file, a link or a mark of deletion at `path`."""
        target = self.folder / path
        return os.path.islink(target) or (os.path.exists(target) and not os.path.isdir(target))

    def _hidden_from_above(self, path: str) -> bool:
        """Return True if a folder above `path` was deleted or replaced, which hides the base's."""
        return any(
            self._is_no_folder(above) or _is_opaque(self.folder / above)
            for above in files.folders_above(path)
        )


class CopyView:
    """A whole copy of the base. Changes are found by each file's size, times and inode."""

    def __init__(self, base: Path, home: Path) -> None:
        self._base = base
        self.folder = home / "copy"
        self.folder.mkdir()
        self._stamps: dict[str, tuple[int, ...]] = {}
        self._written: set[str] = set()
        self.reset()

    def read(self, path: str) -> File | None:
        return files.load(self.folder, path)

    def write(self, path: str, file: File | None, remove: Remove = files.remove_all) -> None:
        if file is None and self.read(path) is None:
            return
        remove(files.in_the_way(self.folder, path))
        if file is not None:
            self._written.add(path)
            files.save(self.folder, path, file)
        else:
            files.clear_way(self.folder, path)

    def touched(self) -> set[str]:
        now = {path: _stamp(entry) for path, entry in files.walk(self.folder)}
        stale = {p for p in now.keys() | self._stamps.keys() if now.get(p) != self._stamps.get(p)}
        return stale | self._written

    def reset(self, remove: Remove = files.remove_all) -> None:
        """Undo only what changed: copying a large project takes seconds."""
        self.folder.chmod(0o755)
        touched = self.touched()
        outermost = [path for path in touched if touched.isdisjoint(files.folders_above(path))]
        remove([self.folder / path for path in sorted(outermost)])
        for path, entry in files.walk(self._base):
            target = os.path.join(self.folder, path)
            if os.path.lexists(target):
                continue
            if entry.is_dir(follow_symlinks=False):
                os.mkdir(target)
            else:
                shutil.copy2(entry, target, follow_symlinks=False)
        self._stamps = {path: _stamp(entry) for path, entry in files.walk(self.folder)}
        self._written.clear()


def _stamp(entry: os.DirEntry[str]) -> tuple[int, ...]:
    """Return facts about a file that differ once it has been changed."""
    info = entry.stat(follow_symlinks=False)
    if stat.S_ISDIR(info.st_mode):
        return (info.st_mode,)
    # A program can put a file's modification time back, but not its change time.
    return (info.st_mode, info.st_ino, info.st_size, info.st_mtime_ns, info.st_ctime_ns)


def _is_opaque(folder: str | Path) -> bool:
    """Return True if the overlay hides the base's folder of the same name behind this one."""
    for name in ("user.overlay.opaque", "trusted.overlay.opaque"):
        try:
            if os.getxattr(folder, name, follow_symlinks=False) == b"y":
                return True
        except OSError as error:
            if error.errno not in (errno.ENODATA, errno.ENOENT, errno.ENOTSUP, errno.EACCES):
                raise
    return False
