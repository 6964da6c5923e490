"""Guessing, from names alone, which test files a patch is most likely to affect.

When there is no time for the whole suite, the files that rank highest run first.
"""

import math
import re
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import PurePosixPath

from failfirst.judge.edits import Edit
from failfirst.languages.python.files import PythonFiles
from failfirst.languages.python.layout import is_sample
from failfirst.languages.python.related import path_similarity
from failfirst.languages.python.syntax import module_name
from failfirst.protocols import SourceReader

_MAX_WORDS_TO_SEARCH = 50
# How many of the source files that use a changed name are taken into account.
_MAX_USERS = 50


class NameRanking:
    """Orders test files by how closely their names and words match a patch."""

    def __init__(self, files: PythonFiles, source: SourceReader) -> None:
        self._files = files
        self._source = source
        self._words_by_file: dict[str, set[str]] = {}

    def rank(self, files: Collection[str], edits: Sequence[Edit]) -> list[str]:
        """Return `files` with the most likely to be affected first.

        Files that are named after a changed module come first. The rest score for mentioning
        changed names, more if few files do, and for having a path like that of a module which uses
        those names.
        """
        modules = {module_name(edit.path) for edit in edits}
        names = {name for edit in edits for name in self._source.changed_names(edit)}
        dependents = self._modules_that_use(names, modules)
        mentions = {path: self._words(path) & (names | modules) for path in files}
        files_by_word = Counter(word for words in mentions.values() for word in words)

        def score(path: str) -> tuple[bool, bool, float]:
            rarity = sum(math.log(1 + len(files) / files_by_word[word]) for word in mentions[path])
            near_change = max((path_similarity(path, edit.path) for edit in edits), default=0)
            near_dependent = max(
                (path_similarity(path, dependent) for dependent in dependents), default=0
            )
            is_namesake = _is_named_after(path, modules & mentions[path])
            return not is_sample(path), is_namesake, rarity + 3 * near_change + near_dependent

        return sorted(sorted(files), key=score, reverse=True)

    def _words(self, path: str) -> set[str]:
        """Return the words in a file, reading it only once."""
        if path not in self._words_by_file:
            self._words_by_file[path] = set(re.findall(r"\w+", self._files.base.text(path)))
        return self._words_by_file[path]

    def _modules_that_use(self, names: set[str], modules: set[str]) -> list[str]:
        """Return the source files that mention both a changed module and a changed name."""
        found = self._mentioning(names) & self._mentioning(modules)
        return sorted(filter(self._files.layout.is_source, found))[:_MAX_USERS]

    def _mentioning(self, words: set[str]) -> set[str]:
        """Return the Python files that contain any of these words."""
        patterns = [f"-e{word}" for word in sorted(words)[:_MAX_WORDS_TO_SEARCH] if word]
        if not patterns:
            return set()
        return {path for path, _, _ in self._files.base.grep({}, ["-wF", *patterns], ["*.py"])}


def _is_named_after(test_file: str, modules: Collection[str]) -> bool:
    """Return True for `test_cart.py` or `cart/tests.py` if `cart` is one of `modules`."""
    path = PurePosixPath(test_file)
    name = path.parent.name if path.stem == "tests" else path.stem
    return any(f"_{module.lstrip('_')}_" in f"_{name}_" for module in modules)
