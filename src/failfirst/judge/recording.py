"""What a test runner can record besides outcomes: which code each test uses, and what global state
the tests leave behind. Test selection and the strength check read this."""

import zlib
from array import array
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple


@dataclass(frozen=True)
class Recording:
    """What to record in one run."""

    usage: bool = False
    """What each test uses."""
    lines: frozenset[tuple[str, int]] = frozenset()
    """If there are any, the usage holds these lines in place of functions."""
    state: bool = False
    """What the process holds before the first test, and after the last."""
    ignored_methods: frozenset[str] = frozenset()
    """Methods whose presence in a class does not count as state."""


class Unit(NamedTuple):
    """Something that a test can use: a function, a watched line, a file or a folder."""

    file: str
    line: int
    name: str
    """A function's name, or one of LINE, READ and LISTED."""
    globals: str = ""
    attributes: str = ""
    """Both hold the names that a function mentions, with spaces between them."""


LINE, READ, LISTED = "<line>", "<read>", "<list>"


@dataclass(frozen=True)
class Usage:
    """Which units each test function used. Each set of units is packed by `pack`."""

    units: Sequence[Unit]
    by_function: Mapping[str, bytes]
    """With whatever its fixtures and its child processes used."""
    start_up: bytes
    """Used while the tests were being collected."""
    set_up: bytes
    """Used after that, but outside any test, as when the runner makes a database."""
    unseen: frozenset[str] = frozenset()
    """Functions that may have used more, such as those that start a program in another language."""

    def users_of(self, units: set[int]) -> set[str]:
        """Return the test functions that used any of these units."""
        if not units:
            return set()
        used = self.by_function.items()
        return {function for function, packed in used if not units.isdisjoint(unpack(packed))}


def pack(units: Iterable[int]) -> bytes:
    """Compress a set of positions in `Usage.units`. A large suite has ten million of them."""
    return zlib.compress(array("I", sorted(units)).tobytes(), 1)


def unpack(packed: bytes) -> Sequence[int]:
    """Return the positions that `pack` compressed."""
    return array("I", zlib.decompress(packed))


Snapshot = dict[str, dict[str, int]]
"""A digest of each value that outlives a test, by file and by name."""

PROCESS = "<process>"
"""Stands in a snapshot where a file's name would, for settings such as the working folder.
The tables of one of the language's own modules stand under this, followed by the module's name."""


@dataclass(frozen=True)
class State:
    """The global values of a test process, before its first test and after its last."""

    start: Snapshot = field(default_factory=dict)
    end: Snapshot = field(default_factory=dict)

    @property
    def is_whole(self) -> bool:
        """False if either snapshot could not be taken."""
        return PROCESS in self.start and PROCESS in self.end
