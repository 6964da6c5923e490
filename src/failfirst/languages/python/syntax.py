"""Parsing Python code, and small helpers for looking at its syntax tree. Nothing here runs it."""

import ast
import warnings
from collections.abc import Collection, Iterable
from pathlib import PurePosixPath

from failfirst.judge.bundle import Rejection

Function = ast.FunctionDef | ast.AsyncFunctionDef


def parse(source: str | bytes) -> ast.Module | None:
    """Return the syntax tree of some source, or None if it does not parse."""
    try:
        with warnings.catch_warnings(action="ignore"):  # such as "\d" in an ordinary string
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def parse_test_file(path: str, data: bytes) -> ast.Module:
    """Return the syntax tree of a test file. Raises Rejection, worded for its writer, on
    failure."""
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
    """Return the tests in a module or class, by `name` or `Class::name`.

    If two have the same name, the later one is kept, as in Python.
    """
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
    """Return True for a statement that is only a constant, such as a docstring or `...`."""
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def called_name(node: ast.AST) -> str:
    """Return `c` for `a.b.c(...)`, or an empty string for anything that is not such a call."""
    if not isinstance(node, ast.Call):
        return ""
    return getattr(node.func, "attr", None) or getattr(node.func, "id", "")


def names_in(nodes: Iterable[ast.AST]) -> set[str]:
    """Return every variable name that appears in these nodes."""
    return {n.id for node in nodes for n in ast.walk(node) if isinstance(n, ast.Name)}


def is_checking_call(node: ast.AST) -> bool:
    """Return True for a call that checks something, such as `assertEqual` or `pytest.raises`."""
    name = called_name(node)
    return name.startswith(("assert", "failUnless", "failIf")) or name in (
        *("raises", "warns", "deprecated_call", "fail", "fnmatch_lines", "re_match_lines"),
    )


def is_assertion(node: ast.AST) -> bool:
    """Return True for an `assert`, a `raise AssertionError`, or a call that checks something."""
    if isinstance(node, ast.Raise) and node.exc is not None:
        return "AssertionError" in names_in([node.exc])
    return isinstance(node, ast.Assert) or is_checking_call(node)
