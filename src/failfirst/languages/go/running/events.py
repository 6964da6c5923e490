"""Reading the events of `go test -json` for one start of one test binary.

A test can print a line that test2json takes for a result. Go's own line for that test still
follows, so of all the results that are reported for a test, the worst one counts.
"""

import json
from collections import defaultdict, deque
from collections.abc import Collection
from dataclasses import dataclass
from typing import IO

from failfirst.judge.outcomes import Status

_STATUSES = {"pass": Status.PASSED, "skip": Status.SKIPPED, "fail": Status.FAILED}
_WORST_FIRST = (Status.FAILED, Status.SKIPPED, Status.PASSED)
_CRASH_STARTS = ("panic: ", "fatal error: ", "runtime: goroutine stack exceeds")
_MAX_LINES = 400


@dataclass(frozen=True)
class GoTestEnding:
    status: Status
    seconds: float


def worst(*statuses: Status) -> Status:
    return min(statuses, key=_WORST_FIRST.index)


def is_subtest_of(name: str, parent: str) -> bool:
    return name.startswith(f"{parent}/")


class EventLog:
    """Tests have Go's names here, such as `TestSum/empty`."""

    def __init__(self, stream: IO[bytes], functions: Collection[str]) -> None:
        """Results count only for the `functions` that were started, and for their subtests."""
        self.ended: dict[str, GoTestEnding] = {}
        """In the order that they ended."""
        self.running: dict[str, None] = {}
        """In the order that they began. A parallel test that waits for its turn is not here."""
        self.began: dict[str, None] = {}
        self.crash: list[str] = []
        """The output from the last line that looks like the start of a panic."""
        self.last_lines: deque[str] = deque(maxlen=_MAX_LINES)
        """The end of the output of all tests together."""
        self.bytes_read = 0
        self._stream = stream
        self._functions = set(functions)
        self._unread = b""
        self._output: defaultdict[str, deque[str]] = defaultdict(lambda: deque(maxlen=_MAX_LINES))

    def read(self) -> None:
        """Take in the events that have been written since the last call."""
        data = self._stream.read()
        self.bytes_read += len(data)
        *lines, self._unread = (self._unread + data).split(b"\n")
        for line in lines:
            try:
                event = json.loads(line)
                action, name = event["Action"], str(event.get("Test", ""))
                output, seconds = str(event.get("Output", "")), float(event.get("Elapsed", 0))
            except (ValueError, KeyError, TypeError):
                continue
            if action == "output":
                self._add_output(name, output)
            elif name:
                self._change_state(name, action, seconds)

    def output_of(self, name: str) -> str:
        return "".join(self._output.get(name, ()))

    def _change_state(self, name: str, action: str, seconds: float) -> None:
        if action == "run" and name.partition("/")[0] in self._functions:
            self.began[name] = None
        if name not in self.began:
            return
        if action in ("run", "cont"):
            self.running[name] = None
        elif action == "pause":
            self.running.pop(name, None)
        elif action in _STATUSES:
            self.running.pop(name, None)
            earlier = self.ended.pop(name, GoTestEnding(Status.PASSED, 0))
            self.ended[name] = GoTestEnding(worst(earlier.status, _STATUSES[action]), seconds)

    def _add_output(self, name: str, text: str) -> None:
        if text.startswith(("=== ", "--- PASS", "--- SKIP")):
            return
        self.last_lines.append(text)
        if text.startswith("--- FAIL"):
            return
        if text.startswith(_CRASH_STARTS):
            self.crash = [text]
        elif self.crash and len(self.crash) < _MAX_LINES:
            self.crash.append(text)
        self._output[name].append(text)
