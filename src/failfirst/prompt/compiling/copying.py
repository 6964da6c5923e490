"""Detects text that a revised prompt has copied from the tests.

A prompt that says "refund order A-1042" would pass that test without stating the rule behind it. So
`compile` rejects a revision that holds a test's ids, amounts or wording.

A test's mocks are the canned answers of the agent's tools. The spec is the file that says what the
agent must do, and the prompt is free to quote from it.
"""

import re
from collections.abc import Iterator, Mapping

from failfirst.prompt.suite.history import past_results, words_of_user
from failfirst.prompt.suite.model import Mocks, Suite

# Six words in a row from a test count as copied. So does a whole message of four or five words.
_QUOTATION_WORDS = 6
_SHORTEST_MESSAGE_WORDS = 4
_WORD = re.compile(r"[^\W_]+(?:[-_.@][^\W_]+)*")
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}\b)")
_ZERO_CENTS = re.compile(r"(?<=\d)\.0+\b")

Phrase = tuple[str, ...]


class CopyDetector:
    """Knows the phrases that a prompt could only have got from a test.

    Give it visible tests only: a rejection quotes the phrase, which would reveal a hidden test.
    """

    def __init__(self, suite: Suite, allowed: str) -> None:
        """Collect the suite's phrases, except those in the text `allowed`.

        That text is the spec and the user's original prompt.
        """
        self._sources: dict[Phrase, str] = {}
        for text in _texts_in_mocks(suite.mocks):
            self._sources |= dict.fromkeys(_telltale_phrases(text), "the suite's mocks")
        required = []
        for test in suite.tests:
            phrases: list[Phrase] = []
            # An id of one or two words, such as `refund`, may be something that a prompt needs.
            if len(re.findall("[-_#:]", test.id)) > 1:
                phrases.append(tuple(_words(test.id)))
            said = [*(turn.say for turn in test.user), *words_of_user(test)]
            for text in (*said, *_texts_in_mocks(test.mocks), *_texts_in(past_results(test))):
                phrases += _telltale_phrases(text)
            self._sources |= dict.fromkeys(phrases, f"the test {test.id}")
            required += [p for e in test.expectations for p in (*e.says, *e.says_any, *e.mentions)]
        # The prompt may quote a wording that a test requires, but not a single value such as an id.
        wordings = [phrase for phrase in self._found_in("\n".join(required)) if len(phrase) > 1]
        for phrase in [*self._found_in(allowed), *wordings]:
            self._sources.pop(phrase, None)

    def copied_in(self, text: str) -> list[str]:
        """Describe each copied phrase in the text, and the test that it came from."""
        found = self._found_in(text)
        return [f'"{" ".join(phrase)}" (from {self._sources[phrase]})' for phrase in found]

    def _found_in(self, text: str) -> list[Phrase]:
        """Return the known phrases that occur in the text, each once."""
        words, lengths = _words(text), sorted({len(phrase) for phrase in self._sources})
        runs = (tuple(words[i : i + n]) for i in range(len(words)) for n in lengths)
        return list(dict.fromkeys(run for run in runs if run in self._sources))


def _words(text: str) -> list[str]:
    """Split text into lower-case words. "1,200.00" and "1200" give the same word."""
    return _WORD.findall(_ZERO_CENTS.sub("", _THOUSANDS.sub("", text.casefold())))


def _telltale_phrases(text: str) -> Iterator[Phrase]:
    """Yield the parts of a test's text that a prompt would hardly contain by chance."""
    words = _words(text)
    for word in words:
        # Ids, amounts, dates and addresses. Small whole numbers are everywhere.
        if "@" in word or (len(word) > 2 and any(map(str.isdigit, word))):
            yield (word,)
    if len(words) >= _SHORTEST_MESSAGE_WORDS:
        length = min(_QUOTATION_WORDS, len(words))
        yield from (tuple(words[i : i + length]) for i in range(len(words) - length + 1))


def _texts_in_mocks(mocks: Mocks) -> Iterator[str]:
    """Yield each value that the mocks return, or require as an argument."""
    for answers in mocks.values():
        for mock in answers:
            yield from _texts_in([mock.returns, [check.equals for check in mock.when.values()]])


def _texts_in(data: object) -> Iterator[str]:
    """Yield each string, number and boolean in nested JSON data, as text."""
    if isinstance(data, Mapping | list):
        for item in data.values() if isinstance(data, Mapping) else data:
            yield from _texts_in(item)
    elif data is not None:
        yield str(data)
