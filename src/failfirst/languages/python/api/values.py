"""Working out the value of a constant or of a parameter's default from the source alone.

The public API comparison uses this to see that `TIMEOUT = 30` became `TIMEOUT = 2 * 30`.
"""

import ast
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import griffe

from failfirst.languages.python.api.modules import expression
from failfirst.languages.python.api.tree import Definition, ModuleTree, scope_of, stored_attributes
from failfirst.languages.python.names import dotted

_ARITHMETIC: dict[type, Callable[[Any, Any], object]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.BitOr: operator.or_,
}
# How many named constants one evaluation may follow, so that it always ends soon.
_MOST_LOOKUPS = 200


@dataclass(frozen=True)
class Literal:
    """A value such as `3` or `{"a": [1]}`."""

    value: object

    def same_as(self, other: "Literal") -> bool:
        """Return True if the values are equal. A list equals a tuple with the same items, because
        linters ask for that change."""
        return _comparable(self.value) == _comparable(other.value)


def value_of(tree: ModuleTree, node: ast.expr | None, scope: Definition) -> Literal | None:
    """Return the value of an expression in a module or class, or None if it is no literal."""
    try:
        return Literal(_Evaluator(tree).evaluate(node, scope))
    except (ValueError, TypeError, OverflowError):
        return None


def constant_value(tree: ModuleTree, attribute: Definition) -> Literal | None:
    """Return the value of a constant, or None if it is no literal or the code may change it."""
    try:
        return Literal(_Evaluator(tree).constant(attribute))
    except (ValueError, TypeError, OverflowError):
        return None


class _Evaluator:
    """Like `ast.literal_eval`, but it follows the names of constants, and adds and multiplies."""

    def __init__(self, tree: ModuleTree) -> None:
        self._tree = tree
        self._lookups = 0

    def constant(self, attribute: Definition) -> object:
        """Return a constant's value. Raises ValueError if it is no literal, or code may change
        it."""
        model, source, scope = attribute.model, attribute.source, scope_of(attribute)
        self._lookups += 1
        if not isinstance(model, griffe.Attribute) or self._lookups > _MOST_LOOKUPS:
            raise ValueError("not a constant")
        rebound = stored_attributes(scope) if scope.model.is_class else source.global_names
        if model.name in rebound or model.name in source.mutated_names:
            raise ValueError("the code changes it")
        return self.evaluate(expression(model.value), scope)

    def evaluate(self, node: ast.expr | None, scope: Definition) -> object:
        """Return the value of an expression in `scope`. Raises ValueError if it cannot be known."""
        if node is None:
            raise ValueError("no value")
        if dotted(node):
            found = self._tree.resolve(node, scope)
            if not isinstance(found, Definition):
                raise ValueError("not the project's")
            return self.constant(found)
        if isinstance(node, ast.BinOp) and type(node.op) in _ARITHMETIC:
            left, right = self.evaluate(node.left, scope), self.evaluate(node.right, scope)
            # Only small numbers: `"a" * 10**12` must not fill the memory.
            if not all(isinstance(n, int | float) and abs(n) < 2**64 for n in (left, right)):
                raise ValueError("not numbers")
            return _ARITHMETIC[type(node.op)](left, right)
        return ast.literal_eval(node)


def _comparable(value: object) -> object:
    """Return the value with every tuple in it turned into a list."""
    if isinstance(value, list | tuple):
        return [_comparable(item) for item in value]
    if isinstance(value, dict):
        return {key: _comparable(item) for key, item in value.items()}
    return value
