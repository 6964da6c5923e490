"""seccomp's part of the sandbox: the system calls that Landlock does not govern.

The filter is a list of rules. The first that matches a call allows it, fails it, or pauses it until
the launcher answers. A call that no rule matches is allowed. The launcher is failfirst's process
that started the command and stays outside the sandbox. `abi` is the kernel's version of Landlock.
"""

import ctypes
import errno
import fcntl
import os
import socket
import struct
import termios
from collections.abc import Iterable
from typing import NamedTuple

from failfirst.workspace.landlock.ruleset import SIGNALS_ABI
from failfirst.workspace.landlock.syscalls import AUDIT_ARCHITECTURES, MACHINE, NUMBERS, syscall

# From <linux/seccomp.h> and <linux/filter.h>.
_ALLOW, _ASK_LAUNCHER, _FAIL = 0x7FFF0000, 0x7FC00000, 0x00050000
_LOAD, _AND, _JUMP_IF_EQUAL, _JUMP_IF_GREATER, _RETURN = 0x20, 0x54, 0x15, 0x25, 0x06
_NUMBER_OFFSET, _ARCHITECTURE_OFFSET, _ARGUMENTS_OFFSET = 0, 4, 16
_SET_MODE_FILTER, _NEW_LISTENER, _WAIT_KILLABLE_RECV = 1, 1 << 3, 1 << 5
_ALL_BITS = 0xFFFFFFFF

_NEWEST_KNOWN_CALL = NUMBERS["fchmodat2"]
# Programs take these for missing from the kernel, and do without or use an older call.
_ABSENT = (
    # They do the work of other calls, with arguments that a filter cannot read.
    *("io_uring_setup", "openat2"),
    # They reach memory, queues and keys that all of the user's programs share.
    *("shmget", "shmat", "shmctl", "semget", "semop", "semtimedop", "semctl"),
    *("msgget", "msgsnd", "msgrcv", "msgctl", "mq_open", "mq_unlink"),
    *("add_key", "request_key", "keyctl"),
    # They watch the kernel.
    *("bpf", "perf_event_open", "syslog"),
)
_TERMINAL_IOCTLS, _INTERFACE_IOCTLS, _IOCTL_GROUP = 0x5400, 0x8900, 0xFF00
_FIOSETOWN, _SIOCSPGRP, _FICLONE, _F_SETOWN_EX = 0x8901, 0x8902, 0x40049409, 15

Instruction = tuple[int, int, int, int]
"""An operation, how many instructions to skip if true and if false, and an operand."""


class _Rule(NamedTuple):
    """Take `action` on `call` if the bits `mask` of the argument at `position` equal `value`."""

    call: str
    action: int
    position: int = 0
    value: int = 0
    mask: int = 0


def compile_filter(abi: int, answered_calls: Iterable[str]) -> bytes:
    """Return the filter as a BPF program. It pauses `answered_calls`, where it needs to."""
    rules = [_Rule(call, _FAIL | errno.ENOSYS) for call in _ABSENT]
    rules += [*_open_rules("open", 1), *_open_rules("openat", 2)]
    rules += [*_ioctl_rules(), *_socket_rules(), *_process_rules(abi)]
    rules += [_Rule(call, _ASK_LAUNCHER) for call in answered_calls]
    program = [
        # Calls for another processor, such as 32-bit x86, have other numbers.
        (_LOAD, 0, 0, _ARCHITECTURE_OFFSET),
        (_JUMP_IF_EQUAL, 1, 0, AUDIT_ARCHITECTURES[MACHINE]),
        (_RETURN, 0, 0, _FAIL | errno.ENOSYS),
        # A newer call, such as setxattrat, may be another way to do what the rules refuse.
        (_LOAD, 0, 0, _NUMBER_OFFSET),
        (_JUMP_IF_GREATER, 0, 1, _NEWEST_KNOWN_CALL),
        (_RETURN, 0, 0, _FAIL | errno.ENOSYS),
    ]
    for rule in rules:
        if rule.call in NUMBERS:
            program += _instructions(rule)
    program.append((_RETURN, 0, 0, _ALLOW))
    return b"".join(struct.pack("HBBI", *instruction) for instruction in program)


