"""Turning what a failed Go test printed into a `Failure`. No test's status is decided here."""

import re
import textwrap
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from failfirst.judge.outcomes import Failure, FailureKind, Frame
from failfirst.languages.go.running.taking_out import GoCompileError

_LOG_ENTRY = re.compile(r"^ {4}(\S.*?\.go):(\d+): ?(.*(?:\n {8}.*)*)", re.MULTILINE)
_ONLY_LOGS = re.compile(rb"\.Logf?\(")
_STACK_FRAME = re.compile(r"^(\S.*)\(.*\)\n\t(.+):(\d+)(?: .*)?$", re.MULTILINE)
_TESTIFY_TRACE = re.compile(r"\s*Error Trace:.*?\sError:\s*", re.DOTALL)
_MAX_MESSAGE_LENGTH = 4000


@dataclass(frozen=True)
class GoFailureReader:
    test_files: Mapping[str, bytes]
    relative: Callable[[str], str]
    """Gives a file's path from the checkout's root."""

    def failed_check(self, name: str, output: str) -> Failure:
        """Return the failure of a test that ended by itself."""
        if name.startswith("Example"):
            got, _, want = output.partition("got:\n")[2].partition("\nwant")
            summary = f"got {got.strip()!r}, want {want.partition(':')[2].strip()!r}"
            return Failure(("wrong output",), summary[:_MAX_MESSAGE_LENGTH], (), kind="assertion")
        entries = [
            (Frame(self.relative(file), int(line), name.partition("/")[0]), _tidied(text))
            for file, line, text in _LOG_ENTRY.findall(output)
        ]
        # Go prints `t.Log` and `t.Error` alike, so only the code tells them apart.
        entries = [entry for entry in entries if not self._only_logs(entry[0])] or entries
        message = "\n".join(text for _, text in entries) or output.strip()
        frames = tuple(frame for frame, _ in entries[:1])
        return Failure(("t.Error",), message[:_MAX_MESSAGE_LENGTH], frames, kind="assertion")

    def crash(self, text: str) -> Failure:
        """Return the failure for a panic or a fatal error. `text` starts at its first line."""
        heading, _, goroutines = text.partition("\n\ngoroutine ")
        label, _, message = heading.partition(": ")
        message = re.sub(r" \[recovered.*|\n\[signal .*", "", message, flags=re.DOTALL)
        stack = goroutines.partition("\n\n")[0]
        frames = [
            Frame(self.relative(file), int(line), function.rpartition(".")[2])
            for function, file, line in _STACK_FRAME.findall(stack)
        ]
        kind: FailureKind = "error"
        if message.startswith("test timed out"):
            kind = "time_limit"
        elif message.startswith("unexpected call to os.Exit(0)"):
            kind = "exit"
        return Failure((label,), message[:_MAX_MESSAGE_LENGTH], tuple(reversed(frames)), kind=kind)

    def _only_logs(self, frame: Frame) -> bool:
        lines = self.test_files.get(frame.file, b"").split(b"\n")
        return any(map(_ONLY_LOGS.search, lines[frame.line - 1 : frame.line]))


def compile_failure(error: GoCompileError) -> Failure:
    return Failure(("error",), error.message, (Frame(error.file, error.line, ""),), kind="compile")


def _tidied(entry: str) -> str:
    """Remove Go's indentation, and the list of callers that testify puts before its message."""
    first, _, rest = entry.partition("\n")
    text = f"{first}\n{textwrap.dedent(rest)}"
    return _TESTIFY_TRACE.sub("", text, count=1).strip()
