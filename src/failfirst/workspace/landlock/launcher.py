"""The process that runs one command under Landlock and seccomp, and answers its paused calls.

It reads an `Order` as one line of JSON from its standard input, which closes when the command is to
be stopped. When every process of the command has ended, it writes a `LaunchReport` to the
descriptor that is its argument, and exits with the command's exit code.
"""

import contextlib
import json
import os
import select
import socket
import struct
import subprocess
import sys
import threading
from typing import NoReturn, TypedDict

from failfirst.workspace import supervisor
from failfirst.workspace.landlock import ruleset
from failfirst.workspace.landlock.call_filter import compile_filter, install_filter
from failfirst.workspace.landlock.file_calls import FileCalls
from failfirst.workspace.landlock.paused_call import Handler, PausedCall
from failfirst.workspace.landlock.process_calls import process_handlers
from failfirst.workspace.landlock.socket_calls import SocketCalls
from failfirst.workspace.landlock.syscalls import syscall

# /dev/tty is safe: the command starts a new session, so that is never the user's terminal.
_DEVICES = [f"/dev/{name}" for name in ("null", "zero", "full", "random", "urandom", "ptmx", "tty")]
_PR_SET_NO_NEW_PRIVS = 38
_CAPABILITY_VERSION_3 = 0x20080522


class Order(TypedDict):
    argv: list[str]
    env: dict[str, str]
    abi: int
    network: bool
    readable: list[str]
    workspace: list[str]
    """The folders that the command may change, with no link in their paths."""
    shared_memory: str
    """An empty folder outside the workspace, which stands in for /dev/shm."""


class LaunchReport(TypedDict, total=False):
    errno: int
    """Why the command could not be executed."""
    taken_ports: list[int]


def main() -> None:
    order: Order = json.loads(sys.stdin.buffer.readline())
    files = FileCalls(order["workspace"], order["shared_memory"])
    sockets = SocketCalls(order["workspace"], network=order["network"])
    handlers = files.handlers() | sockets.handlers() | process_handlers(order["abi"])
    writable = [*order["workspace"], *_DEVICES]
    rules = ruleset.create_ruleset(order["abi"], order["readable"], writable)
    _drop_privileges()
    supervisor.adopt_orphans()
    try:
        child, listener = _start(order, rules, compile_filter(order["abi"], handlers))
    except OSError as error:
        _exit_with(LaunchReport(errno=error.errno or 0), 1)
    threading.Thread(target=_answer_calls, args=[listener, handlers], daemon=True).start()
    exit_code = supervisor.supervise(child)
    _exit_with(LaunchReport(taken_ports=sorted(sockets.taken_ports)[:10]), exit_code)


def _drop_privileges() -> None:
    """Give up root's capabilities, here too: the launcher acts on the command's behalf."""
    syscall("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    no_capabilities = bytes(24)
    syscall("capset", struct.pack("Ii", _CAPABILITY_VERSION_3, 0), no_capabilities)


def _start(order: Order, rules: int, program: bytes) -> "tuple[subprocess.Popen[bytes], int]":
    """Start the command, restricted. Returns it, and the descriptor of its paused calls."""
    ours, theirs = socket.socketpair()

    def restrict() -> None:
        ruleset.enforce(rules)
        socket.send_fds(theirs, [b"\0"], [install_filter(program)])

    with ours, theirs:
        child = subprocess.Popen(
            order["argv"],
            env=order["env"],
            cwd="/",
            stdin=subprocess.DEVNULL,
            start_new_session=True,
            preexec_fn=restrict,
        )
        _, [listener], _, _ = socket.recv_fds(ours, 1, 1)
    return child, listener


def _answer_calls(listener: int, handlers: dict[str, Handler]) -> None:
    waiting = select.poll()
    waiting.register(listener, select.POLLIN)
    # Any other event means that the command's last process has ended.
    while waiting.poll()[0][1] & select.POLLIN:
        with contextlib.suppress(FileNotFoundError, InterruptedError):
            call = PausedCall.receive(listener)
            call.answer_with(handlers[call.name])


def _exit_with(report: LaunchReport, exit_code: int) -> NoReturn:
    os.write(int(sys.argv[1]), json.dumps(report).encode())
    os._exit(exit_code)  # at once, as a thread may still be connecting
