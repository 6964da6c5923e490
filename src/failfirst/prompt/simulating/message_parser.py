"""Read the values of variables out of a user's message, for the simulated agent.

The simulated agent has no model, so it cannot understand free text. But the spec's overlay lists
wordings, the sentences with which a user states each value, such as "I am insured." for `insured =
true`. This module looks for those exact sentences.

A spec (the YAML file that says what an LLM agent must do) may have a decision tree: nodes at which
the agent calls tools, joined by branches with conditions such as `days_late > 14`. The simulated
agent is plain code that follows the tree. The overlay is the section of the spec that says where
each variable gets its value. It lists wordings under the variable's `says`.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from failfirst.prompt.simulating.choices import entries_by_value
from failfirst.prompt.spec.conditions import read_value
from failfirst.prompt.spec.overlay import Overlay

_PLAIN_VALUE = r"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?|true|false"


@dataclass(frozen=True)
class ParsedMessage:
    """The values that were found in one message."""

    values: dict[str, list[Any]]
    """For each variable, the values whose wordings are in it."""
    is_understood: bool
    """The whole message is made of wordings, so a variable that was not found was not stated."""


@dataclass(frozen=True)
class _WordingMatch:
    """A wording found at `message[start:end]`. The overlay's opening words have no variable."""

    start: int
    end: int
    variable: str | None
    value: Any


class MessageParser:
    """Finds the overlay's wordings in messages. `possible` lists each variable's values."""

    def __init__(self, overlay: Overlay, possible: Mapping[str, list[Any]]) -> None:
        self._overlay, self._possible = overlay, possible
        self._cache: dict[str, ParsedMessage] = {}

    def parse(self, message: str) -> ParsedMessage:
        """Return what the message says. Results are cached."""
        if message not in self._cache:
            self._cache[message] = self._read(message)
        return self._cache[message]

    def unsaid(self, name: str) -> list[Any]:
        """Return the values that the user gives by leaving the variable out."""
        variable = self._overlay.variables[name]
        table = variable.says if isinstance(variable.says, dict) else {}
        return [value for value, wordings in entries_by_value(variable, table) if "" in wordings]

    def _read(self, message: str) -> ParsedMessage:
        """Collect the message's wordings, ignoring any that lies inside a longer one."""
        values: dict[str, list[Any]] = defaultdict(list)
        unmatched_text, previous = "", _WordingMatch(0, 0, None, None)
        for match in sorted(self._matches(message), key=lambda each: (each.start, -each.end)):
            is_same_words = (match.start, match.end) == (previous.start, previous.end)
            if match.end <= previous.end and not is_same_words:
                continue  # "I am insured." inside "I doubt that I am insured."
            unmatched_text += message[previous.end : match.start]
            previous = match
            if match.variable and match.value not in values[match.variable]:
                values[match.variable].append(match.value)
        unmatched_text += message[previous.end :]
        return ParsedMessage(dict(values), is_understood=not unmatched_text.strip())

    def _matches(self, message: str) -> Iterator[_WordingMatch]:
        """Yield every occurrence of every wording, including those that overlap."""
        for words in self._overlay.opening or ():
            yield from _find(message, words, None, None)
        for name, variable in self._overlay.variables.items():
            if isinstance(variable.says, dict):
                for value, wordings in entries_by_value(variable, variable.says):
                    for words in wordings:
                        yield from _find(message, words, name, value)
            else:
                for template in variable.says or ():
                    yield from self._template_matches(message, template, name)

    def _template_matches(self, message: str, template: str, name: str) -> Iterator[_WordingMatch]:
        """Yield the matches of a wording such as "It is {value} days late.", with their values."""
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
                yield _WordingMatch(found.start(), found.end(), name, read_value(found[1]))


def _find(message: str, words: str, variable: str | None, value: Any) -> Iterator[_WordingMatch]:
    """Yield each occurrence of the words that is not joined to other text on either side."""
    start = message.find(words) if words else -1
    while start >= 0:
        end = start + len(words)
        if not (message[max(start - 1, 0) : start] + message[end : end + 1]).strip():
            yield _WordingMatch(start, end, variable, value)
        start = message.find(words, start + 1)
