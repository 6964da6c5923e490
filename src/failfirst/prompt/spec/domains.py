"""Choose, for each variable of a decision tree, a short list of values that covers every case.

That list is the variable's domain. If the only condition on `n` is `n > 14`, then all numbers above
14 behave alike, so a few values around 14 can stand for every number. Variables that are compared
with one another get enough values between the constants to be put in any order.

A spec (the YAML file that says what an LLM agent must do) may have a decision tree: nodes at which
the agent calls tools, joined by branches with conditions such as `days_late > 14`. The overlay is
the section of the spec that says where each variable in those conditions gets its value, and what
the agent answers at each leaf. A variable's declaration is its entry in the overlay. A counter is a
variable that counts the visits to a node.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from failfirst.prompt.spec.conditions import (
    ValueComparison,
    VariableRef,
    is_number,
    read_value,
    values_equal,
)
from failfirst.prompt.spec.fields import read_field
from failfirst.prompt.spec.overlay import Value, Variable
from failfirst.prompt.spec.tree import DecisionTree

OTHER = "<anything else>"
"""A placeholder for any string that no condition mentions."""
MAX_COUNT = 20
"""The highest number that a counter may be compared with."""
_MAX_GROUP = 50
"""The most variables that may be linked by comparisons with one another."""
_COUNT_NAME = re.compile(r"(^|[_.])(count|num|retries|attempts|tries)($|_)")


@dataclass(frozen=True)
class Domain:
    """The values that stand for everything one variable can be."""

    values: tuple[Value, ...]
    """The most typical value comes first. For a counter they are 0, 1, 2 and so on."""
    thresholds: tuple[float, ...] = ()
    """The numbers that it is compared with."""
    counts: str | None = None
    """For a counter, the node whose visits it counts. Its last value means "or more"."""
    is_complete: bool = True
    """False if MAX_COUNT or _MAX_GROUP was exceeded, so the values do not cover every case."""


_INCOMPLETE = Domain((0,), is_complete=False)


def is_placeholder(value: Value) -> bool:
    """Return True for OTHER and for its numbered forms, such as `<anything else 2>`."""
    return isinstance(value, str) and value.startswith(OTHER[:-1])


def listed_values(variable: Variable) -> list[Value] | None:
    """Return every value that the overlay allows the variable, or None if it is open-ended."""
    if variable.values is not None:
        return variable.values
    keys = keyed_values(variable)
    if variable.fails or variable.type == "boolean" or _json_types(keys) == {"boolean"}:
        return [False, True]
    return keys if keys and variable.type in (None, "string") else None


def keyed_values(variable: Variable) -> list[Value]:
    """Return the values that appear as keys of the variable's `says` or `outputs`."""
    keys = variable.says if isinstance(variable.says, dict) else variable.outputs or {}
    return [key if variable.type == "string" else read_value(key) for key in keys]


def find_domains(tree: DecisionTree) -> dict[str, Domain]:
    """Return each variable's domain, in the order in which the tree first reads the variables."""
    unreachable = [node for node in tree.nodes if node not in tree.rank]
    uses: dict[str, list[ValueComparison]] = defaultdict(list)
    for node in [*tree.order, *unreachable]:
        for edge in tree.edges[node]:
            for comparison in edge.comparisons:
                for variable in comparison.variables:
                    uses[variable].append(comparison)
    domains: dict[str, Domain] = {}
    for variable in uses:
        if variable not in domains:
            group = _VariableGroup(tree, variable, uses)
            domains |= {member: group.domain(member) for member in group.members}
    return {variable: domains[variable] for variable in uses}


