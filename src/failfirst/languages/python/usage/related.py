"""Telling an agent which existing tests run the code that a report is about.

This uses the *record* of which functions each test runs, if the project has one. A *report* is the
text of a bug report.
"""

import math
from collections import Counter, defaultdict
from typing import TYPE_CHECKING

from failfirst.judge.outcomes import file_of
from failfirst.judge.recording import unpack
from failfirst.languages.python.usage.record import Record
from failfirst.languages.related import SHOWN_FILES, code_words, describe_guess

if TYPE_CHECKING:
    from failfirst.languages.python.project import PythonProject


def describe_related_tests(project: "PythonProject", report: str, guessed: list[str]) -> str:
    """Return a sentence that names a few test files, and says how they were found. May be empty.

    `guessed` is the ranking by shared words, for when there is no record of what each test runs.
    """
    record = project.selector.stored_record()
    reaching = files_that_reach(project, record, report, guessed) if record else []
    if reaching:
        files = ", ".join(reaching[:SHOWN_FILES])
        return f"Tests that run functions which the report names: {files}."
    return describe_guess(guessed)


def files_that_reach(
    project: "PythonProject", record: Record, report: str, guessed: list[str]
) -> list[str]:
    """Return the test files that run a source function which the report names, best first.

    A function counts for more if few files run it. So does a file that is early in `guessed`.
    """
    names, usage = set(code_words(report)), record.usage
    named = {
        position
        for position, unit in enumerate(usage.units)
        if unit.name in names and project.layout.is_source(unit.file)
    }
    tests_by_name: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for function, packed in usage.by_function.items():
        for name in {usage.units[each].name for each in named.intersection(unpack(packed))}:
            tests_by_name[name][file_of(function)] += 1

    total = len(set(map(file_of, record.tests)))
    scores: defaultdict[str, float] = defaultdict(float)
    for tests_by_file in tests_by_name.values():
        rarity = math.log(1 + total / len(tests_by_file))
        for file, tests in tests_by_file.items():
            scores[file] += rarity * (1 + tests / max(tests_by_file.values()))
    by_reach = sorted(scores.keys() & project.base.paths, key=lambda file: (-scores[file], file))

    def combined_rank(file: str) -> float:
        by_name = guessed.index(file) if file in guessed else len(guessed)
        return 1 / (2 + by_reach.index(file)) + 1 / (2 + by_name)

    return sorted(by_reach, key=combined_rank, reverse=True)
