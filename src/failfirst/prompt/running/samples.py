"""Collects the samples of one prompt test, and decides from them whether the test passed.

A sample is one run of the test's conversation. Agents are not deterministic, so a test can ask for
several samples and say how many must pass.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Literal

from failfirst.prompt.suite.assertions import UnmetExpectation
from failfirst.prompt.suite.from_spec import RULE_KEYS
from failfirst.prompt.suite.model import PromptTest, Suite
from failfirst.prompt.suite.seal import digest
from failfirst.prompt.suite.trace import Trace, transcript
from failfirst.runs.prompt_record import Proportion, StoredTestResult
from failfirst.runs.statistics import exact_proportion


@dataclass(frozen=True)
class PassThreshold:
    """A test passes if at least `needed` of `reruns` samples do."""

    reruns: int
    needed: int

    @classmethod
    def from_rate(cls, reruns: int, min_pass_rate: float) -> "PassThreshold":
        """Turn a pass rate into a count, rounding up: 0.8 of 5 samples is 4."""
        # In floats, 0.28 * 25 is just over 7.
        return cls(reruns, math.ceil(Fraction(str(min_pass_rate)) * reruns))

    def samples_to_go(self, passes: int, failures: int) -> int:
        """Return the fewest further samples that could decide the test, or 0 if it is decided.

        That many can run at once without any being wasted.
        """
        passes_to_go = self.needed - passes
        failures_allowed = self.reruns - self.needed
        failures_to_go = failures_allowed + 1 - failures
        return max(0, min(passes_to_go, failures_to_go))


@dataclass(frozen=True)
class ConversationSample:
    """One run of a test: what happened, and the assertions or rules that it failed (`misses`)."""

    trace: Trace
    misses: list[UnmetExpectation]
    seconds: float


@dataclass
class SampledTest:
    """A test, with the samples that have been run so far."""

    test: PromptTest
    suite: Suite
    threshold: PassThreshold
    samples: list[ConversationSample] = field(default_factory=list)
    in_flight: int = 0
    """How many samples are running now."""
    error: str | None = None
    """The provider's error, if one stopped the test."""

    @property
    def failing(self) -> list[ConversationSample]:
        """The samples that failed."""
        return [sample for sample in self.samples if sample.misses]

    @property
    def passes(self) -> int:
        """The number of samples that passed."""
        return len(self.samples) - len(self.failing)

    @property
    def samples_to_go(self) -> int:
        """The fewest further samples that could decide the test. It is 0 once it is decided."""
        return self.threshold.samples_to_go(self.passes, len(self.failing))

    @property
    def passed(self) -> bool:
        """True if enough samples have passed."""
        return self.passes >= self.threshold.needed

    @property
    def failed(self) -> bool:
        """True if so many samples have failed that the test can no longer pass."""
        return not self.passed and not self.samples_to_go

    @property
    def status(self) -> Literal["passed", "failed", "unfinished"]:
        """The outcome, which is "unfinished" while more samples could change it."""
        if self.passed:
            return "passed"
        return "failed" if self.failed else "unfinished"

    def result(self) -> StoredTestResult:
        """Summarise the test and its samples for `run.json`."""
        test, suite, failing = self.test, self.suite, self.failing
        failures = [str(miss) for sample in failing for miss in sample.misses]
        calls = (call for sample in failing for turn in sample.trace for call in turn.calls)
        failures += [f"(no mock fits its call of {call.tool})" for call in calls if call.unmocked]
        if (user := test.simulated_user) and any(len(s.trace) >= user.max_turns for s in failing):
            failures.append(f"(the user stopped at its limit of {user.max_turns} turns)")
        return StoredTestResult(
            id=test.id,
            kind=test.kind,
            hidden=test.hidden,
            cites=test.cites,
            digest=_content_digest(test, suite),
            status=self.status,
            reruns=self.threshold.reruns,
            needed=self.threshold.needed,
            samples=exact_proportion(self.passes, len(self.samples)),
            failures=list(dict.fromkeys(failures))[:10],
            transcript=transcript(failing[0].trace) if failing else "",
            error=None if self.passed or self.failed else self.error,
            seconds=round(sum(sample.seconds for sample in self.samples), 3),
        )


def _content_digest(test: PromptTest, suite: Suite) -> str:
    """Hash what decides a test's outcome, so that a later run can tell if the test was edited."""
    content: list[object] = [test.user, test.mocks, test.expect, suite.mocks, suite.contract]
    keys = {"history", "resume_after", "simulated_user", "skip_rules"}
    more = test.model_dump(mode="json", include=keys, exclude_defaults=True)
    more |= suite.model_dump(mode="json", include=set(RULE_KEYS), exclude_defaults=True)
    # Without these keys, the digest must match those in stored runs.
    return digest([*content, more] if more else content)


def pass_rate(sampled_tests: Iterable[SampledTest]) -> Proportion | None:
    """Return the share of the finished tests that passed, or None if none has finished."""
    decided = [sampled for sampled in sampled_tests if not sampled.samples_to_go]
    return exact_proportion(sum(sampled.passed for sampled in decided), len(decided))
