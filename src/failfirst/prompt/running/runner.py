"""Runs prompt tests in parallel threads, and repeats each one until its outcome is certain.

One run of a test's conversation is a sample. A test passes if enough of its samples do, such as 4
of 5. Sampling stops as soon as the remaining samples could not change the outcome.
"""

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
from failfirst.prompt.suite.assertions import UnmetExpectation, unmet_expectations
from failfirst.prompt.suite.from_spec import RULE_KEYS
from failfirst.prompt.suite.model import PromptTest, Suite
from failfirst.prompt.suite.trace import Trace, transcript
from failfirst.runs.events import Emit

if TYPE_CHECKING:
    from failfirst.prompt.running.rule_checks import SampleChecker

# After errors in this many tests in a row, the provider is taken to be down, and the run stops.
ERRORS_IN_A_ROW = 3

TraceCheck = Callable[[PromptTest, Trace], list[UnmetExpectation]]
"""Takes a test and what the agent did in one sample, and returns the failed assertions."""
_FinishedSamples = queue.SimpleQueue[tuple[SampledTest, ConversationSample | BaseException]]


@dataclass
class PromptTestRunner:
    """Runs tests against one agent, with at most `concurrency` samples at a time."""

    agent: AgentUnderTest
    meter: Meter
    emit: Emit
    limiter: RateLimiter
    concurrency: int
    reruns: int | None = None
    """The value of --reruns, which overrides the suite's number of samples for each test."""
    user_model: UserModel | None = None
    python_checks: Mapping[str, PythonCheck] = field(default_factory=dict)
    _checkers: dict[str, "SampleChecker"] = field(default_factory=dict, init=False)

    def threshold(self, suite: Suite, test: PromptTest) -> PassThreshold:
        """Return how many samples a test gets, and how many of them must pass."""
        return PassThreshold.from_rate(
            self.reruns or test.reruns or suite.defaults.reruns,
            test.min_pass_rate or suite.defaults.min_pass_rate,
        )

    def plan(self, suite: Suite, tests: Iterable[PromptTest]) -> list[SampledTest]:
        """Return a SampledTest with no samples yet for each test."""
        return [SampledTest(test, suite, self.threshold(suite, test)) for test in tests]

    def expected_requests(self, suite: Suite, tests: Iterable[PromptTest]) -> int:
        """Estimate the requests that the tests take if every sample passes."""
        return sum(
            self.threshold(suite, test).needed
            * self.agent.requests(_expected_turns(test), expected_calls(test))
            for test in tests
        )

    def run(
        self, suite: Suite, tests: Iterable[PromptTest], version: PromptVersion
    ) -> list[SampledTest]:
        """Run the tests on one version of the prompt, and return each test with its samples."""
        sampled_tests = self.plan(suite, tests)
        self.sample_until_decided(sampled_tests, version)
        return sampled_tests

    def sample_until_decided(
        self,
        sampled_tests: Sequence[SampledTest],
        version: PromptVersion,
        check_trace: TraceCheck | None = None,
        *,
        keep_going: bool = False,
    ) -> None:
        """Add samples to each of `sampled_tests` until it has passed or failed.

        If this raises, for example BudgetSpent, the finished samples stay in `sampled_tests`.
        `check_trace` replaces the test's assertions and the suite's rules. With `keep_going`, a
        provider's error in one test is raised only after the other tests are decided.
        """
        finished: _FinishedSamples = queue.SimpleQueue()
        undecided, errors_in_a_row = list(sampled_tests), 0
        errors: list[ModelError] = []
        try:
            while undecided:
                self._start_samples(undecided, version, check_trace, finished)
                sampled, sample = self._wait_for_sample(finished)
                sampled.in_flight -= 1
                if isinstance(sample, ConversationSample):
                    errors_in_a_row = 0
                    self._record_sample(sampled, sample)
                elif isinstance(sample, ModelError):
                    if sampled.error is None:  # count each test once
                        errors_in_a_row += 1
                    sampled.error = sample.cause
                    errors.append(sample)
                    if not keep_going or errors_in_a_row == ERRORS_IN_A_ROW:
                        raise sample
                else:
                    raise sample
                if not sampled.in_flight and (sampled.error or not sampled.samples_to_go):
                    undecided = [each for each in undecided if each is not sampled]
            if errors:
                raise errors[0]
        except BaseException:
            self.limiter.cancel()
            raise
        finally:
            self._report_spend()

    def _start_samples(
        self,
        sampled_tests: list[SampledTest],
        version: PromptVersion,
        check_trace: TraceCheck | None,
        finished: _FinishedSamples,
    ) -> None:
        """Start a thread for each sample that is certain to be needed, up to `concurrency`."""
        free_threads = self.concurrency - sum(sampled.in_flight for sampled in sampled_tests)
        for sampled in sampled_tests:
            while free_threads and not sampled.error and sampled.in_flight < sampled.samples_to_go:
                free_threads -= 1
                sampled.in_flight += 1
                # A daemon, so that neither Ctrl-C nor the time limit waits for a stuck agent.
                arguments = (sampled, version, check_trace, finished)
                threading.Thread(target=self._run_sample, args=arguments, daemon=True).start()

    def _wait_for_sample(
        self, finished: _FinishedSamples
    ) -> tuple[SampledTest, ConversationSample | BaseException]:
        """Return the next finished sample, or its error. Raises BudgetSpent when time is up."""
        while True:
            try:
                return finished.get(timeout=2)
            except queue.Empty:
                # Wait a second longer, since a request that times out raises a more exact error.
                if self.meter.seconds_left < -1:
                    self.meter.check_time()

    def _run_sample(
        self,
        sampled: SampledTest,
        version: PromptVersion,
        check_trace: TraceCheck | None,
        finished: _FinishedSamples,
    ) -> None:
        """Play and check one conversation, and put the sample or the error in `finished`."""
        test, started = sampled.test, time.monotonic()
        try:
            self.meter.check_time()
            environment = environment_for(sampled.suite, test, version.text)
            play_turn = self.agent.start(version, environment, self.limiter)
            trace = run_conversation(test, environment, play_turn, self.user_model)
            found = (check_trace or unmet_expectations)(test, trace)
            if sampled.suite.rules and not check_trace:
                found += self._checker(sampled.suite).misses(test, environment, version.prompt)
            finished.put((sampled, ConversationSample(trace, found, time.monotonic() - started)))
        except BaseException as error:
            finished.put((sampled, error))

    def _checker(self, suite: Suite) -> "SampleChecker":
        """Return the checker for a suite's rules.

        It is cached by suite, since `evolve` runs two.
        """
        from failfirst.prompt.running.rule_checks import SampleChecker  # loads the CEL library

        key = suite.model_dump_json(include=set(RULE_KEYS))
        if key not in self._checkers:
            self._checkers[key] = SampleChecker(suite, self.python_checks)
        return self._checkers[key]

    def _record_sample(self, sampled: SampledTest, sample: ConversationSample) -> None:
        """Add a sample to its test, and emit progress events for it."""
        sampled.samples.append(sample)
        failures = [str(miss) for miss in sample.misses]
        name = sampled.test.id
        self.emit("sample", test=name, failures=failures, transcript=transcript(sample.trace))
        if not sampled.samples_to_go:
            counts = {"passes": sampled.passes, "samples": len(sampled.samples)}
            self.emit("settled", test=name, passed=sampled.passed, steps=self.meter.steps, **counts)

    def _report_spend(self) -> None:
        """Emit the requests, tokens and cost so far, if there are any."""
        meter = self.meter
        if meter.steps or meter.input_tokens:
            tokens = {"input_tokens": meter.input_tokens, "output_tokens": meter.output_tokens}
            self.emit("spend", steps=meter.steps, cost=meter.cost, **tokens)


def _expected_turns(test: PromptTest) -> int:
    """Estimate a test's turns, assuming that a simulated user is asked once for each fact."""
    if user := test.simulated_user:
        return max(len(test.user), min(len(test.user) + len(user.facts), user.max_turns))
    return len(test.user)
