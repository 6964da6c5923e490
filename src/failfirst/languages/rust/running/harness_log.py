"""Reading the file in which Rust's test harness logs each result (its `--logfile`).

This is the only report of stable Rust that is apart from what the tests print. It has one entry for
each test, such as `ok tests::adds` or `ignored: too slow tests::big`. Tests run one at a time, in
the order of their list, so the name in the next entry is always known.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from failfirst.judge.outcomes import Status
from failfirst.languages.rust.running.naming import ListedTest

_STATUSES = {b"ok": Status.PASSED, b"failed": Status.FAILED, b"ignored": Status.SKIPPED}
_START = re.compile(rb"(ok|failed|ignored)(: | )")


@dataclass(frozen=True)
class Entry:
    test: ListedTest
    status: Status
    note: str
    """Why the test is ignored, or how it missed its `should_panic`. It may have several lines."""


class HarnessLog:
    def __init__(self, tests: Sequence[ListedTest]) -> None:
        """`tests` are those that the program will run, in order."""
        self._tests = tests
        self._done = 0
        self._unread = b""

    @property
    def running(self) -> ListedTest | None:
        """The first test that has no entry yet."""
        return self._tests[self._done] if self._done < len(self._tests) else None

    @property
    def is_complete(self) -> bool:
        """Whether there was one entry for each test, and nothing else."""
        return self.running is None and not self._unread

    def read(self, data: bytes) -> list[Entry]:
        """Take more of the log, and return the entries that it completes."""
        self._unread += data
        entries = []
        while (test := self.running) and (start := _START.match(self._unread)):
            ending = f" {test.name}\n".encode()
            end = self._unread.find(ending, start.end() - 1)
            has_note = start[2] == b": "
            if end < 0 or not (has_note or end == start.end() - 1):
                break
            note = self._unread[start.end() : end].decode(errors="replace")
            entries.append(Entry(test, _STATUSES[start[1]], note))
            self._unread = self._unread[end + len(ending) :]
            self._done += 1
        return entries
