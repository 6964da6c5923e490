"""Separating a patch's changes to doctests from its changes to the code in the same file.

failfirst has to run new tests against old code. For a doctest, that takes a version of the file
with the old code and the new `>>>` examples, which this module builds.
"""

import ast
import inspect
from collections.abc import Iterator

from failfirst.languages.python.edits import ParsedEdit
from failfirst.languages.python.syntax import Function, is_docstring, module_name
from failfirst.workspace.files import File

# The prefix of a doctest's name when it is moved to `__test__`. The probe's selection.py removes it
# again, so the test keeps its id.
_MOVED = "failfirst:"


def docstrings_with_examples(tree: ast.Module | None) -> dict[str, ast.Constant]:
    """Return the docstrings that have `>>>` in them, by the dotted name of their function or class.
    The module's own docstring has an empty name."""
    return dict(_docstrings(tree, "")) if tree else {}


def docstring_of(test_name: str, path: str, tree: ast.Module) -> str | None:
    """Return the text of the doctest that a runner calls `package.module.Class.method`."""
    module = module_name(path)
    for name, node in docstrings_with_examples(tree).items():
        if f".{test_name}".endswith(f".{module}.{name}".rstrip(".")):
            return _text(node)
    return None


def split_off_examples(edit: ParsedEdit) -> tuple[File, File] | None:
    """Return the new code with the old examples, and the old code with the new examples.

    Returns None if the edit changes no docstring that has examples, or deletes the file.
    """
    old, new = docstrings_with_examples(edit.old_tree), docstrings_with_examples(edit.new_tree)
    if edit.new is None or edit.new_tree is None or _texts(old) == _texts(new):
        return None
    return (
        _with_examples(edit.new, new, _texts(old)),
        _with_examples(edit.old or File(b""), old, _texts(new)),
    )


def _with_examples(file: File, own: dict[str, ast.Constant], wanted: dict[str, str]) -> File:
    """Make doctest find the `wanted` examples in a module, in place of its `own`.

    They go in `__test__`, at the end of the file. That moves no line of code, and also works for
    the examples of a function that this version of the module does not have.
    """
    lines = file.data.splitlines(keepends=True)
    for name, node in own.items():
        if wanted.get(name) != _text(node):
            for index in range(node.lineno - 1, node.end_lineno or node.lineno):
                lines[index] = lines[index].replace(b">>>", b"   ")
    own_texts = _texts(own)
    moved = {_MOVED + name: text for name, text in wanted.items() if own_texts.get(name) != text}
    if moved:
        lines.append(f"\n__test__ = {{**globals().get('__test__', {{}}), **{moved!a}}}\n".encode())
    return File(b"".join(lines), file.mode)


def _docstrings(
    scope: ast.Module | ast.ClassDef | Function, name: str
) -> Iterator[tuple[str, ast.Constant]]:
    """Yield the dotted name and the node of each docstring with examples in or under `scope`."""
    first = scope.body[0] if scope.body else None
    if isinstance(first, ast.Expr) and is_docstring(first):
        assert isinstance(first.value, ast.Constant)
        if ">>>" in str(first.value.value):
            yield name, first.value
    if not isinstance(scope, Function):  # doctest does not look inside functions
        for member in _members(scope):
            yield from _docstrings(member, f"{name}.{member.name}".lstrip("."))


def _members(node: ast.AST) -> Iterator[ast.ClassDef | Function]:
    """The functions and classes of a scope, including those under an `if` or a `try`."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.ClassDef | Function):
            yield child
        elif not isinstance(child, ast.expr):
            yield from _members(child)


def _texts(docstrings: dict[str, ast.Constant]) -> dict[str, str]:
    """Return the text of each docstring, by name."""
    return {name: _text(node) for name, node in docstrings.items()}


def _text(docstring: ast.Constant) -> str:
    """Return a docstring's text without its indentation."""
    return inspect.cleandoc(str(docstring.value))
