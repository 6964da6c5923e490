"""Searching for inputs on which a patch changes behaviour, and confirming what is found.

Everything runs on two *trees*: the project without the patch (the base) and with it. A *trial* is a
test with some inputs changed, or with none. A *mismatch* is one way in which its two runs differ. A
*mark* is a place in the changed code, so the set of marks that a trial reaches is its path through
that code.
"""

import itertools
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from failfirst.languages.python.behaviour.messages import ReportedSteps
from failfirst.languages.python.behaviour.mismatches import ComparedTrial, Mismatch, compare_trial
from failfirst.languages.python.behaviour.numbered_code import NumberedCode
from failfirst.languages.python.behaviour.planning import (
    PlannedTrial,
    double_changes,
    single_changes,
)
from failfirst.languages.python.behaviour.probe_runs import BehaviourTrial, ProbeOutput, ProbeTask
from failfirst.languages.python.behaviour.variations import smaller

RunOnBoth = Callable[[ProbeTask, float], Sequence[ProbeOutput]]
"""Runs a task on the base and on the patched tree, until a deadline."""

_ROUNDS = 2
# Plan 30% more trials than should fit. The estimates are rough, and the test process drops the
# trials that there is no time for.
_PLANNED_FOR_EACH_SECOND = 1.3
_CONFIRMING_RUNS = 2
# The share of the remaining time for trying shorter forms of the inputs that differ.
_SHARE_FOR_SHRINKING = 0.05
# How many trials that show the same kind of mismatch at the same place are confirmed.
_TRIALS_FOR_A_CAUSE = 3
_MAX_CONFIRMED_TRIALS = 200


