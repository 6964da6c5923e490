"""Rewriting tests so that their results are recorded and their inputs can be changed.

The rewritten tests run without and with a patch, to find behaviour that it changes. `hooks` is an
object of the probe, which is failfirst's code inside the test process.

    assert mean([1, 3]) == 2

becomes, in short,

    with hooks.statement(5, ...):
        hooks.see(6, hooks.see(7, hooks.callee(8, mean)(hooks.vary(9, [1, 3]))) == 2)

Each number stands for a node of the test's syntax tree. The rewritten test asserts nothing, and
goes on after a failure: all that counts is whether it sees the same values in both runs.
"""

import ast
import copy
import unittest
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

from failfirst.languages.python.behaviour.functions import is_private
from failfirst.languages.python.definitions import find_function
from failfirst.languages.python.running.probe.behaviour.source_hooks import HOOKS
from failfirst.languages.python.syntax import (
    Function,
    called_name,
    is_checking_call,
    is_docstring,
    names_in,
)

SimpleStatement = ast.Assign | ast.AugAssign | ast.AnnAssign | ast.Expr | ast.Assert | ast.Delete
_HEADING = "failfirst_heading"
_EXPOSE_INTERNALS = {
    *("__dict__", "__slots__", "__getstate__", "__reduce__", "__reduce_ex__"),
    *("vars", "dir", "getsizeof"),
}
_NEVER_VARIED = ast.Lambda | ast.GeneratorExp | ast.Starred | ast.Await | ast.NamedExpr


@dataclass
class RewrittenTests:
    """Rewrites test files, and remembers which node of the original each number stands for."""

    first_number: int
    """Lower numbers are taken by the watched functions."""
    nodes: dict[int, ast.AST] = field(default_factory=dict)
    numbers: dict[ast.AST, int] = field(default_factory=dict)
    parents: dict[ast.AST, ast.AST] = field(default_factory=dict)
    functions: dict[str, Function] = field(default_factory=dict)
    """By the test function's id."""
    private: set[ast.AST] = field(default_factory=set)
    """The nodes that use a private name of the project. What they see is not public behaviour."""
    keywords: defaultdict[str, dict[tuple[str, str], None]] = field(
        default_factory=lambda: defaultdict(dict)
    )
    """By a function's name, the keyword arguments that any test in these files gives it."""

    def rewrite(self, path: str, tree: ast.Module, names: Collection[str]) -> bytes:
        """Return the file with the named test functions rewritten, and add their nodes."""
        rewritten = copy.deepcopy(tree)
        own_names = _defined_names(tree)
        for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
            for keyword in call.keywords:
                if keyword.arg and not is_private(keyword.arg):
                    self.keywords[called_name(call)][keyword.arg, ast.unparse(keyword.value)] = None
        for name in sorted(names):
            original, duplicate = find_function(name, tree), find_function(name, rewritten)
            if original is None or duplicate is None:
                continue
            self.functions[f"{path}::{name}"] = original
            if original not in self.numbers:  # several classes may inherit one test
                self._add(original, own_names)
                pairs = list(zip(ast.walk(duplicate), ast.walk(original), strict=True))
                numbers = {new: self.numbers[old] for new, old in pairs}
                private = {new for new, old in pairs if old in self.private}
                _Rewriter(numbers, private).rewrite(duplicate)
        return ast.unparse(ast.fix_missing_locations(rewritten)).encode(errors="backslashreplace")

    def _add(self, function: Function, own_names: Collection[str]) -> None:
        """Number a test's nodes, and note those that use a private name of the project.

        `own_names` are defined in the test file itself, so they are not the project's.
        """
        for node in ast.walk(function):
            self.numbers[node] = self.first_number + len(self.nodes)
            self.nodes[self.numbers[node]] = node
            self.parents.update(dict.fromkeys(ast.iter_child_nodes(node), node))
        private_names = set(_EXPOSE_INTERNALS)
        nodes = (each for each in ast.walk(function) if isinstance(each, ast.Name | ast.Attribute))
        for use in sorted(nodes, key=lambda each: each.lineno):
            name = use.id if isinstance(use, ast.Name) else use.attr
            if name in private_names or (is_private(name) and name not in own_names):
                private_names |= self._add_private(use)

    def _add_private(self, node: ast.AST) -> set[str]:
        """Add a node and those around it, up to its statement. Returns the variables that this
        assigns, which now hold something private too."""
        self.private.add(node)
        while not isinstance(node, ast.stmt):
            node = self.parents[node]
            self.private.add(node)
        targets = [*getattr(node, "targets", []), *filter(None, [getattr(node, "target", None)])]
        return names_in(each for each in targets if isinstance(each, ast.Name | ast.Tuple))


