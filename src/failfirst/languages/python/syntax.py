"""Small questions about Python code, answered without running it."""

import ast
import warnings
from collections.abc import Collection, Iterable
from pathlib import PurePosixPath

from failfirst.judge.bundle import Rejection

Function = ast.FunctionDef | ast.AsyncFunctionDef


def parse(source: str | bytes) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):  # such as "\d" in an ordinary string
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def parse_test_file(path: str, data: bytes) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(data)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise Rejection(
            "syntax_error",
            f"{path} does not parse: {error}. Correct it. If that syntax is merely newer than "
            "failfirst's own Python, put the test in a new file that does without it.",
        ) from error


def test_functions(scope: ast.Module | ast.ClassDef) -> dict[str, Function]:
    """By `name` or `Class::name`. Of two with one name the later counts, as in Python."""
    found: dict[str, Function] = {}
    for node in scope.body:
        if isinstance(node, ast.ClassDef):
            found = {k: v for k, v in found.items() if not k.startswith(f"{node.name}::")}
            found |= {f"{node.name}::{k}": v for k, v in test_functions(node).items()}
        elif isinstance(node, Function) and node.name.startswith("test"):
            found[node.name] = node
    return found


def module_name(path: str) -> str:
    """Return the last part of the name that imports this file."""
    file = PurePosixPath(path)
    return file.parent.name if file.stem == "__init__" else file.stem


def first_line(node: ast.stmt | ast.ExceptHandler) -> int:
    """Return the line on which a statement starts. That is its first decorator's, if it has one."""
    return min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))


def unused_name(name: str, taken: Collection[str]) -> str:
    """Return the first of `name`, `name_2`, `name_3` and so on that is not in `taken`."""
    candidate, number = name, 1
    while candidate in taken:
        number += 1
        candidate = f"{name}_{number}"
    return candidate


def is_docstring(node: ast.AST) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def called_name(node: ast.AST) -> str:
    """`c` for `a.b.c(...)`; empty for anything that is not a call."""
    if not isinstance(node, ast.Call):
        return ""
    return getattr(node.func, "attr", None) or getattr(node.func, "id", "")


def names_in(nodes: Iterable[ast.AST]) -> set[str]:
    return {n.id for node in nodes for n in ast.walk(node) if isinstance(n, ast.Name)}


def is_checking_call(node: ast.AST) -> bool:
    name = called_name(node)
    return name.startswith(("assert", "failUnless", "failIf")) or name in (
        *("raises", "warns", "deprecated_call", "fail", "fnmatch_lines", "re_match_lines"),
    )


def is_assertion(node: ast.AST) -> bool:
    if isinstance(node, ast.Raise) and node.exc is not None:
        return "AssertionError" in names_in([node.exc])
    return isinstance(node, ast.Assert) or is_checking_call(node)
