"""Reading the log of what each test used, which `probe/usage.py` writes during a test run.

A *unit* is a function, file or folder that was used. A *span* is a stretch of the run: the
start-up, one test function, or one shared fixture. A test is credited with the units of its own
span, of the spans that it needs, and of its child processes. The project's code can write to the
log too, so each line is validated.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import BaseModel, Field, NonNegativeInt, TypeAdapter

from failfirst.judge.recording import Unit, Usage, pack, unpack

# Names of spans: loading the tests, the runner's own set-up, and the prefix for a fixture.
_START_UP, _SET_UP, _SHARED = "<start-up>", "<set-up>", "<shared> "
_ANY_TEST = "<any test>"
# A unit's file, line and name, and the global and attribute names that its code mentions.
_RawUnit = tuple[str, int, str, str, str]


class _SpanEnded(BaseModel):
    """A span is over. It used the units in `used`, and depends on the spans in `needs`."""

    event: Literal["span"]
    pid: int
    name: str
    new_units: list[_RawUnit]
    used: list[NonNegativeInt]
    """Positions among all the units that this process has sent."""
    needs: list[str]
    is_whole: bool


class _ChildBegan(BaseModel):
    """A child process has started. A `pid` of 0 means one that cannot be followed."""

    event: Literal["child_began"]
    pid: int


class _ChildEnded(BaseModel):
    """A child process is exiting, and used these units."""

    event: Literal["child_ended"]
    pid: int
    units: list[_RawUnit]
    is_whole: bool


_Message = _SpanEnded | _ChildBegan | _ChildEnded
_MESSAGE: TypeAdapter[_Message] = TypeAdapter(Annotated[_Message, Field(discriminator="event")])


@dataclass
class _Span:
    """The units of a span, and the other spans that it needs.

    `is_whole` is False if it may have used more than was seen.
    """

    packed: bytes = pack(())
    needs: set[str] = field(default_factory=set)
    is_whole: bool = True

    def add(self, units: Iterable[int]) -> None:
        """Add units, given by their positions."""
        self.packed = pack({*unpack(self.packed), *units})


class UnitList:
    """Gives each unit a position. Two with one place are merged, such as two lambdas on a line."""

    def __init__(self) -> None:
        self.units: list[Unit] = []
        self._positions: dict[tuple[object, ...], int] = {}

    def add(self, unit: Unit) -> int:
        """Add a unit unless it is known, and return its position."""
        # Code that was made from a string has no place of its own.
        key = unit if unit.file.startswith("<") else unit[:3]
        position = self._positions.setdefault(key, len(self.units))
        if position == len(self.units):
            self.units.append(unit)
        elif (known := self.units[position]) != unit:
            self.units[position] = known._replace(
                globals=_union(known.globals, unit.globals),
                attributes=_union(known.attributes, unit.attributes),
            )
        return position


def read_usage(lines: Iterable[bytes], relative: Callable[[str], str]) -> Usage | None:
    """Return what each test used, or None if the lines are garbled.

    `relative` turns an absolute path in the workspace into one from the checkout's root.
    """
    reader = _Reader(relative)
    try:
        for line in lines:
            reader.read(_MESSAGE.validate_json(line))
    except (ValueError, IndexError):
        return None
    return reader.usage()


class _Reader:
    """Gathers the log's messages into spans."""

    def __init__(self, relative: Callable[[str], str]) -> None:
        self._relative = relative
        self._units = UnitList()
        self._positions_by_process: defaultdict[int, list[int]] = defaultdict(list)
        self._spans: defaultdict[str, _Span] = defaultdict(_Span)
        # A child does not know which span started it. That is the next span to end.
        self._present = _Span()
        self._running_children: dict[int, str | None] = {}
        self._ended_children: set[int] = set()

    def read(self, message: _Message) -> None:
        """Take in one message."""
        if isinstance(message, _SpanEnded):
            self._end_span(message)
        elif isinstance(message, _ChildEnded):
            self._end_child(message)
        elif message.pid not in self._ended_children:
            # Both the child and its parent say that it began, in either order.
            if message.pid == 0:
                self._present.is_whole = False
            else:
                self._running_children.setdefault(message.pid, None)

    def _end_span(self, message: _SpanEnded) -> None:
        """Add a span's units, with those of the children that ran during it."""
        positions = self._positions_by_process[message.pid]
        positions += map(self._position, message.new_units)
        span = self._spans[message.name]
        span.add([*unpack(self._present.packed), *(positions[each] for each in message.used)])
        span.needs.update(message.needs)
        span.is_whole = span.is_whole and message.is_whole and self._present.is_whole
        self._present = _Span()
        self._ended_children.clear()
        for pid, owner in self._running_children.items():
            if owner is None:
                self._running_children[pid] = message.name

    def _end_child(self, message: _ChildEnded) -> None:
        """Add a child process's units to the span that started it."""
        owner = self._running_children.pop(message.pid, None)
        self._ended_children.add(message.pid)
        if owner is None:
            span = self._present
        elif owner.startswith(_SHARED):
            span = self._spans[owner]
        else:  # it outlived the test that started it, so any test may have used it
            span = self._spans[_ANY_TEST]
        span.add(map(self._position, message.units))
        span.is_whole = span.is_whole and message.is_whole

    def _position(self, unit: _RawUnit) -> int:
        """Return the position of a unit from the log, with its path made relative."""
        return self._units.add(Unit(self._relative(unit[0]), *unit[1:]))

    def usage(self) -> Usage:
        """Return what each test used, once every message has been read."""
        for owner in filter(None, self._running_children.values()):
            self._spans[owner].is_whole = False  # it never said what it used
        by_function, unseen = {}, set()
        by_any_test = unpack(self._spans[_ANY_TEST].packed)
        for name in [name for name in self._spans if not name.startswith("<")]:
            spans = self._with_needs(name)
            function = self._relative(name)
            used = (unit for span in spans for unit in unpack(span.packed))
            by_function[function] = pack({*used, *by_any_test})
            if not all(span.is_whole for span in spans):
                unseen.add(function)
        start_up, set_up = self._spans[_START_UP].packed, self._spans[_SET_UP].packed
        return Usage(self._units.units, by_function, start_up, set_up, frozenset(unseen))

    def _with_needs(self, name: str) -> list[_Span]:
        """Return a span, the spans that it needs, those that they need, and so on."""
        found = {name: self._spans[name]}
        waiting = list(found[name].needs)
        while waiting:
            needed = waiting.pop()
            if needed not in found and needed in self._spans:
                found[needed] = self._spans[needed]
                waiting += found[needed].needs
        return list(found.values())


def _union(names: str, others: str) -> str:
    """Merge two lists of names, each given as one string with spaces between the names."""
    return " ".join(sorted({*names.split(), *others.split()}))