def _defined_names(tree: ast.Module) -> set[str]:
    """Return the names of a test file's own functions, classes and variables."""
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, Function | ast.ClassDef):
            names.add(node.name)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
    return names


def is_check(statement: ast.AST) -> bool:
    """Return True for an `assert`, or a statement that is a call such as `self.assertEqual`."""
    if isinstance(statement, ast.Expr):
        return is_checking_call(statement.value)
    return isinstance(statement, ast.Assert)


def seen_expressions(statement: ast.AST) -> list[ast.expr]:
    """Return the expressions of a statement whose values are recorded."""
    if isinstance(statement, ast.Assert):
        found = list(_operands(statement.test))
    elif is_check(statement) and isinstance(call := getattr(statement, "value", None), ast.Call):
        found = list(call.args)
    else:
        value = heading_of(statement) or getattr(statement, "value", None)
        found = [value] if value else []
    return [
        each
        for each in found
        if not isinstance(each, ast.Constant | ast.Starred | ast.Lambda)
        if called_name(each) not in ("hash", "id")  # only how two of them compare matters
    ]


def heading_of(statement: ast.AST) -> ast.Call | None:
    """Return the call in `with call():` or in `for item in call():`. It is a step of its own."""
    heading = None
    if isinstance(statement, ast.With):
        heading = statement.items[0].context_expr
    elif isinstance(statement, ast.For):
        heading = statement.iter
    if not isinstance(heading, ast.Call) or is_checking_call(heading):
        return None
    is_the_tests_own = called_name(heading) in ("range", "subTest") or "patch" in ast.unparse(
        heading.func
    )
    return None if is_the_tests_own else heading


def _operands(test: ast.expr) -> Iterator[ast.expr]:
    """Yield the parts of a condition worth recording: `a`, `b` and `a == b` for `a == b`."""
    if isinstance(test, ast.BoolOp):
        for value in test.values:
            yield from _operands(value)
    elif isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        yield from _operands(test.operand)
    else:
        if isinstance(test, ast.Compare):
            yield from (test.left, *test.comparators)
        yield test


def _is_literal(node: ast.expr) -> bool:
    """Return True for an expression that is made only of constants, such as `[1, -2]`."""
    parts = (each for each in ast.walk(node) if isinstance(each, ast.expr))
    plain = ast.Constant | ast.List | ast.Tuple | ast.Set | ast.Dict | ast.UnaryOp
    return all(isinstance(each, plain) for each in parts)


def _varied_expressions(node: ast.AST) -> Iterator[ast.expr]:
    """Yield the inputs under a node: arguments, operands, subscripts and assigned literals."""
    if isinstance(node, ast.JoinedStr):
        return
    inputs: list[ast.expr] = []
    if isinstance(node, ast.Call) and not _only_compares(node):
        inputs = [each.value if isinstance(each, ast.Starred) else each for each in node.args]
        inputs += [keyword.value for keyword in node.keywords]
    elif isinstance(node, ast.BinOp):
        inputs = [node.left, node.right]
    elif isinstance(node, ast.Subscript) and _is_literal(node.slice):
        inputs = [node.slice]
    elif isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign) and node.value:
        inputs = [node.value] if _is_literal(node.value) else []
    elif isinstance(node, ast.List | ast.Dict) and not _is_literal(node):
        items = node.elts if isinstance(node, ast.List) else node.values
        inputs = [item for item in items if _is_literal(item)]
    yield from (each for each in inputs if not isinstance(each, _NEVER_VARIED))
    for child in ast.iter_child_nodes(node):
        if child is not getattr(node, "annotation", None):
            yield from _varied_expressions(child)


