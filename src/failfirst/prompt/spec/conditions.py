"""Parse the condition of a decision tree's branch, such as `days_late > 14 and not reserved`.

A condition is made of comparisons joined by `and`, `or` and `not`. It is parsed into the small
syntax tree defined here, and is never run as Python. A bare name such as `reserved` means `reserved
== true`.
"""

import json
import math
import operator
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from failfirst.prompt.spec.overlay import Value

DEFAULT_WORDS = ("otherwise", "else", "default")
"""A branch whose `when` is one of these is taken if no other branch is."""
# The deepest nesting of brackets and `not` that is accepted.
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
"""Each operator, and the one that means the same with the two sides swapped."""


@dataclass(frozen=True)
class VariableRef:
    """A variable on the right of a comparison."""

    name: str


@dataclass(frozen=True)
class ValueComparison:
    """A variable compared with a constant or with another variable, such as `amount > 20`."""

    variable: str
    operator: str
    other: Value | VariableRef

    @property
    def variables(self) -> list[str]:
        """The names of the one or two variables that it reads."""
        if isinstance(self.other, VariableRef):
            return [self.variable, self.other.name]
        return [self.variable]

    @property
    def is_order(self) -> bool:
        """True for `<`, `<=`, `>` and `>=`."""
        return self.operator in _ORDERS

    def __str__(self) -> str:
        if self.operator == "==" and self.other is True:
            return self.variable
        if isinstance(self.other, VariableRef):
            return f"{self.variable} {self.operator} {self.other.name}"
        return f"{self.variable} {self.operator} {json.dumps(self.other, ensure_ascii=False)}"


@dataclass(frozen=True)
class Not:
    """A negated condition."""

    part: "Condition"


@dataclass(frozen=True)
class AllOf:
    """Conditions joined by `and`. With no parts, it is always true."""

    parts: tuple["Condition", ...]


@dataclass(frozen=True)
class AnyOf:
    """Conditions joined by `or`. With no parts, it is always false."""

    parts: tuple["Condition", ...]


Condition = ValueComparison | Not | AllOf | AnyOf


class ConditionError(ValueError):
    """The text is not a condition."""


def is_number(value: object) -> bool:
    """Return True for an int or a float, but not for a bool."""
    return isinstance(value, int | float) and not isinstance(value, bool)


def values_equal(left: object, right: object) -> bool:
    """Compare like `==`, except that True does not equal 1 and False does not equal 0."""
    return left == right and isinstance(left, bool) == isinstance(right, bool)


def compare(left: Value, sign: str, right: Value) -> bool:
    """Apply an operator such as `<=`. An ordering is false unless both values are numbers."""
    if sign in _ORDERS:
        return is_number(left) and is_number(right) and bool(_ORDERS[sign](left, right))  # type: ignore[arg-type]
    return values_equal(left, right) == (sign == "==")


def comparisons(condition: Condition) -> Iterator[ValueComparison]:
    """Yield the comparisons in a condition, from left to right."""
    if isinstance(condition, ValueComparison):
        yield condition
    elif isinstance(condition, Not):
        yield from comparisons(condition.part)
    else:
        for part in condition.parts:
            yield from comparisons(part)


def replace_comparison(
    condition: Condition, part: ValueComparison, new: ValueComparison | bool
) -> Condition:
    """Return the condition with `part` replaced by another comparison, or by true or false.

    `part` is matched by identity, so an equal comparison elsewhere in the condition is not
    replaced.
    """
    if condition is part:
        if isinstance(new, bool):
            return AllOf(()) if new else AnyOf(())
        return new
    if isinstance(condition, ValueComparison):
        return condition
    if isinstance(condition, Not):
        return Not(replace_comparison(condition.part, part, new))
    return type(condition)(tuple(replace_comparison(each, part, new) for each in condition.parts))


def read_value(text: str) -> Value:
    """Convert unquoted text to a number, a boolean or None. Other text is returned as it is.

    A number with a leading zero, such as `007`, stays text.
    """
    token = _TOKEN.fullmatch(text)
    if token and token["number"] and not re.match(r"-?0[0-9]", token["number"]):
        number = int(text) if text.strip().lstrip("-").isdigit() else float(text)
        return number if math.isfinite(number) else text
    return None if text == "None" else _CONSTANTS.get(text.lower(), text)


def parse_condition(
    text: str, is_variable: Callable[[str, str], bool] = lambda variable, word: "." in word
) -> Condition:
    """Parse the text of a condition. Raises ConditionError if it is not one.

    In `tier == gold`, the word `gold` may be a string or a second variable. The parser calls
    `is_variable("tier", "gold")` to decide.
    """
    return _Parser(text, is_variable).whole()


