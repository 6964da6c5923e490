"""Writing plain data, such as a list of numbers, as the Python source that makes it."""

from typing import Any, Optional

VALUE = "__value__"
"""In the source of an aspect or of a variation, this name stands for the value in question."""

DEFAULT = "<the default of every object>"
"""The description of a `repr`, `str` or `==` that a class does not define."""

_MAX_ITEMS = 500
_MAX_DEPTH = 8
_MAX_LENGTH = 10_000
_MAX_INT_BITS = 4000


class _NotPlain(Exception):
    pass


def literal(value: Any, scale: int = 1) -> Optional[str]:
    """Return the source of a value that is made only of built-in types. Otherwise, or if it is
    very large, return None. `scale` multiplies the limits. None of the project's code runs."""
    try:
        source = _Writer(scale * _MAX_ITEMS).write(value, 0)
    except _NotPlain:
        return None
    return source if len(source) <= scale * _MAX_LENGTH else None


class _Writer:
    def __init__(self, max_items: int) -> None:
        self._items_left = max_items

    def write(self, value: Any, depth: int) -> str:
        self._items_left -= 1
        if self._items_left < 0 or depth > _MAX_DEPTH:
            raise _NotPlain
        kind = type(value)
        if kind is float and value - value != 0:  # infinite, or not a number
            return f"float('{value}')"
        if kind is int and value.bit_length() > _MAX_INT_BITS:
            raise _NotPlain
        if value is None or kind in (bool, int, float, str, bytes):
            return repr(value)
        if kind is dict:
            pairs = [
                f"{self.write(key, depth + 1)}: {self.write(item, depth + 1)}"
                for key, item in list(value.items())
            ]
            return "{" + ", ".join(pairs) + "}"
        if kind in (list, tuple, set, frozenset):
            return _collection(kind, [self.write(item, depth + 1) for item in list(value)])
        raise _NotPlain


def _collection(kind: type, items: Any) -> str:
    if kind is list:
        return "[" + ", ".join(items) + "]"
    if kind is tuple:
        return "(" + ", ".join(items) + ("," if len(items) == 1 else "") + ")"
    braces = "{" + ", ".join(sorted(items)) + "}" if items else ""
    return braces if kind is set and items else f"{kind.__name__}({braces})"
