"""Making up other values to pass in place of one that a test uses, to find changed behaviour.

Each such value is a *variation*: for `[1, 2]`, some are `[]`, `[2, 1]` and `(1, 2)`. They are
written as source text. The `constants` that most functions take come from the patch's changed
lines, which makes them likely boundaries. `smaller` shortens a value once it has shown a
difference.
"""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

from failfirst.languages.python.running.probe.behaviour.literals import VALUE, literal

_PUNCTUATION = "-_./:,%'\"\\<&{[(+*=#@"
_INFINITY = re.compile(r"float\('(-?)inf'\)")
# How deep inside nested lists and dicts an item is varied.
_MAX_DEPTH = 2
# Variations for each kind of object that has no literal. `{}` stands for the original value.
_EXPRESSIONS = {
    "number": ["-{}", "{} * 0", "{} + 1", "{} * 2", "{} / 2", "1 / {}", "{} ** 2", "{} - {}"],
    "timedelta": ["-{}", "{} * 0", "{} * 400", "{} / 7", "{} / 1000", "{} + {}.resolution"],
    "datetime": [
        "{}.replace(microsecond=1)",
        "{}.replace(hour=0, minute=0, second=0, microsecond=0)",
        "{}.replace(hour=23, minute=59, second=59, microsecond=999999)",
        "{}.replace(tzinfo=None)",
        "{}.astimezone()",
        "{}.replace(year=999)",
        "{}.replace(month=12, day=31)",
        "{}.replace(year=2024, month=2, day=29)",
    ],
    "date": ["{}.replace(year=999)", "{}.replace(month=12, day=31)", "{} + {}.resolution"],
    "time": ["{}.replace(microsecond=1)", "{}.replace(hour=0, minute=0, second=0)"],
    "list": ["{}[:0]", "{}[:1]", "{}[1:]", "{}[:-1]", "{}[::-1]", "{} + {}[:1]"],
    "tuple": ["{}[:0]", "{}[:1]", "{}[1:]", "{}[:-1]", "{}[::-1]", "{} + {}[:1]"],
    "dict": ["dict()", "dict(list({}.items())[1:])", "dict(list({}.items())[::-1])"],
}
_CONVERSIONS = {"list": ["tuple", "iter"], "tuple": ["list", "iter"]}
_SEQUENCES = {"Sequence", "Iterable", "Collection"}
# The words in an annotation that admit a value of each type.
_ADMITTED_BY = {
    "NoneType": {"None", "Optional", "NoneType"},
    "int": {"int", "float", "Number", "Real"},
    "float": {"float", "Number", "Real"},
    "list": {"list", "List", *_SEQUENCES},
    "tuple": {"tuple", "Tuple", *_SEQUENCES},
    "dict": {"dict", "Dict", "Mapping"},
    "iter": {"Iterable", "Iterator"},
}


class VariationOrigin(Enum):
    """Where a variation comes from: the usual edge cases, the patch's diff, other tests, or the
    unlikely values. The number is that origin's relative share of the runs."""

    USUAL = 4
    DIFF = 3
    OTHER_TESTS = 2
    FAR_FETCHED = 1


@dataclass(frozen=True)
class Variation:
    """One value to try in place of a test's own."""

    source: str
    """An expression. `VALUE` in it stands for the value that it replaces."""
    new_type: str | None = None
    """The name of its type, if that is not the old value's."""
    changes_an_items_type: bool = False
    origin: VariationOrigin = VariationOrigin.USUAL

    def suits(self, annotation: str) -> bool:
        """Return False if a parameter's annotation forbids the value, which no caller may then
        pass. An empty annotation forbids nothing."""
        words = set(re.findall(r"\w+", annotation))
        if not words or annotation.rpartition(".")[2] in ("Any", "object"):
            return True
        if "Literal" in words and "str" not in words and self.source.startswith(("'", '"')):
            return self.source in annotation
        if self.changes_an_items_type:
            return not words.isdisjoint({"Any", "object"})
        if self.new_type is None:
            return True
        outermost = set(
            re.findall(r"\w+", re.sub(r"(?<!Union)(?<!Optional)\[.*\]", "", annotation))
        )
        return not outermost.isdisjoint(_ADMITTED_BY.get(self.new_type, {self.new_type}))


class NotALiteral(Exception):
    """The text is not a Python literal."""


