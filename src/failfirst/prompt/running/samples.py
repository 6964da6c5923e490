"""One test's samples so far."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from fractions import Fraction

from failfirst.prompt.suite.assertions import Miss
from failfirst.prompt.suite.frame import RULE_KEYS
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
        # In floats, 0.28 * 25 is just over 7.
        return cls(reruns, math.ceil(Fraction(str(min_pass_rate)) * reruns))

    def samples_to_go(self, passes: int, failures: int) -> int:
        """The fewest further samples that could settle it. None of these can be wasted."""
        return max(0, min(self.needed - passes, self.reruns - self.needed + 1 - failures))


@dataclass(frozen=True)
class ConversationSample:
    trace: Trace
    misses: list[Miss]
    seconds: float


@dataclass
class SampledTest:
    test: PromptTest
    suite: Suite
    threshold: PassThreshold
    samples: list[ConversationSample] = field(default_factory=list)
    in_flight: int = 0
    error: str | None = None
    """The provider's, which left it unfinished."""

    @property
    def failing(self) -> list[ConversationSample]:
        return [sample for sample in self.samples if sample.misses]

    @property
    def passes(self) -> int:
        return len(self.samples) - len(self.failing)

    @property
    def samples_to_go(self) -> int:
        return self.threshold.samples_to_go(self.passes, len(self.failing))

    @property
    def passed(self) -> bool:
        return self.passes >= self.threshold.needed

    @property
    def failed(self) -> bool:
        return not self.passed and not self.samples_to_go

    def result(self) -> StoredTestResult:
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
            status="passed" if self.passed else "failed" if self.failed else "unfinished",
            reruns=self.threshold.reruns,
            needed=self.threshold.needed,
            samples=exact_proportion(self.passes, len(self.samples)),
            failures=list(dict.fromkeys(failures))[:10],
            transcript=transcript(failing[0].trace) if failing else "",
            error=None if self.passed or self.failed else self.error,
            seconds=round(sum(sample.seconds for sample in self.samples), 3),
        )


def _content_digest(test: PromptTest, suite: Suite) -> str:
    content: list[object] = [test.user, test.mocks, test.expect, suite.mocks, suite.contract]
    keys = {"history", "resume_after", "simulated_user", "skip_rules"}
    more = test.model_dump(mode="json", include=keys, exclude_defaults=True)
    more |= suite.model_dump(mode="json", include=set(RULE_KEYS), exclude_defaults=True)
    # Without these keys, the digest must match those in stored runs.
    return digest([*content, more] if more else content)


def pass_rate(sampled_tests: Iterable[SampledTest]) -> Proportion | None:
    """Unfinished tests are left out."""
    settled = [sampled for sampled in sampled_tests if not sampled.samples_to_go]
    return exact_proportion(sum(sampled.passed for sampled in settled), len(settled))
