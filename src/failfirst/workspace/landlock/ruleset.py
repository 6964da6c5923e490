"""Landlock's part of the sandbox: which files a command can read and write.

Landlock's ABI is the version of its interface. Each version can restrict more than the last.
"""

import os
import stat
import struct
from collections.abc import Sequence

from failfirst.workspace.landlock.syscalls import syscall

OLDEST_ABI = 2
"""Linux 5.19. ABI 1 forbids moving a file to another folder, which git and compilers must do."""
SIGNALS_ABI = 6
"""Linux 6.12. From here on, Landlock itself stops signals to processes outside the sandbox."""
_TCP_ABI = 4

# From <linux/landlock.h>.
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR = 1 << 0, 1 << 1, 1 << 2, 1 << 3
_MAKE_DEVICES = 1 << 6 | 1 << 11
_TRUNCATE = 1 << 14
_CONNECT_TCP = 1 << 1
_SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS = 0b11
_ASK_FOR_VERSION = 1
_RULE_PATH_BENEATH = 1

_RIGHTS_OF_ABI_2 = (1 << 14) - 1
_READ = _EXECUTE | _READ_FILE | _READ_DIR
_RIGHTS_ON_A_FILE = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE


def kernel_abi() -> int:
    """Return the kernel's Landlock ABI. Raises OSError if Landlock is missing or turned off."""
    return syscall("landlock_create_ruleset", None, 0, _ASK_FOR_VERSION)


def create_ruleset(abi: int, readable: Sequence[str], writable: Sequence[str]) -> int:
    """Return the descriptor of a ruleset that allows these paths, and what is below them."""
    rights = _RIGHTS_OF_ABI_2 | _TRUNCATE if abi >= 3 else _RIGHTS_OF_ABI_2
    # The launcher makes every connection, so this only backs up the seccomp filter.
    network = _CONNECT_TCP if abi >= _TCP_ABI else 0
    scopes = _SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS if abi >= SIGNALS_ABI else 0
    attributes = struct.pack("QQQ", rights, network, scopes)
    ruleset = syscall("landlock_create_ruleset", attributes, len(attributes), 0)
    for path in readable:
        _allow(ruleset, path, _READ)
    for path in writable:
        _allow(ruleset, path, rights & ~_MAKE_DEVICES)
    return ruleset


def enforce(ruleset: int) -> None:
    """Restrict this process, and all that it starts, for good."""
    syscall("landlock_restrict_self", ruleset, 0)


def _allow(ruleset: int, path: str, rights: int) -> None:
    try:
        descriptor = os.open(path, os.O_PATH)
    except OSError:  # not every machine has every system folder
        return
    if not stat.S_ISDIR(os.fstat(descriptor).st_mode):
        rights &= _RIGHTS_ON_A_FILE
    rule = struct.pack("=Qi", rights, descriptor)
    syscall("landlock_add_rule", ruleset, _RULE_PATH_BENEATH, rule, 0)
    os.close(descriptor)
