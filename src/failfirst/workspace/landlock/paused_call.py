"""A system call that seccomp has paused: reading its arguments, and answering it.

The sandboxed command made the call. This code runs in its parent, the launcher, which gets each
paused call from the kernel through the file descriptor `listener` (see `man seccomp_unotify`).
"""

import contextlib
import ctypes
import errno
import fcntl
import os
import struct
from collections.abc import Callable

from failfirst.workspace.landlock.syscalls import NUMBERS, error

# From <linux/seccomp.h>.
_RECEIVE, _SEND, _ADD_DESCRIPTOR = 0xC0502100, 0xC0182101, 0x40182103
_NOTIFICATION = struct.Struct("QIIiIQ6Q")
_CONTINUE, _ADD_AND_SEND = 1, 2

_NAMES = {number: name for name, number in NUMBERS.items()}
_PATH_MAX = 4096


class PausedCall:
    """The calling thread waits until `finish`, `fail`, `resume` or `give` is called."""

    def __init__(self, listener: int, notification: bytes) -> None:
        self._listener = listener
        self._id, thread, _, number, _, _, *arguments = _NOTIFICATION.unpack(notification)
        self.thread: int = thread
        self.name = _NAMES[number]
        self.arguments: list[int] = arguments

    @classmethod
    def receive(cls, listener: int) -> "PausedCall":
        """Take the next call. Raises OSError if its thread was killed in the meantime."""
        notification = bytearray(_NOTIFICATION.size)
        fcntl.ioctl(listener, _RECEIVE, notification)
        return cls(listener, bytes(notification))

    def integer(self, position: int) -> int:
        """Return an argument that is a C `int`."""
        return ctypes.c_int(self.arguments[position]).value

    def memory(self, position: int, size: int) -> bytes:
        """Return the `size` bytes that an argument points to."""
        data = self._read(position, size)
        if len(data) != size:
            raise error(errno.EFAULT)
        return data

    def text(self, position: int) -> bytes:
        """Return the C string that an argument points to."""
        text, end, _ = self._read(position, _PATH_MAX).partition(b"\0")
        if not end:
            raise error(errno.ENAMETOOLONG)
        return text

    def finish(self) -> None:
        """Have the call return 0."""
        self._send(0, 0)

    def fail(self, number: int) -> None:
        """Have the call fail with this error number."""
        self._send(-number, 0)

    def resume(self) -> None:
        """Let the kernel make the call after all. Landlock still applies to it."""
        self._send(0, _CONTINUE)

    def give(self, descriptor: int, flags: int) -> None:
        """Have the call return a copy of our descriptor. Of `flags`, O_CLOEXEC is applied."""
        request = struct.pack("QIIII", self._id, _ADD_AND_SEND, descriptor, 0, flags & os.O_CLOEXEC)
        fcntl.ioctl(self._listener, _ADD_DESCRIPTOR, request)

    def answer_with(self, handler: "Handler") -> None:
        """Call `handler`. If it raises, the paused call fails with that error."""
        try:
            handler(self)
        except OSError as refusal:
            self.fail(refusal.errno or errno.EPERM)
        except (ValueError, OverflowError, IndexError):  # the arguments make no sense
            self.fail(errno.EINVAL)

    def _send(self, negative_error: int, flags: int) -> None:
        with contextlib.suppress(FileNotFoundError):  # the thread was killed
            fcntl.ioctl(
                self._listener, _SEND, struct.pack("QqiI", self._id, 0, negative_error, flags)
            )

    def _read(self, position: int, size: int) -> bytes:
        memory = os.open(f"/proc/{self.thread}/mem", os.O_RDONLY)
        try:
            return os.pread(memory, size, self.arguments[position])
        except OSError:
            raise error(errno.EFAULT) from None
        finally:
            os.close(memory)


Handler = Callable[[PausedCall], None]
"""Answers a call, or raises the OSError that the call is to fail with."""
