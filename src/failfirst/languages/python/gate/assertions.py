"""Reading one assertion, to see whether it always fails or checks next to nothing.

An assertion is an `assert` or a call such as `self.assertEqual`. Nothing is run: `assert False`
always fails, and `assert result is not None` is *trivial*, since nearly any result passes.
"""

import ast
import operator
from collections.abc import Callable
from typing import Any

from failfirst.languages.python.names import dotted
from failfirst.languages.python.syntax import called_name

_AS_OPERATOR: dict[str, type[ast.cmpop]] = {
    "assertEqual": ast.Eq,
    "assertNotEqual": ast.NotEq,
    "assertIs": ast.Is,
    "assertIsNot": ast.IsNot,
    "assertIsNone": ast.Is,
    "assertIsNotNone": ast.IsNot,
}
_COMPARE: dict[type[ast.cmpop], Callable[[Any, Any], bool]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Is: operator.eq,
    ast.IsNot: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
# Stands for a value that cannot be told without running the code. None is a real value here.
_UNKNOWN = object()


def condition(node: ast.AST) -> ast.expr | None:
    """Return what an assertion requires: `a == b` for `assertEqual(a, b)`. None if unknown."""
    if isinstance(node, ast.Assert):
        return node.test
    call = node.value if isinstance(node, ast.Expr) else node
    if not isinstance(call, ast.Call) or not call.args:
        return None
    name = called_name(call)
    first = call.args[0]
    if name in ("assertTrue", "assertFalse"):
        return first if name == "assertTrue" else ast.UnaryOp(ast.Not(), first)
    if name.endswith("None"):
        second: ast.expr = ast.Constant(None)
    elif len(call.args) < 2:
        return None
    else:
        second = call.args[1]
    return ast.Compare(first, [_AS_OPERATOR[name]()], [second]) if name in _AS_OPERATOR else None


def always_fails(node: ast.AST) -> bool:
    """Return True for a `raise`, a call of `fail`, or an assertion that cannot hold."""
    if isinstance(node, ast.Raise):
        return True
    call = node.value if isinstance(node, ast.Expr) else node
    if isinstance(call, ast.Call) and dotted(call.func) in ("fail", "self.fail", "pytest.fail"):
        return True
    test = condition(node)
    return test is not None and truth(test, {}) is False


def is_trivial(node: ast.AST) -> bool:
    """Return True for an assertion that nearly any result passes, so it only shows that code
    ran."""
    test = condition(node)
    return test is not None and _is_trivial(test)


def truth(test: ast.expr, known: dict[str, object]) -> bool | None:
    """Return whether a condition is true, or None if that cannot be told without running it.

    `known` has the values of some variables.
    """
    if isinstance(test, ast.BoolOp):
        parts = [truth(part, known) for part in test.values]
        # One true part settles an `or`, and one false part settles an `and`.
        decisive = isinstance(test.op, ast.Or)
        if decisive in parts:
            return decisive
        return None if None in parts else not decisive
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        inner = truth(test.operand, known)
        return None if inner is None else not inner
    if isinstance(test, ast.Compare) and len(test.ops) == 1:
        return _compared(test.left, type(test.ops[0]), test.comparators[0], known)
    value = _value(test, known)
    return None if value is _UNKNOWN else bool(value)


def _compared(
    left: ast.expr, kind: type[ast.cmpop], right: ast.expr, known: dict[str, object]
) -> bool | None:
    """Return the result of comparing two expressions with the operator `kind`. None if unknown."""
    texts = ast.unparse(left), ast.unparse(right)
    if kind in (ast.Eq, ast.Is) and "object()" in texts:
        return False
    if kind in (ast.Is, ast.IsNot) and isinstance(left, ast.Name) and texts[0] == texts[1]:
        return kind is ast.Is
    if called_name(left) == "len" and texts[1] == "0" and kind in (ast.Lt, ast.GtE):
        return kind is ast.GtE
    values = _value(left, known), _value(right, known)
    try:
        return None if _UNKNOWN in values else _COMPARE[kind](*values)
    except (KeyError, TypeError):
        return None


def _value(node: ast.expr, known: dict[str, object]) -> object:
    """Return the value of a literal or of a known variable, or else _UNKNOWN."""
    try:
        return known[node.id] if isinstance(node, ast.Name) else ast.literal_eval(node)
    except (KeyError, TypeError, ValueError):
        return _UNKNOWN


def _is_trivial(test: ast.expr) -> bool:
    """Return True for a condition such as `x is not None`, `x == x` or one with no variable."""
    if isinstance(test, ast.BoolOp):
        parts = map(_is_trivial, test.values)
        return any(parts) if isinstance(test.op, ast.Or) else all(parts)
    if isinstance(test, ast.Compare):
        left, right = ast.unparse(test.left), ast.unparse(test.comparators[-1])
        if isinstance(test.ops[0], ast.IsNot | ast.NotEq) and right == "None":
            return True
        if isinstance(test.left, ast.Name) and isinstance(test.ops[0], ast.Eq) and left == right:
            return True
    if called_name(test) == "isinstance" and ast.unparse(test).endswith(", object)"):
        return True
    return truth(test, {}) is True or not any(isinstance(n, ast.Name) for n in ast.walk(test))
