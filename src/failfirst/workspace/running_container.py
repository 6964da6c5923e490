"""One running container, and the exchange with its first process, guest/serve.py.

failfirst writes an order (run this command, or delete these files) to the container's standard
input as one line of JSON, and reads one line back. container.py reuses a container for as long as
it is clean: no command has left anything behind outside the project's copy and /tmp.
"""

import contextlib
import json
import os
import secrets
import selectors
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from failfirst.errors import SetupError
from failfirst.workspace import process
from failfirst.workspace.engine import Image, ask, complaint
from failfirst.workspace.parallel import check_cancelled
from failfirst.workspace.process import POLL_SECONDS, Finished, ShouldStop, StopReason, with_limits
from failfirst.workspace.sandbox import Command

# On top of a command's own limit, which is kept inside. An engine under load is slow.
_SECONDS_TO_ANSWER = 120
_SECONDS_TO_END = 20
_KILLED = 137  # as a shell reports SIGKILL
_MAX_REPLY_BYTES = 2**22


class _Reply(BaseModel):
    """One line of JSON from the container. Bytes travel as Latin-1 text."""

    errno: int | None = None
    exit_code: int = 0
    head: str = ""
    tail: str = ""
    size: int = 0
    stopped: Literal["time", "output"] | None = None
    seconds: float = 0
    is_clean: bool = True


class RunningContainer:
    """A container that starts at once, and then carries out one order at a time."""

    def __init__(
        self, image: Image, argv: Sequence[str], options: Sequence[str], *, network: bool
    ) -> None:
        self._image, self._name = image, f"failfirst-{secrets.token_hex(8)}"
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 (closed by end)
        options = [*options, "--interactive", f"--name={self._name}"]
        self._client = subprocess.Popen(
            image.command(argv, options, network=network),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            start_new_session=True,
        )
        assert self._client.stdin is not None
        assert self._client.stdout is not None
        self._orders, self._replies = self._client.stdin, self._client.stdout
        self._has_started = False
        self.is_clean = True
        """Whether the next command would find the container as the first one did."""

    def run(self, command: Command) -> Finished:
        order = {
            "argv": [_raw(word) for word in with_limits(command.argv, command.cwd, command.limits)],
            "env": {_raw(name): _raw(value) for name, value in command.env.items()},
            "seconds": command.limits.seconds,
            "kept_bytes": process.KEPT_BYTES,
            "max_bytes": process.MAX_OUTPUT_BYTES,
        }
        self._send(order)
        started = time.monotonic()
        reply = self._receive(command.limits.seconds, command.limits.should_stop)
        if isinstance(reply, str):
            # The container counts as unclean, so the caller ends it, and the command with it.
            return Finished(_KILLED, "", reply, time.monotonic() - started)
        self.is_clean = reply.is_clean
        if reply.errno:
            raise OSError(reply.errno, os.strerror(reply.errno))
        head, tail = (part.encode("latin-1", "replace") for part in (reply.head, reply.tail))
        output = process.joined_output(head, tail, reply.size)
        return Finished(reply.exit_code, output, reply.stopped, reply.seconds)

    def remove(self, paths: Sequence[Path]) -> None:
        """Delete files and folders, given by their paths in the container."""
        self._send({"remove": [_raw(path) for path in paths]})
        reply = self._receive(_SECONDS_TO_ANSWER)
        assert isinstance(reply, _Reply)
        if reply.errno:
            raise SetupError(
                f"The container could not clear its workspace: {os.strerror(reply.errno)}.",
                f"Check that {self._image.engine.name} may write to failfirst's cache folder.",
            )
        self.is_clean = True

    def close_input(self) -> None:
        """Ask the container to end, without waiting for it."""
        with contextlib.suppress(BrokenPipeError):
            self._orders.close()

    def end(self) -> None:
        """End the container, by force if need be, and return once it is gone."""
        self.close_input()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._client.wait(_SECONDS_TO_END)
        if self._client.returncode != 0:
            ask(self._image.engine, "rm", "--force", "--volumes", self._name)
            self._client.kill()
            self._client.wait()
        self._replies.close()
        self._errors.close()

    def _send(self, order: Mapping[str, object]) -> None:
        """Send an order. The container counts as unclean until its reply says otherwise."""
        self.is_clean = False
        if not self._has_started:
            self._receive(0)  # its first line says that it is ready
            self._has_started = True
        with contextlib.suppress(BrokenPipeError):  # the missing reply says why
            self._orders.write(json.dumps(order).encode() + b"\n")
            self._orders.flush()

    def _receive(
        self, seconds: float, should_stop: ShouldStop | None = None
    ) -> _Reply | StopReason:
        """Wait for the next reply. If `should_stop` gives a reason first, return that instead."""
        deadline, line = time.monotonic() + seconds + _SECONDS_TO_ANSWER, b""
        with selectors.DefaultSelector() as selector:
            selector.register(self._replies, selectors.EVENT_READ)
            while not line.endswith(b"\n"):
                check_cancelled()
                if time.monotonic() > deadline or len(line) > _MAX_REPLY_BYTES:
                    break
                if selector.select(POLL_SECONDS):
                    if not (chunk := os.read(self._replies.fileno(), 2**16)):
                        break
                    line += chunk
                elif should_stop and (reason := should_stop()):
                    return reason
        try:
            return _Reply.model_validate_json(line)
        except ValidationError:
            raise self._failure(line) from None

    def _failure(self, line: bytes) -> SetupError:
        """Return the error for a container that sent `line` in place of a reply."""
        size = os.fstat(self._errors.fileno()).st_size
        said = complaint(os.pread(self._errors.fileno(), 2000, max(0, size - 2000)) + line)
        engine = self._image.engine.name
        if self._has_started:
            return SetupError(
                f"The container of {self._image.name} stopped answering. {said}".strip(),
                f"Check that {engine} is running and has enough memory, then run again.",
            )
        return SetupError(
            f"The container of {self._image.name} did not start. {said}".strip(),
            f"Check that any user can run the image's interpreter: `{engine} run --user 1000`.",
        )


def _raw(text: str | Path) -> str:
    """Return the text's bytes as Latin-1, which JSON can carry whatever they are."""
    return os.fsencode(text).decode("latin-1")
