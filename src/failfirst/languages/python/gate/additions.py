"""A file that the base has may grow. What it held must stay."""

import ast
import difflib
from collections.abc import Iterator

from failfirst.judge.bundle import Rejection
from failfirst.languages.python.names import Import, bound
from failfirst.languages.python.syntax import Function, parse, parse_test_file


def check_only_adds(path: str, old: bytes, new: bytes) -> None:
    before = parse(old) if path.endswith(".py") else None
    if before is None:
        _check_lines(path, old, new)
        return
    after = _definitions(parse_test_file(path, new))
    used = {node.id for node in ast.walk(before) if isinstance(node, ast.Name)}
    for name, node in _definitions(before).items():
        if isinstance(node, Import) and name not in used and name not in after:
            continue
        if name not in after or not _is_kept(node, after[name]):
            raise Rejection(
                "harms_tests",
                f"The patch changes, hides or removes {path}::{name}. Leave it as it was, and "
                "add what you need under a new name.",
            )


def _definitions(scope: ast.Module | ast.ClassDef) -> dict[str, ast.stmt]:
    """By `name` or `Class::name`. Of two with one name the later counts, as in Python."""
    found: dict[str, ast.stmt] = {}
    for node in scope.body:
        if isinstance(node, ast.ClassDef):
            found = {k: v for k, v in found.items() if not k.startswith(f"{node.name}::")}
            found |= {f"{node.name}::{k}": v for k, v in _definitions(node).items()}
        if isinstance(node, Function | ast.ClassDef | ast.Assign | Import):
            found |= {name: node for name in bound(node) if not name.startswith(".")}
    return found


def _is_kept(old: ast.stmt, new: ast.stmt) -> bool:
    if isinstance(old, Import):
        return isinstance(new, Import)
    if isinstance(old, Function | ast.ClassDef):
        if type(new) is not type(old) or len(new.decorator_list) != len(old.decorator_list):
            return False
        if isinstance(old, ast.ClassDef):
            return True  # its members are compared one by one
        # A test's decorators may grow, so that it can gain a case.
        if old.name.startswith("test") and _substance(old) != _substance(new):
            return False
    rest = _parts(new)
    return all(part in rest for part in _parts(old))


def _substance(function: Function | ast.ClassDef) -> list[str]:
    return [ast.dump(node) for node in function.body]


def _parts(node: object) -> Iterator[object]:
    """In source order, so that code which has only gained parts holds the old as a subsequence."""
    if isinstance(node, ast.AST):
        yield type(node)
        for _, value in ast.iter_fields(node):
            yield from _parts(value)
    elif isinstance(node, list):
        for item in node:
            yield from _parts(item)
    elif node is not None:
        yield repr(node)


def _check_lines(path: str, old: bytes, new: bytes) -> None:
    before = old.splitlines()
    matcher = difflib.SequenceMatcher(None, before, new.splitlines())
    for operation, start, end, _, _ in matcher.get_opcodes():
        if operation != "equal" and any(line.strip() for line in before[start:end]):
            raise Rejection(
                "harms_tests",
                f"The patch changes line {start + 1} of {path}, which other tests may rely on. "
                "Only add to that file, or make a new one.",
            )
