"""Turning the probe's messages into test results.

The *probe* is failfirst's code inside the test process. It writes one JSON object a line to a file,
the *channel*. The code under test can write there too, so each line is validated against one of the
models below.
"""

import re
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any, BinaryIO, Literal

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from failfirst.judge.outcomes import (
    Failure,
    FailureKind,
    LoadError,
    Outcome,
    Results,
    Status,
    function_name,
)
from failfirst.languages.python.running.crash_dump import HEADER, read_dump
from failfirst.workspace.process import Finished

_MAX_MESSAGE_BYTES = 16 * 2**20
_MAX_DUMP_LINES = 200
_GARBLED = "a message was garbled"
# `Failed` comes from pytest.fail and pytest.raises.
_FAILED_CHECKS = {"AssertionError", "Failed", "DocTestFailure"}


class _Test(BaseModel):
    """A test has started or ended. One that starts and never ends keeps the status DIED."""

    event: Literal["start", "result"]
    file: str
    name: str
    status: Status = Status.DIED
    phase: Literal["setup", "call", "teardown"] = "call"
    failure: Failure | None = None
    seconds: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 0
    is_strict: bool = False
    skipped_subtests: int = 0
    skip_reason: str = ""


class _SkippedFile(BaseModel):
    """A test file skipped itself as it was imported."""

    event: Literal["skipped_file"]
    file: str
    reason: str


class _Collected(BaseModel):
    """Some of the tests that the runner found, each as its file and its name."""

    event: Literal["collected"]
    tests: list[tuple[str, str]]
    is_last: bool


class _Error(BaseModel):
    """A file did not load, or the set-up of a class or a module failed."""

    event: Literal["error"]
    where: str
    message: str
    during: Literal["collection", "fixture"] = "collection"


class _Modules(BaseModel):
    """The file of each loaded module, sent as the process exits."""

    event: Literal["modules"]
    files: dict[str, str]


class _Repeated(BaseModel):
    """Whether the tests ended the same way when they were repeated in forked processes."""

    event: Literal["repeated"]
    agree: bool


class _State(BaseModel):
    """Digests of one module's values, from before or after the tests."""

    event: Literal["state"]
    moment: Literal["start", "end"]
    file: str
    digests: dict[str, int]


class _Finding(BaseModel, extra="allow"):
    """Anything else that the probe was asked to find out. Its fields are free."""

    event: Literal["finding"]


_Message = _Test | _SkippedFile | _Collected | _Error | _Modules | _Repeated | _State | _Finding
_MESSAGE: TypeAdapter[_Message] = TypeAdapter(Annotated[_Message, Field(discriminator="event")])
_FAILURE = TypeAdapter(Failure)


