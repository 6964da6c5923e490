"""Finding the existing test files that are most related to a bug report or to some source.

A test writer is shown them as examples, and a new test is put beside them.
"""

import itertools
import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import PurePosixPath

from failfirst.languages.python.files import PythonFiles
from failfirst.languages.python.layout import defines_tests, is_sample
from failfirst.languages.related import code_words, rank_by_words
from failfirst.protocols import Kind

_MAX_FOR_A_REPORT = 50


class RelatedTests:
    """Ranks a Python project's test files."""

    def __init__(self, files: PythonFiles) -> None:
        self._project = files

    @cached_property
    def files(self) -> list[str]:
        """The project's own test files, without those of sample projects."""
        tests = self._project.layout.modules(Kind.TEST)
        ours = (path for path in tests if PurePosixPath(path).is_relative_to(self._project.folder))
        return [path for path in ours if not is_sample(path)]

    def to_report(self, text: str) -> list[str]:
        """Return the test files that are closest to a report, best first. This goes by the report's
        words that look like code, and by the source files that it names."""
        names = {f"/{name}" for name in re.findall(r"\w+/\w+\.py", text)}
        sources = self._project.layout.modules(Kind.SOURCE)
        named = [path for path in sources if f"/{path}".endswith(tuple(names))]
        ranked = self.ranked(" ".join(code_words(text)) or text, named[:5])
        # A file may only be named like a test, as Django's settings in test_sqlite.py are.
        best = (path for path in ranked if defines_tests(self._project.base.text(path)))
        return list(itertools.islice(best, _MAX_FOR_A_REPORT))

    def ranked(self, text: str, sources: Sequence[str] = ()) -> list[str]:
        """Return the test files, best first. A file ranks higher for sharing rare words with
        `text`, and for having a path like one of the source files in `sources`. Earlier sources
        count more."""

        def nearness(path: str) -> float:
            each = (path_similarity(path, source) / rank for rank, source in enumerate(sources, 1))
            return max(each, default=0)

        return rank_by_words(self._project.base, self.files, text, nearness)


def path_similarity(test: str, source: str) -> float:
    """Score how alike two paths are: 2 if the test file is named after the source file, plus 1 for
    each folder name that they share."""
    test_path, source_path = PurePosixPath(test), PurePosixPath(source)
    subject = re.sub(r"^test_|_tests?$", "", test_path.stem)
    folders = set(test_path.parts[:-1]) & set(source_path.parts[1:-1])
    score = len(folders)
    if source_path.stem.lstrip("_") in (subject, test_path.parent.name):
        score += 2
    return score
