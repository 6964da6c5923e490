"""Copying a project out of an image, which is not trusted, into a folder of this machine."""

import os
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path, PurePosixPath

from failfirst.errors import SetupError
from failfirst.workspace import files
from failfirst.workspace.engine import Image, complaint

MAX_BYTES = 8 * 2**30
# Each can make git run a program, or read from outside the folder.
_GIT_SETTINGS = ("config", "config.worktree", "hooks", "commondir", "alternates")


def export_project(image: str, destination: Path, *, inside: str = "/testbed") -> None:
    """Copy the image's folder `inside` to `destination`, which can then be given as --repo.

    `destination` must be new or empty. Build products and git's history come along; git's settings
    and hooks do not. Raises SetupError.
    """
    if os.path.lexists(destination) and (not destination.is_dir() or any(destination.iterdir())):
        raise SetupError(f"{destination} is not an empty folder.", "Export to a new folder.")
    argv = ["tar", "-c", "-f", "-", "-C", str(PurePosixPath("/", inside)), "."]
    command = Image.find(image).command(argv, ["--user=0:0", "--cap-add=DAC_OVERRIDE"])
    try:
        destination.mkdir(parents=True, exist_ok=True)
        _unpack_output(command, destination.resolve())
        _remove_git_settings(destination.resolve())
    except BaseException as error:
        if destination.is_dir():
            for entry in destination.iterdir():
                files.remove(entry)
        if not isinstance(error, OSError | ValueError):
            raise
        raise SetupError(
            f"Could not copy {inside} out of {image}: {error}",
            f"Check that the image has `tar` and the project at {inside}, and that the disk has "
            "room.",
        ) from error


def _unpack_output(command: list[str], destination: Path) -> None:
    """Run a command that prints a tar archive, and unpack that. Raises OSError if it fails."""
    with tempfile.TemporaryFile() as errors:
        with subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors
        ) as client:
            assert client.stdout is not None
            fault = None
            try:
                with tarfile.open(fileobj=client.stdout, mode="r|") as archive:
                    _unpack(archive, destination)
                client.stdout.read(2**20)  # the padding
            except tarfile.TarError as error:
                fault = str(error)
        errors.seek(0)
        if client.returncode or fault:
            raise OSError(complaint(errors.read()) or fault or f"exit {client.returncode}")


def _unpack(archive: tarfile.TarFile, destination: Path) -> None:
    """Unpack without writing through a link, or making a device or another user's file."""
    size = 0
    for member in archive:
        path = _checked_member_path(member.name)
        size += member.size + tarfile.BLOCKSIZE
        if member.isdir():
            if path != "." and not (destination / path).is_dir():
                files.clear_way(destination, path).mkdir()
        elif path == ".":
            raise ValueError("it is not a folder")
        elif member.issym():
            files.clear_way(destination, path).symlink_to(member.linkname)
        elif member.islnk():
            if file := files.load(destination, _checked_member_path(member.linkname)):
                size += len(file.data)
                files.save(destination, path, file)
        elif member.isfile() and size <= MAX_BYTES and (content := archive.extractfile(member)):
            target = files.clear_way(destination, path)
            with target.open("xb") as stream:
                shutil.copyfileobj(content, stream)
            target.chmod(0o755 if member.mode & 0o100 else 0o644)
        if size > MAX_BYTES:
            raise ValueError(f"it holds more than {MAX_BYTES >> 30} GB")


def _checked_member_path(name: str) -> str:
    """Normalise a path in the archive. Raises ValueError if it leads outside."""
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in path.parts:
        raise ValueError(f"{name[:200]!r} lies outside it")
    return str(path)


def _remove_git_settings(root: Path) -> None:
    """Delete whatever in a .git folder could make git run a program or read outside `root`."""
    for path, entry in list(files.walk(root)):
        parts, target = path.lower().split("/"), root / path
        if ".git" in parts and os.path.lexists(target):
            is_pointer = parts[-1] == ".git" and entry.is_file(follow_symlinks=False)
            leads_outside = entry.is_symlink() or (is_pointer and not _is_submodule(target, root))
            if leads_outside or parts[-1] in _GIT_SETTINGS:
                files.remove(target)


def _is_submodule(pointer: Path, root: Path) -> bool:
    """Return True if a `.git` file points into the project's own .git folder."""
    folder = os.fsdecode(pointer.read_bytes().removeprefix(b"gitdir: ").rstrip(b"\r\n"))
    return Path(os.path.realpath(pointer.parent / folder)).is_relative_to(root / ".git")
