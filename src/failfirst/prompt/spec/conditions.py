"""Branch conditions: comparisons joined by `and`, `or` and `not`. They are never run as code."""

import json
import math
import operator
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from failfirst.prompt.spec.overlay import Value

DEFAULT_WORDS = ("otherwise", "else", "default")
_MAX_DEPTH = 40

_TOKEN = re.compile(
    r"""\s*(?:
        (?P<number>-?[0-9]{1,30}(?:\.[0-9]{1,30})?(?:[eE][-+]?[0-9]{1,2})?(?![\w.]))
      | (?P<text>'[^']*'|"[^"]*"|\u201c[^\u201d]*\u201d|\u2018[^\u2019]*\u2019)
      | (?P<word>\w+(?:[.-]\w+|\[[0-9]+\])*)
      | (?P<sign>[=!<>]=|&&|\|\||\S)
    )""",
    re.VERBOSE,
)
_SPELLINGS = {"&&": "and", "||": "or", "!": "not", "=": "==", "≥": ">=", "≤": "<=", "≠": "!="}
_KEYWORDS = ("and", "or", "not", "in", "is")
_CONSTANTS: dict[str, Value] = {"true": True, "false": False, "null": None}
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_MIRRORED = {"==": "==", "!=": "!=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}


@dataclass(frozen=True)
class Reference:
    """A variable on the right of a comparison."""

    name: str


@dataclass(frozen=True)
class Comparison:
    variable: str
    operator: str
    other: Value | Reference

    @property
    def variables(self) -> list[str]:
        return [self.variable, *([self.other.name] if isinstance(self.other, Reference) else [])]

    @property
    def is_order(self) -> bool:
        return self.operator in _ORDERS

    def __str__(self) -> str:
        if self.operator == "==" and self.other is True:
            return self.variable
        if isinstance(self.other, Reference):
            return f"{self.variable} {self.operator} {self.other.name}"
        return f"{self.variable} {self.operator} {json.dumps(self.other, ensure_ascii=False)}"


@dataclass(frozen=True)
class Not:
    part: "Condition"


@dataclass(frozen=True)
class AllOf:
    parts: tuple["Condition", ...]


@dataclass(frozen=True)
class AnyOf:
    parts: tuple["Condition", ...]


Condition = Comparison | Not | AllOf | AnyOf


class ConditionError(ValueError):
    """The text is not a condition."""


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def same(left: object, right: object) -> bool:
    """Equality in which true is not 1."""
    return left == right and isinstance(left, bool) == isinstance(right, bool)


def compare(left: Value, sign: str, right: Value) -> bool:
    if sign in _ORDERS:
        return is_number(left) and is_number(right) and bool(_ORDERS[sign](left, right))  # type: ignore[arg-type]
    return same(left, right) == (sign == "==")


def comparisons(condition: Condition) -> Iterator[Comparison]:
    if isinstance(condition, Comparison):
        yield condition
    else:
        for part in [condition.part] if isinstance(condition, Not) else condition.parts:
            yield from comparisons(part)


def replaced(condition: Condition, part: Comparison, new: Comparison | bool) -> Condition:
    """Return the condition with one of its comparisons changed. An equal one elsewhere stays."""
    if condition is part:
        if isinstance(new, bool):
            return AllOf(()) if new else AnyOf(())
        return new
    if isinstance(condition, Comparison):
        return condition
    if isinstance(condition, Not):
        return Not(replaced(condition.part, part, new))
    return type(condition)(tuple(replaced(each, part, new) for each in condition.parts))


def read_value(text: str) -> Value:
    """The value that a bare word or a mapping's key stands for."""
    token = _TOKEN.fullmatch(text)
    if token and token["number"] and not re.match(r"-?0[0-9]", token["number"]):
        number = int(text) if text.strip().lstrip("-").isdigit() else float(text)
        return number if math.isfinite(number) else text
    return None if text == "None" else _CONSTANTS.get(text.lower(), text)


def parse_condition(
    text: str, is_variable: Callable[[str, str], bool] = lambda variable, word: "." in word
) -> Condition:
    """`is_variable(variable, word)` says whether `variable == word` compares two variables."""
    return _Parser(text, is_variable).whole()


class _Parser:
    def __init__(self, text: str, is_variable: Callable[[str, str], bool]) -> None:
        self._is_variable = is_variable
        self._tokens = [self._token(match) for match in _TOKEN.finditer(text.strip())][::-1]

    @staticmethod
    def _token(match: re.Match[str]) -> tuple[str, str]:
        kind = str(match.lastgroup)
        if match[kind].lower() in _KEYWORDS:
            return "sign", match[kind].lower()
        return kind, _SPELLINGS.get(match[kind], match[kind])

    def whole(self) -> Condition:
        condition = self._any_of(0)
        if self._tokens:
            raise self._unexpected("`and`, `or` or the end")
        return condition

    def _any_of(self, depth: int) -> Condition:
        parts = [self._all_of(depth)]
        while self._take("or"):
            parts.append(self._all_of(depth))
        return parts[0] if len(parts) == 1 else AnyOf(tuple(parts))

    def _all_of(self, depth: int) -> Condition:
        parts = [self._term(depth)]
        while self._take("and"):
            parts.append(self._term(depth))
        return parts[0] if len(parts) == 1 else AllOf(tuple(parts))

    def _term(self, depth: int) -> Condition:
        if depth > _MAX_DEPTH:
            raise ConditionError(f"it nests over {_MAX_DEPTH} deep")
        if self._take("not"):
            return Not(self._term(depth + 1))
        if self._take("("):
            inner = self._any_of(depth + 1)
            self._expect(")")
            return inner
        left = self._operand()
        if self._take("not"):
            self._expect("in")
            return Not(self._membership(left))
        return self._membership(left) if self._take("in") else self._chain(left)

    def _chain(self, left: Value | Reference) -> Condition:
        parts = []
        while sign := self._comparator():
            right = self._operand()
            parts.append(self._comparison(left, sign, right))
            left = right
        if parts:
            return parts[0] if len(parts) == 1 else AllOf(tuple(parts))
        if isinstance(left, bool) or left == Reference("always"):
            return AllOf(()) if left else AnyOf(())
        if not isinstance(left, Reference):
            raise self._unexpected("a comparison")
        return Comparison(left.name, "==", True)

    def _comparator(self) -> str | None:
        if self._take("is"):
            return "!=" if self._take("not") else "=="
        return self._take(*_MIRRORED)

    def _membership(self, left: Value | Reference) -> Condition:
        if not (opening := self._take("[", "(", "{")):
            raise self._unexpected("a list such as [a, b]")
        parts = [self._comparison(left, "==", self._operand())]
        while self._take(","):
            parts.append(self._comparison(left, "==", self._operand()))
        self._expect({"[": "]", "(": ")", "{": "}"}[opening])
        return AnyOf(tuple(parts))

    def _comparison(
        self, left: Value | Reference, sign: str, right: Value | Reference
    ) -> Condition:
        if not isinstance(left, Reference):
            if not isinstance(right, Reference):
                raise ConditionError("it compares two constants")
            left, sign, right = right, _MIRRORED[sign], left
        if sign in _ORDERS:
            if not (isinstance(right, Reference) or is_number(right)):
                raise ConditionError(f"`{sign}` works on numbers only")
        elif isinstance(right, Reference) and not self._is_variable(left.name, right.name):
            right = right.name
        return Comparison(left.name, sign, right)

    def _operand(self) -> Value | Reference:
        if not self._tokens or self._tokens[-1][0] == "sign":
            raise self._unexpected("a name or a value")
        kind, text = self._tokens.pop()
        if kind == "text":
            return text[1:-1]
        value = read_value(text)
        return Reference(text) if kind == "word" and isinstance(value, str) else value

    def _take(self, *signs: str) -> str | None:
        if self._tokens and self._tokens[-1][0] == "sign" and self._tokens[-1][1] in signs:
            return self._tokens.pop()[1]
        return None

    def _expect(self, sign: str) -> None:
        if not self._take(sign):
            raise self._unexpected(f"`{sign}`")

    def _unexpected(self, wanted: str) -> ConditionError:
        found = f"`{self._tokens[-1][1][:40]}`" if self._tokens else "the end"
        return ConditionError(f"found {found} in place of {wanted}")
