"""Checks whether a fault that was planted in a prompt really changes what the agent does.

It runs the fault's probe, a short conversation from mutations.yaml, and looks for the fault's
symptom. A mutant is the prompt with the fault planted.

A symptom is a set of conditions such as "calls `refund` and does not call `verify`". A sample is
one run of the probe, and its trace records what the agent did in each turn.
"""

from failfirst.prompt.mutating.pack import FaultSymptom, PlannedFault
from failfirst.prompt.running.runner import PromptTestRunner
from failfirst.prompt.running.samples import PassThreshold, SampledTest
from failfirst.prompt.running.versions import PromptVersion
from failfirst.prompt.suite.assertions import UnmetExpectation
from failfirst.prompt.suite.checks import json_equal, look_up
from failfirst.prompt.suite.model import Mocks, PromptTest, Suite, Turn
from failfirst.prompt.suite.phrases import says
from failfirst.prompt.suite.trace import Trace

SAMPLES = 3
# The unmutated prompt must never show the fault. A mutant must show it more often than not.
_CONTROL = PassThreshold(reruns=SAMPLES, needed=SAMPLES)
_ACTIVATION = PassThreshold(reruns=SAMPLES, needed=SAMPLES // 2 + 1)


def shows_symptom(symptom: FaultSymptom, trace: Trace) -> bool:
    """Return True if a conversation meets every condition of the symptom."""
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
            any(json_equal(look_up(last.fields, wanted.field), value) for value in wanted.allowed)
            for wanted in symptom.fields.wanted
        )
    )


class ProbeRunner:
    """Runs one fault's probe, on the original prompt and on mutants.

    An agent that gives no valid reply would match a symptom such as "does not call `verify`". So a
    sample with no valid reply always fails.
    """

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
        """Run the probe on the original prompt. The result passes if the fault never shows."""
        return self._sample(version, _CONTROL, wanted=False)

    def activation(self, mutant: PromptVersion) -> SampledTest:
        """Run the probe on a mutant. The result passes if the fault shows in most samples."""
        return self._sample(mutant, _ACTIVATION, wanted=True)

    def _sample(
        self, version: PromptVersion, threshold: PassThreshold, wanted: bool
    ) -> SampledTest:
        """Run the probe. A sample passes if it shows the symptom exactly when that is `wanted`."""

        def check_trace(_: PromptTest, trace: Trace) -> list[UnmetExpectation]:
            # A turn's `fault` is unrelated to the planted one. It says why the reply was invalid.
            if trace[-1].fault:
                return [UnmetExpectation(trace[-1].fault)]
            if shows_symptom(self._symptom, trace) is wanted:
                return []
            return [
                UnmetExpectation("does not show the fault" if wanted else "already shows the fault")
            ]

        sampled = SampledTest(self.probe_test, self._suite, threshold)
        self._runner.sample_until_decided([sampled], version, check_trace)
        return sampled
