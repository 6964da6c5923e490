"""Finding the tests whose own code names a changed function.

In a large suite most of the tests that reach a change do so from far away, such as through a whole
web request. Those that name it are quicker, and their arguments are the ones worth varying.

Each name that leads to the change has a weight, and a test scores for the names in its code. A
*mark* is a place in the changed code.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence

from failfirst.judge.outcomes import file_of, without_case
from failfirst.languages.python import syntax
from failfirst.languages.python.behaviour.changed_code import Mark, mentioned_names
from failfirst.languages.python.behaviour.functions import PatchedSource
from failfirst.languages.python.definitions import find_function
from failfirst.languages.python.files import PythonFiles

# What a test scores for naming a changed function, that function's class, a function that calls it,
# or a function that uses a changed constant or class.
_WEIGHT_OF_A_FUNCTION = 4
_WEIGHT_OF_ITS_CLASS = 3
_WEIGHT_OF_A_CALLER = 2
_WEIGHT_OF_AN_AFFECTED_FUNCTION = 1
_MAX_FILES_TO_PARSE = 10
# Each file has to be imported in every run, and under Django its tables have to be created.
_MAX_FILES = 4
_TESTS_THAT_RANK_A_FILE = 5


def direct_tests(
    tests: Collection[str], marks: Sequence[Mark], source: PatchedSource, files: PythonFiles
) -> list[str]:
    """Return those of `tests` that name the changed code, best first, from the best few files.

    Among equals, the order of `tests` is kept.
    """
    tests_by_file = defaultdict(list)
    for test in tests:
        if not files.layout.is_source(file_of(test)):  # a doctest's statements are not varied
            tests_by_file[file_of(test)].append(test)
    weights = _names_of_the_change(marks, source)
    names_by_file = {path: _words(source.text(path)) & weights.keys() for path in tests_by_file}
    files_with_name = Counter(name for names in names_by_file.values() for name in names)
    # A name that many files use, such as `save`, is likely to mean something else in most of them.
    worth = {name: weights[name] / math.sqrt(count) for name, count in files_with_name.items()}

    candidates = [path for path, names in names_by_file.items() if names]
    candidates.sort(key=lambda path: -sum(worth[name] for name in names_by_file[path]))
    scored_files = [
        _score_tests(tests_by_file[path], source.text(path), worth)
        for path in candidates[:_MAX_FILES_TO_PARSE]
    ]
    scored_files.sort(key=_score_of_a_file, reverse=True)
    scores = {test: score for each in scored_files[:_MAX_FILES] for test, score in each.items()}
    return sorted(scores, key=lambda test: -scores[test])


def _names_of_the_change(marks: Sequence[Mark], source: PatchedSource) -> Mapping[str, int]:
    """Return the names by which a test may get to the change, each with its weight."""
    weights: Counter[str] = Counter()

    def add(qualified_name: str, weight: int) -> None:
        *outer, name = qualified_name.split(".")
        if not name.startswith("__"):  # nobody calls `__init__` or `__eq__` by name
            weights[name] = max(weights[name], weight)
        if outer:
            weights[outer[0]] = max(weights[outer[0]], min(weight, _WEIGHT_OF_ITS_CLASS))

    changed_by_file = defaultdict(set)
    for mark in marks:
        if mark.function and mark.cause:
            add(mark.function, _WEIGHT_OF_AN_AFFECTED_FUNCTION)
        elif mark.function:
            add(mark.function, _WEIGHT_OF_A_FUNCTION)
            changed_by_file[mark.file].add(mark.function.rpartition(".")[2])
    for path, changed in changed_by_file.items():
        for function in source.functions(path):
            if mentioned_names(function) & changed:
                add(function.name, _WEIGHT_OF_A_CALLER)
    return weights


def _score_tests(tests: Sequence[str], text: str, worth: Mapping[str, float]) -> dict[str, float]:
    """Score the tests of one file by the names in their code. Those with none are left out."""
    module = syntax.parse(text)
    if module is None:
        return {}
    lines = text.split("\n")
    by_function = {}
    for name in set(map(without_case, tests)):
        function = find_function(name.partition("::")[2], module)
        code = "\n".join(lines[function.lineno - 1 : function.end_lineno]) if function else ""
        by_function[name] = sum(worth[word] for word in _words(code) & worth.keys())
    scores = {test: by_function[without_case(test)] for test in tests}
    return {test: score for test, score in scores.items() if score}


def _score_of_a_file(scores: Mapping[str, float]) -> float:
    """Return the sum of the scores of a file's best few tests."""
    return sum(sorted(scores.values(), reverse=True)[:_TESTS_THAT_RANK_A_FILE])


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))
