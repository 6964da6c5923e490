"""Answers to the calls that signal a process or change its limits or priority.

The command has no process namespace, so it can name any of the user's processes. These calls go on
only if they name one that the command started. The ids are not in memory, so they cannot change.

seccomp pauses each such system call of the sandboxed command, and this code answers it in the
launcher, the command's parent outside the sandbox. `abi` is the kernel's version of Landlock.
"""

import contextlib
import errno
import os

from failfirst.workspace.landlock.paused_call import Handler, PausedCall
from failfirst.workspace.landlock.ruleset import SIGNALS_ABI
from failfirst.workspace.landlock.syscalls import error
from failfirst.workspace.supervisor import all_processes, parent_of

_SETTINGS = (
    "prlimit64",
    "sched_setaffinity",
    "sched_setattr",
    "sched_setparam",
    "sched_setscheduler",
)
_SIGNALS = ("tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo")
# The first argument of these says whether the second is a process, a group or a user.
_KIND_FOR_ONE_PROCESS = {"setpriority": os.PRIO_PROCESS, "ioprio_set": 1}


def process_handlers(abi: int) -> dict[str, Handler]:
    handlers: dict[str, Handler] = dict.fromkeys(_SETTINGS, _act_on_process)
    handlers |= dict.fromkeys(_KIND_FOR_ONE_PROCESS, _set_priority)
    if abi < SIGNALS_ABI:
        handlers |= {**dict.fromkeys(_SIGNALS, _act_on_process), "kill": _kill}
    return handlers


def sandboxed_processes() -> list[int]:
    """Return the id of every process that the command has started, and its own."""
    return [pid for pid in all_processes() if _is_sandboxed(pid)]


def _is_sandboxed(pid: int) -> bool:
    """The launcher adopts orphans, so every process of the command descends from it."""
    ancestor = parent_of(pid)
    while ancestor and ancestor != os.getpid():
        ancestor = parent_of(ancestor)
    return bool(ancestor)


def _require_sandboxed(pid: int) -> None:
    if pid != 0 and not _is_sandboxed(pid):  # 0 means the caller, or its own group
        raise error(errno.ESRCH if parent_of(pid) is None else errno.EPERM)


def _act_on_process(call: PausedCall) -> None:
    _require_sandboxed(call.integer(0))
    call.resume()


def _set_priority(call: PausedCall) -> None:
    if call.integer(0) != _KIND_FOR_ONE_PROCESS[call.name]:
        raise error(errno.EPERM)
    _require_sandboxed(call.integer(1))
    call.resume()


def _kill(call: PausedCall) -> None:
    target = call.integer(0)
    if target >= 0:
        _require_sandboxed(target)
    elif -target not in _sandboxed_groups():
        raise error(errno.ESRCH)
    call.resume()


def _sandboxed_groups() -> set[int]:
    """The command has a session of its own, so no outside process is in one of these groups."""
    groups = set()
    for pid in sandboxed_processes():
        with contextlib.suppress(ProcessLookupError):
            groups.add(os.getpgid(pid))
    return groups