def value_of(source: str) -> Any:
    """Return the value of a literal. Raises NotALiteral."""
    try:
        return ast.literal_eval(_INFINITY.sub(r"\g<1>1e999", source))
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError) as error:
        raise NotALiteral from error


def variations_of_object(kind: str) -> list[Variation]:
    """Return the variations of a value that has no literal. `kind` is the probe's word for it."""
    found = [Variation(each.replace("{}", VALUE)) for each in _EXPRESSIONS.get(kind, ())]
    found += [Variation(f"{name}({VALUE})", name) for name in _CONVERSIONS.get(kind, ())]
    if kind == "number":
        found += [Variation(repr(each), type(each).__name__) for each in (0, 1, -1, 0.5)]
    return [*found, Variation("None", "NoneType", origin=VariationOrigin.FAR_FETCHED)]


def variations_of_type() -> list[Variation]:
    """Return the variations for a parameter that takes several types: many in place of one, a
    string, and the booleans."""
    return [
        Variation(f"({VALUE},)", "tuple", origin=VariationOrigin.DIFF),
        Variation(f"[{VALUE}]", "list", origin=VariationOrigin.DIFF),
        Variation(f"str({VALUE})", "str", origin=VariationOrigin.DIFF),
        Variation("False", "bool", origin=VariationOrigin.DIFF),
        Variation("True", "bool", origin=VariationOrigin.DIFF),
    ]


def variations_of_literal(
    source: str, constants: Sequence[object], nearby: Sequence[object]
) -> list[Variation]:
    """Return the variations of the literal `source`, or none if it is not a literal.

    `constants` are from the changed lines, and `nearby` from the rest of their functions.
    """
    try:
        value = value_of(source)
    except NotALiteral:
        return []
    found: dict[str, Variation] = {}
    for origin, others in (
        (VariationOrigin.USUAL, _similar_values(value, ())),
        (VariationOrigin.DIFF, _similar_values(value, constants)),
        (VariationOrigin.FAR_FETCHED, _similar_values(value, nearby)),
        (VariationOrigin.FAR_FETCHED, _unusual_values(value)),
    ):
        for other in others:
            text = literal(other)
            if text and text != source and text not in found:
                new_type = None if type(other) is type(value) else type(other).__name__
                is_mixed = new_type is None and not _item_types(other) <= _item_types(value)
                found[text] = Variation(text, new_type, is_mixed, origin)
    if isinstance(value, list | tuple):
        found["iter"] = Variation(f"iter({source})", "iter")
    return list(found.values())


def _similar_values(value: Any, constants: Sequence[object], depth: int = 0) -> Iterator[object]:
    """Yield empty and boundary values, neighbouring types, and the value with one part changed."""
    if isinstance(value, bool):
        yield not value
    elif isinstance(value, int | float):
        yield from _numbers(value, constants)
    elif isinstance(value, str):
        yield from _strings(value, constants)
    elif isinstance(value, bytes):
        strings = _strings(value.decode("latin-1"), constants)
        yield from (each.encode(errors="ignore") for each in strings if isinstance(each, str))
    elif isinstance(value, list | tuple):
        yield from _sequences(value, constants, depth)
    elif isinstance(value, dict):
        yield from _dicts(value, constants, depth)
    elif isinstance(value, set):
        yield from (set(), set(sorted(value, key=repr)[:1]), sorted(value, key=repr))
    elif value is None:
        yield from (0, "", False, True, 1, "a", [], ["a"], {}, *constants)
    yield None


def _numbers(value: float, constants: Sequence[object]) -> Iterator[object]:
    """Yield numbers near `value`, zero and each constant, and `value` as other types."""
    same = type(value)
    bounds = [each for each in constants if isinstance(each, int | float) and abs(each) < 1e30]
    yield from map(same, (0, 1, -1, 2, -value, value + 1, value - 1, value * 10))
    for bound in bounds:
        yield from map(same, (bound, bound - 1, bound + 1, -bound))
    if abs(value) < 1e15:
        yield from (float(value), value + 0.5, int(value), str(value))


