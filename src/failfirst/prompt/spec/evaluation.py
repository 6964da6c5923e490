"""Evaluate a branch's condition when some of its variables may have no known value.

A spec (the YAML file that says what an LLM agent must do) may have a decision tree: nodes at which
the agent calls tools, joined by branches with conditions such as `days_late > 14`. For example,
`insured and sick` is False if `insured` is false, whatever `sick` is. If `insured` is true and
`sick` is not known, the result is None.
"""

from collections.abc import Mapping
from typing import Any

from failfirst.prompt.spec.conditions import (
    AllOf,
    Condition,
    Not,
    ValueComparison,
    VariableRef,
    compare,
)

ABSENT: Any = object()
"""The value of a result field when the tool call failed. Every comparison with it is false."""


def evaluate(condition: Condition, values: Mapping[str, Any]) -> bool | None:
    """Return whether the condition holds, or None if that depends on a variable not in `values`."""
    if isinstance(condition, ValueComparison):
        if any(values.get(name) is ABSENT for name in condition.variables):
            return False
        if not all(name in values for name in condition.variables):
            return None
        other = condition.other
        right = values[other.name] if isinstance(other, VariableRef) else other
        return compare(values[condition.variable], condition.operator, right)
    if isinstance(condition, Not):
        holds = evaluate(condition.part, values)
        return None if holds is None else not holds
    results = {evaluate(part, values) for part in condition.parts}
    if isinstance(condition, AllOf):
        if False in results:
            return False
        return None if None in results else True
    if True in results:
        return True
    return None if None in results else False