def install_filter(program: bytes) -> int:
    """Filter this process, and all that it starts. Returns the descriptor of the paused calls."""
    buffer = ctypes.create_string_buffer(program)
    header = struct.pack("HP", len(program) // 8, ctypes.addressof(buffer))
    return syscall("seccomp", _SET_MODE_FILTER, _NEW_LISTENER | _WAIT_KILLABLE_RECV, header)


def _open_rules(call: str, flags: int) -> list[_Rule]:
    """`flags` is the position of that argument."""
    # Landlock asks for no right to write in either case, yet the first can empty a file before
    # ABI 3, and the second opens any file or device for ioctl.
    refused = _FAIL | errno.EACCES
    rules = [
        _Rule(call, refused, flags, os.O_RDONLY | os.O_TRUNC, os.O_ACCMODE | os.O_TRUNC),
        _Rule(call, refused, flags, 3, 3),
    ]
    # Pausing every open would be slow. Shared memory and terminals are opened with these flags.
    for flag in (os.O_CREAT, os.O_RDWR | os.O_NOFOLLOW, os.O_RDWR | os.O_NOCTTY):
        rules.append(_Rule(call, _ASK_LAUNCHER, flags, flag, flag))
    rules.append(_Rule(call, _ALLOW))
    return rules


def _ioctl_rules() -> list[_Rule]:
    """Allow only what terminals, sockets and `cp` need. Others change a file opened to read."""
    types_into_a_terminal = (termios.TIOCSTI, termios.TIOCLINUX)
    sends_signals = (_FIOSETOWN, _SIOCSPGRP)
    refused = (*types_into_a_terminal, *sends_signals)
    return [
        *(_Rule("ioctl", _FAIL | errno.EPERM, 1, request, _ALL_BITS) for request in refused),
        _Rule("ioctl", _ALLOW, 1, _TERMINAL_IOCTLS, _IOCTL_GROUP),
        _Rule("ioctl", _ALLOW, 1, _INTERFACE_IOCTLS, _IOCTL_GROUP),
        _Rule("ioctl", _ALLOW, 1, _FICLONE, _ALL_BITS),
        _Rule("ioctl", _FAIL | errno.ENOTTY),
    ]


def _socket_rules() -> list[_Rule]:
    """Close the ways to reach an address without `connect`."""
    fast_open, unsupported = socket.MSG_FASTOPEN, _FAIL | errno.EOPNOTSUPP
    return [
        _Rule("sendto", unsupported, 3, fast_open, fast_open),
        _Rule("sendmsg", unsupported, 2, fast_open, fast_open),
        _Rule("sendmmsg", unsupported, 3, fast_open, fast_open),
        # One of a pair of datagram sockets could send to any other socket.
        _Rule("socketpair", _ALLOW, 1, socket.SOCK_STREAM, 0xF),
        _Rule("socketpair", _ALLOW, 1, socket.SOCK_SEQPACKET, 0xF),
        _Rule("socketpair", _FAIL | errno.ESOCKTNOSUPPORT),
    ]


def _process_rules(abi: int) -> list[_Rule]:
    # Every program reads its own limits as it starts.
    rules = [_Rule("prlimit64", _ALLOW, 0, 0, _ALL_BITS)]
    if abi < SIGNALS_ABI:
        rules += [
            _Rule("pidfd_send_signal", _FAIL | errno.ENOSYS),
            # These name a process that the kernel is to signal later.
            _Rule("fcntl", _FAIL | errno.EPERM, 1, fcntl.F_SETOWN, _ALL_BITS),
            _Rule("fcntl", _FAIL | errno.EPERM, 1, _F_SETOWN_EX, _ALL_BITS),
        ]
    return rules


def _instructions(rule: _Rule) -> list[Instruction]:
    body: list[Instruction] = []
    if rule.mask:
        body += [
            (_LOAD, 0, 0, _ARGUMENTS_OFFSET + 8 * rule.position),
            (_AND, 0, 0, rule.mask),
            (_JUMP_IF_EQUAL, 0, 1, rule.value),
        ]
    body.append((_RETURN, 0, 0, rule.action))
    number = NUMBERS[rule.call]
    return [(_LOAD, 0, 0, _NUMBER_OFFSET), (_JUMP_IF_EQUAL, 0, len(body), number), *body]
