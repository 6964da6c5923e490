"""Finding which tests reach the changed code, and choosing the tests and functions to compare.

A *mark* is a numbered place in the changed code, which reports when it is reached. To *watch* a
test is to run it and collect those reports. To watch a function is to record its arguments and
result at each call.
"""

import itertools
import math
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

from failfirst.judge.outcomes import without_case
from failfirst.languages.python.behaviour.changed_code import Mark
from failfirst.languages.python.behaviour.functions import PatchedSource, SourceFunction
from failfirst.languages.python.behaviour.messages import MarkReached, TestStarted
from failfirst.languages.python.behaviour.probe_runs import ProbeOutput, ProbeTask

# If time is short, at most this many cases of one parametrised test are run.
_CASES_OF_A_FUNCTION = 40
# The runner's own overhead for each test.
_SECONDS_BESIDE_A_TEST = 0.002
# Once this many tests are known to reach a change, there is no need to look for more.
_ENOUGH_TESTS = 5
_MAX_WATCHED = 40
_MAX_COMPARED_TESTS = 120

Stack = tuple[tuple[str, int], ...]


@dataclass(frozen=True)
class ReachedMarks:
    """Which marks the tests were seen to reach, and through which callers."""

    by_test: Mapping[str, frozenset[int]]
    """The marks that each watched test reached. Those reached before any test are under ""."""
    stacks: Mapping[tuple[int, Stack], int]
    """How often each mark was reached through each chain of callers."""
    seconds: Mapping[str, float]
    """The time from the start of each watched test to the start of the next."""

    @property
    def reached(self) -> set[int]:
        """The numbers of all marks that were reached."""
        return set(itertools.chain(*self.by_test.values()))


class MarkWatcher:
    """Runs tests on the patched tree to see which marks they reach, and no test twice."""

    def __init__(
        self,
        marks: Sequence[Mark],
        durations: Mapping[str, float],
        run: Callable[[ProbeTask, float], ProbeOutput],
    ) -> None:
        """`durations` has the seconds of each test, with those nearest to the change first."""
        self.reach = ReachedMarks({}, {}, {})
        self._marks = marks
        self._run = run
        self._unwatched = dict(durations) if marks else {}
        self._reports: list[ProbeOutput] = []

    @property
    def has_watched_all(self) -> bool:
        """Whether every test has been run."""
        return not self._unwatched

    @property
    def has_reached_every_change(self) -> bool:
        """Whether tests have reached every change that is inside a function.

        Code that runs before the first test does not count, because it is never compared.
        """
        in_tests = [marks for test, marks in self.reach.by_test.items() if test and marks]
        return bool(in_tests) and self._changes_in_functions() <= frozenset().union(*in_tests)

    @property
    def has_found_few_tests(self) -> bool:
        """Whether so few tests are known to reach a change that it is worth looking for more."""
        wanted = self._changes_in_functions()
        found = [test for test, marks in self.reach.by_test.items() if test and marks & wanted]
        return bool(wanted) and len(found) < _ENOUGH_TESTS

    def can_watch_all_in(self, seconds: float) -> bool:
        """Return True if the tests that have not run yet should fit in `seconds`."""
        return len(_first_tests(self._unwatched, seconds)) == len(self._unwatched)

    def watch_first(self, tests: Sequence[str], seconds: float, deadline: float) -> None:
        """Run as many of `tests`, in their order, as should fit in `seconds`."""
        durations = {test: self._unwatched[test] for test in tests if test in self._unwatched}
        self._watch(_first_tests(durations, seconds), deadline)

    def watch_the_rest(self, deadline: float) -> None:
        """Run as many of the remaining tests as should end well before `deadline`.

        A runner takes tests in its own order, so giving it all of them could starve the best ones.
        """
        seconds_left = deadline - time.monotonic()
        self._watch(_first_tests(self._unwatched, seconds_left / 2), deadline)

    def _changes_in_functions(self) -> set[int]:
        """Return the numbers of the marks that are changed code inside a function."""
        return {n for n, mark in enumerate(self._marks) if mark.is_change and mark.function}

    def _watch(self, tests: Sequence[str], deadline: float) -> None:
        """Run these tests, and update `reach`."""
        if not tests or time.monotonic() > deadline:
            return
        report = self._run(ProbeTask(tests, self._marks, only_reach=True), deadline)
        self._reports.append(report)
        self.reach = _read_reach(self._reports, len(self._marks))
        for test in self.reach.by_test if report.was_stopped else tests:
            self._unwatched.pop(test, None)


