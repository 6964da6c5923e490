"""Guessing which test files are closest to a bug report, from the words that they share."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence

from failfirst.workspace.base import Base

_WORD = re.compile(r"[A-Za-z_]\w{2,}")
SHOWN_FILES = 3


def code_words(text: str) -> list[str]:
    """Return the words of a report that look like names from the code."""
    words = [word for word in _WORD.findall(text) if re.search(r"_|[a-z][A-Z]", word)]
    return words + re.findall(r"(?:[`.]|--)(\w+)", text) + re.findall(r"(\w+)\(", text)


def rank_by_words(
    base: Base, files: Sequence[str], text: str, bonus: Callable[[str], float] = lambda _: 0
) -> list[str]:
    """Return the files, with those that share the most rare words with `text` first.

    A file's score is multiplied by 1 plus its `bonus`.
    """
    wanted = set(_WORD.findall(text))
    shared, sizes = {}, {}
    for path in files:
        words = set(_WORD.findall(base.text(path)))
        shared[path], sizes[path] = words & wanted, len(words)
    files_with = Counter(word for words in shared.values() for word in words)

    def score(path: str) -> float:
        rarity = sum(math.log(1 + len(files) / files_with[word]) for word in shared[path])
        return (1 + rarity) / math.log(100 + sizes[path]) * (1 + bonus(path))

    return sorted(files, key=lambda path: (-score(path), path))


def describe_guess(ranked: Sequence[str]) -> str:
    """Return a sentence for a prompt that names the best few files. Empty if there are none."""
    if not ranked:
        return ""
    names = ", ".join(ranked[:SHOWN_FILES])
    return f"A rough guess at related tests, from shared names only: {names}."
