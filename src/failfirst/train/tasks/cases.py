"""Reads the values of one case of a parametrised test from the test's decorators."""

import ast
from collections.abc import Iterator, Sequence

from failfirst.languages.python.syntax import Function, called_name

Values = dict[str, ast.expr]


def values_in_case(function: Function, case: str) -> Values:
    """Return the arguments of the case whose id pytest gives as `[case]`, or {} if in doubt."""
    # The lowest decorator names the first part.
    marks = [
        list(_rows(mark))
        for mark in reversed(function.decorator_list)
        if isinstance(mark, ast.Call) and called_name(mark) == "parametrize"
    ]
    found: list[tuple[str, Values]] = [(f"{case}-", {})]
    for rows in marks:
        found = [
            (rest.removeprefix(f"{name}-"), values | row)
            for rest, values in found
            for name, row in rows
            if rest.startswith(f"{name}-")
        ]
    whole = [values for rest, values in found if not rest]
    return whole[0] if len(whole) == 1 else {}


def _rows(mark: ast.Call) -> Iterator[tuple[str, Values]]:
    """Yield each row that a `parametrize` mark spells out, after the id that pytest gives it."""
    keywords = {each.arg: each.value for each in mark.keywords}
    ids = _items(keywords.get("ids"))
    if len(mark.args) != 2 or "indirect" in keywords or ("ids" in keywords and not ids):
        return
    listed = [_constant_text(name) for name in _items(mark.args[0])]
    names = [
        name for name in listed or _constant_text(mark.args[0]).replace(",", " ").split() if name
    ]
    for index, row in enumerate(_items(mark.args[1])):
        given = ids[index] if index < len(ids) else ast.Constant(None)
        values: Sequence[ast.expr] = _items(row) if listed or len(names) > 1 else [row]
        if isinstance(row, ast.Call) and called_name(row) == "param":
            values = row.args
            given = next((each.value for each in row.keywords if each.arg == "id"), given)
        if len(values) == len(names) and isinstance(given, ast.Constant):
            bound = dict(zip(names, values, strict=True))
            parts = (_id_part(value, f"{name}{index}") for name, value in bound.items())
            yield "-".join(parts) if given.value is None else _id_part(given, ""), bound


def _items(node: ast.expr | None) -> Sequence[ast.expr]:
    """Return the items of a list or tuple that has no `*`. Anything else has none."""
    items = node.elts if isinstance(node, ast.List | ast.Tuple) else []
    return () if any(isinstance(item, ast.Starred) for item in items) else items


def _constant_text(node: ast.expr) -> str:
    return str(node.value) if isinstance(node, ast.Constant) else ""


def _id_part(node: ast.expr, by_position: str) -> str:
    """Return what pytest writes for this value in a case's id."""
    match node:
        case ast.Constant(str() as text):
            return text.encode("unicode_escape").decode()
        case ast.Constant(bytes() as data):
            return data.decode("latin-1").encode("unicode_escape").decode()
        case ast.Constant(value):
            return str(value)
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
            return str(-number)
        case ast.Name(name):
            return name
    return by_position
