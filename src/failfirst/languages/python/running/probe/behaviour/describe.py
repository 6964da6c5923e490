"""Describing a value as text, so that it can be compared without and with a patch.

A description is a dict of *aspects*. The key is an expression, in which `__value__` stands for the
value, and the text is what that expression gives:

    {"__value__": "<Point>", "repr(__value__)": "'Point(1, 2)'", "__value__.x": "1"}

Only what a caller can see is described, so private attributes and private class names are not.
"""

import copy
import datetime
import decimal
import itertools
import numbers
import re
import types
import zlib
from collections.abc import Iterator
from functools import partial
from typing import Any, Callable, Dict, List, Sequence, Tuple

from .. import channel
from .literals import DEFAULT, VALUE, literal

Aspects = Dict[str, str]

_MAX_ASPECTS = 70
_MAX_ITEMS = 6
_MAX_DEPTH = 3
_MAX_CONSUMED = 30
_MAX_TEXT = 10_000
_SHORT_LITERAL = 25
_PICKLE = re.compile(rb"(?s)(\x80[\x02-\x05]|c[\w.]+\n).*\.")
_ROUTINES = (types.FunctionType, types.MethodType, types.BuiltinFunctionType)
# What differs between two processes, or moves when lines are added to a file.
_NOISE = [
    (re.compile(r"(?s)Traceback \(most recent call last\):(\\n|\n).*"), "Traceback ..."),
    (re.compile(r"<(function|generator object|bound method) [\w.<>]+"), r"<\1"),
    (re.compile(r"<[\w.<>]+ object at 0x[0-9a-f]+>"), "<object>"),
    (re.compile(r" at 0x[0-9a-f]+"), ""),
    (re.compile(r"\bid='\d+'"), "id=..."),
    (re.compile(r"(\.py(\", line |:|, ))\d+"), r"\1..."),
]
_KINDS: Sequence[Tuple[Any, str]] = (
    (list, "list"),
    (tuple, "tuple"),
    (dict, "dict"),
    (datetime.datetime, "datetime"),
    (datetime.date, "date"),
    (datetime.time, "time"),
    (datetime.timedelta, "timedelta"),
    ((numbers.Number, decimal.Decimal), "number"),
    ((type, types.ModuleType, *_ROUTINES), "code"),
)


def kind_of(value: Any) -> str:
    """Return a word such as "list" or "number", which decides what other values to try for it."""
    # Not isinstance, which would wake a lazy object.
    for classes, kind in _KINDS:
        if issubclass(type(value), classes):
            return kind
    has_arithmetic = all(hasattr(type(value), name) for name in ("__neg__", "__mul__", "__add__"))
    return "number" if has_arithmetic else "object"


def public_class(kind: type) -> type:
    """Return the class, or else its nearest base, whose name is public."""
    return next(each for each in kind.__mro__ if not each.__name__.startswith("_"))


