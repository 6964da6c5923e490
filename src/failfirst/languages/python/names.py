"""Which names a piece of Python code defines ("binds"), and which it reads from outside itself.

These work on syntax trees, and run nothing. An attribute of `self` or `cls` counts as a name too,
and is written with a leading dot: `.total` for `self.total`.
"""

import ast
from collections.abc import Iterator, Mapping, Sequence

from failfirst.languages.python.syntax import Function

Import = ast.Import | ast.ImportFrom
IMPORTED = "import "
"""In the result of `used`, "import a.b" says that the code imports `a.b`."""
OUTSIDE_STATE = "<world>"
"""In the result of `used`, this says that the code touches state which it does not name, as a call
of `mock.patch` does."""
MockedCalls = Mapping[ast.AST, Sequence[ast.AST]]
"""For each call that reaches only a mock, the expressions that decide what it returns."""


def own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """Like `ast.walk`, but it does not enter the functions and classes that it meets."""
    yield node
    if not isinstance(node, Function | ast.ClassDef | ast.Lambda):
        for child in ast.iter_child_nodes(node):
            yield from own_nodes(child)


def body_nodes(scope: Function | ast.ClassDef | ast.Module) -> Iterator[ast.AST]:
    """Yield the nodes of a body, without entering the functions and classes defined in it."""
    return (node for statement in scope.body for node in own_nodes(statement))


def origins(node: Import) -> dict[str, str]:
    """Return what an import binds: `{"p": "os.path"}` for `from os import path as p`."""
    if isinstance(node, ast.ImportFrom):
        module = "." * node.level + (node.module or "")
        return {alias.asname or alias.name: f"{module}.{alias.name}" for alias in node.names}
    found = {}
    for alias in node.names:
        if alias.asname:
            found[alias.asname] = alias.name
        else:  # `import a.b` binds only `a`
            package = alias.name.partition(".")[0]
            found[package] = package
    return found


def dotted(node: ast.AST) -> str:
    """Return the text of an expression such as `a.b.c`, or an empty string for any other kind."""
    if isinstance(node, ast.Attribute):
        return f"{owner}.{node.attr}" if (owner := dotted(node.value)) else ""
    return node.id if isinstance(node, ast.Name) else ""


def parameters(function: Function | ast.Lambda) -> set[str]:
    """Return the names of all of a function's parameters."""
    return {node.arg for node in ast.iter_child_nodes(function.args) if isinstance(node, ast.arg)}


def bound(node: ast.AST) -> set[str]:
    """Return the names that a node defines, assigns or imports, with `.x` for `self.x = ...`."""
    found: set[str] = set()
    for inner in own_nodes(node):
        if isinstance(inner, Function | ast.ClassDef | ast.ExceptHandler) and inner.name:
            found.add(inner.name)
        elif isinstance(inner, Import):
            found |= origins(inner).keys()
        elif isinstance(inner, ast.Name) and isinstance(inner.ctx, ast.Store):
            found.add(inner.id)
    stores = (n for n in ast.walk(node) if isinstance(getattr(n, "ctx", None), ast.Store))
    attributes = set() if isinstance(node, ast.ClassDef) else set(map(_own_attribute, stores))
    return found | (attributes - {""})


def used(node: ast.AST, mocked_calls: MockedCalls) -> set[str]:
    """Return the names that a node mentions, other than the local variables of functions in it.

    For a call in `mocked_calls`, the called name does not count, and the mock's own expressions do.
    """
    if node in mocked_calls:
        return set().union(*(used(part, {}) for part in mocked_calls[node]))
    if isinstance(node, ast.Name):
        return {node.id}
    if attribute := _own_attribute(node):
        return {attribute}
    if isinstance(node, Import):
        return {IMPORTED + origin for origin in origins(node).values()}
    found = set().union(*(used(child, mocked_calls) for child in ast.iter_child_nodes(node)))
    if isinstance(node, ast.Call) and {"patch", "importorskip"} & {*dotted(node.func).split(".")}:
        found.add(OUTSIDE_STATE)
    if isinstance(node, ast.withitem) and node.optional_vars is None:
        return found - {OUTSIDE_STATE}  # the mock is undone when the `with` block ends
    if isinstance(node, ast.ClassDef):
        return {name for name in found if not name.startswith(".")}
    if isinstance(node, Function) and is_fixture(node):
        return (found - _locals(node)) | (parameters(node) - {"self"})  # it asks for other fixtures
    return found - _locals(node) if isinstance(node, Function | ast.Lambda) else found


def is_fixture(function: Function) -> bool:
    """Return True if the function has a decorator such as `@pytest.fixture`."""
    return any("fixture" in ast.unparse(d).partition("(")[0] for d in function.decorator_list)


def _locals(function: Function | ast.Lambda) -> set[str]:
    """Return a function's parameters and local variables."""
    if isinstance(function, ast.Lambda):
        return parameters(function)
    declared = (n for n in body_nodes(function) if isinstance(n, ast.Global | ast.Nonlocal))
    shared = {name for node in declared for name in node.names}
    assigned = {name for node in function.body for name in bound(node) if name[0] != "."}
    return parameters(function) | (assigned - shared)


def _own_attribute(node: ast.AST) -> str:
    """Return `.x` for `self.x` or `cls.x`, and an empty string for anything else."""
    if isinstance(node, ast.Attribute) and dotted(node.value) in ("self", "cls"):
        return f".{node.attr}"
    return ""
