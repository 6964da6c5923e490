"""Choosing existing test files to point out to the agent that writes a test for a bug report.

The result is one sentence of the agent's prompt. If the report mentions `parse_date`, the best
files are those whose tests really run `parse_date`.

That is known only if `failfirst record` has made a *record*: a list of the functions that each test
runs. The record calls those functions *units*, and stores for each test their positions in
`usage.units`, packed into bytes. Without a record, the files are guessed from the words that they
share with the report.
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

    `report` is the text of the bug report. `guessed` lists the test files that share the most words
    with it, best first, and is used alone if the record gives no answer.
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

    A file scores for each such function that it runs. It scores more if few other files run that
    function, and more if many of its own tests do. The ranking by that score is then blended with
    `guessed`, the ranking by shared words.
    """
    names, usage = set(code_words(report)), record.usage
    named_units = {
        position
        for position, unit in enumerate(usage.units)
        if unit.name in names and project.layout.is_source(unit.file)
    }
    # For each named function: how many tests of each test file run it.
    tests_by_function_name: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for test, packed in usage.by_function.items():
        for name in {usage.units[each].name for each in named_units.intersection(unpack(packed))}:
            tests_by_function_name[name][file_of(test)] += 1

    file_count = len(set(map(file_of, record.tests)))
    scores: defaultdict[str, float] = defaultdict(float)
    for tests_by_file in tests_by_function_name.values():
        # Inverse document frequency: a function that most files run says little about any one.
        rarity = math.log(1 + file_count / len(tests_by_file))
        for file, test_count in tests_by_file.items():
            scores[file] += rarity * (1 + test_count / max(tests_by_file.values()))
    # The record may be older than the code, so keep only files that the project still has.
    by_reach = sorted(scores.keys() & project.base.paths, key=lambda file: (-scores[file], file))

    def combined_rank(file: str) -> float:
        """Score a file by reciprocal rank fusion: first place in either ranking is worth 1/2,
        second place 1/3, and so on."""
        guessed_rank = guessed.index(file) if file in guessed else len(guessed)
        return 1 / (2 + by_reach.index(file)) + 1 / (2 + guessed_rank)

    return sorted(by_reach, key=combined_rank, reverse=True)
