"""Finding which of the suite's tests run each changed line.

strength.py breaks a fix on purpose, one line at a time, to see whether the tests notice. It uses
this to try each broken copy (a mutant) only on the tests that run the broken line.
"""

import time
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from failfirst.judge.checks.context import CheckContext
from failfirst.judge.outcomes import file_of, without_case
from failfirst.judge.recording import LINE, Recording, unpack
from failfirst.judge.running.watchers import stop_at
from failfirst.judge.table.runs import Purpose, RunRequest
from failfirst.protocols import Statement, TestSelector

Line = tuple[str, int]
_MAX_NEAREST_FILES = 50


@dataclass(frozen=True)
class Reach:
    """Which test functions run which of the changed lines."""

    candidates: frozenset[str]
    """The test functions that were looked at."""
    is_whole: bool
    """Whether those are all the tests that the patch can affect."""
    by_line: Mapping[Line, Collection[str]]
    """The candidates that run each line. A line that runs on import counts for all of them."""
    unseen: frozenset[str] = frozenset()
    """Candidates that may run any line without its being seen."""

    def tests_of(self, statement: Statement) -> frozenset[str]:
        """Return the test functions that may run a statement."""
        if not statement.is_in_function or not statement.is_traceable:
            return self.candidates
        lines = ((statement.file, line) for line in statement.lines)
        return self.unseen.union(*(self.by_line.get(line, ()) for line in lines))


def find_reach(
    context: CheckContext, statements: Sequence[Statement], selector: TestSelector, seconds: float
) -> Reach:
    """Run the tests that ran with the patch once more, watching the statements.

    If they took longer than `seconds`, only the nearest files that fit in that time are run.
    """
    comparison = context.comparison
    table, patched = comparison.table, comparison.patched
    durations: defaultdict[str, float] = defaultdict(float)
    for run in table.runs(patched, Purpose.IN_ORDER):
        if run.request.is_first_try:
            for outcome in run.results.outcomes.values():
                durations[without_case(outcome.id)] += outcome.seconds
    files = _files_that_fit(durations, context, selector, seconds)
    candidates = frozenset(function for function in durations if file_of(function) in files)
    is_whole = table.ran_whole_suite(patched) and len(candidates) == len(durations)

    lines = frozenset((each.file, line) for each in statements for line in each.lines)
    by_line: defaultdict[Line, set[str]] = defaultdict(set)
    unseen = set(candidates)
    for group in context.runs.loadable_groups(files) if lines else ():
        recording = Recording(usage=True, lines=lines)
        request = RunRequest(Purpose.IN_ORDER, group, only=candidates, recording=recording)
        # Watching lines can make tests several times slower.
        watch = stop_at(time.monotonic() + 10 + 2 * seconds)
        usage = context.runs.runner.run(patched, request, watch).results.usage
        if usage is None:
            continue
        unseen -= usage.by_function.keys() - set(usage.unseen)
        tests_and_usage = [(candidates, usage.start_up), (candidates, usage.set_up)]
        tests_and_usage += [
            (frozenset([name]), packed) for name, packed in usage.by_function.items()
        ]
        for functions, packed in tests_and_usage:
            for unit in (usage.units[position] for position in unpack(packed)):
                if unit.name == LINE:
                    by_line[unit.file, unit.line] |= functions
    return Reach(candidates, is_whole, by_line, frozenset(unseen))


def _files_that_fit(
    durations: Mapping[str, float], context: CheckContext, selector: TestSelector, seconds: float
) -> set[str]:
    """Return the test files, nearest to the change first, that can run within `seconds`."""
    seconds_by_file: defaultdict[str, float] = defaultdict(float)
    for function, duration in durations.items():
        seconds_by_file[file_of(function)] += duration
    if sum(seconds_by_file.values()) <= seconds:
        return set(seconds_by_file)
    chosen = set()
    for file in selector.rank(seconds_by_file, context.patch.source_edits)[:_MAX_NEAREST_FILES]:
        if seconds_by_file[file] <= seconds:
            chosen.add(file)
            seconds -= seconds_by_file[file]
    return chosen
