"""Answers to the calls on files that Landlock cannot decide.

Landlock does not govern a file's mode, owner, times or extended attributes, so the launcher changes
them for the command, and only inside the workspace. It also stands in for /dev/shm and /dev/pts.
The real ones cannot be allowed, as they hold other programs' memory and the user's own terminals.

seccomp pauses each such system call of the sandboxed command. This code runs in the launcher, the
command's parent outside the sandbox. The workspace is the folders that the command may change.
"""

import contextlib
import errno
import os
import re
import resource
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path

from failfirst.workspace.landlock.paused_call import Handler, PausedCall
from failfirst.workspace.landlock.syscalls import error, syscall

AT_FDCWD = -100
_AT_SYMLINK_NOFOLLOW, _AT_EMPTY_PATH = 0x100, 0x1000
_MAX_ATTRIBUTE_BYTES = 65536

# How a call names its file. The rest take a path as their first argument.
_BY_DESCRIPTOR = ("fchmod", "fchown", "fsetxattr", "fremovexattr")
_BY_PATH_OF_A_LINK = ("lchown", "lsetxattr", "lremovexattr")
# These take a folder's descriptor and a path. The value is the position of their flags, if any.
_BY_FOLDER_AND_PATH = {
    "fchmodat": None,
    "futimesat": None,
    "fchmodat2": 3,
    "utimensat": 3,
    "fchownat": 4,
}

_SHARED_MEMORY = re.compile(rb"/dev/shm/(?!\.\.?\Z)([^/]+)")
_TERMINAL = re.compile(rb"/dev/pts/(\d+)")


@contextlib.contextmanager
def pinned(thread: int, folder: int, path: bytes, *, follow_links: bool = True) -> Iterator[str]:
    """Find the file that a thread means by `path`, which starts from its descriptor `folder`.

    Yields a path that keeps naming this very file, whatever the command renames or links next.
    An empty `path` means the descriptor's own file.
    """
    process = b"/proc/%d" % thread
    start = process + (b"/cwd" if folder == AT_FDCWD else b"/fd/%d" % folder)
    # Left as they are, these would lead to the launcher's descriptors.
    path = re.sub(rb"^(/proc/self|/proc/thread-self|/dev(?=/fd/))(?=/)", process, path)
    flags = os.O_PATH if follow_links or not path else os.O_PATH | os.O_NOFOLLOW
    descriptor = os.open(os.path.join(start, path) if path else start, flags)
    try:
        yield f"/proc/self/fd/{descriptor}"
    finally:
        os.close(descriptor)


def is_inside(pinned_file: str, folders: Sequence[str]) -> bool:
    """Return True if a file from `pinned` is one of the folders, or lies below one."""
    location = f"{os.readlink(pinned_file)}/"
    return any(location.startswith(f"{folder}/") for folder in folders)