def _only_compares(call: ast.Call) -> bool:
    """Return True for a unittest assertion that only compares its arguments.

    `assertEqual(a, b)` does, but `assertRaises(Error, function, argument)` makes a call.
    """
    name = called_name(call)
    is_unittests = name.startswith("assert") and hasattr(unittest.TestCase, name)
    return is_unittests and not name.startswith(("assertRaises", "assertWarns"))


def _hook(name: str, *arguments: ast.expr) -> ast.Call:
    """Return the syntax of a call to one of the probe's hooks."""
    return ast.Call(ast.Attribute(ast.Name(HOOKS, ast.Load()), name, ast.Load()), [*arguments], [])


def _inside(hook: ast.Call, body: list[ast.stmt]) -> ast.With:
    """Return the syntax of `with hook: body`."""
    return ast.With([ast.withitem(hook)], body)


class _Rewriter(ast.NodeTransformer):
    """Puts the calls of the probe's hooks into one test function."""

    def __init__(self, numbers: dict[ast.AST, int], private: set[ast.AST]) -> None:
        self._numbers = numbers
        self._private = private
        self._hooks: dict[ast.AST, list[str]] = {}
        """The hooks that go around each expression, innermost first."""

    def rewrite(self, function: Function) -> None:
        """Rewrite the function in place, so that it goes on after a statement that fails."""
        start = 1 if is_docstring(function.body[0]) else 0
        guarded: list[ast.stmt] = [
            _inside(_hook("top_level"), [self.visit(each)]) for each in function.body[start:]
        ]
        if guarded:
            function.body[start:] = [_inside(_hook("test_body"), guarded)]

    def visit(self, node: ast.AST) -> Any:
        """Return a node with its hooks around it. Nested functions and f-strings stay as they
        are."""
        if isinstance(node, Function | ast.ClassDef | ast.JoinedStr):
            return node
        if isinstance(node, SimpleStatement):
            hook = self._step_hook(node, node)
            self.generic_visit(node)
            return _inside(hook, [ast.Expr(node.test) if isinstance(node, ast.Assert) else node])
        if isinstance(node, ast.With | ast.For) and (heading := heading_of(node)):
            return self._with_heading_first(node, heading)
        result = self.generic_visit(node)
        for name in self._hooks.get(node, ()):
            assert isinstance(result, ast.expr)
            result = _hook(name, ast.Constant(self._numbers[node]), result)
        return result

    def _with_heading_first(self, node: ast.With | ast.For, heading: ast.Call) -> ast.stmt:
        """Evaluate the heading as a step, and then go on with the statement."""
        hook = self._step_hook(node, heading)
        assignment = ast.Assign([ast.Name(_HEADING, ast.Store())], self.visit(heading))
        if isinstance(node, ast.With):
            node.items[0].context_expr = ast.Name(_HEADING, ast.Load())
        else:
            node.iter = ast.Name(_HEADING, ast.Load())
        self.generic_visit(node)
        return ast.If(ast.Constant(True), [_inside(hook, [assignment]), node], [])

    def _step_hook(self, statement: ast.stmt, code: ast.AST) -> ast.Call:
        """Choose the hooks for `code`, which is a statement or its heading, and return the one that
        goes around it."""
        for each in _varied_expressions(code):
            self._hooks.setdefault(each, []).append("vary")
        for inner in ast.walk(code):
            if isinstance(inner, ast.Call) and not _only_compares(inner):
                self._hooks.setdefault(inner.func, []).append("callee")
        for each in [] if statement in self._private else seen_expressions(statement):
            self._hooks.setdefault(each, []).append("see")
        return _hook(
            "statement",
            ast.Constant(self._numbers[statement]),
            ast.Tuple([ast.Constant(name) for name in sorted(names_in([code]))], ast.Load()),
            ast.Constant(is_check(statement)),
        )
