"""A script: parse the file named first, and write its syntax tree as JSON to the one named second.

It runs only in an interpreter that is newer than failfirst's own, and executes none of the file.
"""

import ast
import json
import sys
from typing import Any


def _plain(node: Any) -> Any:
    """Return a syntax tree as dicts and lists that JSON can hold."""
    if isinstance(node, list):
        return [_plain(item) for item in node]
    if not isinstance(node, ast.AST):
        return node
    fields = dict(ast.iter_fields(node))
    if isinstance(node, (ast.Constant, ast.MatchSingleton)):
        fields["value"] = ast.unparse(ast.Constant(node.value))  # JSON has no bytes or complex
    return {
        "class": type(node).__name__,
        "base": type(node).__base__.__name__,  # type: ignore[union-attr]
        "fields": {name: _plain(value) for name, value in fields.items()},
        "position": {name: getattr(node, name) for name in node._attributes},
    }


if __name__ == "__main__":
    with open(sys.argv[1], "rb") as source, open(sys.argv[2], "w", encoding="ascii") as output:
        json.dump(_plain(ast.parse(source.read())), output)
