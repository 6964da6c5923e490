"""Finding where Python code defines and uses a name, for the search tools that agents are given."""

import ast
from collections.abc import Iterator

from failfirst.languages.project import SymbolDefinition
from failfirst.languages.python.syntax import first_line, parse
from failfirst.workspace.files import File

_Scope = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
_KEPT_DOCSTRING_LINES = 3


class PythonSymbolFinder:
    """Implements `project.SymbolFinder`."""

    def is_code(self, path: str) -> bool:
        return path.endswith(".py")

    def definition_pattern(self, name: str) -> str:
        return rf"^\s*((async +)?def|class) +{name}\b|^\s*{name} *(:[^=]+)?=[^=]"

    def definitions(self, path: str, file: File) -> Iterator[SymbolDefinition]:
        module = parse(file.data)
        for name, node in _definitions_in(module, "") if module else ():
            yield _describe(name, node)

    def references(self, path: str, file: File, name: str) -> Iterator[tuple[int, str]]:
        module = parse(file.data)
        pending: list[tuple[ast.AST, str]] = [(module, "")] if module else []
        while pending:
            node, scope = pending.pop()
            if isinstance(node, _Scope):
                scope = f"{scope}.{node.name}".lstrip(".")
            elif isinstance(node, ast.Name | ast.Attribute | ast.alias):
                if _name_used(node) == name:
                    yield node.end_lineno or node.lineno, scope
            pending += ((child, scope) for child in ast.iter_child_nodes(node))


def _name_used(node: ast.Name | ast.Attribute | ast.alias) -> str:
    """Return the last part of a variable, an attribute or an imported name."""
    if isinstance(node, ast.Name):
        return node.id
    if isinstance(node, ast.Attribute):
        return node.attr
    return node.name.rpartition(".")[2]


def _definitions_in(scope: ast.AST, prefix: str) -> Iterator[tuple[str, ast.stmt]]:
    """Yield the dotted name and the statement of each definition, but none inside a function."""
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, _Scope):
            yield prefix + node.name, node
            if isinstance(node, ast.ClassDef):
                yield from _definitions_in(node, f"{prefix}{node.name}.")
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                if isinstance(target, ast.Name):
                    yield prefix + target.id, node
        elif isinstance(node, ast.stmt | ast.ExceptHandler):
            yield from _definitions_in(node, prefix)


def _describe(name: str, node: ast.stmt) -> SymbolDefinition:
    """Return a definition with the lines to show if all of it is too long: for a class the first
    line of each member, and for a function all but the middle of a long docstring."""
    start = first_line(node)
    lines = range(start, (node.end_lineno or start) + 1)
    if isinstance(node, ast.ClassDef):
        members = [member.lineno for member in node.body if not isinstance(member, ast.Expr)]
        return SymbolDefinition(name, lines, node.lineno, [node.lineno, *members], "outline")
    if isinstance(node, _Scope) and ast.get_docstring(node):
        docstring = node.body[0]
        if left_out := range(docstring.lineno + _KEPT_DOCSTRING_LINES, docstring.end_lineno or 0):
            kept = [number for number in lines if number not in left_out]
            return SymbolDefinition(name, lines, node.lineno, kept, "docstring shortened")
    return SymbolDefinition(name, lines, node.lineno)
