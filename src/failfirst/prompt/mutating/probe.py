"""Whether a planted fault shows in what an agent does."""

from failfirst.prompt.mutating.pack import Fault, Violation
from failfirst.prompt.running.agent import Version
from failfirst.prompt.running.runner import Runner
from failfirst.prompt.running.statistics import Quota
from failfirst.prompt.running.tally import Tally
from failfirst.prompt.suite.assertions import Miss
from failfirst.prompt.suite.checks import look_up, same
from failfirst.prompt.suite.model import Mocks, PromptTest, Suite, Turn
from failfirst.prompt.suite.phrases import says
from failfirst.prompt.suite.trace import Trace

SAMPLES = 3
# The unmutated prompt must never show the fault. A mutant must show it more often than not.
_CONTROL, _ACTIVATION = Quota(SAMPLES, SAMPLES), Quota(SAMPLES, SAMPLES // 2 + 1)


def shows(violation: Violation, trace: Trace) -> bool:
    calls = [c.tool for turn in trace for c in (*turn.calls, turn.response) if c]
    on_trace, on_text, last = violation.trace, violation.text, trace[-1]
    if order := on_trace.order_violation:
        first, second = order.must_not_happen
        if second not in calls or first not in calls[: calls.index(second)]:
            return False
    return (
        all(tool in calls for tool in on_trace.called)
        and not any(tool in calls for tool in on_trace.not_called)
        and (not on_text.contains_any or any(says(last.text, p) for p in on_text.contains_any))
        and not any(says(last.text, phrase) for phrase in on_text.not_contains_any)
        and all(
            any(same(look_up(last.fields, wanted.field), value) for value in wanted.allowed)
            for wanted in violation.fields.wanted
        )
    )


class Prober:
    """Many probes hold for an agent that is simply broken, so a broken sample never counts."""

    def __init__(self, runner: Runner, suite: Suite, fault: Fault, mocks: Mocks) -> None:
        self._runner, self._suite = runner, suite
        self._violation = fault.activation_probe.expect_violation
        turns = [Turn(say=text) for text in fault.activation_probe.user_turns]
        self.scene = PromptTest.model_construct(id=f"probe:{fault.id}", user=turns, mocks=mocks)

    def control(self, version: Version) -> Tally:
        """Passes if the unmutated prompt is free of the fault."""
        return self._sample(version, _CONTROL, wanted=False)

    def activation(self, mutant: Version) -> Tally:
        """Passes if the mutant shows the fault."""
        return self._sample(mutant, _ACTIVATION, wanted=True)

    def _sample(self, version: Version, quota: Quota, wanted: bool) -> Tally:
        def judge(_: PromptTest, trace: Trace) -> list[Miss]:
            if trace[-1].fault:
                return [Miss(trace[-1].fault)]
            if shows(self._violation, trace) is wanted:
                return []
            return [Miss("does not show the fault" if wanted else "already shows the fault")]

        tally = Tally(self.scene, self._suite, quota)
        self._runner.settle([tally], version, judge)
        return tally
