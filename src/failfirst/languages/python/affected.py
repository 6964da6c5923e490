"""Working out which existing tests can be affected by a patch's edits to test code.

Adding a new test function affects none. Changing a helper affects the files that import it. When
unsure, the answer is every test. "Old" means in the base: the project before the patch.
"""

import ast
import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from failfirst.judge.edits import is_prose
from failfirst.languages.python.edits import ParsedEdit
from failfirst.languages.python.files import PythonFiles
from failfirst.languages.python.names import Import, bound, dotted, origins, own_nodes
from failfirst.languages.python.syntax import Function
from failfirst.protocols import Kind

# A runner finds these by their names, and applies them to tests that never mention them.
_FOUND_BY_NAME = re.compile(r"(?i)set_?up|tear_?down|pytest|load_tests|__\w+__|\*")


def files_affected_by(files: PythonFiles, edits: Sequence[ParsedEdit]) -> set[str] | None:
    """Return the test files whose old tests may behave differently, or None for all files."""
    affected: set[str] = set()
    for edit in edits:
        if is_prose(edit.path) or edit.is_only_comments:
            continue
        kind = files.layout.kind(edit.path)
        is_module = edit.path.endswith(".py") and kind is not Kind.CONFIG
        if not is_module or _changes_shared_state(edit):
            return None
        if edit.old is None or _only_adds_definitions(edit):
            continue
        file_and_importers = {edit.path, *_importers(files, edit.path)}
        if any(files.layout.kind(path) is not Kind.TEST for path in file_and_importers):
            return None  # a helper can be reached through any number of other modules
        affected |= file_and_importers
    return affected


def _importers(files: PythonFiles, path: str) -> set[str]:
    """Return the base's files that import a module with the same name as the file at `path`."""
    module = PurePosixPath(path)
    name = re.escape(module.stem)
    if module.stem == "tests":  # every Django app has one
        name = rf"{re.escape(module.parent.name)}(\.| import )tests"
    anywhere = files.base.grep({}, ["-E", rf"-e^\s*(from|import) .*\b{name}\b"], ["*.py"])
    relative = rf"-e^\s*from \.+( import .*)?\b{re.escape(module.stem)}\b"
    nearby = files.base.grep({}, ["-E", relative], [f"{module.parent}/*.py".removeprefix("./")])
    return {importer for importer, _, _ in (*anywhere, *nearby)}


def _changes_shared_state(edit: ParsedEdit) -> bool:
    """Return True if an added line may change something that other test files also see."""
    if edit.new_tree is None:
        return edit.new is not None
    nodes = list(ast.walk(edit.new_tree))
    imported = {name for node in nodes if isinstance(node, Import) for name in origins(node)}
    run_on_import = {node for statement in edit.new_tree.body for node in own_nodes(statement)}
    for node in filter(edit.adds, nodes):
        is_bare_call = isinstance(node, ast.Expr) and isinstance(node.value, ast.Call)
        if is_bare_call and node in run_on_import:
            return True
        if _root_name(_assigned_object(node)) in imported:
            return True
    return False


def _assigned_object(node: ast.AST) -> ast.expr | None:
    """Return `a` for `a.b = 1`, `a[b] = 1`, `del a.b` and `setattr(a, ...)`."""
    if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
        return node.value
    if isinstance(node, ast.Call) and dotted(node.func) in ("setattr", "delattr") and node.args:
        return node.args[0]
    return None


def _root_name(node: ast.expr | None) -> str | None:
    """Return `a` for `a.b[0].c`, or None if the expression does not start with a name."""
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else None


def _only_adds_definitions(edit: ParsedEdit) -> bool:
    """Return True if the module keeps all that it had, and gains only what no old test uses."""
    if edit.old is None or edit.old_tree is None or edit.new_tree is None:
        return False
    old, new = dict(_parts(edit.old_tree, "")), dict(_parts(edit.new_tree, ""))
    if not old.keys() <= new.keys():
        return False
    old_words = set(re.findall(r"\w+", edit.old.data.decode(errors="replace")))
    old_classes = {node.name for node in ast.walk(edit.old_tree) if isinstance(node, ast.ClassDef)}
    for owner, text in new.keys() - old.keys():
        if owner and owner not in old_classes:
            continue  # no old test is in a new class
        names = new[owner, text]
        if not names or "autouse" in text or not old_words.isdisjoint(names):
            return False
        if any(map(_FOUND_BY_NAME.match, names)):
            return False
        if owner and not all(name.startswith("test") for name in names):
            return False  # it may override a method that the old tests inherit
    return True


def _parts(
    scope: ast.Module | ast.ClassDef, owner: str
) -> Iterator[tuple[tuple[str, str], set[str]]]:
    """Yield `((class name, text), defined names)` for each statement of a module or class.

    The class name is empty at the top level. An import gives one part for each name, and a class
    gives its heading and then its members.
    """
    for node in scope.body:
        if isinstance(node, Import):
            for name, origin in origins(node).items():
                yield (owner, f"import {origin} as {name}"), {name}
        elif isinstance(node, ast.ClassDef):
            heading = [*node.decorator_list, *node.bases, *node.keywords]
            yield (owner, f"class {node.name} {[ast.dump(part) for part in heading]}"), {node.name}
            yield from _parts(node, node.name)
        else:
            yield (
                (owner, ast.dump(node)),
                {node.name} if isinstance(node, Function) else bound(node),
            )
