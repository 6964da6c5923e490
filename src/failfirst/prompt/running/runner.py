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
from failfirst.prompt.running.agent import AgentUnderTest
from failfirst.prompt.running.environment import environment_for, expected_calls, run_conversation
from failfirst.prompt.running.rate_limit import RateLimiter
from failfirst.prompt.running.samples import ConversationSample, PassThreshold, SampledTest
from failfirst.prompt.running.user import UserModel
from failfirst.prompt.running.versions import PromptVersion
from failfirst.prompt.suite.assertions import Miss, misses
from failfirst.prompt.suite.frame import RULE_KEYS
from failfirst.prompt.suite.model import PromptTest, Suite
from failfirst.prompt.suite.trace import Trace, transcript
from failfirst.runs.events import Emit

if TYPE_CHECKING:
    from failfirst.prompt.running.rule_checks import SampleChecker

# So many errors with no answer between them are the provider's own, and not one test's.
ERRORS_IN_A_ROW = 3

TraceCheck = Callable[[PromptTest, Trace], list[Miss]]
_Done = queue.SimpleQueue[tuple[SampledTest, ConversationSample | BaseException]]


@dataclass
class PromptTestRunner:
    agent: AgentUnderTest
    meter: Meter
    emit: Emit
    limiter: RateLimiter
    concurrency: int
    reruns: int | None = None
    """Overrides what the suite asks for."""
    user_model: UserModel | None = None
    python_checks: Mapping[str, PythonCheck] = field(default_factory=dict)
    _checkers: dict[str, "SampleChecker"] = field(default_factory=dict, init=False)

    def threshold(self, suite: Suite, test: PromptTest) -> PassThreshold:
        return PassThreshold.from_rate(
            self.reruns or test.reruns or suite.defaults.reruns,
            test.min_pass_rate or suite.defaults.min_pass_rate,
        )

    def plan(self, suite: Suite, tests: Iterable[PromptTest]) -> list[SampledTest]:
        return [SampledTest(test, suite, self.threshold(suite, test)) for test in tests]

    def expected_requests(self, suite: Suite, tests: Iterable[PromptTest]) -> int:
        """If every sample passes, with one call a reply."""
        return sum(
            self.threshold(suite, test).needed
            * self.agent.requests(_expected_turns(test), expected_calls(test))
            for test in tests
        )

    def run(
        self, suite: Suite, tests: Iterable[PromptTest], version: PromptVersion
    ) -> list[SampledTest]:
        sampled_tests = self.plan(suite, tests)
        self.sample_until_decided(sampled_tests, version)
        return sampled_tests

    def sample_until_decided(
        self,
        sampled_tests: Sequence[SampledTest],
        version: PromptVersion,
        judge: TraceCheck | None = None,
        *,
        keep_going: bool = False,
    ) -> None:
        """On `BudgetSpent` or an error, the tallies keep the samples that were finished.

        `judge` takes the place of the test's assertions and the suite's rules.
        With `keep_going`, a provider's error in one test is raised once the others are settled.
        """
        done: _Done = queue.SimpleQueue()
        unsettled, in_a_row = list(sampled_tests), 0
        errors: list[ModelError] = []
        try:
            while unsettled:
                self._fill(unsettled, version, judge, done)
                sampled, sample = self._next(done)
                sampled.in_flight -= 1
                if isinstance(sample, ConversationSample):
                    in_a_row = 0
                    self._count(sampled, sample)
                elif isinstance(sample, ModelError):
                    in_a_row += sampled.error is None
                    sampled.error = sample.cause
                    errors.append(sample)
                    if not keep_going or in_a_row == ERRORS_IN_A_ROW:
                        raise sample
                else:
                    raise sample
                if not sampled.in_flight and (sampled.error or not sampled.samples_to_go):
                    unsettled = [each for each in unsettled if each is not sampled]
            if errors:
                raise errors[0]
        except BaseException:
            self.limiter.cancel()
            raise
        finally:
            self._report_spend()

    def _fill(
        self,
        sampled_tests: list[SampledTest],
        version: PromptVersion,
        judge: TraceCheck | None,
        done: _Done,
    ) -> None:
        room = self.concurrency - sum(sampled.in_flight for sampled in sampled_tests)
        for sampled in sampled_tests:
            while room and not sampled.error and sampled.in_flight < sampled.samples_to_go:
                room, sampled.in_flight = room - 1, sampled.in_flight + 1
                # A daemon, so that neither Ctrl-C nor the time limit waits for a stuck agent.
                arguments = (sampled, version, judge, done)
                threading.Thread(target=self._sample, args=arguments, daemon=True).start()

    def _next(self, done: _Done) -> tuple[SampledTest, ConversationSample | BaseException]:
        while True:
            try:
                return done.get(timeout=2)
            except queue.Empty:
                # A model's request reports the end of time itself, and knows whose fault it was.
                if self.meter.seconds_left < -1:
                    self.meter.check_time()

    def _sample(
        self, sampled: SampledTest, version: PromptVersion, judge: TraceCheck | None, done: _Done
    ) -> None:
        test, started = sampled.test, time.monotonic()
        try:
            self.meter.check_time()
            environment = environment_for(sampled.suite, test, version.text)
            play_turn = self.agent.start(version, environment, self.limiter)
            trace = run_conversation(test, environment, play_turn, self.user_model)
            found = (judge or misses)(test, trace)
            if sampled.suite.rules and not judge:
                found += self._checker(sampled.suite).misses(test, environment, version.prompt)
            done.put((sampled, ConversationSample(trace, found, time.monotonic() - started)))
        except BaseException as error:
            done.put((sampled, error))

    def _checker(self, suite: Suite) -> "SampleChecker":
        """Compile a suite's rules once. `evolve` runs two suites."""
        from failfirst.prompt.running.rule_checks import SampleChecker  # loads the CEL library

        key = suite.model_dump_json(include=set(RULE_KEYS))
        if key not in self._checkers:
            self._checkers[key] = SampleChecker(suite, self.python_checks)
        return self._checkers[key]

    def _count(self, sampled: SampledTest, sample: ConversationSample) -> None:
        sampled.samples.append(sample)
        failures = [str(miss) for miss in sample.misses]
        name = sampled.test.id
        self.emit("sample", test=name, failures=failures, transcript=transcript(sample.trace))
        if not sampled.samples_to_go:
            counts = {"passes": sampled.passes, "samples": len(sampled.samples)}
            self.emit("settled", test=name, passed=sampled.passed, steps=self.meter.steps, **counts)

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
