"""Checking that a patch of new tests only adds to existing test files, and weakens no old test.

This is a rule of the gate, which accepts or rejects a newly written test. The one exception is a
patch that is meant to update certain named tests.
"""

import ast
import difflib
from collections.abc import Iterator, Sequence

from failfirst.judge.bundle import Rejection
from failfirst.languages.python.definitions import find_function
from failfirst.languages.python.names import Import, bound, origins
from failfirst.languages.python.syntax import Function, names_in, parse, parse_test_file


def check_only_adds(path: str, old: bytes, new: bytes) -> None:
    """Raise Rejection if the new version of a file changes or removes anything in the old one."""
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


def check_only_updates(path: str, old: bytes, new: bytes, tests: Sequence[str]) -> None:
    """Raise Rejection unless a file differs only in new imports and in the named `tests`, each
    given as `name` or `Class::name`."""
    before, after = parse_test_file(path, old), parse_test_file(path, new)
    for name in tests:
        was, now = find_function(name, before), find_function(name, after)
        if was is None or now is None:
            raise Rejection("harms_tests", f"{path}::{name} is gone. Keep it, under that name.")
        now.args, now.body, now.decorator_list = was.args, was.body, was.decorator_list
    old_imports, new_imports = _take_imports(before), _take_imports(after)
    hides_a_name = not (new_imports.keys() - old_imports.keys()).isdisjoint(names_in([before]))
    keeps_imports = old_imports.items() <= new_imports.items() and not hides_a_name
    if not keeps_imports or ast.dump(before) != ast.dump(after):
        raise Rejection(
            "harms_tests",
            f"The patch changes more of {path} than {', '.join(tests)}. Edit only those functions, "
            "and add nothing but imports of new names.",
        )


def _take_imports(module: ast.Module) -> dict[str, str]:
    """Remove the module's top-level imports. Returns what they bound, by name."""
    imported: dict[str, str] = {}
    for node in module.body:
        if isinstance(node, Import):
            imported |= origins(node)
    module.body = [node for node in module.body if not isinstance(node, Import)]
    return imported


def _definitions(scope: ast.Module | ast.ClassDef) -> dict[str, ast.stmt]:
    """Return the statement that defines each name, by `name` or `Class::name`.

    If a name is defined twice, the later one is kept, as in Python.
    """
    found: dict[str, ast.stmt] = {}
    for node in scope.body:
        if isinstance(node, ast.ClassDef):
            found = {k: v for k, v in found.items() if not k.startswith(f"{node.name}::")}
            found |= {f"{node.name}::{k}": v for k, v in _definitions(node).items()}
        if isinstance(node, Function | ast.ClassDef | ast.Assign | Import):
            found |= {name: node for name in bound(node) if not name.startswith(".")}
    return found


def _is_kept(old: ast.stmt, new: ast.stmt) -> bool:
    """Return True if the new definition has all of the old one. A test's body must be the same."""
    if isinstance(old, Import):
        return isinstance(new, Import)
    if isinstance(old, Function | ast.ClassDef):
        if type(new) is not type(old) or len(new.decorator_list) != len(old.decorator_list):
            return False
        if isinstance(old, ast.ClassDef):
            return True  # its members are compared one by one
        # A test's decorators may grow, so that it can gain a case.
        if old.name.startswith("test") and _dumped_body(old) != _dumped_body(new):
            return False
    # `in` uses up the iterator as it searches, so the old parts must be found in their order.
    rest = _parts(new)
    return all(part in rest for part in _parts(old))


def _dumped_body(function: Function | ast.ClassDef) -> list[str]:
    """Return the statements of a body in a form that ignores layout and comments."""
    return [ast.dump(node) for node in function.body]


def _parts(node: object) -> Iterator[object]:
    """Yield the node types and values of a tree in order.

    If code has only been added to, the old sequence is a subsequence of the new one.
    """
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
    """For a file that is not Python: raise Rejection if a line with text is changed or removed."""
    before = old.splitlines()
    matcher = difflib.SequenceMatcher(None, before, new.splitlines())
    for operation, start, end, _, _ in matcher.get_opcodes():
        if operation != "equal" and any(line.strip() for line in before[start:end]):
            raise Rejection(
                "harms_tests",
                f"The patch changes line {start + 1} of {path}, which other tests may rely on. "
                "Only add to that file, or make a new one.",
            )
