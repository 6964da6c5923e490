"""Listing the statements that a patch adds or changes in one Python file.

The judge (the part of failfirst that decides whether a patch is proven) traces which lines run
during the tests. It compares those lines with this list, to find changed statements that no test
runs. An *edit* is one file before and after the patch, and `edit.added` has the numbers of its new
or changed lines.
"""

import ast
from collections.abc import Iterator

from failfirst.languages.python.edits import ParsedEdit
from failfirst.languages.python.syntax import Function, first_line, is_docstring
from failfirst.protocols import Statement


def changed_statements(edit: ParsedEdit) -> list[Statement]:
    """Return the statements of the patched file that have an added or changed line.

    The body of a compound statement does not count as part of it: a change inside an `if` block
    gives the inner statement, and not the `if`. The list is empty if the file is deleted or does
    not parse.
    """
    if edit.new_tree is None:
        return []
    statements = _statements(edit.path, edit.new_tree, is_in_function=False)
    return [each for each in statements if not edit.added.isdisjoint(each.lines)]


def _statements(file: str, node: ast.AST, *, is_in_function: bool) -> Iterator[Statement]:
    """Yield every statement and `except` clause under `node`, other than docstrings, `global` and
    `nonlocal`."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.expr) or is_docstring(child):
            continue
        is_declaration = isinstance(child, ast.Global | ast.Nonlocal)
        if isinstance(child, ast.stmt | ast.ExceptHandler) and not is_declaration:
            yield Statement(file, _heading(child), is_in_function, _is_traceable(child))
        is_inside = is_in_function or isinstance(child, Function)
        yield from _statements(file, child, is_in_function=is_inside)


def _heading(node: ast.stmt | ast.ExceptHandler) -> range:
    """Return the statement's lines, with its decorators and without its body."""
    body: list[ast.stmt] = getattr(node, "body", [])
    first = first_line(node)
    last = max(body[0].lineno - 1, node.lineno) if body else node.end_lineno or node.lineno
    return range(first, last + 1)


def _is_traceable(node: ast.AST) -> bool:
    """Return False for a statement that may compile to no bytecode, such as `pass`, `try:`, `while
    True:` or `x: int`. A line tracer may not report such a statement even when it runs."""
    if isinstance(node, ast.AnnAssign):
        return node.value is not None
    if isinstance(node, ast.While | ast.If):
        return not isinstance(node.test, ast.Constant)
    return not isinstance(node, ast.Try | ast.Pass)
