"""Finding the code of a test from its id, such as `tests/test_cart.py::TestCart::test_total`.

The judge uses the code to tell whether a patch has edited or emptied an existing test.
"""

import ast
import builtins
from collections.abc import Iterator

from failfirst.languages.python.doctests import docstring_of
from failfirst.languages.python.gate.assertions import is_trivial, truth
from failfirst.languages.python.syntax import Function, is_assertion
from failfirst.protocols import TestDefinition


def definition_of(test: str, tree: ast.Module) -> TestDefinition | None:
    """Return the test's function or doctest, or None if this module does not define it."""
    path, _, name = test.partition("::")
    if function := find_function(name, tree):
        parts = [*function.decorator_list, function.args, *function.body]
        code = "\n".join(map(ast.unparse, parts))
        has_assertions = any(_working_assertions(function))
        return TestDefinition(code, ast.unparse(function), has_assertions, _calls(function))
    if docstring := docstring_of(name, path, tree):
        return TestDefinition(docstring, docstring, has_assertions=True)
    return None


def find_function(name: str, tree: ast.Module) -> Function | None:
    """Return the function that a runner calls `name` or `Class::name`."""
    *classes, function = name.split("::")
    scope: ast.AST | None = tree
    for class_name in classes:
        scope = _last_definition(scope, class_name)
    found = _last_definition(scope, function)
    if found is None and classes and scope is not None:
        # The class may inherit the test from another one in the file.
        others = (node for node in tree.body if isinstance(node, ast.ClassDef))
        found = next(filter(None, (_last_definition(other, function) for other in others)), None)
    return found if isinstance(found, Function) else None


def _calls(function: Function) -> frozenset[str]:
    """Return the names of the functions that a test calls, without builtins and assertions."""
    nodes = (node for statement in function.body for node in ast.walk(statement))
    calls = (ast.unparse(node.func) for node in nodes if isinstance(node, ast.Call))
    return frozenset(
        call.rpartition(".")[2]
        for call in calls
        if not hasattr(builtins, call) and not call.startswith(("self.assert", "pytest."))
    )


def _last_definition(scope: ast.AST | None, name: str) -> ast.AST | None:
    """Return the last function or class of this name in `scope`, which is the one Python keeps."""
    for node in reversed(getattr(scope, "body", [])):
        if isinstance(node, Function | ast.ClassDef) and node.name == name:
            return node
    return None


def _working_assertions(node: ast.AST) -> Iterator[ast.AST]:
    """Yield the assertions that can be reached, can fail, and are not caught."""
    if is_assertion(node) and not is_trivial(node):
        yield node
    children = list(ast.iter_child_nodes(node))
    if isinstance(node, ast.If) and truth(node.test, {}) is False:
        children = list(node.orelse)
    elif isinstance(node, ast.Try) and any(map(_swallows_assertions, node.handlers)):
        children = [child for child in children if child not in node.body]
    for child in children:
        yield from _working_assertions(child)
        if isinstance(child, ast.Return) and isinstance(node, Function):
            return


def _swallows_assertions(handler: ast.ExceptHandler) -> bool:
    """Return True if an `except` block catches AssertionError and raises nothing."""
    caught = ast.unparse(handler.type) if handler.type else "Exception"
    raises = any(isinstance(node, ast.Raise) for node in ast.walk(handler))
    return not raises and ("Exception" in caught or "AssertionError" in caught)
