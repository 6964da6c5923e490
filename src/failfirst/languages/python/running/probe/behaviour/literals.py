"""Writing plain data, such as a list of numbers, as the Python source that makes it.

That is how values in a test are reported to failfirst, which compares them without and with a
patch. An *aspect* is an expression that reads a part of a value, such as `len(__value__)`. A
*variation* is one that gives another value to try, such as `__value__ * 2`.
"""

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
    """The value is too large, or has a part that is not of a built-in type."""


def literal(value: Any, scale: int = 1) -> Optional[str]:
    """Return the source of a value that is made only of built-in types. Otherwise, or if it is
    very large, return None. `scale` multiplies the limits. None of the project's code runs."""
    try:
        source = _Writer(scale * _MAX_ITEMS).write(value, 0)
    except _NotPlain:
        return None
    return source if len(source) <= scale * _MAX_LENGTH else None


class _Writer:
    """Writes one value, and counts its items against a limit."""

    def __init__(self, max_items: int) -> None:
        self._items_left = max_items

    def write(self, value: Any, depth: int) -> str:
        """Return the source of a value. Raises _NotPlain."""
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
    """Return the source of a list, tuple or set from that of its items. A set's are sorted."""
    if kind is list:
        return "[" + ", ".join(items) + "]"
    if kind is tuple:
        return "(" + ", ".join(items) + ("," if len(items) == 1 else "") + ")"
    braces = "{" + ", ".join(sorted(items)) + "}" if items else ""
    return braces if kind is set and items else f"{kind.__name__}({braces})"
