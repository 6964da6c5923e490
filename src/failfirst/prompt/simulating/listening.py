"""Reads variables' values back out of a user's message, by the overlay's wordings."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from failfirst.prompt.simulating.choices import keyed
from failfirst.prompt.spec.conditions import read_value
from failfirst.prompt.spec.overlay import Overlay

_PLAIN_VALUE = r"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?|true|false"


@dataclass(frozen=True)
class Heard:
    """What one message says."""

    values: dict[str, list[Any]]
    """For each variable, the values whose wordings are in it."""
    is_understood: bool
    """Every word of it is from the overlay. Only then does leaving a variable out mean anything."""


@dataclass(frozen=True)
class _Match:
    start: int
    end: int
    variable: str | None
    value: Any


class Listener:
    def __init__(self, overlay: Overlay, possible: Mapping[str, list[Any]]) -> None:
        self._overlay, self._possible = overlay, possible
        self._heard: dict[str, Heard] = {}

    def hear(self, message: str) -> Heard:
        if message not in self._heard:
            self._heard[message] = self._read(message)
        return self._heard[message]

    def unsaid(self, name: str) -> list[Any]:
        """Return the values that the user gives by leaving the variable out."""
        variable = self._overlay.variables[name]
        table = variable.says if isinstance(variable.says, dict) else {}
        return [value for value, wordings in keyed(variable, table) if "" in wordings]

    def _read(self, message: str) -> Heard:
        values: dict[str, list[Any]] = defaultdict(list)
        unread, covering = "", _Match(0, 0, None, None)
        for match in sorted(self._matches(message), key=lambda each: (each.start, -each.end)):
            is_same_words = (match.start, match.end) == (covering.start, covering.end)
            if match.end <= covering.end and not is_same_words:
                continue  # "I am insured." inside "I doubt that I am insured."
            unread += message[covering.end : match.start]
            covering = match
            if match.variable and match.value not in values[match.variable]:
                values[match.variable].append(match.value)
        unread += message[covering.end :]
        return Heard(dict(values), is_understood=not unread.strip())

    def _matches(self, message: str) -> Iterator[_Match]:
        for words in self._overlay.opening or ():
            yield from _find(message, words, None, None)
        for name, variable in self._overlay.variables.items():
            if isinstance(variable.says, dict):
                for value, wordings in keyed(variable, variable.says):
                    for words in wordings:
                        yield from _find(message, words, name, value)
            else:
                for template in variable.says or ():
                    yield from self._fill_in(message, template, name)

    def _fill_in(self, message: str, template: str, name: str) -> Iterator[_Match]:
        """Find a wording that has `{value}` in it."""
        possible = self._possible.get(name, [None])
        if "{value}" not in template:
            yield from _find(message, template, name, possible[0])
            return
        texts = [value for value in possible if isinstance(value, str)]
        for text in texts:
            yield from _find(message, template.replace("{value}", text), name, text)
        pattern = f"({_PLAIN_VALUE})".join(map(re.escape, template.split("{value}")))
        for found in re.finditer(rf"(?<!\S){pattern}(?!\S)", message):
            if found[1] not in texts:
                yield _Match(found.start(), found.end(), name, read_value(found[1]))


def _find(message: str, words: str, variable: str | None, value: Any) -> Iterator[_Match]:
    """Find the words wherever they stand between spaces."""
    start = message.find(words) if words else -1
    while start >= 0:
        end = start + len(words)
        if not (message[max(start - 1, 0) : start] + message[end : end + 1]).strip():
            yield _Match(start, end, variable, value)
        start = message.find(words, start + 1)