class Search:
    """One search. Call `compare_unchanged`, then `vary` if that is safe, and then `confirm`."""

    def __init__(self, numbered: NumberedCode, run_on_both: RunOnBoth, deadline: float) -> None:
        self.calls = 0
        """How many calls that run changed code have been compared."""
        self.ran_out_of_time = False
        self._numbered = numbered
        self._run_on_both = run_on_both
        self._deadline = deadline
        self._estimates: dict[BehaviourTrial, float] = {}
        self._unchanged_seconds = 0.0

    def compare_unchanged(self, tests: Collection[str]) -> list[ComparedTrial]:
        """Run the tests as they are on both trees, and return each one's comparison."""
        started = time.monotonic()
        unchanged_runs = list(
            self._compare([BehaviourTrial(test) for test in tests], 0, self._deadline)
        )
        self._unchanged_seconds = time.monotonic() - started
        for compared in unchanged_runs:
            self.calls += sum(bool(new.marks) for _, new in compared.pairs.values())
        return unchanged_runs

    def vary(
        self, unchanged_runs: Sequence[ComparedTrial], seconds: float
    ) -> Iterator[ComparedTrial]:
        """Make rounds of trials for about `seconds` in all, and yield those that differ. A later
        round builds on the trials that found a new way through the changed code."""
        # Every run has to start the runner and the tests again.
        seconds, start_up = seconds / _ROUNDS, self._unchanged_seconds
        singles = single_changes(unchanged_runs, self._numbered)
        paths = {frozenset(step.marks) for each in unchanged_runs for step in each.after.steps}
        deadline = self._deadline - _CONFIRMING_RUNS * start_up - seconds / 2
        promising: list[PlannedTrial] = []
        made: set[BehaviourTrial] = set()
        for number in range(_ROUNDS):
            allowed = min(seconds, deadline - time.monotonic() - start_up)
            if number == 0 and allowed < seconds and singles:
                self.ran_out_of_time = True
            if allowed <= 0:
                break
            untried = [each for each in singles if each.trial not in made]
            mixed = _in_turns(double_changes(promising, singles), untried)
            chosen = _first_that_fit(mixed, _PLANNED_FOR_EACH_SECOND * allowed)
            self._estimates.update((trial, each.seconds) for trial, each in chosen.items())
            for compared in self._compare(list(chosen), 0, deadline, allowed):
                made.add(compared.trial)
                candidate = chosen[compared.trial]
                path = frozenset(mark for _, new in compared.pairs.values() for mark in new.marks)
                if path:
                    self.calls += 1
                if compared.mismatches:
                    yield compared
                elif path and (path not in paths or _flips_an_option(candidate)):
                    promising.append(candidate)
                paths.add(path)

    def confirm(self, differing: Sequence[ComparedTrial]) -> tuple[list[ComparedTrial], int]:
        """Repeat the trials, and shorter forms of them, under two other seeds. Returns those that
        differ in the same way each time, and how many there was no time to repeat."""
        first = {compared.trial: compared for compared in _a_few_of_each_cause(differing)}
        shorter = self._shrunk(list(first.values()))
        second = self._repeat([*first, *shorter], seed=1)
        unconfirmed = len(first.keys() - second.keys()) if self._is_late() else 0
        confirmed = _still_differing(first, second)
        shorter_differing = {t: second[t] for t in shorter if t in second and second[t].mismatches}

        third = self._repeat([*confirmed, *shorter_differing], seed=2)
        # Twice is enough where there was no time for more.
        not_repeated = {t: each for t, each in confirmed.items() if t not in third}
        confirmed = _still_differing(confirmed | shorter_differing, third)
        if self._is_late():
            confirmed |= not_repeated

        unstable = {*_unstable(first, second), *_unstable(second, third)}
        stable = (
            replace(each, mismatches=[f for f in each.mismatches if f.where not in unstable])
            for each in confirmed.values()
        )
        return [each for each in stable if each.mismatches], unconfirmed

    def _repeat(
        self, trials: Sequence[BehaviourTrial], seed: int
    ) -> dict[BehaviourTrial, ComparedTrial]:
        """Make the trials again with another random seed, and return the comparisons by trial."""
        return {each.trial: each for each in self._compare(trials, seed, self._deadline)}

    def _is_late(self) -> bool:
        """Return True if the deadline has passed."""
        return time.monotonic() > self._deadline

    def _shrunk(self, differing: Sequence[ComparedTrial]) -> list[BehaviourTrial]:
        """Return forms of the trials with one change fewer, or with a shorter value."""
        found = []
        for compared in differing:
            test, changes = compared.trial.test, compared.trial.changes
            if all(mismatch.is_minor for mismatch in compared.mismatches):
                continue
            for index, (key, source) in enumerate(changes):
                before, after = changes[:index], changes[index + 1 :]
                forms = [(*before, (key, shorter), *after) for shorter in smaller(source)]
                for form in filter(None, [before + after, *forms]):
                    self._estimates.setdefault(
                        BehaviourTrial(test, form), self._estimates[compared.trial]
                    )
                    found.append(BehaviourTrial(test, form))
        already = {compared.trial for compared in differing}
        new = [trial for trial in dict.fromkeys(found) if trial not in already]
        # Confirming matters more than shrinking.
        seconds = _SHARE_FOR_SHRINKING * (self._deadline - time.monotonic())
        totals = itertools.accumulate(self._estimates[trial] for trial in new)
        affordable = [trial for trial, total in zip(new, totals, strict=True) if total < seconds]
        return affordable[:_MAX_CONFIRMED_TRIALS]

    def _compare(
        self,
        trials: Sequence[BehaviourTrial],
        seed: int,
        deadline: float,
        seconds_for_trials: float | None = None,
    ) -> Iterator[ComparedTrial]:
        """Make the trials on both trees, and yield each one that both have reported."""
        if not trials:
            return
        if time.monotonic() > deadline:
            self.ran_out_of_time = True
            return
        varied = [trial for trial in trials if trial.changes]
        task = ProbeTask(
            {trial.test for trial in trials},
            self._numbered.changed.marks,
            self._numbered.watched,
            reports_unchanged=len(varied) < len(trials),
            trials=[(trial, self._estimates[trial]) for trial in varied],
            seconds_for_trials=seconds_for_trials,
            seed=seed,
        )
        on_base, patched = self._run_on_both(task, deadline)
        self.ran_out_of_time |= on_base.was_stopped or patched.was_stopped
        wanted = set(trials)
        lines = {trial: line for trial, line, _ in _reported(on_base, varied)}
        for trial, _, after in _reported(patched, varied):
            if trial in wanted and trial in lines:
                before = ReportedSteps.model_validate_json(lines.pop(trial))
                yield compare_trial(trial, before, after, self._numbered)