class ProbeMessageReader:
    """Turns the lines of the channel into Results, also while the probe is still writing."""

    def __init__(self, channel: BinaryIO, relative: Callable[[str], str]) -> None:
        """`relative` turns an absolute path in the workspace into one from the checkout's root."""
        self._channel = channel
        self._relative = relative
        self._results = Results(Finished(0, ""))
        self._partial_line = b""
        self._crash_dump: list[bytes] = []

    def read_so_far(self) -> Results:
        """Read every whole line that has arrived. The `process` of the result means nothing yet."""
        while piece := self._channel.readline(_MAX_MESSAGE_BYTES):
            self._partial_line += piece
            if piece.endswith(b"\n") or len(self._partial_line) >= _MAX_MESSAGE_BYTES:
                self._read_line(self._partial_line)
                self._partial_line = b""
        return self._results

    def finish(self, process: Finished) -> Results:
        """Read the rest, once the process has ended."""
        self.read_so_far()
        if self._partial_line and not process.stopped:
            self._read_line(self._partial_line)
        if self._crash_dump and not process.stopped:
            self._add_crash(self._located(read_dump(self._crash_dump)))
        return replace(
            self._results,
            process=process,
            ended_normally=bool(self._results.modules),  # the probe sends them as Python exits
            exit_summary=last_error(process.output),
        )

    def _read_line(self, line: bytes) -> None:
        """Take in one line, which is a message or a part of a crash dump."""
        if line.startswith(HEADER):
            self._crash_dump = [line]
        elif self._crash_dump and not line.startswith(b"{"):
            self._crash_dump = [*self._crash_dump, line][:_MAX_DUMP_LINES]
        else:
            self._crash_dump = []  # the run went on, so the crash was a child's
            try:
                self._add(_MESSAGE.validate_json(line))
            except ValidationError:
                self._results.errors.append(LoadError("the result channel", _GARBLED, _GARBLED))

    def _add(self, message: _Message) -> None:
        """Add a message to the results."""
        results, relative = self._results, self._relative
        if isinstance(message, _Test):
            self._add_outcome(message)
        elif isinstance(message, _SkippedFile):
            results.skipped_files[relative(message.file)] = message.reason
        elif isinstance(message, _Collected):
            results.collected.extend(self._test_id(file, name) for file, name in message.tests)
            self._results = replace(results, collection_ended=message.is_last)
        elif isinstance(message, _Error):
            where, text = relative(message.where), message.message
            results.errors.append(LoadError(where, text, last_error(text), message.during))
        elif isinstance(message, _Repeated):
            self._results = replace(results, repeats_agree=message.agree)
        elif isinstance(message, _State):
            snapshot = results.state.start if message.moment == "start" else results.state.end
            digests = snapshot.setdefault(relative(message.file), {})
            digests.update((sys.intern(name), each) for name, each in message.digests.items())
        elif isinstance(message, _Modules):
            results.modules.update({name: relative(file) for name, file in message.files.items()})
        else:
            results.findings.append(self._finding(message))

    def _add_outcome(self, message: _Test) -> None:
        """Record that a test has started, or how it ended."""
        test, outcomes = self._test_id(message.file, message.name), self._results.outcomes
        earlier = outcomes.pop(test, None)  # so that the latest test is always the last
        if earlier is not None and earlier.status is Status.FAILED:
            outcomes[test] = earlier  # when an id comes twice, a second try never hides a failure
            return
        failure = message.failure and self._located(message.failure)
        outcomes[test] = Outcome(
            test,
            message.status,
            message.phase,
            failure,
            message.seconds,
            message.is_strict,
            message.skipped_subtests,
            message.skip_reason,
        )

    def _add_crash(self, crash: Failure) -> None:
        """Make an interpreter crash the failure of the test that was running."""
        last = self._results.unfinished_test
        if last and crash.frames:
            in_body = any(frame.function == function_name(last.id) for frame in crash.frames)
            self._results.outcomes[last.id] = replace(
                last, phase="call" if in_body else "setup", failure=replace(crash, kind="fatal")
            )

    def _finding(self, message: _Finding) -> dict[str, Any]:
        """Return a finding's fields, with its paths made relative."""
        fields = dict(message.model_extra or {})
        if fields.get("failure"):
            fields["failure"] = self._located(_FAILURE.validate_python(fields["failure"]))
        if isinstance(fields.get("files"), list):
            fields["files"] = [self._relative(str(file)) for file in fields["files"]]
        return fields

    def _test_id(self, file: str, name: str) -> str:
        """Return `path::name`, with the path made relative."""
        # Many runs list the same tests, and a large suite has tens of thousands.
        return sys.intern(f"{self._relative(file)}::{name}")

    def _located(self, failure: Failure) -> Failure:
        """Return the failure with relative paths in its frames, and with its kind set."""
        frames = tuple(replace(frame, file=self._relative(frame.file)) for frame in failure.frames)
        return with_types(replace(failure, frames=frames), failure.types or ("Exception",))


def with_types(failure: Failure, types: tuple[str, ...]) -> Failure:
    """Return the failure as one of these exception classes, with the kind that they imply."""
    kind: FailureKind = "error"
    if types[0] == "Failed" and failure.message.startswith("Timeout"):  # pytest-timeout's
        kind = "time_limit"
    elif _FAILED_CHECKS.intersection(types):
        kind = "assertion"
    elif "SystemExit" in types and failure.message in ("", "0", "None"):
        kind = "exit"
    return replace(failure, types=types, kind=kind)


def last_error(text: str) -> str:
    """Return the line of a traceback that names the exception, or else the last line."""
    named = re.findall(r"(?m)^(?:E +)?([\w.]*(?:Error|Exception|Exit|Warning)\b.*)", text)
    return str(named[-1] if named else text.strip().rpartition("\n")[2])[:300]
