"""Reads the JSON values in a log file one at a time, so that a huge log needs little memory.

The file may be JSON Lines (one value a line) or ordinary JSON. Its first two lines tell which.
"""

import codecs
import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

import ijson  # type: ignore[import-untyped]

MAX_LINE_BYTES = 50_000_000
_CHUNK_BYTES = 65_536


@dataclass(frozen=True)
class JsonRecord:
    """One line of JSON Lines, or one item of a JSON file's outer list."""

    place: str
    """Such as `logs.jsonl:12` or `logs.json#3`."""
    line: int | None
    data: Any


@dataclass(frozen=True)
class Unreadable:
    """A part of a log that could not be read: where it is, and why."""

    place: str
    line: int | None
    reason: str


def read_records(file: IO[bytes], name: str) -> Iterator[JsonRecord | Unreadable]:
    """Read a seekable file of JSON or JSON Lines. `name` is what messages call it."""
    start = len(codecs.BOM_UTF8) if file.read(3) == codecs.BOM_UTF8 else 0
    file.seek(start)
    first, second = _next_line_start(file), _next_line_start(file)
    file.seek(start)
    if not first:
        return
    is_indented_json = first.strip() in (b"{", b"[")
    has_value_per_line = second.startswith((b"{", b"[")) and not first.rstrip().endswith(b",")
    is_named_as_lines = name.lower().endswith((".jsonl", ".ndjson"))
    if not is_indented_json and (is_named_as_lines or has_value_per_line):
        yield from _read_json_lines(file, name)
    else:
        yield from _read_json_items(file, name, is_list=first.lstrip().startswith(b"["))


def _next_line_start(file: IO[bytes]) -> bytes:
    """Move past the next line that is not blank, and return how it starts."""
    while start := file.readline(_CHUNK_BYTES):
        _finish_line(file, start)
        if start.strip():
            return start
    return b""


def _finish_line(file: IO[bytes], part_read: bytes) -> None:
    """Skip the rest of the current line, of which `part_read` has been read."""
    while part_read and not part_read.endswith(b"\n"):
        part_read = file.readline(_CHUNK_BYTES)


def _read_json_lines(file: IO[bytes], name: str) -> Iterator[JsonRecord | Unreadable]:
    """Yield each line that is not blank. A bad line does not stop the ones after it."""
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES + 1), b""), 1):
        place = f"{name}:{number}"
        if len(line) > MAX_LINE_BYTES:
            _finish_line(file, line)
            yield Unreadable(place, number, f"the line is over {MAX_LINE_BYTES // 10**6} MB")
        elif line.strip():
            yield _parse_line(line, place, number)


def _parse_line(line: bytes, place: str, number: int) -> JsonRecord | Unreadable:
    """Parse one line, or say why it is not JSON."""
    try:
        return JsonRecord(place, number, json.loads(line.decode("utf-8-sig").rstrip()))
    except UnicodeDecodeError:
        return Unreadable(place, number, "the line is not UTF-8")
    except json.JSONDecodeError as error:
        return Unreadable(place, number, f"not JSON (column {error.colno}: {error.msg})")
    except (ValueError, RecursionError):
        return Unreadable(place, number, "the line is nested too deeply, or has a huge number")


def _read_json_items(
    file: IO[bytes], name: str, *, is_list: bool
) -> Iterator[JsonRecord | Unreadable]:
    """Yield each item of a JSON file's list, or its one object. A syntax error ends the file."""
    count = 0
    try:
        prefix = "item" if is_list else _prefix_in_object(file)
        for data in ijson.items(file, prefix, multiple_values=True, use_float=True):
            count += 1
            yield JsonRecord(f"{name}#{count}", None, data)
    except (ijson.JSONError, UnicodeDecodeError) as error:
        cause = str(error).partition("\n")[0][:80].rstrip(".")
        reason = f"not JSON in UTF-8 ({cause}), so the rest of the file was not read"
        yield Unreadable(f"{name}#{count + 1}", None, reason)


def _prefix_in_object(file: IO[bytes]) -> str:
    """Return where ijson finds the records: under `conversations`, or the whole object."""
    start = file.tell()
    found = ""
    for prefix, event, _ in ijson.parse(file, multiple_values=True):
        if (prefix, event) == ("conversations", "start_array"):
            found = "conversations.item"
        if found or (prefix, event) == ("", "end_map"):
            break
    file.seek(start)
    return found
