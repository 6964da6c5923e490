"""What a prompt could only have got from a test, and would pass it by rote with."""

import re
from collections.abc import Iterator, Mapping

from failfirst.prompt.suite.history import past_results, words_of_user
from failfirst.prompt.suite.model import Mocks, Suite

# A run of this many words is a quotation. A whole message is one from fewer.
_RUN, _WHOLE = 6, 4
_WORD = re.compile(r"[^\W_]+(?:[-_.@][^\W_]+)*")
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}\b)")
_ZERO_CENTS = re.compile(r"(?<=\d)\.0+\b")

Phrase = tuple[str, ...]


class CopyDetector:
    """Build it from visible tests only: a refusal quotes the literal to the compiler."""

    def __init__(self, suite: Suite, allowed: str) -> None:
        """Whatever is in `allowed`, the spec and the seed, is anyone's to use."""
        self._sources: dict[Phrase, str] = {}
        for text in _mocked(suite.mocks):
            self._sources |= dict.fromkeys(_phrases(text), "the suite's mocks")
        required = []
        for test in suite.tests:
            # An id of plain words, such as `refund`, is a word that a prompt may need.
            texts = [test.id] if len(re.findall("[-_#:]", test.id)) > 1 else []
            phrases = [tuple(_words(text)) for text in texts]
            said = [*(turn.say for turn in test.user), *words_of_user(test)]
            for text in (*said, *_mocked(test.mocks), *_values(past_results(test))):
                phrases += _phrases(text)
            self._sources |= dict.fromkeys(phrases, f"the test {test.id}")
            required += [p for e in test.expectations for p in (*e.says, *e.says_any, *e.mentions)]
        # A test may demand a form of words, but not a value that it has just supplied.
        free = self._found_in(allowed) + [p for p in self._found_in("\n".join(required)) if p[1:]]
        for phrase in free:
            self._sources.pop(phrase, None)

    def copied_in(self, text: str) -> list[str]:
        found = self._found_in(text)
        return [f'"{" ".join(phrase)}" (from {self._sources[phrase]})' for phrase in found]

    def _found_in(self, text: str) -> list[Phrase]:
        words, lengths = _words(text), sorted({len(phrase) for phrase in self._sources})
        runs = (tuple(words[i : i + n]) for i in range(len(words)) for n in lengths)
        return list(dict.fromkeys(run for run in runs if run in self._sources))


def _words(text: str) -> list[str]:
    return _WORD.findall(_ZERO_CENTS.sub("", _THOUSANDS.sub("", text.casefold())))


def _phrases(text: str) -> Iterator[Phrase]:
    words = _words(text)
    for word in words:
        # Ids, amounts, dates and addresses. Small whole numbers are everywhere.
        if "@" in word or (len(word) > 2 and any(map(str.isdigit, word))):
            yield (word,)
    if len(words) >= _WHOLE:
        length = min(_RUN, len(words))
        yield from (tuple(words[i : i + length]) for i in range(len(words) - length + 1))


def _mocked(mocks: Mocks) -> Iterator[str]:
    for answers in mocks.values():
        for mock in answers:
            yield from _values([mock.returns, [check.equals for check in mock.when.values()]])


def _values(data: object) -> Iterator[str]:
    if isinstance(data, Mapping | list):
        for item in data.values() if isinstance(data, Mapping) else data:
            yield from _values(item)
    elif data is not None:
        yield str(data)
