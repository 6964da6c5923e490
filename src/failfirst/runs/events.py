"""Events, which a run reports as it works, and `events.jsonl`, the file that keeps them.

An event has a kind and some fields, as in `emit("stage", name="run the tests")`. The terminal shows
events as progress, and the HTML page draws its timeline from them.
"""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Protocol


class Emit(Protocol):
    """Receives one event. Every field must be JSON data."""

    def __call__(self, kind: str, /, **fields: object) -> None: ...


def discard(kind: str, /, **fields: object) -> None:
    """The `Emit` for callers who want no events."""


class EventLogFile:
    """A file with one event on each line, as JSON.

    A line that a kill or a full disk cut short is removed, so that later lines can be read.
    """

    def __init__(self, file: Path) -> None:
        end_of_last_line = file.read_bytes().rfind(b"\n") + 1 if file.is_file() else 0
        self._file = file.open("ab", buffering=0)
        self._file.truncate(end_of_last_line)

    def add(self, event: Mapping[str, object]) -> None:
        """Append one event. If that fails, the file is left as it was."""
        unwritten = json.dumps(event).encode() + b"\n"
        start = self._file.seek(0, os.SEEK_END)
        try:
            while unwritten:  # an unbuffered write may take only a part
                written = self._file.write(unwritten)
                unwritten = unwritten[written:]
        except BaseException:
            self._file.truncate(start)
            raise

    def close(self) -> None:
        """Close the file."""
        self._file.close()
