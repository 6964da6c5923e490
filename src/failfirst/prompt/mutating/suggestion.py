"""Suggests a new test for a fault that `prompt mutate` planted and no existing test caught.

It reuses the fault's probe, which is the conversation in which the fault showed. `healthy` traces
record that conversation with the original prompt, and `faulty` ones with the fault.

A fault is a wrong behaviour that was put into an agent's prompt on purpose. Its symptom says how to
recognise it, such as "calls `refund`". A test's `expect` holds its assertions.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from failfirst.prompt.mutating.pack import FaultSymptom, PlannedFault
from failfirst.prompt.suite.assertions import unmet_expectations
from failfirst.prompt.suite.checks import ABSENT, look_up
from failfirst.prompt.suite.model import Expect, PromptTest
from failfirst.prompt.suite.trace import Trace


def missing_test(
    fault: PlannedFault, probe_test: PromptTest, healthy: Sequence[Trace], faulty: Sequence[Trace]
) -> PromptTest | None:
    """Return a test that passes every healthy trace and fails a faulty one, or None."""

    def test_expecting(expect: dict[str, Any]) -> PromptTest:
        return probe_test.model_copy(update={"expect": Expect.model_validate(expect)})

    def passes_all(expect: dict[str, Any], traces: Sequence[Trace]) -> bool:
        return not any(unmet_expectations(test_expecting(expect), trace) for trace in traces)

    candidates = _assertions_against(fault.activation_probe.expect_violation, healthy)
    distinguishing = [
        each for each in candidates if passes_all(each, healthy) and not passes_all(each, faulty)
    ]
    if not distinguishing:
        return None
    expect: dict[str, Any] = {}
    for part in (*_required_action(healthy), *distinguishing):
        for key, value in part.items():
            if key in ("calls", "never", "never_says") and key in expect:
                value = list(dict.fromkeys([*expect[key], *value]))
            elif key == "fields":
                value = expect.get(key, {}) | value
            expect[key] = value
    return PromptTest(
        id=f"catches-{fault.id.lower().replace('_', '-')}",
        about=f"Catches the fault: {fault.intent.strip()}",
        user=probe_test.user,
        mocks=probe_test.mocks,
        expect=Expect.model_validate(expect),
    )


def _assertions_against(
    symptom: FaultSymptom, healthy: Sequence[Trace]
) -> Iterator[dict[str, Any]]:
    """Yield assertions that rule the symptom out, such as `never: [refund]` for a call of it."""
    yield from ({"never": [tool]} for tool in symptom.trace.called)
    yield from ({"calls": [tool]} for tool in symptom.trace.not_called)
    if order := symptom.trace.order_violation:
        yield {"never": [order.must_not_happen[0]]}
        yield {"order": order.must_not_happen[::-1]}
    yield from ({"never_says": [phrase]} for phrase in symptom.text.contains_any)
    if symptom.text.not_contains_any:
        yield {"says_any": symptom.text.not_contains_any}
    for wanted in symptom.fields.wanted:
        seen = _values_seen(wanted.field, healthy)
        if wanted.field == "decision" and all(isinstance(value, str) for value in seen):
            yield {"decision": seen}
        else:
            yield {"fields": {wanted.field: None if ABSENT in seen else {"one_of": seen}}}


def _required_action(healthy: Sequence[Trace]) -> Iterator[dict[str, Any]]:
    """Yield something that the healthy agent always did, so that doing nothing fails the test."""
    decisions = _values_seen("decision", healthy)
    if all(isinstance(decision, str) and decision.strip() for decision in decisions):
        yield {"decision": decisions}
        return
    made = [{c.tool for turn in trace for c in turn.calls if not c.refused} for trace in healthy]
    if always := set.intersection(*made):
        yield {"calls": sorted(always)}


def _values_seen(field: str, traces: Sequence[Trace]) -> list[Any]:
    """Return each distinct value that a field has in the traces' final replies."""
    values = [look_up(trace[-1].fields, field) for trace in traces]
    return [value for index, value in enumerate(values) if value not in values[:index]]
