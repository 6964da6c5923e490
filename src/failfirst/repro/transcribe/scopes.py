"""Working out from syntax trees which names some code reads, and which it defines.

This is used on a bug report's code, to find the imports that it lacks and the earlier statements
that a failing one needs.
"""

import ast
from collections.abc import Iterable, Iterator

from failfirst.languages.python.names import own_nodes

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
_Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
_Compound = ast.For | ast.AsyncFor | ast.With | ast.AsyncWith | ast.Try | ast.If | ast.While
_Scope = Definition | ast.Lambda | _Comprehension


def names_defined(node: ast.AST) -> set[str]:
    """Return the names that a node assigns, imports or defines in the scope where it stands."""
    if isinstance(node, _Scope):
        return {node.name} if isinstance(node, Definition) else set()
    names = {name for child in ast.iter_child_nodes(node) for name in names_defined(child)}
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        names.add(node.id)
    elif isinstance(node, ast.alias):
        names.add(node.asname or node.name.partition(".")[0])
    elif isinstance(node, ast.arg):
        names.add(node.arg)
    elif isinstance(node, ast.ExceptHandler) and node.name:
        names.add(node.name)
    return names


def names_read(node: ast.AST) -> set[str]:
    """Return the names that a node reads from the scope around it."""
    children = list(ast.iter_child_nodes(node))
    names = {name for child in children for name in names_read(child)}
    if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Store):
        return {node.id}
    if isinstance(node, ast.AugAssign):
        return names | names_defined(node.target)
    if isinstance(node, ast.ClassDef):
        # A method cannot see the class's own names, so what it needs comes from outside.
        return _needed_by_class_body(node.body) | _all_needed(
            [*node.bases, *node.keywords, *node.decorator_list]
        )
    if isinstance(node, _Scope):
        return names - {name for child in children for name in names_defined(child)}
    if isinstance(node, _Compound):
        return names - (names_defined(node) - _read_before_written(node))
    return names


def names_undefined(nodes: Iterable[ast.AST]) -> set[str]:
    """Return the names that these statements, run in order, use without defining them first."""
    nodes = list(nodes)
    everything = {name for node in nodes for name in names_defined(node)}
    defined: set[str] = set()
    missing: set[str] = set()
    for node in nodes:
        # A function's body looks its names up only when it is called.
        missing |= names_read(node) - (everything if isinstance(node, Definition) else defined)
        defined |= names_defined(node)
    return missing


def awaits(node: ast.AST) -> bool:
    """Return True if the node can run only inside a coroutine."""
    waiting = ast.Await | ast.AsyncFor | ast.AsyncWith
    return any(isinstance(n, waiting) or getattr(n, "is_async", 0) for n in own_nodes(node))


def attributes_used(nodes: Iterable[ast.AST], name: str) -> list[str]:
    """Return the attributes that are read on `name`, with `__call__` if it is called or inherited
    from."""
    return sorted({use for node in nodes for n in ast.walk(node) for use in _uses(n, name)})


def _uses(node: ast.AST, name: str) -> Iterator[str]:
    """Yield what this one node adds to `attributes_used`."""
    if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load):
        if getattr(node.value, "id", None) == name:
            yield node.attr
    called = [node.func] if isinstance(node, ast.Call) else getattr(node, "bases", [])
    if any(getattr(callee, "id", None) == name for callee in called):
        yield "__call__"


def _all_needed(nodes: Iterable[ast.AST]) -> set[str]:
    return {name for node in nodes for name in names_read(node)}


def _needed_by_class_body(body: list[ast.stmt]) -> set[str]:
    """Return the names that a class's body reads from outside the class."""
    defined: set[str] = set()
    missing: set[str] = set()
    for node in body:
        decorators = _all_needed(getattr(node, "decorator_list", []))
        hidden = defined & decorators if isinstance(node, Definition) else defined
        missing |= names_read(node) - hidden
        defined |= names_defined(node)
    return missing


def _read_before_written(node: ast.stmt) -> set[str]:
    """Return the names that are updated from their own earlier value, as in `total += x`."""
    updates = (n for n in ast.walk(node) if isinstance(n, ast.Assign | ast.AugAssign))
    return {name for update in updates for name in names_read(update) & names_defined(update)}
