"""Chooses the mock that answers each of the agent's tool calls in a test.

A mock is a canned result. Its `when` says which arguments it answers, and its `after` names a call
that must have succeeded first. Mocks with the same `when` and `after` form a sequence: they answer
one call each, in order, and the last one then answers every further call.

For example, `[{fails: timeout}, {returns: {total: 20}}]` fails once and then succeeds. A sequence
for a read-only tool moves on only after something may have changed (a call of a tool that is not
read-only, or a scripted user message), or after a mock with `fails` or `once`.
"""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from failfirst.prompt.suite.checks import ABSENT, all_hold, look_up
from failfirst.prompt.suite.model import Mock, Mocks
from failfirst.prompt.suite.trace import MadeCall


@dataclass
class _SequenceProgress:
    """Which mock of a sequence gave the latest answer."""

    position: int
    changes: int
    """The value of `MockedTools._changes` when it last answered."""


class MockedTools:
    """The mocked tools for one run of one test.

    `layers` holds the test's own mocks and then the suite's. The first layer that fits answers.
    """

    def __init__(self, layers: Sequence[Mocks]) -> None:
        self._layers = layers
        self._succeeded: list[MadeCall] = []
        self._progress: dict[int, _SequenceProgress] = {}
        self._changes = 0

    def note_change(self) -> None:
        """Record that something may have changed, so a read-only tool can give its next answer."""
        self._changes += 1

    def note_call(self, call: MadeCall) -> None:
        """Record a call, whoever answered it. Later mocks may be waiting for it with `after`."""
        if call.refused or call.unmocked:
            return
        if not call.read_only:
            self.note_change()
        if not call.failed:
            self._succeeded.append(call)

    def answer(self, tool: str, arguments: dict[str, Any], *, read_only: bool) -> MadeCall:
        """Return the call with its mock's result, or marked as `unmocked` if no mock fits it."""
        for layer in self._layers:
            if sequence := self._sequence(layer.get(tool, []), arguments):
                mock = self._next_in(sequence, read_only)
                if mock.fails:
                    return MadeCall(tool, arguments, {"error": mock.fails}, failed=True)
                source = (
                    self._succeeded[self._after_index(mock)].arguments if mock.after else arguments
                )
                return MadeCall(tool, arguments, _result(mock, source))
        return MadeCall(tool, arguments, {"error": "not available"}, unmocked=True)

    def _sequence(self, mocks: Sequence[Mock], arguments: dict[str, Any]) -> list[Mock]:
        """Return the sequence of mocks that answers these arguments now, or [] if none does.

        A mock whose `after` has happened beats one with no `after`. The most recent such call wins.
        """
        fitting = [mock for mock in mocks if all_hold(mock.when, arguments)]
        ready = [mock for mock in fitting if not mock.after or self._after_index(mock) >= 0]
        if not ready:
            return []
        first = max(ready, key=self._after_index)
        return [mock for mock in ready if (mock.when, mock.after) == (first.when, first.after)]

    def _after_index(self, mock: Mock) -> int:
        """Return the index of the latest successful call that fits the mock's `after`, or -1."""
        if after := mock.after:
            for index, call in reversed(list(enumerate(self._succeeded))):
                if call.tool == after.tool and all_hold(after.arguments, call.arguments):
                    return index
        return -1

    def _next_in(self, sequence: list[Mock], read_only: bool) -> Mock:
        """Return the mock of the sequence whose turn it is, and remember that it was used."""
        progress = self._progress.get(id(sequence[0]))
        position = 0
        if progress:
            last = sequence[progress.position]
            # An agent may look twice. The second look must not get an answer meant for later.
            is_repeat = read_only and progress.changes == self._changes
            is_used_up = last.fails or last.once or not is_repeat
            position = progress.position + 1 if is_used_up else progress.position
        position = min(position, len(sequence) - 1)
        self._progress[id(sequence[0])] = _SequenceProgress(position, self._changes)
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
