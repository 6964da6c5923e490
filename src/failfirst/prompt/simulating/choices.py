"""List the values that each variable of a decision tree can have, and try their combinations.

A simulated conversation asks a Chooser whenever it needs a value that nothing else determines.
`every_run` repeats the conversation until each combination of those choices has been tried.
Variables that a conversation never reads add no runs.

A spec (the YAML file that says what an LLM agent must do) may have a decision tree: nodes at which
the agent calls tools, joined by branches with conditions such as `days_late > 14`. The overlay is
the section of the spec that says where each variable in those conditions gets its value, and what
the agent answers at each leaf.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from failfirst.prompt.spec.conditions import VariableRef, is_number, read_value
from failfirst.prompt.spec.fields import read_field
from failfirst.prompt.spec.overlay import Variable
from failfirst.prompt.spec.tree import DecisionTree

T = TypeVar("T")


class Chooser:
    """Supplies the undetermined values of one run, and remembers which were asked for."""

    def __init__(self, fixed: Mapping[Hashable, Any]) -> None:
        self.chosen = dict(fixed)
        self.opened: list[tuple[Hashable, Sequence[Any]]] = []
        """The keys that were not fixed, with their options, in the order in which they came up."""

    def choose(self, key: Hashable, options: Sequence[Any]) -> Any:
        """Return the key's value. A key that has none yet gets the first of the options."""
        if key not in self.chosen:
            self.chosen[key] = options[0]
            self.opened.append((key, options))
        return self.chosen[key]


def every_run(
    run: Callable[[Chooser], T], fixed: Mapping[Hashable, Any] | None = None
) -> Iterator[tuple[T, Chooser]]:
    """Call `run` once for each combination of the choices that it asks for.

    Yields each result with the Chooser that produced it. The choices in `fixed` are not varied.
    """
    varied: list[tuple[Hashable, Sequence[Any]]] = []  # each key, with its untried options
    while True:
        chooser = Chooser({**(fixed or {}), **{key: options[0] for key, options in varied}})
        yield run(chooser), chooser
        varied += chooser.opened
        # Count like an odometer: move the last key that has an option left on to that option.
        while varied and len(varied[-1][1]) == 1:
            varied.pop()
        if not varied:
            return
        key, options = varied.pop()
        varied.append((key, options[1:]))


def entries_by_value(variable: Variable, table: Mapping[str, T]) -> list[tuple[Any, T]]:
    """Pair each entry of a variable's `says` or `outputs` with the value that its key means."""
    is_text = variable.type == "string"
    return [(key if is_text else read_value(key), entry) for key, entry in table.items()]


def possible_values(tree: DecisionTree) -> dict[str, list[Any]]:
    """List, for each variable, enough values to make its comparisons go every way that they can."""
    constants: dict[str, list[Any]] = defaultdict(list)
    partners: dict[str, list[str]] = defaultdict(list)
    for part in (part for edge in tree.all_edges for part in edge.comparisons):
        if isinstance(part.other, VariableRef):
            partners[part.variable].append(part.other.name)
            partners[part.other.name].append(part.variable)
        else:
            constants[part.variable].append(part.other)
    found = {}
    for name in tree.readers:
        compared_with = list(constants[name])
        for other in partners[name]:
            compared_with += [
                *constants[other],
                *_listed_values(tree, other),
                *_example_values(tree, other),
            ]
        if partners[name]:
            compared_with = [*compared_with, *_example_values(tree, name)] or [0]
        values = _listed_values(tree, name) or _values_around(tree, name, compared_with)
        if None in constants[name] and tree.declaration(name).field:
            values = [*values, None]
        found[name] = list({repr(value): value for value in values}.values()) or [None]
    return found


def _schema(tree: DecisionTree, name: str) -> dict[str, Any]:
    """Return the JSON Schema of the variable's result field, updated with the overlay's entry."""
    variable = tree.declaration(name)
    tool = tree.spec.tools_by_name.get(variable.tool or "")
    schema = tool.output_field(variable.field) if tool and variable.field else None
    declared = variable.model_dump(include={"type", "minimum", "maximum"}, exclude_none=True)
    return (schema or {}) | declared


def _listed_values(tree: DecisionTree, name: str) -> list[Any]:
    """Return the values that the overlay or a schema's `enum` lists for the variable, if any."""
    variable = tree.declaration(name)
    table: Any = variable.says if isinstance(variable.says, dict) else variable.outputs
    if table:
        return [value for value, _ in entries_by_value(variable, table)]
    return list(variable.values or _schema(tree, name).get("enum") or [])


def _example_values(tree: DecisionTree, name: str) -> list[Any]:
    """Return the variable's value in its tool's example output, as a list of one item or none."""
    variable = tree.declaration(name)
    example = tree.spec.overlay.examples.get(variable.tool or "")
    value = read_field(example.output, variable.field) if example and variable.field else None
    return [] if value is None else [value]


def _values_around(tree: DecisionTree, name: str, compared_with: list[Any]) -> list[Any]:
    """Return the values in `compared_with` and their neighbours, within the variable's bounds."""
    schema = _schema(tree, name)
    values: list[Any] = []
    if any(isinstance(value, bool) for value in compared_with):
        values += [True, False]
    if texts := [value for value in compared_with if isinstance(value, str)]:
        values += [*texts, "something else"]
    limits = sorted({value for value in compared_with if is_number(value)})
    numbers = [*limits, *(math.floor(n) + 1 for n in limits), *(math.ceil(n) - 1 for n in limits)]
    low, high = schema.get("minimum", -math.inf), schema.get("maximum", math.inf)
    numbers += [bound for bound in (low, high) if limits and math.isfinite(bound)]
    is_whole = schema.get("type") == "integer"
    values += [n for n in numbers if low <= n <= high and (n == int(n) or not is_whole)]
    return values or _example_values(tree, name)