def _read_reach(reports: Sequence[ProbeOutput], mark_count: int) -> ReachedMarks:
    """Gather the probe's messages from all runs so far."""
    by_test: defaultdict[str, set[int]] = defaultdict(set)
    stacks: Counter[tuple[int, Stack]] = Counter()
    seconds = {}
    for report in reports:
        test, started = "", 0.0
        for _, message in report.messages():
            if isinstance(message, TestStarted):
                if test:
                    seconds[test] = max(0.0, message.clock - started)
                test, started = f"{report.relative(message.file)}::{message.name}", message.clock
                by_test.setdefault(test, set())
            elif isinstance(message, MarkReached) and 0 <= message.mark < mark_count:
                by_test[test].add(message.mark)
                stack = tuple((report.relative(file), line) for file, line in message.stack)
                stacks[message.mark, stack] += 1
        if report.was_stopped:
            seconds[test] = math.inf  # it may be the one that used up the time
    return ReachedMarks(
        {test: frozenset(marks) for test, marks in by_test.items()}, stacks, seconds
    )


def _first_tests(durations: Mapping[str, float], seconds: float) -> list[str]:
    """Return the first tests that fit in `seconds`, with only a sample of a function's cases if
    not all of the tests fit."""
    costs = {test: duration + _SECONDS_BESIDE_A_TEST for test, duration in durations.items()}
    if sum(costs.values()) <= seconds:
        return list(costs)
    cases = defaultdict(list)
    for test in costs:
        cases[without_case(test)].append(test)
    chosen, left = [], seconds
    for tests in cases.values():
        for test in tests[:: 1 + len(tests) // _CASES_OF_A_FUNCTION]:
            if costs[test] <= min(left, seconds / 4):
                chosen.append(test)
                left -= costs[test]
    return chosen


def functions_to_watch(
    reach: ReachedMarks, marks: Sequence[Mark], source: PatchedSource
) -> list[SourceFunction]:
    """Return the public functions that have marks, and the nearest public caller of each mark.

    If there are too many, those that were reached most often are kept.
    """
    weights: Counter[SourceFunction] = Counter()
    is_watchable: dict[SourceFunction, bool] = {}
    for (number, stack), times in reach.stacks.items():
        mark = marks[number]
        # A mark with a `cause` is in unchanged code that a change may affect, so it counts for far
        # less than a mark in the changed code.
        weight = times if mark.cause else 1000 * times
        if mark.runs_on_import:
            continue
        for depth, (file, line) in enumerate(stack):
            if source.is_test_code(file):
                break  # what calls a test is the runner, even if it is part of the project
            function = source.function_at(file, line) if source.is_module(file) else None
            if function is None:
                continue
            if function not in is_watchable:
                is_watchable[function] = source.can_be_watched(function)
            if is_watchable[function]:
                weights[function] += weight if depth else 10 * weight
                if depth or mark.cause:
                    break
    return [function for function, _ in weights.most_common(_MAX_WATCHED)]


def tests_to_compare(
    reach: ReachedMarks, marks: Sequence[Mark], durations: Mapping[str, float], seconds: float
) -> list[str]:
    """Return the tests in `durations` that reach a mark, as many as fit in `seconds`.

    For variety, a test ranks lower for each earlier one that reaches the same marks, and more so if
    it is another case of the same function.
    """
    seen_before: Counter[object] = Counter()
    ranks = {}
    for test in durations:
        reached = _in_functions(reach.by_test.get(test, ()), marks)
        if not reached:
            continue
        reaches_a_change = any(marks[number].is_change for number in reached)
        similar = frozenset(number for number in reached if marks[number].cause is None) or reached
        rank = seen_before[similar] + 4 * seen_before[without_case(test), similar]
        ranks[test] = rank if reaches_a_change else 3 * rank + 2
        seen_before.update([similar, (without_case(test), similar)])
    # The best test is taken however slow it is, unless it did not even finish.
    best_first = sorted(ranks, key=lambda test: (math.isinf(durations[test]), ranks[test]))
    chosen = best_first[:1]
    for test in best_first[1:]:
        if len(chosen) < _MAX_COMPARED_TESTS and durations[test] <= seconds:
            chosen.append(test)
            seconds -= durations[test]
    return chosen


def _in_functions(numbers: Collection[int], marks: Sequence[Mark]) -> frozenset[int]:
    """Leave out the marks of code that runs on import, which only the first test to import has."""
    return frozenset(n for n in numbers if not marks[n].runs_on_import)
