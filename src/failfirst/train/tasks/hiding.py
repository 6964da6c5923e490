"""Removes the tests that catch a planted bug from their file, so that no model sees them."""

import ast
from collections.abc import Collection
from dataclasses import replace

from failfirst.languages.python.syntax import parse, test_functions
from failfirst.workspace.files import File


def without_tests(file: File, names: Collection[str]) -> File | None:
    """Return the file without these tests, or None if one is inherited or generated."""
    tree = parse(file.data)
    defined = test_functions(tree) if tree else {}
    if tree is None or not defined.keys() >= set(names):
        return None
    hidden = {defined[name] for name in names}
    classes = (node for node in ast.walk(tree) if isinstance(node, ast.ClassDef))
    emptied = {node.body[0] for node in classes if hidden.issuperset(node.body)}
    lines = file.data.splitlines(keepends=True)
    for node in sorted(hidden, key=lambda node: -node.lineno):
        start = min(each.lineno for each in (node, *node.decorator_list)) - 1
        indent = lines[node.lineno - 1][: node.col_offset]
        # The comments above it may say what it checked.
        while start and lines[start - 1].strip()[:1] in (b"", b"#"):
            start -= 1
        ending = b"\r\n" if lines[start].endswith(b"\r\n") else b"\n"
        lines[start : node.end_lineno] = [indent + b"pass" + ending] if node in emptied else []
    data = b"".join(lines)
    return replace(file, data=data) if parse(data) else None