class Describer:
    """Describes values. The task says which packages are the project's and which files changed."""

    def __init__(self, task: Dict[str, Any]) -> None:
        self._packages = set(task["packages"])
        self._changed_files = set(task["changed_files"])
        self._folders: List[Tuple[str, str]] = task["folders"]

    def is_ours(self, module: Any) -> bool:
        """Return True for the name of a module of the project's source."""
        parts = module.split(".") if isinstance(module, str) else [""]
        is_test = any(part in ("tests", "conftest") or part.startswith("test_") for part in parts)
        return parts[0] in self._packages and not is_test

    def clean(self, text: str) -> str:
        """Return text without addresses, line numbers and the workspace's own paths."""
        for folder, name in self._folders:
            text = text.replace(folder, name)
        for pattern, replacement in _NOISE:
            text = pattern.sub(replacement, text)
        if len(text) > _MAX_TEXT:
            checksum = zlib.crc32(text.encode("utf-8", "backslashreplace"))
            text = f"{text[:_MAX_TEXT]}... ({len(text)} characters, checksum {checksum})"
        return text

    def describe(self, value: Any, may_disturb: bool = False) -> Aspects:
        """Return the aspects of a value and of its parts.

        With `may_disturb`, also do what could change it: use up an iterator, read properties, copy
        it.
        """
        aspects: Aspects = {}
        waiting = [(VALUE, value, 0)]
        for path, item, depth in waiting:
            if len(aspects) >= _MAX_ASPECTS:
                break
            try:
                parts = self._add(aspects, path, item, may_disturb and depth == 0)
            except Exception:
                continue  # such as a proxy that points nowhere
            if depth < _MAX_DEPTH:
                waiting += [(name, part, depth + 1) for name, part in parts]
        return aspects

    def _add(self, aspects: Aspects, path: str, value: Any, may_disturb: bool) -> List[Any]:
        """Add the aspects of the value itself. Returns the path and value of each of its parts."""
        source, kind = literal(value, scale=40), type(value)
        if kind is bytes and _PICKLE.fullmatch(value):
            aspects[path] = "<a pickle>"  # it holds the names of private attributes
            return []
        if source is not None or kind in (str, bytes):
            aspects[path] = self.clean(source or repr(value))
            # One random item, such as an id, must not hide a difference in the others.
            is_long = len(aspects[path]) > _SHORT_LITERAL and kind in (list, tuple, dict)
            return _items(aspects, path, value) if is_long else []
        if issubclass(kind, type):
            aspects[path] = f"<class {public_class(value).__name__}>"
            return []
        if issubclass(kind, Iterator) and not self.is_ours(public_class(kind).__module__):
            aspects[path] = "<iterator>"
            if may_disturb and kind.__module__ in ("builtins", "itertools"):
                return self._attempt(aspects, f"list({path})", lambda: _first_items(value))
            return []
        if callable(value) and not self.is_ours(public_class(kind).__module__):
            aspects[path] = "<callable>"
            return []
        aspects[path] = f"<{public_class(kind).__name__}>"
        parts = _items(aspects, path, value)
        if kind not in (list, tuple, dict, set, frozenset):
            parts += self._add_object(aspects, path, value, may_disturb)
        return parts

    def _add_object(self, aspects: Aspects, path: str, value: Any, may_disturb: bool) -> List[Any]:
        """Add the aspects of an object, and return its parts as (path, value) pairs.

        Only objects of the project's classes have parts: their public attributes.
        """
        kind: Any = type(value)
        self._add_texts(aspects, path, value)
        if not any(self.is_ours(base.__module__) for base in kind.__mro__):
            return []
        parts = [(f"{path}.{name}", item) for name, item in _public_attributes(value)]
        if not may_disturb:
            return parts
        for name in self._changed_properties(kind):
            parts += self._attempt(aspects, f"{path}.{name}", partial(getattr, value, name))
        is_hashable = f"isinstance(hash({path}), int)"
        parts += self._attempt(aspects, is_hashable, lambda: isinstance(hash(value), int))
        equals_copy = f"copy.copy({path}) == {path}"
        if kind.__eq__ is object.__eq__:
            aspects[equals_copy] = DEFAULT
            return parts
        parts += self._attempt(aspects, equals_copy, lambda: copy.copy(value) == value)
        same_hash = f"hash(copy.copy({path})) == hash({path})"
        parts += self._attempt(aspects, same_hash, lambda: hash(copy.copy(value)) == hash(value))
        return parts

    def _add_texts(self, aspects: Aspects, path: str, value: Any) -> None:
        """Add the `repr` and the `str` of an object. A private class's `repr` may hold its name."""
        kind = type(value)
        for function in (repr, str) if public_class(kind) is kind else (str,):
            method, aspect = f"__{function.__name__}__", f"{function.__name__}({path})"
            if getattr(kind, method) is getattr(object, method):
                aspects[aspect] = DEFAULT
                continue
            for _, text in self._attempt(aspects, aspect, partial(function, value)):
                aspects[aspect] = self.clean(repr(text))

    def _changed_properties(self, kind: type) -> List[str]:
        """Return the public properties of a class that has code in a changed file."""
        names = set()
        for base in kind.__mro__:
            for name, member in list(vars(base).items()):
                code = getattr(member.fget, "__code__", None) if type(member) is property else None
                if code and channel.absolute(code.co_filename) in self._changed_files:
                    names.add(name)
        return sorted(name for name in names if not name.startswith("_"))

    def _attempt(self, aspects: Aspects, path: str, compute: Callable[..., Any]) -> List[Any]:
        """Return `[(path, result)]`. If computing it raises, add that as the aspect instead."""
        try:
            return [(path, compute())]
        except Exception as error:
            aspects[path] = f"raises {public_class(type(error)).__name__}"
            return []


def _first_items(iterator: Any) -> List[Any]:
    """Return the first few items of an iterator, which may be endless."""
    return list(itertools.islice(iterator, _MAX_CONSUMED))


def _items(aspects: Aspects, path: str, value: Any) -> List[Any]:
    """Add the length of a built-in collection, and return the first of its items."""
    kind = type(value)
    if kind not in (list, tuple, dict, set, frozenset):
        return []
    aspects[f"len({path})"] = str(len(value))
    if kind is dict:
        keys = sorted(((literal(key) or "", key) for key in value), key=lambda pair: pair[0])
        return [(f"{path}[{text}]", value[key]) for text, key in keys if text][: 2 * _MAX_ITEMS]
    if kind in (set, frozenset):
        return [(f"sorted(map(repr, {path}))", sorted(map(repr, _first_items(iter(value)))))]
    return [(f"{path}[{index}]", item) for index, item in enumerate(value[:_MAX_ITEMS])]


def _public_attributes(value: Any) -> List[Tuple[str, Any]]:
    """Return what is in the object's dict and slots under public names, and run no property."""
    found = {}
    for base in type(value).__mro__:
        for name, member in list(vars(base).items()):
            if type(member) is types.MemberDescriptorType and not name.startswith("_"):
                try:
                    found[name] = member.__get__(value)
                except AttributeError:
                    continue  # the slot is empty
    if hasattr(type(value), "__dict__") and type(value).__dictoffset__:
        found.update(object.__getattribute__(value, "__dict__"))
    names = [name for name in found if type(name) is str and name.isidentifier()]
    return [(name, found[name]) for name in sorted(names) if not name.startswith("_")]