class FileCalls:
    def __init__(self, workspace: Sequence[str], shared_memory: str) -> None:
        """`shared_memory` is the private folder that stands in for /dev/shm."""
        self._changeable = [*workspace, shared_memory]
        self._shared_memory = os.fsencode(shared_memory)

    def handlers(self) -> dict[str, Handler]:
        return {
            **dict.fromkeys(("chmod", "fchmod", "fchmodat", "fchmodat2"), self._change_mode),
            **dict.fromkeys(("chown", "lchown", "fchown", "fchownat"), self._change_owner),
            **dict.fromkeys(("utime", "utimes", "futimesat", "utimensat"), self._change_times),
            **dict.fromkeys(("setxattr", "lsetxattr", "fsetxattr"), self._set_attribute),
            **dict.fromkeys(("removexattr", "lremovexattr", "fremovexattr"), self._drop_attribute),
            **dict.fromkeys(("open", "openat"), self._open),
            **dict.fromkeys(("link", "linkat"), self._link),
            **dict.fromkeys(("unlink", "unlinkat"), self._unlink),
            "truncate": self._truncate,
        }

    def _change_mode(self, call: PausedCall) -> None:
        with self._file_to_change(call) as (file, rest):
            os.chmod(file, call.integer(rest))

    def _change_owner(self, call: PausedCall) -> None:
        with self._file_to_change(call) as (file, rest):
            os.chown(file, call.integer(rest), call.integer(rest + 1))

    def _change_times(self, call: PausedCall) -> None:
        with self._file_to_change(call) as (file, rest):
            syscall("utimensat", AT_FDCWD, file.encode(), _as_timespecs(call, rest), 0)

    def _set_attribute(self, call: PausedCall) -> None:
        with self._file_to_change(call) as (file, rest):
            size = call.arguments[rest + 2]
            if size > _MAX_ATTRIBUTE_BYTES:
                raise error(errno.E2BIG)
            os.setxattr(file, call.text(rest), call.memory(rest + 1, size), call.integer(rest + 3))

    def _drop_attribute(self, call: PausedCall) -> None:
        with self._file_to_change(call) as (file, rest):
            os.removexattr(file, call.text(rest))

    def _truncate(self, call: PausedCall) -> None:
        with self._file_to_change(call) as (file, rest):
            limit, _ = resource.prlimit(call.thread, resource.RLIMIT_FSIZE)
            if 0 <= limit < call.arguments[rest]:
                raise error(errno.EFBIG)
            os.truncate(file, call.arguments[rest])

    @contextlib.contextmanager
    def _file_to_change(self, call: PausedCall) -> Iterator[tuple[str, int]]:
        """Yield the call's file and the position of its next argument, then finish the call."""
        folder, path, follow_links = _named_file(call)
        with pinned(call.thread, folder, path, follow_links=follow_links) as file:
            if not is_inside(file, self._changeable):
                raise error(errno.EACCES)
            yield file, _path_position(call) + 1
        call.finish()

    def _open(self, call: PausedCall) -> None:
        position = _path_position(call)
        path, flags = call.text(position), call.integer(position + 1)
        if private := self._in_shared_memory(path):
            descriptor = os.open(private, flags | os.O_NOFOLLOW, 0o600)
        elif _is_own_terminal(call.thread, path):
            descriptor = os.open(path, flags | os.O_NOCTTY)
        else:
            call.resume()
            return
        try:
            call.give(descriptor, flags)
        finally:
            os.close(descriptor)

    def _link(self, call: PausedCall) -> None:
        """glibc makes a semaphore under a temporary name, and then links it to its real one."""
        positions = (0, 1) if call.name == "link" else (1, 3)
        old, new = (self._in_shared_memory(call.text(position)) for position in positions)
        if old and new:
            os.link(old, new)
            call.finish()
        else:
            call.resume()

    def _unlink(self, call: PausedCall) -> None:
        if private := self._in_shared_memory(call.text(_path_position(call))):
            os.unlink(private)
            call.finish()
        else:
            call.resume()

    def _in_shared_memory(self, path: bytes) -> bytes | None:
        """Return where a file of /dev/shm is really kept, or None for any other path."""
        found = _SHARED_MEMORY.fullmatch(path)
        return os.path.join(self._shared_memory, found[1]) if found else None


def _path_position(call: PausedCall) -> int:
    return 1 if call.name in (*_BY_FOLDER_AND_PATH, "openat", "unlinkat") else 0


def _named_file(call: PausedCall) -> tuple[int, bytes, bool]:
    """Return the descriptor and path that a call gives, and whether it follows a final link."""
    if call.name in _BY_DESCRIPTOR:
        return call.integer(0), b"", True
    if call.name in ("utimensat", "futimesat") and not call.arguments[1]:  # that is, futimens
        return call.integer(0), b"", True
    if call.name in _BY_FOLDER_AND_PATH:
        position = _BY_FOLDER_AND_PATH[call.name]
        folder, flags = call.integer(0), call.integer(position) if position else 0
    else:
        folder, flags = AT_FDCWD, _AT_SYMLINK_NOFOLLOW if call.name in _BY_PATH_OF_A_LINK else 0
    path = call.text(_path_position(call))
    if not path and not flags & _AT_EMPTY_PATH:
        raise error(errno.ENOENT)
    return folder, path, not flags & _AT_SYMLINK_NOFOLLOW


def _as_timespecs(call: PausedCall, position: int) -> bytes | None:
    """Return a call's access and modification times as `utimensat` takes them. None means now."""
    if not call.arguments[position]:
        return None
    if call.name == "utimensat":
        return call.memory(position, 32)
    if call.name == "utime":
        accessed, modified = struct.unpack("qq", call.memory(position, 16))
        return struct.pack("qqqq", accessed, 0, modified, 0)
    accessed, accessed_us, modified, modified_us = struct.unpack(
        "qIxxxxqIxxxx", call.memory(position, 32)
    )
    return struct.pack("qqqq", accessed, accessed_us * 1000, modified, modified_us * 1000)


def _is_own_terminal(thread: int, path: bytes) -> bool:
    """Return True if `path` is a pseudo-terminal whose master end the thread holds."""
    found = _TERMINAL.fullmatch(path)
    if found is None:
        return False
    for description in Path(f"/proc/{thread}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if b"tty-index:\t" + found[1] in description.read_bytes().splitlines():
                return True
    return False