def _strings(value: str, constants: Sequence[object]) -> Iterator[object]:
    """Yield the string emptied, cut, padded and recased, with constants put into it, and with the
    numbers in it changed."""
    middle, words = len(value) // 2, list(re.finditer(r"\w+", value))
    yield from ("", value.upper(), value.lower(), f" {value}", f"{value} ", f"{value}\n")
    yield from (
        value[1:],
        value[:-1],
        value[:1],
        value * 2,
        f"{value}é",
        value.encode(errors="ignore"),
    )
    texts = [each for each in constants if isinstance(each, str) and each]
    for text in texts:
        yield from (text, text + value, value + text, value[:middle] + text + value[middle:])
        yield value.replace(text, "", 1)
        # Where the string is a small program, a constant is likely to be one of its words.
        for word in words[:: 1 + len(words) // 3] if len(words) > 1 else ():
            yield value[: word.start()] + text + value[word.end() :]
            yield f"{value[: word.end()]} {text}{value[word.end() :]}"
    for present in [text for text in texts if text in value][:3]:
        yield from (value.replace(present, other, 1) for other in texts)
    bounds = [str(each) for each in constants if type(each) is int]
    for number in list(re.finditer(r"[0-9]{1,15}", value))[:4]:
        old = number[0]
        for new in ("0", f"-{old}", f"0{old}", str(int(old) + 1), "9" * len(old), *bounds):
            yield value[: number.start()] + new + value[number.end() :]


def _sequences(value: Any, constants: Sequence[object], depth: int) -> Iterator[object]:
    """Yield a list or tuple emptied, cut, reversed, as the other type, and with one item varied."""
    same = type(value)
    yield from (value[:0], value[:1], value[1:], value[:-1], value[::-1], value + value[:1])
    yield tuple(value) if same is list else list(value)
    if not value:
        yield from (same([item]) for item in (1, "a", *constants))
    positions = {0, len(value) // 2, len(value) - 1} if value and depth < _MAX_DEPTH else set()
    for position in sorted(positions):
        for item in _similar_values(value[position], constants, depth + 1):
            yield same([*value[:position], item, *value[position + 1 :]])


def _dicts(value: dict[Any, Any], constants: Sequence[object], depth: int) -> Iterator[object]:
    """Yield the dict emptied, reversed, with a key added or removed, and with one value varied."""
    yield from ({}, dict(reversed(value.items())))
    first = next(iter(value.values()), 1)
    for key in ("extra", *(each for each in constants if isinstance(each, str))):
        yield {key: first, **value}
    for key in list(value)[:4]:
        yield {other: item for other, item in value.items() if other != key}
        for item in _similar_values(value[key], constants, depth + 1) if depth < _MAX_DEPTH else ():
            yield {**value, key: item}


def _unusual_values(value: Any) -> Iterator[object]:
    """Yield values that are further from the one that the test has."""
    if type(value) is float:
        yield from (float("inf"), float("-inf"), float("nan"), value / 1000, value * 1e6, -0.0)
    elif type(value) is int:
        yield from (3, 10, 100, 999, 1000, 10**6, 10**18, value * 1000 - 1)
    elif type(value) is str:
        middle = len(value) // 2
        yield from (" ", value.title(), value * 30, f"\n{value}", f"{value}\r\n", f"{value}\t")
        for sign in (" ", "\n", *_PUNCTUATION):
            yield from (sign + value, value + sign, value[:middle] + sign + value[middle:])
        for sign in list(re.finditer(r"\W", value))[:8]:
            before, after = value[: sign.start()], value[sign.end() :]
            yield from (before, after, before + after, before + 2 * sign[0] + after)


def _item_types(value: Any) -> set[type]:
    """Return the types of a collection's items, at any depth."""
    if not isinstance(value, list | tuple | set | dict):
        return set()
    items = list(value.values() if isinstance(value, dict) else value)
    return set(map(type, items)).union(*map(_item_types, items))


def smaller(source: str) -> list[str]:
    """Return literals of the same type that are shorter than this one."""
    try:
        value = value_of(source)
    except NotALiteral:
        return []
    candidates: list[object] = []
    if isinstance(value, dict):
        candidates = [dict(part) for part in _without_a_part(list(value.items()))]
    elif isinstance(value, str | bytes | list | tuple):
        candidates = list(_without_a_part(value))
    elif type(value) in (int, float) and abs(value) < 1e30:
        candidates = [type(value)(each) for each in (0, 1, -1, value // 10, value // 1000)]
    texts = dict.fromkeys(filter(None, map(literal, candidates)))
    return [text for text in texts if len(text) < len(source)]


def _without_a_part(value: Any) -> Iterator[Any]:
    """Yield each end alone, each half, and the whole less each quarter."""
    length = len(value)
    yield from (value[:1], value[-1:], value[: length // 2], value[length // 2 :])
    for quarter in range(4):
        yield value[: quarter * length // 4] + value[(quarter + 1) * length // 4 :]
