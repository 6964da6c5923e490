"""One cell of the outcome table: how one test behaves on one tree, over all of its runs there.

A tree is one version of the project's files, such as with or without the patch. Each run gives an
`Observation` of a test, and a `Cell` combines them: a test that passed twice and failed once has
the result VARIES. A subtest is a case that becomes known only as its function runs, as in Go.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from failfirst.judge.outcomes import LoadError, Outcome, Status, without_case
from failfirst.judge.table.runs import Purpose, Run


class Result(StrEnum):
    """How a test ends on a tree, or why that is not known. Each value can follow a test's name."""

    PASSES = "passes"
    FAILS = "fails"
    """Anything that makes the test command fail, including a file that does not load."""
    SKIPPED = "is skipped"
    """The runner counts the test, but it checks nothing: a skip, or an expected failure."""
    ABSENT = "is no longer run"
    """The runner finds no such test."""
    VARIES = "varies"
    """Its runs did not all end the same way."""
    NOT_SELECTED = "was not selected"
    """No run was asked for it."""
    OUT_OF_TIME = "was not reached"
    """A run was asked for it, but gave no result for it."""


SILENT = (Result.SKIPPED, Result.ABSENT)
UNKNOWN = (Result.NOT_SELECTED, Result.OUT_OF_TIME)

_DESCRIPTIONS = {
    Status.PASSED: "passes",
    Status.FAILED: "fails",
    Status.SKIPPED: "is skipped",
    Status.XFAILED: "is marked as an expected failure",
    Status.XPASSED: "is marked as an expected failure",
    Status.NOT_RUN: "never begins its body",
}


@dataclass(frozen=True)
class Observation:
    """What one run showed about one test."""

    result: Result
    description: str
    """Words that follow the test's name, such as "is skipped". They hold none of the test's code,
    so they can be shown to the model that writes the fix."""
    run: Run
    outcome: Outcome | None = None
    error: LoadError | None = None

    @property
    def does_not_load(self) -> bool:
        """Whether the test never began, because it or its file could not be loaded or compiled."""
        if self.outcome and self.outcome.failure:
            return self.outcome.failure.is_compile_error
        return self.error is not None and self.error.during == "collection"

    @property
    def exits_with_success(self) -> bool:
        """Whether the process exited with code 0 where the test's result should have come."""
        if self.outcome is None or self.outcome.status is Status.DIED:
            return self.run.exited_early_with_success
        return self.outcome.failure is not None and self.outcome.failure.kind == "exit"

    @property
    def reached_a_limit(self) -> bool:
        """Whether the test was stopped for its time or its output."""
        if self.outcome is None:
            return False
        if self.outcome.status is Status.DIED:
            return self.run.results.process.stopped is not None
        return self.outcome.failure is not None and self.outcome.failure.is_time_limit


@dataclass(frozen=True)
class Cell:
    """Every run of one test on one tree. `if_empty` is the reason that there was none."""

    observations: Sequence[Observation] = ()
    if_empty: Result = Result.NOT_SELECTED

    @property
    def alone(self) -> list[Result]:
        """The results of the runs in which only some chosen tests ran."""
        return [o.result for o in self.observations if o.run.request.purpose is Purpose.ALONE]

    @property
    def in_order(self) -> list[Result]:
        """The results of the runs among the other tests."""
        return [o.result for o in self.observations if o.run.request.purpose is Purpose.IN_ORDER]

    @property
    def depends_on_order(self) -> bool:
        """Whether it always ends one way alone, and always another way among the other tests."""
        alone, in_order = set(self.alone), set(self.in_order)
        return len(alone) == 1 and len(in_order) == 1 and alone != in_order

    @property
    def counted(self) -> Sequence[Observation]:
        """The observations that decide the result. CI runs a test among the others, so that is
        what counts for a test that depends on order, once a second run has ruled out chance."""
        if self.depends_on_order and len(self.in_order) > 1:
            return [o for o in self.observations if o.run.request.purpose is Purpose.IN_ORDER]
        return self.observations

    @property
    def result(self) -> Result:
        """The result that all counted runs agree on, or else VARIES."""
        results = {observation.result for observation in self.counted}
        if len(results) > 1:
            return Result.VARIES
        return results.pop() if results else self.if_empty

    @property
    def worst(self) -> Observation | None:
        """The observation to show: a failure if there is one, and a pass only if all are."""
        return min(
            self.counted,
            key=lambda each: (each.result is not Result.FAILS, each.result is Result.PASSES),
            default=None,
        )

    @property
    def description(self) -> str:
        """Words that follow the test's name, such as "fails with KeyError"."""
        return self.worst.description if self.worst else self.if_empty.value

    @property
    def skipped_subtests(self) -> int:
        """The most subtests that any run skipped."""
        return max((o.outcome.skipped_subtests for o in self.counted if o.outcome), default=0)

    def count(self, result: Result) -> int:
        """Return how many of the counted runs had this result."""
        return sum(observation.result is result for observation in self.counted)

    def tally(self) -> str:
        """Return words such as "passes 2 of 3 times"."""
        return f"passes {self.count(Result.PASSES)} of {len(self.counted)} times"


