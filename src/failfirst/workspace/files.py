"""Files as git sees them, and the paths that are safe to take from untrusted text."""

import os
import shutil
import stat
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

REGULAR, EXECUTABLE, LINK = "100644", "100755", "120000"


@dataclass(frozen=True)
class File:
    """A file's contents and its mode in git. For a link, `data` is the path that it points to."""

    data: bytes
    mode: str = REGULAR


Changes = Mapping[str, File | None]
"""New contents by path from the checkout's root. None deletes."""
Remove = Callable[[Sequence[Path]], None]
"""Deletes files and folders, as `remove_all` does. A container has its own way."""


class UnsafePath(ValueError):
    """The path could reach something other than the workspace's own files."""


def checked(path: str) -> str:
    """Normalise a path from the checkout's root. Raises UnsafePath if it could lead elsewhere."""
    pure = PurePosixPath(path)
    too_long = any(len(part.encode(errors="replace")) > 255 for part in pure.parts)
    if not pure.parts or "\0" in path or too_long or len(path) > 2000:
        raise UnsafePath(f"{path[:300]!r} is not a file's path")
    if pure.is_absolute() or ".." in pure.parts:
        raise UnsafePath(f"{path} must be relative to the repository's root, without `..`")
    if ".git" in (part.lower() for part in pure.parts):
        raise UnsafePath(f"{path} is inside .git")
    return str(pure)


def folders_above(path: str) -> list[str]:
    """Return ["a", "a/b"] for "a/b/c.py"."""
    # This and `load` are called for each file at every start, which pathlib makes much slower.
    parts = [part for part in path.split("/") if part not in ("", ".")]
    root = "/" if path.startswith("/") else ""
    return [root + "/".join(parts[:end]) for end in range(1, len(parts))]


def load(root: Path, path: str) -> File | None:
    """Read a file without following any link. Whatever cannot be read as one counts as absent."""
    target = root / path
    try:
        if any(os.path.islink(os.path.join(root, folder)) for folder in folders_above(path)):
            return None
        mode = target.lstat().st_mode
        if stat.S_ISLNK(mode):
            return File(os.fsencode(os.readlink(target)), LINK)
        if not stat.S_ISREG(mode):
            return None
        return File(target.read_bytes(), EXECUTABLE if mode & stat.S_IXUSR else REGULAR)
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return None


def in_the_way(root: Path, path: str) -> list[Path]:
    """Return what `clear_way` would delete: `path`, or a file or link above it."""
    for above in folders_above(path):
        folder = root / above
        if os.path.islink(folder) or (os.path.exists(folder) and not os.path.isdir(folder)):
            return [folder]
    return [root / path] if os.path.lexists(root / path) else []


def clear_way(root: Path, path: str) -> Path:
    """Make real folders down to `path`, in place of any link or file, and leave it absent."""
    for folder in (root, *(root / above for above in folders_above(path))):
        if folder.is_symlink() or not folder.is_dir():
            folder.unlink(missing_ok=True)
            folder.mkdir()
        elif not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
            folder.chmod(0o755)
    remove(root / path)
    return root / path


def save(root: Path, path: str, file: File) -> None:
    """Write a file or link in place of whatever is at `path`, without following any link."""
    target = clear_way(root, path)
    if file.mode == LINK:
        target.symlink_to(os.fsdecode(file.data))
    else:
        target.write_bytes(file.data)
        target.chmod(0o755 if file.mode == EXECUTABLE else 0o644)


def remove(target: Path) -> None:
    """Delete anything, also folders that a test or an overlay left without permissions."""
    if target.is_symlink() or not target.is_dir():
        target.unlink(missing_ok=True)
        return
    target.chmod(0o700)
    for folder, children, _ in os.walk(target):
        for child in children:
            if not Path(folder, child).is_symlink():
                Path(folder, child).chmod(0o700)
    shutil.rmtree(target)


def remove_all(targets: Sequence[Path]) -> None:
    for target in targets:
        remove(target)


def size(target: Path) -> int:
    """Return the size in bytes of a file, or of all the files below a folder."""
    if target.is_symlink() or not target.is_dir():
        return target.lstat().st_size
    below = (entry for _, entry in walk(target) if not entry.is_dir(follow_symlinks=False))
    return sum(entry.stat(follow_symlinks=False).st_size for entry in below)


def walk(root: Path) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Yield all that is below `root`, with its relative path. A folder comes before its contents,
    and no link is followed."""
    pending = [""]
    while pending:
        prefix = pending.pop()
        if not os.access(root / prefix, os.R_OK | os.X_OK):
            continue
        with os.scandir(root / prefix) as entries:
            for entry in list(entries):
                yield prefix + entry.name, entry
                if entry.is_dir(follow_symlinks=False):
                    pending.append(f"{prefix}{entry.name}/")
