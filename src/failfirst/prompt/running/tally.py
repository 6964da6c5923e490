"""One test's samples so far."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from failfirst.prompt.running.statistics import Quota, score
from failfirst.prompt.suite.assertions import Miss
from failfirst.prompt.suite.frame import RULE_KEYS
from failfirst.prompt.suite.model import PromptTest, Suite
from failfirst.prompt.suite.seal import digest
from failfirst.prompt.suite.trace import Trace, transcript
from failfirst.runs.prompt_record import Result, Score


@dataclass(frozen=True)
class Sample:
    trace: Trace
    misses: list[Miss]
    seconds: float


@dataclass
class Tally:
    test: PromptTest
    suite: Suite
    quota: Quota
    samples: list[Sample] = field(default_factory=list)
    in_flight: int = 0
    error: str | None = None
    """The provider's, which left it unfinished."""

    @property
    def failing(self) -> list[Sample]:
        return [sample for sample in self.samples if sample.misses]

    @property
    def passes(self) -> int:
        return len(self.samples) - len(self.failing)

    @property
    def still_wanted(self) -> int:
        return self.quota.still_wanted(self.passes, len(self.failing))

    @property
    def passed(self) -> bool:
        return self.passes >= self.quota.needed

    @property
    def failed(self) -> bool:
        return not self.passed and not self.still_wanted

    def result(self) -> Result:
        test, suite, failing = self.test, self.suite, self.failing
        failures = [str(miss) for sample in failing for miss in sample.misses]
        calls = (call for sample in failing for turn in sample.trace for call in turn.calls)
        failures += [f"(no mock fits its call of {call.tool})" for call in calls if call.unmocked]
        if (user := test.simulated_user) and any(len(s.trace) >= user.max_turns for s in failing):
            failures.append(f"(the user stopped at its limit of {user.max_turns} turns)")
        return Result(
            id=test.id,
            kind=test.kind,
            hidden=test.hidden,
            cites=test.cites,
            digest=_content_digest(test, suite),
            status="passed" if self.passed else "failed" if self.failed else "unfinished",
            reruns=self.quota.reruns,
            needed=self.quota.needed,
            samples=score(self.passes, len(self.samples)),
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


def pass_rate(tallies: Iterable[Tally]) -> Score | None:
    """Unfinished tests are left out."""
    settled = [tally for tally in tallies if not tally.still_wanted]
    return score(sum(tally.passed for tally in settled), len(settled))