class _VariableGroup:
    """Variables that are linked by comparisons such as `a < b`, and so need the same values.

    Most groups have just one variable.
    """

    def __init__(
        self, tree: DecisionTree, first: str, uses: dict[str, list[ValueComparison]]
    ) -> None:
        """Collect the variables linked to `first`. `uses` gives each variable's comparisons."""
        self._tree = tree
        self.members = [first]
        seen = {first}
        inner = 0  # how many members are compared with two or more others
        for member in self.members:  # the list grows as it is read
            neighbours = dict.fromkeys(v for part in uses[member] for v in part.variables)
            self.members.extend(name for name in neighbours if name not in seen)
            seen.update(neighbours)
            if len(neighbours) > 2:  # the member itself is among them
                inner += 1
        # A chain such as `a < b < c` needs a different value for each of its variables. At most it
        # runs through every inner variable and has one more at each end.
        self._longest_chain = min(len(self.members), inner + 2)
        parts = [part for member in self.members for part in uses[member]]
        self._is_ordered = any(part.is_order for part in parts)
        self._constants = _distinct(p.other for p in parts if not isinstance(p.other, VariableRef))
        self._declarations = {member: self._inferred_declaration(member) for member in self.members}
        self._known_values = _distinct([*self._constants, *self._declared_values()])

    def _declared_values(self) -> Iterable[Value]:
        """Yield the listed values, the bounds and the example numbers of the group's variables."""
        for declaration in self._declarations.values():
            yield from listed_values(declaration) or keyed_values(declaration)
            for bound in (declaration.minimum, declaration.maximum):
                if bound is not None:
                    yield bound
        yield from self._example_numbers()

    def _example_numbers(self) -> list[float]:
        """Return the numbers that the tools' examples give the variables of a group of several.

        In `amount > limit`, the example's value for `limit` acts as a threshold for `amount`.
        """
        if len(self.members) == 1:
            return []
        return _only_numbers(
            self._example_value(declaration) for declaration in self._declarations.values()
        )

    def _example_value(self, declaration: Variable) -> Any:
        """Return the variable's value in its tool's example output, or None if it has none."""
        example = self._tree.spec.overlay.examples.get(declaration.tool or "")
        if example is None or not declaration.field:
            return None
        return read_field(example.output, declaration.field)

    def _inferred_declaration(self, name: str) -> Variable:
        """Return the variable's declaration, with what it leaves out inferred where possible.

        The type, bounds and values may come from a tool's output schema. A name such as
        `retry_count` suggests a whole number that is not negative.
        """
        declared = self._tree.declaration(name)
        if listed_values(declared):
            return declared
        found: dict[str, Any] = {}
        looks_like_count = _COUNT_NAME.search(name) and _json_types(self._constants) <= {"number"}
        if declared.counts or looks_like_count:
            found = {"type": "integer", "minimum": 0}
        schema = self._schema(name)
        if schema.get("type") in ("boolean", "integer", "number", "string"):
            found["type"] = schema["type"]
        found |= {key: schema[key] for key in ("minimum", "maximum") if is_number(schema.get(key))}
        if isinstance(enum := schema.get("enum"), list) and enum:
            if all(isinstance(value, Value) for value in enum):
                found["values"] = enum
        if not declared.field and not _json_types(self._constants) <= _declared_types(found):
            found = {}  # the name matched a field by chance
        return declared.model_copy(update=found | declared.model_dump(exclude_none=True))

    def _schema(self, name: str) -> dict[str, Any]:
        """Return the JSON Schema of the tool result field that holds the variable, or {}.

        If the overlay gives no source, look for a field of the same name in the tools of the nodes
        that read the variable. It is used only if those tools agree about it.
        """
        declared, tools = self._tree.declaration(name), self._tree.spec.tools_by_name
        if self._tree.has_source(name):
            tool = tools.get(declared.tool or "")
            return (tool.output_field(declared.field) if tool and declared.field else None) or {}
        called = (
            tool for node in self._tree.readers[name] for tool in self._tree.allowed_tools(node)
        )
        schemas = [tools[t].output_field(name.rpartition(".")[2]) for t in called if t in tools]
        found = [schema for schema in schemas if schema]
        return found[0] if found and all(schema == found[0] for schema in found) else {}

    def domain(self, name: str) -> Domain:
        """Return the domain of one member of the group."""
        declaration = self._declarations[name]
        if len(self.members) > _MAX_GROUP:
            return _INCOMPLETE
        thresholds = tuple(sorted({*_only_numbers(self._constants), *self._example_numbers()}))
        if declaration.counts:
            is_bounded = all(self._declarations[m].values for m in self.members if m != name)
            top = max(0, math.floor(max(_only_numbers(self._known_values), default=0))) + 1
            if not is_bounded or top > MAX_COUNT + 1:
                return _INCOMPLETE
            return Domain(tuple(range(top + 1)), counts=declaration.counts)
        values = listed_values(declaration) or self._open_values(declaration)
        if not self._tree.declaration(name).values and None in self._constants:
            values = [*values, None]
        example_value = self._example_value(declaration)
        if example_value is not None and isinstance(example_value, Value):
            is_among_values = any(values_equal(example_value, value) for value in values)
            if is_among_values or _fits(example_value, declaration):
                values = [example_value, *values]  # it is the most typical, so it goes first
        return Domain(_distinct(values), thresholds)

    def _open_values(self, declaration: Variable) -> list[Value]:
        """Choose values for a variable whose values are not listed, by the types that it meets."""
        types = _json_types(self._known_values)
        if self._is_ordered:
            types.add("number")
        for other in self._declarations.values():
            types |= _declared_types(other.model_dump(include={"type"}))
        if declaration.type:
            types = _declared_types({"type": declaration.type})
        values: list[Value] = [False, True] if "boolean" in types else []
        if "number" in types:
            values += self._sample_numbers(declaration)
        if "string" in types or not values:
            values += [value for value in self._known_values if isinstance(value, str)]
            more = range(2, self._longest_chain + 1)
            values += [OTHER, *(f"{OTHER[:-1]} {number}>" for number in more)]
        return values

    def _sample_numbers(self, declaration: Variable) -> list[Value]:
        """Choose numbers at, near and well away from each constant, within the variable's bounds.

        Those away from the constants are the most typical, and come first. Negative ones come last.
        """
        constants = sorted(_only_numbers(self._known_values)) or [0]
        count = self._longest_chain
        far: list[float] = [
            math.floor(constants[0]) - count - 2,
            math.ceil(constants[-1]) + count + 2,
        ]
        far += [math.floor((low + high) / 2) for low, high in pairwise(constants)]
        near: list[float] = list(constants)
        for constant in constants:
            near += [math.floor(constant) + step for step in range(1, count + 1)]
            near += [math.ceil(constant) - step for step in range(1, count + 1)]
        for low, high in pairwise(constants):
            integers = range(math.floor(low) + 1, math.ceil(high))
            if integers.stop - integers.start < count:  # too few lie between, so add fractions
                for left, right in pairwise([low, *integers, high]):
                    near += _between(left, right, count)
        far = sorted(set(far) - set(constants), key=lambda number: (number < 0, abs(number)))
        ordered = sorted([*far, *sorted(near)], key=lambda number: number < 0)
        return [int(n) if n == int(n) else n for n in ordered if _fits(n, declaration)]


