"""Answers to the calls on sockets: a command can connect to its own servers, and to no other.

There is no network namespace, so the launcher makes each socket for the command and keeps a copy.
A TCP socket is tied to the loopback device, so that no other machine can reach it. The launcher
connects its copy once it has checked who listens at the address, and then closes the copy.

The launcher is the command's parent, outside the sandbox. seccomp pauses the command's system calls
until this code, which runs in the launcher, has answered them.
"""

import contextlib
import errno
import os
import socket
import sys
import threading
from collections.abc import Sequence
from pathlib import Path

from failfirst.workspace.landlock.file_calls import AT_FDCWD, is_inside, pinned
from failfirst.workspace.landlock.paused_call import Handler, PausedCall
from failfirst.workspace.landlock.process_calls import sandboxed_processes
from failfirst.workspace.landlock.syscalls import error, syscall

_INTERNET = (socket.AF_INET, socket.AF_INET6)
_LOOPBACK_OR_ANY_IPV6 = (bytes(15) + b"\1", bytes(16))
_IPV4_IN_IPV6 = bytes(10) + b"\xff\xff"
_MAX_ADDRESS_BYTES = 128
_TIDY_EVERY = 100  # sockets


class SocketCalls:
    def __init__(self, workspace: Sequence[str], *, network: bool) -> None:
        self._workspace, self._network = workspace, network
        # Sockets are known by their inode numbers, which /proc shows.
        self._copies: dict[int, socket.socket] = {}
        self._created = 0
        self._listening: set[int] = set()
        self.taken_ports: set[int] = set()
        """Ports that the command could not have, because another program listens on them."""

    def handlers(self) -> dict[str, Handler]:
        return {
            "socket": self._create,
            "bind": self._bind,
            "listen": self._listen,
            "connect": self._connect_in_thread,
        }

    def _create(self, call: PausedCall) -> None:
        family, type_and_flags, protocol = (call.integer(position) for position in range(3))
        if (family, protocol) == (socket.AF_NETLINK, socket.NETLINK_ROUTE):
            call.resume()  # it lists the machine's addresses, which node and getaddrinfo ask for
            return
        self._require_allowed(family, type_and_flags & 0xF, protocol)
        self._created += 1
        if self._created % _TIDY_EVERY == 0:
            self._close_abandoned_copies()
        copy = socket.socket(family, type_and_flags, protocol)
        if family in _INTERNET and not self._network:
            copy.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
        self._copies[os.fstat(copy.fileno()).st_ino] = copy
        call.give(copy.fileno(), type_and_flags)

    def _require_allowed(self, family: int, kind: int, protocol: int) -> None:
        """Datagrams are refused because each can name its own address, without `connect`."""
        if family == socket.AF_UNIX:
            is_allowed = kind in (socket.SOCK_STREAM, socket.SOCK_SEQPACKET)
        elif family in _INTERNET:
            is_tcp = kind == socket.SOCK_STREAM and protocol in (0, socket.IPPROTO_TCP)
            is_allowed = is_tcp or self._network
        else:
            raise error(errno.EAFNOSUPPORT)
        if not is_allowed:
            raise error(errno.ESOCKTNOSUPPORT)

    def _bind(self, call: PausedCall) -> None:
        """Binding reaches nobody, and Landlock decides where a Unix socket's file may be made."""
        address = _address(call)
        is_fixed_port = _family(address) in _INTERNET and _port(address) != 0
        if is_fixed_port or _family(address) == socket.AF_UNIX:
            self._close_abandoned_copies()  # one of them may still hold this address
        if is_fixed_port and not self._network:
            self._require_no_other_listener(_port(address))
            # Otherwise the last command's closed connections would block the port for a minute.
            self._copy(_inode(call)).setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        call.resume()

    def _listen(self, call: PausedCall) -> None:
        inode = _inode(call)
        if inode not in self._listening:  # asyncio listens again on a socket that it is given
            copy = self._copy(inode)
            if copy.family in _INTERNET:
                if not copy.getsockname()[1]:
                    copy.bind(("", 0))
                # With SO_REUSEPORT, it could take over another program's connections.
                self._require_no_other_listener(copy.getsockname()[1])
            copy.listen(call.integer(1))
            self._listening.add(inode)
            self._close_copy(inode)
        call.finish()

    def _connect_in_thread(self, call: PausedCall) -> None:
        # Connecting can wait for a server that is itself waiting for an answer from us.
        threading.Thread(target=call.answer_with, args=[self._connect], daemon=True).start()

    def _connect(self, call: PausedCall) -> None:
        inode, address = _inode(call), _address(call)
        # A duplicate, as the main thread may close the copy at any moment.
        descriptor = os.dup(self._copy(inode).fileno())
        try:
            with contextlib.ExitStack() as stack:
                checked = self._checked_address(call.thread, address, stack)
                syscall("connect", descriptor, checked, len(checked))
        except OSError as failure:
            if failure.errno == errno.EINPROGRESS:
                self._close_copy(inode)
            raise
        finally:
            os.close(descriptor)
        self._close_copy(inode)
        call.finish()

    def _checked_address(self, thread: int, address: bytes, stack: contextlib.ExitStack) -> bytes:
        """Return the address to connect to, or raise the error that a closed network would give."""
        family, name = _family(address), address[2:]
        if family == socket.AF_UNIX and not name.startswith(b"\0"):
            file = stack.enter_context(pinned(thread, AT_FDCWD, name.partition(b"\0")[0]))
            if not is_inside(file, self._workspace):
                raise error(errno.ECONNREFUSED)
            return address[:2] + file.encode()
        if self._network:
            return address
        if family == socket.AF_UNIX:
            servers = _abstract_sockets(name)
        elif _is_loopback(address):
            servers = _tcp_listeners(_port(address))
        else:
            raise error(errno.ENETUNREACH)
        if not servers or not servers <= self._listening:
            raise error(errno.ECONNREFUSED)
        return address

    def _require_no_other_listener(self, port: int) -> None:
        if not self._network and _tcp_listeners(port) - self._listening:
            self.taken_ports.add(port)
            raise error(errno.EADDRINUSE)

    def _copy(self, inode: int) -> socket.socket:
        copy = self._copies.get(inode)
        if copy is None:
            raise error(errno.EISCONN)
        return copy

    def _close_copy(self, inode: int) -> None:
        """While we hold a copy, the socket stays open after the command has closed it."""
        if copy := self._copies.pop(inode, None):
            copy.close()

    def _close_abandoned_copies(self) -> None:
        """Close the copies of sockets that the command closed without listening or connecting."""
        if not self._copies:
            return
        in_use = set()
        for pid in sandboxed_processes():
            with contextlib.suppress(OSError):
                for descriptor in os.listdir(f"/proc/{pid}/fd"):
                    with contextlib.suppress(OSError):
                        in_use.add(os.readlink(f"/proc/{pid}/fd/{descriptor}"))
        for inode in list(self._copies):
            if f"socket:[{inode}]" not in in_use:
                self._close_copy(inode)


