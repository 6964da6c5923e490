"""Making slightly broken versions of a fix, to see whether its tests notice.

Each version is a `Variant`. It has one hunk of the fix undone, or it is a *mutant*: one changed
line has a small change, such as `<` to `<=`.
"""

import ast
from collections.abc import Iterator

from failfirst.languages import hunks
from failfirst.languages.python.edits import ParsedEdit
from failfirst.languages.python.syntax import is_docstring
from failfirst.protocols import Variant
from failfirst.runs.check_record import Change
from failfirst.workspace.files import File

# Each operator, and the operator that a mutant has in its place.
_COMPARISONS: dict[type[ast.cmpop], type[ast.cmpop]] = {
    ast.Lt: ast.LtE,
    ast.LtE: ast.Lt,
    ast.Gt: ast.GtE,
    ast.GtE: ast.Gt,
    ast.Eq: ast.NotEq,
    ast.NotEq: ast.Eq,
    ast.Is: ast.IsNot,
    ast.IsNot: ast.Is,
    ast.In: ast.NotIn,
    ast.NotIn: ast.In,
}
_ARITHMETIC: dict[type[ast.operator], type[ast.operator]] = {
    ast.Add: ast.Sub,
    ast.Sub: ast.Add,
    ast.Mult: ast.Div,
    ast.Div: ast.FloorDiv,
    ast.FloorDiv: ast.Div,
    ast.BitAnd: ast.BitOr,
    ast.BitOr: ast.BitAnd,
}
# The statements that a mutant replaces with `pass`.
_REMOVABLE = (ast.Raise, ast.Break, ast.Continue, ast.Assign, ast.AugAssign, ast.Delete)


def undone_hunks(edit: ParsedEdit) -> Iterator[Variant]:
    """Yield the edited file with each hunk undone, where that changes what the code does."""
    if edit.is_only_comments:
        return
    comparable = _comparable_code(edit.new_tree)
    for variant in hunks.undone_hunks(edit):
        if comparable is not None and variant.file is not None and edit.hunks:
            without_hunk = _comparable_code(edit.parse(variant.file.data))
            if without_hunk is None or without_hunk == comparable:
                continue
        yield variant


def mutants(edit: ParsedEdit) -> Iterator[Variant]:
    """Yield the edited file with one small change to an added line, for each such change."""
    if edit.new is None or edit.new_tree is None:
        return
    seen = {edit.new.data}
    for node in _nodes(edit.new_tree):
        if node.lineno in edit.added or (isinstance(node, ast.expr) and edit.adds(node)):
            for old, new in _mutations(node):
                data = _spliced(edit, old, new)
                if data not in seen:
                    seen.add(data)
                    text = f"`{hunks.shortened(ast.unparse(old))}` to `{hunks.shortened(new)}`"
                    change = Change(file=edit.path, line=old.lineno, text=text)
                    yield Variant(change, File(data, edit.new.mode))


def _nodes(node: ast.AST) -> Iterator[ast.stmt | ast.expr]:
    """Yield the statements and expressions worth mutating: not annotations, error messages,
    f-strings' parts or `case` patterns."""
    for field, value in ast.iter_fields(node):
        for child in value if isinstance(value, list) else [value]:
            if isinstance(child, ast.AST) and field not in ("annotation", "returns", "exc", "msg"):
                if isinstance(child, ast.stmt | ast.expr):
                    yield child
                if not isinstance(child, ast.JoinedStr | ast.pattern):
                    yield from _nodes(child)


def _mutations(node: ast.stmt | ast.expr) -> Iterator[tuple[ast.stmt | ast.expr, str]]:
    """Yield each mutation of a node as (the node to replace, the source that replaces it)."""
    if isinstance(node, ast.If | ast.IfExp):
        yield from ((node.test, "True"), (node.test, "False"))
    elif isinstance(node, ast.Return) and node.value and ast.unparse(node.value) != "None":
        yield node.value, "None"
    elif isinstance(node, _REMOVABLE) or (isinstance(node, ast.Expr) and _is_call(node.value)):
        yield node, "pass"
    elif isinstance(node, ast.expr):
        yield from ((node, ast.unparse(other)) for other in _other_expressions(node))


def _other_expressions(node: ast.expr) -> Iterator[ast.expr]:
    """Yield the expression with an operator swapped, an operand dropped or a number changed."""
    if isinstance(node, ast.Compare):
        first = _COMPARISONS[type(node.ops[0])]()
        yield ast.Compare(node.left, [first, *node.ops[1:]], node.comparators)
    elif isinstance(node, ast.BoolOp):
        for left_out in node.values:
            rest = [value for value in node.values if value is not left_out]
            yield ast.BoolOp(node.op, rest) if len(rest) > 1 else rest[0]
    elif isinstance(node, ast.BinOp) and type(node.op) in _ARITHMETIC:
        yield ast.BinOp(node.left, _ARITHMETIC[type(node.op)](), node.right)
    elif isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not | ast.USub):
        yield node.operand
    elif isinstance(node, ast.Constant) and isinstance(node.value, int | float):
        if isinstance(node.value, bool):
            yield ast.Constant(not node.value)
        else:
            yield ast.Constant(node.value + 1)


def _is_call(node: ast.expr) -> bool:
    return isinstance(node, ast.Call | ast.Await)


def _spliced(edit: ParsedEdit, node: ast.stmt | ast.expr, text: str) -> bytes:
    """Return the new file with `text` in place of `node`.

    The rest keeps its bytes, because `ast.unparse` could write syntax that the project's Python
    lacks.
    """
    lines = list(edit.new_lines)
    lines[0] = lines[0].removeprefix(b"\xef\xbb\xbf")  # columns are counted without it
    first, last = node.lineno - 1, (node.end_lineno or node.lineno) - 1
    middle = (f"({text})" if isinstance(node, ast.expr) else text).encode(errors="replace")
    start, end = lines[first][: node.col_offset], lines[last][node.end_col_offset :]
    return b"".join([*lines[:first], start, middle, end, *lines[last + 1 :]])


def _comparable_code(node: object) -> object:
    """Return a value that is equal for two trees that differ only in comments and docstrings.

    Returns None for None, which stands for code that does not parse.
    """
    if isinstance(node, list):
        return [_comparable_code(item) for item in node if not is_docstring(item)]
    if isinstance(node, ast.AST):
        return type(node).__name__, [_comparable_code(value) for _, value in ast.iter_fields(node)]
    return None if node is None else repr(node)