def observe(run: Run, test: str) -> Observation | None:
    """Return what a run showed about a test, or None if it showed nothing."""
    results = run.results
    if outcome := results.outcomes.get(test):
        if outcome.status is Status.DIED and results.process.stopped == "request":
            return None
        return Observation(_result(outcome), _describe(outcome, run), run, outcome)
    if not run.request.covers(test):
        return None
    error, is_collected = run.error_for(test), test in run.collected
    if error and error.during == "fixture":
        return Observation(Result.FAILS, f"fails in set-up with {error.summary}", run, error=error)
    if error and not is_collected:
        return load_failure(run, error)
    if results.process.stopped:
        return None
    if not is_collected and (results.collection_ended or not results.outcomes):
        return Observation(Result.ABSENT, Result.ABSENT.value, run)
    if is_collected and not results.outcomes and not run.request.only_collects and not run.errors:
        return Observation(Result.SKIPPED, "is collected, but never run", run)
    return None


def observe_subtest(run: Run, test: str) -> Observation | None:
    """Like `observe`, for a subtest. No listing has it, so only its function's run can show that it
    does not exist."""
    function = without_case(test)
    if test in run.results.outcomes or function not in run.collected:
        return observe(run, test)
    if run.request.covers(test) and run.ran_all_subtests(function):
        return Observation(Result.ABSENT, Result.ABSENT.value, run)
    return None


def observe_error(run: Run, where: str) -> Observation | None:
    """Return whether a run had an error in this class, file or folder."""
    for error in run.errors:
        if error.where == where and error.during == "fixture":
            description = f"fails in set-up or clean-up with {error.summary}"
            return Observation(Result.FAILS, description, run, error=error)
        if error.where == where:
            return load_failure(run, error)
    if any(run.results.named(where)) and not run.results.process.stopped:
        return Observation(Result.PASSES, "loads", run)
    return None


def load_failure(run: Run, error: LoadError) -> Observation:
    """Return the observation for a test whose file does not load or compile."""
    verb = "compile" if error.is_compile_error else "load"
    return Observation(Result.FAILS, f"does not {verb}: {error.summary}", run, error=error)


def _result(outcome: Outcome) -> Result:
    """Reduce a runner's outcome to passes, fails or skipped."""
    if outcome.is_red:
        return Result.FAILS
    return Result.PASSES if outcome.status is Status.PASSED else Result.SKIPPED


def _describe(outcome: Outcome, run: Run) -> str:
    """Put an outcome into words that follow the test's name."""
    failure, process = outcome.failure, run.results.process
    if outcome.status is Status.DIED:
        if failure:
            return f"crashes the interpreter ({failure.message})"
        if process.stopped:
            return f"reaches the {process.stopped} limit"
        return f"ends the process (exit {process.exit_code})"
    if outcome.is_strict:
        return "passes, but is marked as a test that must fail"
    if failure and failure.is_compile_error:
        return f"does not compile: {failure.headline}"
    if outcome.status is Status.FAILED and failure:
        place = {"setup": " in set-up", "teardown": " in clean-up"}.get(outcome.phase, "")
        return f"fails{place} with {failure.headline}"
    if outcome.status is Status.PASSED and outcome.skipped_subtests:
        return "skips some of its subtests"
    return _DESCRIPTIONS[outcome.status]