def _reported(
    report: ProbeOutput, varied: Sequence[BehaviourTrial]
) -> Iterator[tuple[BehaviourTrial, bytes, ReportedSteps]]:
    """Yield each trial that a run reported, with its raw line and its steps.

    The probe names a trial by its position in `varied`.
    """
    for line, message in report.messages():
        if isinstance(message, ReportedSteps) and message.trial is None:
            yield BehaviourTrial(report.relative(message.test)), line, message
        elif isinstance(message, ReportedSteps) and message.trial in range(len(varied)):
            yield varied[message.trial or 0], line, message


def _in_turns(
    first: Sequence[PlannedTrial], second: Sequence[PlannedTrial]
) -> Iterator[PlannedTrial]:
    """Yield one from `first`, then one from `second`, and so on until both are used up."""
    pairs = itertools.zip_longest(first, second)
    return (each for pair in pairs for each in pair if each)


def _first_that_fit(
    candidates: Iterator[PlannedTrial], seconds: float
) -> dict[BehaviourTrial, PlannedTrial]:
    """Take trials from the front until `seconds` is used up."""
    chosen = {}
    for candidate in candidates:
        seconds -= candidate.seconds
        if seconds < 0:
            break
        chosen[candidate.trial] = candidate
    return chosen


def _flips_an_option(candidate: PlannedTrial) -> bool:
    """Return True if the trial adds a keyword argument, or swaps True and False."""
    slot = candidate.slots[0]
    return slot.kind == "keyword" or {candidate.sources[0], slot.text} == {"True", "False"}


def _a_few_of_each_cause(differing: Sequence[ComparedTrial]) -> list[ComparedTrial]:
    """Keep the shortest few trials that show each kind of mismatch at each place."""

    def rank(compared: ComparedTrial) -> tuple[bool, int]:
        is_minor = all(mismatch.is_minor for mismatch in compared.mismatches)
        return is_minor, sum(len(source) + 10 for _, source in compared.trial.changes)

    def cause(compared: ComparedTrial, mismatch: Mismatch) -> tuple[object, ...]:
        is_call = compared.pairs[mismatch.step][1].is_call
        marks = compared.marks(mismatch.step)
        return (
            *marks[-1:],
            mismatch.shape,
            mismatch.is_minor,
            mismatch.aspect,
            mismatch.edits,
            is_call,
        )

    counts: Counter[object] = Counter()
    kept = []
    for compared in sorted(differing, key=rank):
        causes = {cause(compared, mismatch) for mismatch in compared.mismatches}
        if any(counts[each] < _TRIALS_FOR_A_CAUSE for each in causes):
            kept.append(compared)
            counts.update(causes)
    return kept[:_MAX_CONFIRMED_TRIALS]


def _still_differing(
    earlier: Mapping[BehaviourTrial, ComparedTrial],
    repeated: Mapping[BehaviourTrial, ComparedTrial],
) -> dict[BehaviourTrial, ComparedTrial]:
    """Return the `earlier` trials with only those mismatches that came again when repeated."""
    found = {}
    for trial in filter(repeated.__contains__, earlier):
        again = {mismatch.fingerprint for mismatch in repeated[trial].mismatches}
        if same := [each for each in earlier[trial].mismatches if each.fingerprint in again]:
            found[trial] = replace(earlier[trial], mismatches=same)
    return found


def _unstable(
    earlier: Mapping[BehaviourTrial, ComparedTrial],
    repeated: Mapping[BehaviourTrial, ComparedTrial],
) -> Iterator[tuple[int, str, str]]:
    """Yield the places that differed in only one of two runs of a trial. A value that is random
    among a few could otherwise seem to differ every time, in one trial out of many."""
    for trial in earlier.keys() & repeated.keys():
        for one, other in itertools.permutations((earlier[trial], repeated[trial])):
            fingerprints = {mismatch.fingerprint for mismatch in other.mismatches}
            for mismatch in one.mismatches:
                if mismatch.step in other.pairs and mismatch.fingerprint not in fingerprints:
                    yield mismatch.where