class _Parser:
    """A recursive-descent parser. `or` binds loosest, then `and`, then `not`."""

    def __init__(self, text: str, is_variable: Callable[[str, str], bool]) -> None:
        self._is_variable = is_variable
        # Pairs of kind and text, reversed so that `pop()` gives the next token.
        self._tokens = [self._token(match) for match in _TOKEN.finditer(text.strip())][::-1]

    @staticmethod
    def _token(match: re.Match[str]) -> tuple[str, str]:
        """Return a token's kind and text. A keyword has the kind "sign", like an operator."""
        kind = str(match.lastgroup)
        if match[kind].lower() in _KEYWORDS:
            return "sign", match[kind].lower()
        return kind, _SPELLINGS.get(match[kind], match[kind])

    def whole(self) -> Condition:
        """Parse all the tokens as one condition."""
        condition = self._any_of(0)
        if self._tokens:
            raise self._unexpected("`and`, `or` or the end")
        return condition

    def _any_of(self, depth: int) -> Condition:
        """Parse `a or b or ...`. `depth` counts the brackets and `not`s around it."""
        parts = [self._all_of(depth)]
        while self._take("or"):
            parts.append(self._all_of(depth))
        return parts[0] if len(parts) == 1 else AnyOf(tuple(parts))

    def _all_of(self, depth: int) -> Condition:
        """Parse `a and b and ...`."""
        parts = [self._term(depth)]
        while self._take("and"):
            parts.append(self._term(depth))
        return parts[0] if len(parts) == 1 else AllOf(tuple(parts))

    def _term(self, depth: int) -> Condition:
        """Parse a negation, a condition in brackets, a test with `in`, or a comparison."""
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

    def _chain(self, left: Value | VariableRef) -> Condition:
        """Parse the rest of `a < b` or `a < b <= c`. With no operator, `left` stands alone."""
        parts = []
        while sign := self._comparator():
            right = self._operand()
            parts.append(self._comparison(left, sign, right))
            left = right
        if parts:
            return parts[0] if len(parts) == 1 else AllOf(tuple(parts))
        if isinstance(left, bool) or left == VariableRef("always"):
            return AllOf(()) if left else AnyOf(())
        if not isinstance(left, VariableRef):
            raise self._unexpected("a comparison")
        return ValueComparison(left.name, "==", True)

    def _comparator(self) -> str | None:
        """Consume and return a comparison operator, or return None if none comes next."""
        if self._take("is"):
            return "!=" if self._take("not") else "=="
        return self._take(*_MIRRORED)

    def _membership(self, left: Value | VariableRef) -> Condition:
        """Parse the list in `x in [a, b]`, and return it as `x == a or x == b`."""
        if not (opening := self._take("[", "(", "{")):
            raise self._unexpected("a list such as [a, b]")
        parts = [self._comparison(left, "==", self._operand())]
        while self._take(","):
            parts.append(self._comparison(left, "==", self._operand()))
        self._expect({"[": "]", "(": ")", "{": "}"}[opening])
        return AnyOf(tuple(parts))

    def _comparison(
        self, left: Value | VariableRef, sign: str, right: Value | VariableRef
    ) -> Condition:
        """Build a comparison with its variable on the left, so `14 < n` becomes `n > 14`."""
        if not isinstance(left, VariableRef):
            if not isinstance(right, VariableRef):
                raise ConditionError("it compares two constants")
            left, sign, right = right, _MIRRORED[sign], left
        if sign in _ORDERS:
            if not (isinstance(right, VariableRef) or is_number(right)):
                raise ConditionError(f"`{sign}` works on numbers only")
        elif isinstance(right, VariableRef) and not self._is_variable(left.name, right.name):
            right = right.name
        return ValueComparison(left.name, sign, right)

    def _operand(self) -> Value | VariableRef:
        """Consume a constant or a name."""
        if not self._tokens or self._tokens[-1][0] == "sign":
            raise self._unexpected("a name or a value")
        kind, text = self._tokens.pop()
        if kind == "text":
            return text[1:-1]
        value = read_value(text)
        return VariableRef(text) if kind == "word" and isinstance(value, str) else value

    def _take(self, *signs: str) -> str | None:
        """Consume and return the next token if it is one of `signs`. Otherwise return None."""
        if self._tokens and self._tokens[-1][0] == "sign" and self._tokens[-1][1] in signs:
            return self._tokens.pop()[1]
        return None

    def _expect(self, sign: str) -> None:
        """Consume this token, or raise ConditionError if another comes next."""
        if not self._take(sign):
            raise self._unexpected(f"`{sign}`")

    def _unexpected(self, wanted: str) -> ConditionError:
        """Build the error for a next token that is not what was `wanted`."""
        found = f"`{self._tokens[-1][1][:40]}`" if self._tokens else "the end"
        return ConditionError(f"found {found} in place of {wanted}")
