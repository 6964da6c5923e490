"""Chooses the mock that answers a call, from the calls that came before it in the sample."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from failfirst.prompt.suite.checks import ABSENT, all_hold, look_up
from failfirst.prompt.suite.model import Mock, Mocks
from failfirst.prompt.suite.trace import MadeCall


@dataclass
class _Progress:
    """How far a sequence of mocks has got."""

    position: int
    changes: int
    """The value of `MockedTools._changes` when it last answered."""


class MockedTools:
    """The tools of one sample. `layers` are the test's mocks, and then the suite's."""

    def __init__(self, layers: Sequence[Mocks]) -> None:
        self._layers = layers
        self._succeeded: list[MadeCall] = []
        self._progress: dict[int, _Progress] = {}
        self._changes = 0

    def note_change(self) -> None:
        """Let read-only tools move on to their next answers, since time has passed."""
        self._changes += 1

    def note_call(self, call: MadeCall) -> None:
        """Take note of a call, whoever answered it."""
        if call.refused or call.unmocked:
            return
        if not call.read_only:
            self.note_change()
        if not call.failed:
            self._succeeded.append(call)

    def answer(self, tool: str, arguments: dict[str, Any], *, read_only: bool) -> MadeCall:
        """Return the call with its result."""
        for layer in self._layers:
            if sequence := self._sequence(layer.get(tool, []), arguments):
                mock = self._next_in(sequence, read_only)
                if mock.fails:
                    return MadeCall(tool, arguments, {"error": mock.fails}, failed=True)
                source = self._succeeded[self._since(mock)].arguments if mock.after else arguments
                return MadeCall(tool, arguments, _result(mock, source))
        return MadeCall(tool, arguments, {"error": "not available"}, unmocked=True)

    def _sequence(self, mocks: Sequence[Mock], arguments: dict[str, Any]) -> list[Mock]:
        """Return the first mock that fits, with the others that have its `when` and `after`.

        One whose `after` has happened goes before the rest, and the latest such call wins.
        """
        fitting = [mock for mock in mocks if all_hold(mock.when, arguments)]
        ready = [mock for mock in fitting if not mock.after or self._since(mock) >= 0]
        if not ready:
            return []
        first = max(ready, key=self._since)
        return [mock for mock in ready if (mock.when, mock.after) == (first.when, first.after)]

    def _since(self, mock: Mock) -> int:
        """Return the index of the latest successful call that fits the mock's `after`, or -1."""
        if after := mock.after:
            for index, call in reversed(list(enumerate(self._succeeded))):
                if call.tool == after.tool and all_hold(after.arguments, call.arguments):
                    return index
        return -1

    def _next_in(self, sequence: list[Mock], read_only: bool) -> Mock:
        progress = self._progress.get(id(sequence[0]))
        position = 0
        if progress:
            last = sequence[progress.position]
            # An agent may look twice. The second look must not get an answer meant for later.
            is_repeat = read_only and progress.changes == self._changes
            is_used_up = last.fails or last.once or not is_repeat
            position = progress.position + 1 if is_used_up else progress.position
        position = min(position, len(sequence) - 1)
        self._progress[id(sequence[0])] = _Progress(position, self._changes)
        return sequence[position]


def _result(mock: Mock, arguments: Mapping[str, Any]) -> Any:
    """Return the mock's result, with the fields under `from_arguments` filled in."""
    if not mock.from_arguments:
        return mock.returns
    result: Any = copy.deepcopy(mock.returns)
    for field, argument in mock.from_arguments.items():
        if (value := look_up(arguments, argument)) is not ABSENT:
            result[field] = value
    return result
