"""Samples tests side by side, each until its outcome is settled."""

import queue
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from failfirst.agents.budget import Meter
from failfirst.errors import ModelError
from failfirst.prompt.rules.python_checks import PythonCheck
from failfirst.prompt.running.agent import Agent, Version
from failfirst.prompt.running.pace import Pace
from failfirst.prompt.running.stage import converse, expected_calls, stage_for
from failfirst.prompt.running.statistics import Quota
from failfirst.prompt.running.tally import Sample, Tally
from failfirst.prompt.running.user import UserModel
from failfirst.prompt.suite.assertions import Miss, misses
from failfirst.prompt.suite.frame import RULE_KEYS
from failfirst.prompt.suite.model import PromptTest, Suite
from failfirst.prompt.suite.trace import Trace, transcript
from failfirst.runs.events import Emit

if TYPE_CHECKING:
    from failfirst.prompt.running.rule_checks import SampleChecker

# So many errors with no answer between them are the provider's own, and not one test's.
ERRORS_IN_A_ROW = 3

Judge = Callable[[PromptTest, Trace], list[Miss]]
_Done = queue.SimpleQueue[tuple[Tally, Sample | BaseException]]


@dataclass
class Runner:
    agent: Agent
    meter: Meter
    emit: Emit
    pace: Pace
    concurrency: int
    reruns: int | None = None
    """Overrides what the suite asks for."""
    user_model: UserModel | None = None
    python_checks: Mapping[str, PythonCheck] = field(default_factory=dict)
    _checkers: dict[str, "SampleChecker"] = field(default_factory=dict, init=False)

    def quota(self, suite: Suite, test: PromptTest) -> Quota:
        return Quota.of(
            self.reruns or test.reruns or suite.defaults.reruns,
            test.min_pass_rate or suite.defaults.min_pass_rate,
        )

    def plan(self, suite: Suite, tests: Iterable[PromptTest]) -> list[Tally]:
        return [Tally(test, suite, self.quota(suite, test)) for test in tests]

    def expected_requests(self, suite: Suite, tests: Iterable[PromptTest]) -> int:
        """If every sample passes, with one call a reply."""
        return sum(
            self.quota(suite, test).needed
            * self.agent.requests(_expected_turns(test), expected_calls(test))
            for test in tests
        )

    def run(self, suite: Suite, tests: Iterable[PromptTest], version: Version) -> list[Tally]:
        tallies = self.plan(suite, tests)
        self.settle(tallies, version)
        return tallies

    def settle(
        self,
        tallies: Sequence[Tally],
        version: Version,
        judge: Judge | None = None,
        *,
        persist: bool = False,
    ) -> None:
        """On `BudgetSpent` or an error, the tallies keep the samples that were finished.

        `judge` takes the place of the test's assertions and the suite's rules.
        With `persist`, a provider's error in one test is raised once the others are settled.
        """
        done: _Done = queue.SimpleQueue()
        unsettled, in_a_row = list(tallies), 0
        errors: list[ModelError] = []
        try:
            while unsettled:
                self._fill(unsettled, version, judge, done)
                tally, sample = self._next(done)
                tally.in_flight -= 1
                if isinstance(sample, Sample):
                    in_a_row = 0
                    self._count(tally, sample)
                elif isinstance(sample, ModelError):
                    in_a_row += tally.error is None
                    tally.error = sample.cause
                    errors.append(sample)
                    if not persist or in_a_row == ERRORS_IN_A_ROW:
                        raise sample
                else:
                    raise sample
                if not tally.in_flight and (tally.error or not tally.still_wanted):
                    unsettled = [each for each in unsettled if each is not tally]
            if errors:
                raise errors[0]
        except BaseException:
            self.pace.call_off()
            raise
        finally:
            self._report_spend()

    def _fill(
        self, tallies: list[Tally], version: Version, judge: Judge | None, done: _Done
    ) -> None:
        room = self.concurrency - sum(tally.in_flight for tally in tallies)
        for tally in tallies:
            while room and not tally.error and tally.in_flight < tally.still_wanted:
                room, tally.in_flight = room - 1, tally.in_flight + 1
                # A daemon, so that neither Ctrl-C nor the time limit waits for a stuck agent.
                arguments = (tally, version, judge, done)
                threading.Thread(target=self._sample, args=arguments, daemon=True).start()

    def _next(self, done: _Done) -> tuple[Tally, Sample | BaseException]:
        while True:
            try:
                return done.get(timeout=2)
            except queue.Empty:
                # A model's request reports the end of time itself, and knows whose fault it was.
                if self.meter.seconds_left < -1:
                    self.meter.check_time()

    def _sample(self, tally: Tally, version: Version, judge: Judge | None, done: _Done) -> None:
        test, started = tally.test, time.monotonic()
        try:
            self.meter.check_time()
            stage = stage_for(tally.suite, test, version.text)
            play_turn = self.agent.start(version, stage, self.pace)
            trace = converse(test, stage, play_turn, self.user_model)
            found = (judge or misses)(test, trace)
            if tally.suite.rules and not judge:
                found += self._checker(tally.suite).misses(test, stage, version.prompt)
            done.put((tally, Sample(trace, found, time.monotonic() - started)))
        except BaseException as error:
            done.put((tally, error))

    def _checker(self, suite: Suite) -> "SampleChecker":
        """Compile a suite's rules once. `evolve` runs two suites."""
        from failfirst.prompt.running.rule_checks import SampleChecker  # loads the CEL library

        key = suite.model_dump_json(include=set(RULE_KEYS))
        if key not in self._checkers:
            self._checkers[key] = SampleChecker(suite, self.python_checks)
        return self._checkers[key]

    def _count(self, tally: Tally, sample: Sample) -> None:
        tally.samples.append(sample)
        failures = [str(miss) for miss in sample.misses]
        name = tally.test.id
        self.emit("sample", test=name, failures=failures, transcript=transcript(sample.trace))
        if not tally.still_wanted:
            counts = {"passes": tally.passes, "samples": len(tally.samples)}
            self.emit("settled", test=name, passed=tally.passed, steps=self.meter.steps, **counts)

    def _report_spend(self) -> None:
        meter = self.meter
        if meter.steps or meter.input_tokens:
            tokens = {"input_tokens": meter.input_tokens, "output_tokens": meter.output_tokens}
            self.emit("spend", steps=meter.steps, cost=meter.cost, **tokens)


def _expected_turns(test: PromptTest) -> int:
    """Guess that a simulated user is asked for each of its facts."""
    if user := test.simulated_user:
        return max(len(test.user), min(len(test.user) + len(user.facts), user.max_turns))
    return len(test.user)
