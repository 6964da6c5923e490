"""The values that a variable can have, and a way to try every combination that matters."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from failfirst.prompt.spec.conditions import Reference, is_number, read_value
from failfirst.prompt.spec.fields import read_field
from failfirst.prompt.spec.overlay import Variable
from failfirst.prompt.spec.tree import Tree

T = TypeVar("T")


class Chooser:
    """Settles the unknowns of one run. The same key always gets the same value."""

    def __init__(self, fixed: Mapping[Hashable, Any]) -> None:
        self.chosen = dict(fixed)
        self.opened: list[tuple[Hashable, Sequence[Any]]] = []
        """The keys that were not fixed, with their options, in the order in which they came up."""

    def choose(self, key: Hashable, options: Sequence[Any]) -> Any:
        if key not in self.chosen:
            self.chosen[key] = options[0]
            self.opened.append((key, options))
        return self.chosen[key]


def every_run(
    run: Callable[[Chooser], T], fixed: Mapping[Hashable, Any] | None = None
) -> Iterator[tuple[T, Chooser]]:
    """Call `run` once for each combination of the choices that it asks for, beyond `fixed`."""
    varied: list[tuple[Hashable, Sequence[Any]]] = []  # each key, with its untried options
    while True:
        chooser = Chooser({**(fixed or {}), **{key: options[0] for key, options in varied}})
        yield run(chooser), chooser
        varied += chooser.opened
        while varied and len(varied[-1][1]) == 1:
            varied.pop()
        if not varied:
            return
        key, options = varied.pop()
        varied.append((key, options[1:]))


def keyed(variable: Variable, table: Mapping[str, T]) -> list[tuple[Any, T]]:
    """Pair each entry of a variable's `says` or `outputs` with the value that its key means."""
    is_text = variable.type == "string"
    return [(key if is_text else read_value(key), entry) for key, entry in table.items()]


def possible_values(tree: Tree) -> dict[str, list[Any]]:
    """List, for each variable, enough values to make its comparisons go every way that they can."""
    constants: dict[str, list[Any]] = defaultdict(list)
    partners: dict[str, list[str]] = defaultdict(list)
    for part in (part for edge in tree.all_edges for part in edge.comparisons):
        if isinstance(part.other, Reference):
            partners[part.variable].append(part.other.name)
            partners[part.other.name].append(part.variable)
        else:
            constants[part.variable].append(part.other)
    found = {}
    for name in tree.readers:
        marks = list(constants[name])
        for other in partners[name]:
            marks += [*constants[other], *_listed(tree, other), *_usual(tree, other)]
        if partners[name]:
            marks = [*marks, *_usual(tree, name)] or [0]
        values = _listed(tree, name) or _around(tree, name, marks)
        if None in constants[name] and tree.declared(name).field:
            values = [*values, None]
        found[name] = list({repr(value): value for value in values}.values()) or [None]
    return found


def _schema(tree: Tree, name: str) -> dict[str, Any]:
    """Return the variable's declaration, laid over the schema of the field that holds it."""
    variable = tree.declared(name)
    tool = tree.spec.tools_by_name.get(variable.tool or "")
    schema = tool.output_field(variable.field) if tool and variable.field else None
    declared = variable.model_dump(include={"type", "minimum", "maximum"}, exclude_none=True)
    return (schema or {}) | declared


def _listed(tree: Tree, name: str) -> list[Any]:
    variable = tree.declared(name)
    table: Any = variable.says if isinstance(variable.says, dict) else variable.outputs
    if table:
        return [value for value, _ in keyed(variable, table)]
    return list(variable.values or _schema(tree, name).get("enum") or [])


def _usual(tree: Tree, name: str) -> list[Any]:
    variable = tree.declared(name)
    example = tree.spec.overlay.examples.get(variable.tool or "")
    value = read_field(example.output, variable.field) if example and variable.field else None
    return [] if value is None else [value]


def _around(tree: Tree, name: str, marks: list[Any]) -> list[Any]:
    """List the values that the variable is compared with, and their neighbours."""
    schema = _schema(tree, name)
    values: list[Any] = [True, False] if any(isinstance(mark, bool) for mark in marks) else []
    if texts := [mark for mark in marks if isinstance(mark, str)]:
        values += [*texts, "something else"]
    limits = sorted({mark for mark in marks if is_number(mark)})
    numbers = [*limits, *(math.floor(n) + 1 for n in limits), *(math.ceil(n) - 1 for n in limits)]
    low, high = schema.get("minimum", -math.inf), schema.get("maximum", math.inf)
    numbers += [bound for bound in (low, high) if limits and math.isfinite(bound)]
    is_whole = schema.get("type") == "integer"
    values += [n for n in numbers if low <= n <= high and (n == int(n) or not is_whole)]
    return values or _usual(tree, name)
