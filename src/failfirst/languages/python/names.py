"""Which names a piece of test code binds, and which it takes from outside itself."""

import ast
from collections.abc import Iterator, Mapping, Sequence

from failfirst.languages.python.syntax import Function

Import = ast.Import | ast.ImportFrom
# These stand among a node's names for what no identifier does.
IMPORTED = "import "
WORLD = "<world>"
StandIns = Mapping[ast.AST, Sequence[ast.AST]]


def own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """Like `ast.walk`, but it does not enter the functions and classes that it meets."""
    yield node
    if not isinstance(node, Function | ast.ClassDef | ast.Lambda):
        for child in ast.iter_child_nodes(node):
            yield from own_nodes(child)


def body_nodes(scope: Function | ast.ClassDef | ast.Module) -> Iterator[ast.AST]:
    return (node for statement in scope.body for node in own_nodes(statement))


def origins(node: Import) -> dict[str, str]:
    """Each name that an import binds, with the dotted name of what it is bound to."""
    if isinstance(node, ast.ImportFrom):
        module = "." * node.level + (node.module or "")
        return {alias.asname or alias.name: f"{module}.{alias.name}" for alias in node.names}
    tops = ((alias, alias.name.partition(".")[0]) for alias in node.names)
    return {alias.asname or top: alias.name if alias.asname else top for alias, top in tops}


def dotted(node: ast.AST) -> str:
    """`a.b.c`; empty for any other kind of expression."""
    if isinstance(node, ast.Attribute):
        return f"{owner}.{node.attr}" if (owner := dotted(node.value)) else ""
    return node.id if isinstance(node, ast.Name) else ""


def parameters(function: Function | ast.Lambda) -> set[str]:
    return {node.arg for node in ast.iter_child_nodes(function.args) if isinstance(node, ast.arg)}


def bound(node: ast.AST) -> set[str]:
    """An attribute of `self` is written `.name`, here and in `used`."""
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
    return found | attributes - {""}


def used(node: ast.AST, stand_ins: StandIns) -> set[str]:
    """`stand_ins` gives, for the call of a mock, the expressions that decide its result."""
    if node in stand_ins:
        return set().union(*(used(part, {}) for part in stand_ins[node]))
    if isinstance(node, ast.Name):
        return {node.id}
    if attribute := _own_attribute(node):
        return {attribute}
    if isinstance(node, Import):
        return {IMPORTED + origin for origin in origins(node).values()}
    found = set().union(*(used(child, stand_ins) for child in ast.iter_child_nodes(node)))
    if isinstance(node, ast.Call) and {"patch", "importorskip"} & {*dotted(node.func).split(".")}:
        found.add(WORLD)
    if isinstance(node, ast.withitem) and node.optional_vars is None:
        return found - {WORLD}  # the patch ends with the block, whose own names tell the rest
    if isinstance(node, ast.ClassDef):
        return {name for name in found if not name.startswith(".")}
    if isinstance(node, Function) and is_fixture(node):
        return found - _locals(node) | parameters(node) - {"self"}
    return found - _locals(node) if isinstance(node, Function | ast.Lambda) else found


def is_fixture(function: Function) -> bool:
    return any("fixture" in ast.unparse(d).partition("(")[0] for d in function.decorator_list)


def _locals(function: Function | ast.Lambda) -> set[str]:
    if isinstance(function, ast.Lambda):
        return parameters(function)
    declared = (n for n in body_nodes(function) if isinstance(n, ast.Global | ast.Nonlocal))
    shared = {name for node in declared for name in node.names}
    assigned = {name for node in function.body for name in bound(node) if name[0] != "."}
    return parameters(function) | assigned - shared


def _own_attribute(node: ast.AST) -> str:
    if isinstance(node, ast.Attribute) and dotted(node.value) in ("self", "cls"):
        return f".{node.attr}"
    return ""
