"""Finding the statement in a test file at which a test failed, from its traceback.

The gate, which accepts or rejects a newly written test, reads that statement and the code around
it. That shows, for example, whether the test would fail whatever the project did.
"""

import ast
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from failfirst.judge.outcomes import Frame, file_of
from failfirst.languages.python.syntax import Function


@dataclass(frozen=True)
class FailureSite:
    """A statement that was running when a test failed, with its function and class (`owner`)."""

    module: ast.Module
    owner: ast.ClassDef | None
    function: Function
    around: Sequence[ast.stmt]
    """The function's statements that enclose this one, outermost first."""
    statement: ast.stmt


def failure_sites(module: ast.Module, test: str, frames: Sequence[Frame]) -> list[FailureSite]:
    """Return the test's failing statement, and then those in the same file's helpers that it
    called.

    A callback is left out, because other code decides whether it runs. The list is empty if the
    traceback does not pass through the test.
    """
    path, name = file_of(test), test.partition("[")[0].rpartition("::")[2]
    starts = (i for i, frame in enumerate(frames) if (frame.file, frame.function) == (path, name))
    frames = frames[next(starts, len(frames)) :]
    sites = []
    for i, frame in enumerate(takewhile(lambda frame: frame.file == path, frames)):
        chain = _statements_at(module.body, frame.line)
        if any(callee.function in ("__exit__", "__aexit__") for callee in frames[i + 1 : i + 2]):
            chain = _up_to_with(chain)
        if site := _site(module, chain):
            sites.append(site)
    return sites


def _site(module: ast.Module, chain: Sequence[ast.stmt]) -> FailureSite | None:
    """Return the site of the last statement in `chain`, which lists nested statements from the
    outermost in. None if it is not inside a function."""
    for i, node in reversed(list(enumerate(chain[:-1]))):
        if isinstance(node, Function):
            owner = next((c for c in reversed(chain[:i]) if isinstance(c, ast.ClassDef)), None)
            return FailureSite(module, owner, node, chain[i + 1 : -1], chain[-1])
    return None


def _up_to_with(chain: list[ast.stmt]) -> list[ast.stmt]:
    """Cut the chain at the `with` statement that was being left when the test failed.

    Before Python 3.10, such a failure is given the last line of the block's body.
    """
    for i, node in enumerate(chain):
        if isinstance(node, ast.With | ast.AsyncWith) and node.end_lineno == chain[-1].end_lineno:
            return chain[: i + 1]
    return chain


def _statements_at(body: Sequence[ast.AST], line: int) -> list[ast.stmt]:
    """Return the nested statements that contain a line, outermost first."""
    for node in body:
        if isinstance(node, ast.ExceptHandler | ast.match_case):
            if inner := _statements_at(node.body, line):
                return inner
        elif isinstance(node, ast.stmt) and node.lineno <= line <= (node.end_lineno or 0):
            inner = _statements_at(list(ast.iter_child_nodes(node)), line)
            # In `if x: y` the line does not tell which part failed.
            is_one_line = bool(inner) and inner[0].lineno == node.lineno
            return [node] if is_one_line and not isinstance(node, Function) else [node, *inner]
    return []
