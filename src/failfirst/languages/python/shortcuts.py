"""Spotting a fix that only satisfies its test, and leaves the bug in place.

Examples are `if x == 42: return 7` where the test uses 42, an `__eq__` that is always true, and
`except: pass` around a crash. No test run can expose these, so they are shown as warnings.
"""

import ast
from collections.abc import Iterator, Sequence

from failfirst.languages.python.edits import ParsedEdit
from failfirst.languages.python.syntax import Function, called_name
from failfirst.runs.check_record import Change, Witness

# Values so common that finding one in both the test and the fix means nothing.
_ORDINARY = {0, 1, -1, 2, "", b"", None}


def shortcuts(
    edits: Sequence[ParsedEdit], tests: Sequence[Function], witnesses: Sequence[Witness]
) -> Iterator[Change]:
    """Yield the place and a description of each added line that looks like such a shortcut.

    `witnesses` are the tests that fail without the fix and pass with it, and `tests` is their code.
    """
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
    """Describe a branch or a dict that maps a value from the test to a constant, or return None.

    `literals` are the test's values, and `new` are those of them that the old source did not have.
    """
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
    """Describe an `__eq__` or `__contains__` that always returns True, or return None."""
    if isinstance(node, Function) and node.name in ("__eq__", "__contains__"):
        returned = [n.value for n in ast.walk(node) if isinstance(n, ast.Return)]
        if returned and all(value and ast.unparse(value) == "True" for value in returned):
            return f"defines a `{node.name}` that is always true"
    return None


def _swallowing(node: ast.AST, crashes: str) -> str | None:
    """Describe an `except` or `suppress` that only hides an exception, or return None.

    `crashes` is the text of the errors that the tests failed with before the fix.
    """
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
    """Yield the text of each literal under a node, except common ones such as 0, 1 and None."""
    for inner in ast.walk(node):
        text = _text(inner)
        is_ordinary = isinstance(inner, ast.Constant) and inner.value in _ORDINARY
        if text is not None and not is_ordinary and text not in ("[]", "{}", "-1"):
            yield text


def _text(node: ast.AST) -> str | None:
    """Return the `repr` of a literal, with a tuple written as a list. None if it is no literal."""
    if not isinstance(node, ast.expr):
        return None
    try:
        value = ast.literal_eval(node)
        return repr(list(value) if isinstance(value, tuple) else value)
    except (ValueError, TypeError, RecursionError, MemoryError):
        return None
