"""Giving each test of a report an id, which starts with the file that the test is in.

Most reports do not name that file, so it is worked out from the test's class or suite:
`com.acme.MedianTest` is `src/test/java/com/acme/MedianTest.java`, and `t_median_t` is `t/median.t`.
If no file fits, the class's own name stands in for one.
"""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from pathlib import PurePosixPath

from failfirst.judge.outcomes import Outcome
from failfirst.languages.junit.report import ReportedTest

_Words = tuple[str, ...]


class FileFinder:
    """Finds the file that a reported test is in, among the files of one tree."""

    def __init__(
        self,
        paths: Collection[str],
        folders: Sequence[str],
        is_test_file: Callable[[str], bool],
        read_text: Callable[[str], str],
    ) -> None:
        """`folders` are those that a report's paths may be relative to."""
        self._paths = paths
        self._folders = folders
        self._is_test_file = is_test_file
        self._read_text = read_text
        self._by_ending: defaultdict[_Words, set[str]] = defaultdict(set)
        for path in paths:
            parts = path.split("/")
            for start in range(len(parts)):
                ending = "/".join(parts[start:])
                self._by_ending[_words(ending)].add(path)
                self._by_ending[_words(posixpath.splitext(ending)[0])].add(path)

    def find(self, test: ReportedTest) -> str | None:
        """Return the test's file, or None unless exactly one fits."""
        for folder in self._folders if test.file else ():
            path = posixpath.normpath(posixpath.join(folder, test.file))
            if path in self._paths:
                return path
        # The name may go on after the file's, with a class that is inside the file.
        words = _words(test.file or test.group)
        for length in range(len(words), 0, -1):
            named = self._by_ending.get(words[:length], ())
            fitting = {path for path in named if self._holds(path, test)}
            if fitting:
                return fitting.pop() if len(fitting) == 1 else None
        return None

    def _holds(self, path: str, test: ReportedTest) -> bool:
        """A suite is often named after the source that it tests, so a file that does not look like
        a test counts only if the test's name is in it."""
        name = test.name.removesuffix("()")
        return self._is_test_file(path) or (bool(name) and name in self._read_text(path))


def outcomes_by_id(tests: Sequence[ReportedTest], finder: FileFinder) -> dict[str, Outcome]:
    """Return an outcome for each test, in order.

    Tests that share a name become cases such as `name[1 of 2]`. The count is part of the id, so
    that if a failing one vanishes, a passing one does not take its place.
    """
    names = [_plain_id(test, finder.find(test)) for test in tests]
    totals = Counter(names)
    seen: Counter[str] = Counter()
    outcomes = {}
    for name, test in zip(names, tests, strict=True):
        seen[name] += 1
        test_id = name if totals[name] == 1 else f"{name}[{seen[name]} of {totals[name]}]"
        outcomes[test_id] = Outcome(test_id, test.status, "call", test.failure, test.seconds)
    return outcomes


def _plain_id(test: ReportedTest, path: str | None) -> str:
    name = _as_part_of_an_id(test.name)
    if path is None:
        return f"{_as_part_of_an_id(test.file or test.group).strip('./: ') or 'tests'}::{name}"
    group, file = _words(test.group), PurePosixPath(path)
    spellings = (_words(file.name), _words(file.stem))
    if not group or any(group[-len(words) :] == words for words in spellings):
        return f"{path}::{name}"  # the group says no more than the file does
    return f"{path}::{_as_part_of_an_id(test.group)}::{name}"


def _as_part_of_an_id(name: str) -> str:
    """In an id, `[` starts the case and `::` separates the parts."""
    name = " ".join(name.removesuffix("()").split()).replace("[", "(").replace("]", ")")
    return re.sub(":{2,}", ".", name).strip(":") or "unnamed"


def _words(text: str) -> _Words:
    return tuple(re.findall(r"[^\W_]+", text))
