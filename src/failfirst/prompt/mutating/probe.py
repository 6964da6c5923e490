"""Whether a planted fault shows in what an agent does."""

from failfirst.prompt.mutating.pack import FaultSymptom, PlannedFault
from failfirst.prompt.running.runner import PromptTestRunner
from failfirst.prompt.running.samples import PassThreshold, SampledTest
from failfirst.prompt.running.versions import PromptVersion
from failfirst.prompt.suite.assertions import Miss
from failfirst.prompt.suite.checks import look_up, same
from failfirst.prompt.suite.model import Mocks, PromptTest, Suite, Turn
from failfirst.prompt.suite.phrases import says
from failfirst.prompt.suite.trace import Trace

SAMPLES = 3
# The unmutated prompt must never show the fault. A mutant must show it more often than not.
_CONTROL, _ACTIVATION = PassThreshold(SAMPLES, SAMPLES), PassThreshold(SAMPLES, SAMPLES // 2 + 1)


def shows_symptom(symptom: FaultSymptom, trace: Trace) -> bool:
    calls = [c.tool for turn in trace for c in (*turn.calls, turn.response) if c]
    on_trace, on_text, last = symptom.trace, symptom.text, trace[-1]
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
            for wanted in symptom.fields.wanted
        )
    )


class ProbeRunner:
    """Many probes hold for an agent that is simply broken, so a broken sample never counts."""

    def __init__(
        self, runner: PromptTestRunner, suite: Suite, fault: PlannedFault, mocks: Mocks
    ) -> None:
        self._runner, self._suite = runner, suite
        self._symptom = fault.activation_probe.expect_violation
        turns = [Turn(say=text) for text in fault.activation_probe.user_turns]
        self.probe_test = PromptTest.model_construct(
            id=f"probe:{fault.id}", user=turns, mocks=mocks
        )

    def control(self, version: PromptVersion) -> SampledTest:
        """Passes if the unmutated prompt is free of the fault."""
        return self._sample(version, _CONTROL, wanted=False)

    def activation(self, mutant: PromptVersion) -> SampledTest:
        """Passes if the mutant shows the fault."""
        return self._sample(mutant, _ACTIVATION, wanted=True)

    def _sample(
        self, version: PromptVersion, threshold: PassThreshold, wanted: bool
    ) -> SampledTest:
        def judge(_: PromptTest, trace: Trace) -> list[Miss]:
            if trace[-1].fault:
                return [Miss(trace[-1].fault)]
            if shows_symptom(self._symptom, trace) is wanted:
                return []
            return [Miss("does not show the fault" if wanted else "already shows the fault")]

        sampled = SampledTest(self.probe_test, self._suite, threshold)
        self._runner.sample_until_decided([sampled], version, judge)
        return sampled
