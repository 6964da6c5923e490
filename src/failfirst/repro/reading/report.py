"""Loading a bug report, and refusing one that is empty, too long or not text."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from failfirst.errors import InputError

MAX_BYTES = 1_000_000
MAX_LINES = 20_000
_SAVE_AS_TEXT = "Save the report as plain UTF-8 text."


@dataclass(frozen=True)
class Report:
    """The text of a bug report. The class methods that make one raise InputError."""

    text: str

    @classmethod
    def of(cls, text: str) -> "Report":
        """Check the text, and normalise its line endings."""
        text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
        if len(text) > MAX_BYTES or text.count("\n") > MAX_LINES:
            raise _too_long()
        if re.search("[\0\ud800-\udfff]", text):
            raise InputError("The report is not UTF-8 text.", _SAVE_AS_TEXT)
        if not text.strip():
            raise InputError(
                "The report is empty.", "Describe the bug in it, with code if you can."
            )
        return cls(text)

    @classmethod
    def from_file(cls, path: Path) -> "Report":
        """Read a report from a UTF-8 file."""
        try:
            with path.expanduser().open("rb") as file:
                return cls.from_stream(file)
        except OSError as error:
            raise InputError(
                f"Cannot read the report {path}: {error.strerror}.",
                "Give a file that holds the report, a GitHub issue's https:// URL, or - to read "
                "standard input.",
            ) from error

    @classmethod
    def from_stream(cls, stream: BinaryIO) -> "Report":
        """Read a report from UTF-8 bytes, such as standard input."""
        data = stream.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise _too_long()
        try:
            return cls.of(data.decode("utf-8-sig"))
        except UnicodeDecodeError as error:
            line = data.count(b"\n", 0, error.start) + 1
            raise InputError(f"The report is not UTF-8 (line {line}).", _SAVE_AS_TEXT) from error

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    def passage(self, start: int, end: int) -> str:
        """Return the lines from `start` up to `end` as a quotation of at most 1500 characters."""
        return "\n".join(self.lines[start:end]).strip()[:1500]


def is_url(text: str) -> bool:
    """Return True if the text begins with http:// or https://."""
    return text[:8].lower().startswith(("http://", "https://"))


def _too_long() -> InputError:
    return InputError(
        f"The report is over the limit of {MAX_BYTES:,} bytes or {MAX_LINES:,} lines.",
        "Cut its logs down to the part that shows the bug.",
    )