def _between(low: float, high: float, count: int) -> list[float]:
    """Return `count` evenly spaced numbers between two others, rounded if they stay distinct."""
    exact = [low + (high - low) * step / (count + 1) for step in range(1, count + 1)]
    short = [float(f"{number:.6g}") for number in exact]
    return short if all(a < b for a, b in pairwise([low, *short, high])) else exact


def _fits(value: Any, declaration: Variable) -> bool:
    """Return True if a variable whose values are not listed can have this value."""
    if listed_values(declaration):
        return False
    if not is_number(value):
        return isinstance(value, str) and declaration.type == "string"
    too_low = declaration.minimum is not None and value < declaration.minimum
    too_high = declaration.maximum is not None and value > declaration.maximum
    return not (too_low or too_high or (declaration.type == "integer" and value != int(value)))


def _only_numbers(values: Iterable[Any]) -> list[float]:
    return [value for value in values if is_number(value)]


def _json_types(values: Iterable[Value]) -> set[str]:
    """Return the JSON types of the values: "boolean", "number" or "string"."""
    names = {bool: "boolean", int: "number", float: "number", str: "string"}
    return {names[type(value)] for value in values if value is not None}


def _declared_types(declaration: dict[str, Any]) -> set[str]:
    """Return the JSON types that a declaration's `type` and `values` allow."""
    types = _json_types(declaration.get("values", ()))
    if declared := declaration.get("type"):
        types.add("number" if declared == "integer" else declared)
    return types


def _distinct(values: Iterable[Value]) -> tuple[Value, ...]:
    """Drop repeated values and keep the order. True and 1 count as different."""
    unique: dict[tuple[bool, Value], Value] = {}
    for value in values:
        unique.setdefault((isinstance(value, bool), value), value)
    return tuple(unique.values())
