"""Parsing a project's code, also where its syntax is newer than failfirst's own Python.

In that case the project's interpreter parses the file in the sandbox and writes the tree as JSON,
and the tree is rebuilt here.
"""

import ast
import functools
import json
import sys
from pathlib import Path
from typing import Any

from failfirst.judge.edits import Edit
from failfirst.languages.python import syntax
from failfirst.languages.python.edits import ParsedEdit
from failfirst.languages.python.interpreter import Interpreter
from failfirst.workspace.pool import WorkspacePool

_DUMP_SYNTAX = Path(__file__).with_name("running") / "probe/dump_syntax.py"
# How many syntax trees are cached.
_KEPT_TREES = 64
# A template string is read as the f-string that it looks like.
_READ_AS = {"TemplateStr": "JoinedStr", "Interpolation": "FormattedValue"}


class Parser:
    """Parses with failfirst's own `ast`, and asks the project's interpreter where that fails."""

    def __init__(self, interpreter: Interpreter, workspaces: WorkspacePool) -> None:
        self._interpreter = interpreter
        self._workspaces = workspaces
        self.parse = functools.lru_cache(_KEPT_TREES)(self._parse)
        """Return the tree of some source, or None. Trees are shared, so do not change one."""

    def parsed(self, edit: Edit) -> ParsedEdit:
        """Return the edit with access to the syntax trees of its two versions."""
        return ParsedEdit(edit.path, edit.old, edit.new, self.parse)

    def _parse(self, source: bytes) -> ast.Module | None:
        """Return the tree of some source, or None if neither Python can parse it."""
        tree = syntax.parse(source)
        if tree is None and self._interpreter.version[:2] > sys.version_info[:2]:
            return self._parse_in_project(source)
        return tree

    def _parse_in_project(self, source: bytes) -> ast.Module | None:
        """Have the project's interpreter parse the source, in the sandbox. None if it fails."""
        python = [str(self._interpreter.executable), "-I", "-S", "-c", _DUMP_SYNTAX.read_text()]
        with self._workspaces.open() as workspace:
            _, source_inside = workspace.hand_over(".failfirst-source", source)
            output, output_inside = workspace.hand_over(".failfirst-syntax", b"")
            done = workspace.run([*python, str(source_inside), str(output_inside)])
            if done.exit_code:
                return None
            try:
                tree = _rebuilt(json.loads(output.read_bytes()))
            except (ValueError, RecursionError):
                return None
        return tree if isinstance(tree, ast.Module) else None


def _rebuilt(data: Any) -> Any:
    """Turn what `dump_syntax.py` wrote back into nodes, keeping those that this Python lacks."""
    if isinstance(data, list):
        return [_rebuilt(item) for item in data]
    if not isinstance(data, dict):
        return data
    node = _new_node(data["class"], data["base"])
    fields = {name: _rebuilt(value) for name, value in data["fields"].items()}
    if isinstance(node, ast.Constant | ast.MatchSingleton):
        fields["value"] = ast.literal_eval(fields["value"])
    # Listing a new field, such as `type_params`, lets `ast.walk` and `ast.dump` see what is in it.
    new_fields = [name for name in fields if name not in node._fields and fields[name]]
    vars(node).update(fields, **data["position"], _fields=(*node._fields, *new_fields))
    if isinstance(node, ast.JoinedStr):
        return _printable(node)
    return node


def _new_node(name: str, base: str) -> ast.AST:
    """Return an empty node of the class `name`. If this Python lacks it, subclass `base`."""
    node_class: Any = getattr(ast, _READ_AS.get(name, name), None)
    if node_class is None:
        node_class = type(name, (getattr(ast, base, ast.AST),), {})
    node: ast.AST = node_class.__new__(node_class)
    return node


def _printable(string: ast.JoinedStr) -> ast.expr:
    """Python 3.11 cannot print an f-string that has a backslash inside its braces, so such a string
    becomes `"".join([...])` of its parts."""
    try:
        ast.unparse(string)
    except ValueError:
        parts = [
            ast.Call(ast.Name("format", ast.Load()), [part.value], [])
            if isinstance(part, ast.FormattedValue)
            else part
            for part in string.values
        ]
        join = ast.Attribute(ast.Constant(""), "join", ast.Load())
        call = ast.Call(join, [ast.List(parts, ast.Load())], [])
        return ast.fix_missing_locations(ast.copy_location(call, string))
    return string