def _inode(call: PausedCall) -> int:
    """Return the inode number of the socket that is the call's first argument."""
    try:
        return os.stat(f"/proc/{call.thread}/fd/{call.integer(0)}").st_ino
    except FileNotFoundError:
        raise error(errno.EBADF) from None


def _address(call: PausedCall) -> bytes:
    """Return the `struct sockaddr` that is the call's second argument."""
    size = call.integer(2)
    if not 2 <= size <= _MAX_ADDRESS_BYTES:
        raise error(errno.EINVAL)
    return call.memory(1, size)


def _family(address: bytes) -> int:
    return int.from_bytes(address[:2], sys.byteorder)


def _port(address: bytes) -> int:
    return int.from_bytes(address[2:4], "big")


def _is_loopback(address: bytes) -> bool:
    """Return True for a loopback address, and for "any address", which also means this machine."""
    if _family(address) == socket.AF_INET:
        host = address[4:8]
    elif _family(address) == socket.AF_INET6 and address[8:20] == _IPV4_IN_IPV6:
        host = address[20:24]
    else:
        return _family(address) == socket.AF_INET6 and address[8:24] in _LOOPBACK_OR_ANY_IPV6
    return host.startswith(b"\x7f") or host == bytes(4)


def _tcp_listeners(port: int) -> set[int]:
    """Return the inodes of all the sockets on this machine that listen on a TCP port."""
    inodes = set()
    for table in ("/proc/net/tcp", "/proc/net/tcp6"):
        with contextlib.suppress(FileNotFoundError), open(table) as rows:
            for row in rows:
                _, local, _, state, _, _, _, _, _, inode, *_ = row.split()
                if state == "0A" and local.endswith(f":{port:04X}"):
                    inodes.add(int(inode))
    return inodes


def _abstract_sockets(name: bytes) -> set[int]:
    """Return the inodes of the Unix sockets that listen under a name which is not a file's."""
    shown = name.replace(b"\0", b"@")
    if b"\n" in shown:  # the table could not show who else has this name
        return set()
    inodes = set()
    for row in Path("/proc/net/unix").read_bytes().split(b"\n"):
        columns = row.split(maxsplit=7)
        if columns[7:] == [shown] and columns[3] == b"00010000":
            inodes.add(int(columns[6]))
    return inodes
