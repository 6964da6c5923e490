"""Finds the sentences of the user's original prompt (the seed) that a revision has lost.

`compile` uses it to reject a revision that deletes or weakens an instruction.
"""

import re
from collections.abc import Iterator

from failfirst.prompt.rules.sentences import sentences_in
from failfirst.prompt.running.versions import PromptVersion
from failfirst.prompt.suite.checks import normalise_text

# Signs that carry meaning count as words. Other punctuation, and Markdown's, is layout.
_WORD = re.compile(r"\d+(?:[.,]\d+)+|[^\W_]+|[$\u20ac\u00a3%<>=+~]")
_LIST_NUMBER = re.compile(r"^[ \t]*\d{1,3}[.)](?= )", re.MULTILINE)
_QUOTE_MARK = re.compile(r"^[ \t]*(?:>[ \t]*)+", re.MULTILINE)
_HEADING = re.compile(r"^ {0,3}#{1,6}[ \t]+(.*)$", re.MULTILINE)
_BREAK = re.compile(r"[.!?\n\u3002]")


def sentences_of(version: PromptVersion) -> list[str]:
    """Return each sentence and heading of the prompt and of the tools' descriptions, once."""
    texts = [version.prompt, *(tool.description for tool in version.tools)]
    # A heading can be an instruction too, so it is read as a paragraph.
    found = (each for text in texts for each in sentences_in(_HEADING.sub(r"\n\1\n", text)))
    return list(dict.fromkeys(found))


def dropped_sentences(seed: PromptVersion, revision: PromptVersion) -> list[str]:
    """Return the seed's sentences that the revision has less often than the seed does.

    A sentence may move, and its case and layout may change. One with other words, or with more
    words such as "unless the user insists", is no longer the same sentence.
    """
    before, after = _Words(seed.text), _Words(revision.text)
    dropped = []
    for sentence in sentences_of(seed):
        words = _Words(sentence).words
        if not words:
            continue
        old, new = list(before.occurrences(words)), list(after.occurrences(words))
        if any(old):  # count only the places where the words are a whole sentence
            old_count, new_count = old.count(True), new.count(True)
        else:
            old_count, new_count = len(old), len(new)
        if new_count < old_count:
            dropped.append(sentence)
    return dropped


class _Words:
    """A text as a list of words, and the places at which a sentence may start or end."""

    def __init__(self, text: str) -> None:
        text = _LIST_NUMBER.sub("", _QUOTE_MARK.sub("", normalise_text(text)))
        self.words = _WORD.findall(text)
        gaps = _WORD.split(text)
        self._breaks = {index for index, gap in enumerate(gaps) if _BREAK.search(gap)}
        self._breaks |= {0, len(self.words)}
        self._indexes: dict[str, list[int]] = {}
        for index, word in enumerate(self.words):
            self._indexes.setdefault(word, []).append(index)

    def occurrences(self, words: list[str]) -> Iterator[bool]:
        """Yield a value for each place that has these words in a row.

        It is True if they are a whole sentence there, and False if they are part of a longer one.
        """
        # For speed, look only at the places where the least common of the words occurs.
        rarest = min(range(len(words)), key=lambda at: len(self._indexes.get(words[at], ())))
        for index in self._indexes.get(words[rarest], ()):
            start = index - rarest
            end = start + len(words)
            if start >= 0 and self.words[start:end] == words:
                yield start in self._breaks and end in self._breaks
