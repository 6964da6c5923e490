"""Convert between a variable's value and the way it appears in a test.

The spec's overlay gives each variable a source. With `says`, the value appears in the user's words.
With `tool`, it appears in the result of a mocked tool call.

A spec (the YAML file that says what an LLM agent must do) may have a decision tree: nodes at which
the agent calls tools, joined by branches with conditions such as `days_late > 14`. The overlay is
the section of the spec that explains the variables in those conditions. A mock is a tool's canned
answer in a test. For example, `days_late = 15` may appear as the words "It is 15 days late." or as
the result `{"days_late": 15}`.
"""

import json
from typing import Any

from failfirst.prompt.spec.conditions import values_equal
from failfirst.prompt.spec.domains import is_placeholder, keyed_values
from failfirst.prompt.spec.evaluation import ABSENT
from failfirst.prompt.spec.fields import deep_merge, read_field, with_field
from failfirst.prompt.spec.model import Tool
from failfirst.prompt.spec.overlay import Value, Variable
from failfirst.prompt.suite.model import Mock

UNKNOWN: Any = object()
"""Stands for a value that the test does not determine."""


def wordings(variable: Variable, value: Value) -> list[str]:
    """Return the sentences with which the user can state this value.

    An empty string means that the user gives the value by not mentioning it.
    """
    if isinstance(variable.says, dict):
        return _entry_for(variable, variable.says, value) or []
    if value is None or is_placeholder(value):
        return []
    text = value if isinstance(value, str) else json.dumps(value)
    return [words.replace("{value}", text) for words in variable.says or ()]


def can_express(variable: Variable, value: Value) -> bool:
    """Return True if the overlay has words or a tool result that give the variable this value."""
    if variable.says:
        return bool(wordings(variable, value))
    if variable.outputs:
        return _entry_for(variable, variable.outputs, value) is not None
    return not is_placeholder(value)


def result_with_value(result: Any, variable: Variable, value: Value) -> Any:
    """Return the tool's result, changed so that it gives the variable this value."""
    if variable.field:
        already_has_it = values_equal(read_field(result, variable.field), value)
        return result if already_has_it else with_field(result, variable.field, value)
    return deep_merge(result, _entry_for(variable, variable.outputs or {}, value))


def value_from_mock(variable: Variable, mock: Mock, example: dict[str, Any]) -> Any:
    """Return the value that a mock's answer gives the variable.

    That is ABSENT if the call fails and so has no result, and UNKNOWN if the answer does not settle
    it. `example` is the tool's example output in the overlay.
    """
    if variable.fails:
        return mock.fails in variable.fails
    if mock.fails:
        return ABSENT
    if variable.field:
        value = read_field(mock.returns, variable.field)
        return value if isinstance(value, Value) else UNKNOWN
    paths = [path for output in (variable.outputs or {}).values() for path in _leaf_paths(output)]
    fitting = [
        value
        for value in keyed_values(variable)
        if _agree(result_with_value(example, variable, value), mock.returns, paths)
    ]
    return fitting[0] if len(fitting) == 1 else UNKNOWN


def retry_count(tool: Tool, mock: Mock) -> int:
    """Return how many times the tool's retry policy repeats a call that gets this answer."""
    policy = tool.retry_policy
    return policy.retries if mock.fails and (mock.fails in policy.on or not policy.on) else 0


def _entry_for(variable: Variable, table: dict[str, Any], value: Value) -> Any:
    """Return the entry for a value in the variable's `says` or `outputs`, or None."""
    entries = zip(keyed_values(variable), table.values(), strict=True)
    return next((entry for key, entry in entries if values_equal(key, value)), None)


def _leaf_paths(output: dict[str, Any]) -> list[str]:
    """Return the dotted path of each value in a nested mapping."""
    return [
        f"{key}.{rest}" if rest else key
        for key, value in output.items()
        for rest in (_leaf_paths(value) if isinstance(value, dict) else [""])
    ]


def _agree(one: Any, other: Any, paths: list[str]) -> bool:
    """Return True if two results have the same value at each of the paths."""
    return all(values_equal(read_field(one, path), read_field(other, path)) for path in paths)
