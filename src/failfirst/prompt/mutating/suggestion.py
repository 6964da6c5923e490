"""The test that would have killed a survivor, made from its probe and what was seen there."""

from collections.abc import Iterator, Sequence
from typing import Any

from failfirst.prompt.mutating.pack import FaultSymptom, PlannedFault
from failfirst.prompt.suite.assertions import misses
from failfirst.prompt.suite.checks import ABSENT, look_up
from failfirst.prompt.suite.model import Expect, PromptTest
from failfirst.prompt.suite.trace import Trace


def missing_test(
    fault: PlannedFault, probe_test: PromptTest, healthy: Sequence[Trace], faulty: Sequence[Trace]
) -> PromptTest | None:
    """It passes every healthy trace and fails a faulty one. None if no such test was found."""

    def expecting(expect: dict[str, Any]) -> PromptTest:
        return probe_test.model_copy(update={"expect": Expect.model_validate(expect)})

    def holds(expect: dict[str, Any], traces: Sequence[Trace]) -> bool:
        return not any(misses(expecting(expect), trace) for trace in traces)

    opposites = _opposites(fault.activation_probe.expect_violation, healthy)
    telling = [each for each in opposites if holds(each, healthy) and not holds(each, faulty)]
    if not telling:
        return None
    expect: dict[str, Any] = {}
    for part in (*_anchor(healthy), *telling):
        for key, value in part.items():
            if key in ("calls", "never", "never_says") and key in expect:
                value = list(dict.fromkeys([*expect[key], *value]))
            expect[key] = expect.get(key, {}) | value if key == "fields" else value
    return PromptTest(
        id=f"catches-{fault.id.lower().replace('_', '-')}",
        about=f"Catches the fault: {fault.intent.strip()}",
        user=probe_test.user,
        mocks=probe_test.mocks,
        expect=Expect.model_validate(expect),
    )


def _opposites(symptom: FaultSymptom, healthy: Sequence[Trace]) -> Iterator[dict[str, Any]]:
    yield from ({"never": [tool]} for tool in symptom.trace.called)
    yield from ({"calls": [tool]} for tool in symptom.trace.not_called)
    if order := symptom.trace.order_violation:
        yield {"never": [order.must_not_happen[0]]}
        yield {"order": order.must_not_happen[::-1]}
    yield from ({"never_says": [phrase]} for phrase in symptom.text.contains_any)
    if symptom.text.not_contains_any:
        yield {"says_any": symptom.text.not_contains_any}
    for wanted in symptom.fields.wanted:
        seen = _seen(wanted.field, healthy)
        if wanted.field == "decision" and all(isinstance(value, str) for value in seen):
            yield {"decision": seen}
        else:
            yield {"fields": {wanted.field: None if ABSENT in seen else {"one_of": seen}}}


def _anchor(healthy: Sequence[Trace]) -> Iterator[dict[str, Any]]:
    """Something that the agent must do, so that doing nothing does not pass."""
    decisions = _seen("decision", healthy)
    if all(isinstance(decision, str) and decision.strip() for decision in decisions):
        yield {"decision": decisions}
        return
    made = [{c.tool for turn in trace for c in turn.calls if not c.refused} for trace in healthy]
    if always := set.intersection(*made):
        yield {"calls": sorted(always)}


def _seen(field: str, traces: Sequence[Trace]) -> list[Any]:
    values = [look_up(trace[-1].fields, field) for trace in traces]
    return [value for index, value in enumerate(values) if value not in values[:index]]
