"""Fixes that aim at the test and not at the bug. No run can tell, so they are only flagged."""

import ast
from collections.abc import Iterator, Sequence

from failfirst.languages.python.edits import ParsedEdit
from failfirst.languages.python.syntax import Function, called_name
from failfirst.runs.check_record import Change, Witness

_ORDINARY = {0, 1, -1, 2, "", b"", None}


def shortcuts(
    edits: Sequence[ParsedEdit], tests: Sequence[Function], witnesses: Sequence[Witness]
) -> Iterator[Change]:
    literals = {literal for test in tests for literal in _literals(test)}
    crashes = " ".join(witness.before for witness in witnesses if witness.oracle == "crash_only")
    for edit in edits:
        old = set(_literals(edit.old_tree)) if edit.old_tree else set()
        for node in ast.walk(edit.new_tree) if edit.new_tree else ():
            if getattr(node, "lineno", 0) in edit.added:
                text = _special_case(node, literals - old, literals) or _equal_to_all(node)
                if not text and crashes:
                    text = _swallowing(node, crashes)
                if text:
                    yield Change(file=edit.path, line=getattr(node, "lineno", 0), text=text)


def _special_case(node: ast.AST, new: set[str], literals: set[str]) -> str | None:
    """A branch on a value of the test's, or a table with one as its key, that gives a constant."""
    if isinstance(node, ast.Dict):
        for key, value in zip(node.keys, node.values, strict=True):
            if key and _text(key) in new and _text(value) in literals:
                return f"looks up the test's own {ast.unparse(key)[:60]}"
    if isinstance(node, ast.If | ast.IfExp):
        comparisons = (n for n in ast.walk(node.test) if isinstance(n, ast.Compare))
        equalities = (n for n in comparisons if isinstance(n.ops[0], ast.Eq | ast.In))
        body = node.body[-1] if isinstance(node.body, list) else node.body
        given = body.value if isinstance(body, ast.Return | ast.Assign) else body
        is_canned = given is not None and (_text(given) is not None or {*_literals(given)} & new)
        for side in (side for n in equalities for side in (n.left, *n.comparators)):
            matched = set(_literals(side)) & new
            if matched and (is_canned or isinstance(side, ast.List | ast.Dict)):
                return f"special-cases the test's own {ast.unparse(side)[:60]}"
    return None


def _equal_to_all(node: ast.AST) -> str | None:
    if isinstance(node, Function) and node.name in ("__eq__", "__contains__"):
        returned = [n.value for n in ast.walk(node) if isinstance(n, ast.Return)]
        if returned and all(value and ast.unparse(value) == "True" for value in returned):
            return f"defines a `{node.name}` that is always true"
    return None


def _swallowing(node: ast.AST, crashes: str) -> str | None:
    if isinstance(node, ast.ExceptHandler):
        caught = [node.type] if node.type else []
        idle = (ast.Pass, ast.Continue, ast.Break)
        values = (getattr(s, "value", None) for s in node.body if not isinstance(s, idle))
        raises = any(isinstance(statement, ast.Raise) for statement in node.body)
        if raises or not all(v is None or _text(v) is not None for v in values):
            return None
    elif isinstance(node, ast.Call) and called_name(node) == "suppress":
        caught = node.args
    else:
        return None
    names = {n.id for kind in caught for n in ast.walk(kind) if isinstance(n, ast.Name)}
    is_blanket = not caught or names & {"Exception", "BaseException"}
    if is_blanket or any(name in crashes for name in names):
        return "only swallows the exception, and the test checks nothing more"
    return None


def _literals(node: ast.AST) -> Iterator[str]:
    for inner in ast.walk(node):
        text = _text(inner)
        is_ordinary = isinstance(inner, ast.Constant) and inner.value in _ORDINARY
        if text is not None and not is_ordinary and text not in ("[]", "{}", "-1"):
            yield text


def _text(node: ast.AST) -> str | None:
    """The same for a list and a tuple. None for what is not a literal."""
    if not isinstance(node, ast.expr):
        return None
    try:
        value = ast.literal_eval(node)
        return repr(list(value) if isinstance(value, tuple) else value)
    except (ValueError, TypeError, RecursionError, MemoryError):
        return None
