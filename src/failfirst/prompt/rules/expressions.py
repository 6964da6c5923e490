"""Compiles and evaluates the expressions in rules, such as `args.amount <= 100`.

They are in CEL, the Common Expression Language (https://cel.dev). A definition is an expression
that the spec has named, for others to use. A lookup is a function, such as `result_of`, that reads
earlier tool calls.

CEL keeps an error as a value: `unknown || true` is true, and `unknown || false` stays unknown.
So a missing fact makes a rule undecided only when the outcome depends on it.

The spec is the file that holds the rules for an LLM agent. MissingFact is raised when a recorded
conversation lacks a value that an expression needs, such as a tool's result.
"""

import operator
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import datetime, timedelta
from functools import cache, partial
from typing import Any

from cel_expr_python import cel  # type: ignore[import-untyped]
from cel_expr_python.ext import (  # type: ignore[import-untyped]
    ext_bindings,
    ext_lists,
    ext_math,
    ext_optional,
    ext_strings,
)

from failfirst.prompt.rules import functions
from failfirst.prompt.rules.moments import NAMES, MissingFact, Moment, safe_text
from failfirst.prompt.rules.source import names_in

MAX_EXPRESSION_CHARS = 5_000

_Type = cel.Type
_NUMBERS = (_Type.INT, _Type.DOUBLE)
_TEXTS = _Type.List(_Type.STRING)
# The CEL type of each variable that has a fixed one. The others are DYN, which is any type.
_TYPES = {
    **dict.fromkeys(("tool", "reply", "user_message", "system_prompt"), _Type.STRING),
    **dict.fromkeys(("user_messages", "agent_messages"), _TEXTS),
    "failed": _Type.BOOL,
}
# For each lookup, the Python function that implements it and the CEL type that it returns.
_LOOKUPS: dict[str, tuple[Callable[..., Any], cel.Type]] = {
    "result_of": (functions.result_of, _Type.DYN),
    "results_of": (functions.results_of, _Type.LIST),
    "called": (functions.called, _Type.BOOL),
}
# A lookup takes a tool's name or a list of names, and optionally a map of arguments to match.
_LOOKUP_PARAMETERS = (
    [_Type.STRING],
    [_Type.LIST],
    [_Type.STRING, _Type.MAP],
    [_Type.LIST, _Type.MAP],
)
_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
# The next three patterns match the CEL library's error messages: the status code around a message,
# a complaint about an int beside a double, and a variable that was given no value.
_STATUS = re.compile(r"^[A-Z_]+: | \[[A-Z_]+\]$")
_MIXED_NUMBERS = re.compile(
    r"overload for '(_[-+*/<>=!]+_|@in|_\?_:_)' applied to "
    r"'\((bool, )?(int, (list\()?double|double, (list\()?int)\)"
)
_UNBOUND = re.compile(r'No value with name "(\w+)"')


class BadExpression(Exception):
    """An expression does not compile. The text says why."""

    def __init__(self, cause: str, unknown_name: str | None = None) -> None:
        super().__init__(cause)
        self.unknown_name = unknown_name


class Expressions:
    """Compiles the expressions of one spec, which may use its definitions."""

    def __init__(self, definitions: Mapping[str, str]) -> None:
        self.definitions = definitions
        self._compiled: dict[str, cel.Expression] = {}
        self._names: dict[str, list[str]] = {}

    def compile(self, source: str) -> cel.Expression:
        """Return the compiled expression, from a cache if possible.

        Raises BadExpression for wrong syntax, an unknown name, or types that cannot fit.
        """
        if source not in self._compiled:
            if len(source) > MAX_EXPRESSION_CHARS:
                raise BadExpression(f"it is over {MAX_EXPRESSION_CHARS:,} characters")
            try:
                checked = _compile_with_type_check(
                    _checking_environment(tuple(self.definitions)), safe_text(source)
                )
                self._compiled[source] = _running_environment().deserialize(checked.serialize())
            except RuntimeError as error:
                raise _compile_error(str(error)) from None
        return self._compiled[source]

    def can_be_boolean(self, source: str) -> bool:
        """Return False if the expression's type shows that it is never true or false."""
        return self.compile(source).return_type().name() in ("BOOL", "DYN")

    def names_needed(self, source: str) -> list[str]:
        """Return the variables, and then the definitions in order, that `source` depends on."""
        if source not in self._names:
            used = names_in(source)
            for name in reversed(list(self.definitions)):
                if name in used:
                    used |= names_in(self.definitions[name])
            self._names[source] = [n for n in (*NAMES["call"], *self.definitions) if n in used]
        return self._names[source]


class Evaluator:
    """Evaluates expressions at one moment of a conversation: a call, a reply or the end.

    Each variable is computed at most once, and only if an expression needs it.
    """

    def __init__(self, expressions: Expressions, moment: Moment) -> None:
        self._expressions = expressions
        self._moment = moment
        self._values: dict[str, Any] = {}
        self._unknown: dict[str, str] = {}
        """The reason for each name that has no value."""
        self._with_dates: set[str] = set()

    def evaluate(self, source: str) -> Any:
        """Return the expression's value. Raises MissingFact if it has none."""
        names = self._expressions.names_needed(source)
        self._compute(names)
        data = {name: self._values[name] for name in names if name in self._values}
        # The library cannot take a date as an untyped variable, so a definition that holds one
        # is written into the expression.
        for name in reversed(names):
            if name in self._with_dates:
                del data[name]
                source = (
                    f"cel.bind({name}, dyn({self._expressions.definitions[name]}\n), {source}\n)"
                )
        try:
            value = self._expressions.compile(source).eval(
                data=data, functions=self._lookups(_lookups_in(source))
            )
            plain = value.plain_value()
        except (BadExpression, RuntimeError, ValueError, OverflowError) as error:
            raise MissingFact(self._plain_error(str(error))) from None
        if value.type() == _Type.ERROR:
            raise MissingFact(self._plain_error(str(plain)))
        return plain

    def is_true(self, source: str) -> bool:
        """Evaluate a condition. Raises MissingFact if it has no value, or is not a boolean."""
        value = self.evaluate(source)
        if not isinstance(value, bool):
            raise MissingFact(
                f"the expression gave {str(value)[:60]!r}, which is not true or false"
            )
        return value

    def known_values(self) -> dict[str, Any]:
        """Return every variable and definition that has a value at this moment."""
        self._compute([*NAMES[self._moment.scope], *self._expressions.definitions])
        return dict(self._values)

    def _compute(self, names: Iterable[str]) -> None:
        """Store the value of each variable or definition, or the reason why it has none."""
        for name in names:
            if name in self._values or name in self._unknown:
                continue
            try:
                if name in self._expressions.definitions:
                    self._values[name] = self.evaluate(self._expressions.definitions[name])
                    if _holds_a_date(self._values[name]):
                        self._with_dates.add(name)
                elif name in NAMES[self._moment.scope]:
                    self._values[name] = self._moment.value(name)
            except MissingFact as unknown:
                self._unknown[name] = str(unknown)

    def _lookups(self, names: Collection[str]) -> list[cel.Function]:
        """Return the named lookup functions, bound to this moment."""
        return [
            cel.Function(name, parameters, False, partial(_LOOKUPS[name][0], self._moment))
            for name in names
            for parameters in _LOOKUP_PARAMETERS
        ]

    def _plain_error(self, error: str) -> str:
        """Reword an error of the CEL library for the user."""
        if (unbound := _UNBOUND.search(error)) and unbound[1] in self._unknown:
            return self._unknown[unbound[1]]
        error = _STATUS.sub("", error)
        error = error.replace("Key not found in map :", "there is no field")
        error = error.replace("No matching overloads found :", "a value has the wrong type in")
        error = error.replace("Applying SELECT to non-message type", "a value has no fields")
        return error[:300]


def matches(pattern: str, text: str) -> bool:
    """Return True if the regular expression occurs in the text, in upper or lower case.

    It uses RE2, which takes linear time. Raises MissingFact for a bad pattern.
    """
    value = _compiled_regex_search().eval(
        data={"pattern": safe_text(f"(?i){pattern}"), "text": text}
    )
    if value.type() == _Type.ERROR:
        raise MissingFact(_STATUS.sub("", str(value.plain_value())))
    return bool(value.plain_value())


def _compile_with_type_check(environment: cel.Env, source: str) -> cel.Expression:
    """Compile with CEL's type check, unless its only complaint is an int beside a double."""
    try:
        return environment.compile(source)
    except RuntimeError as error:
        complaints = [line for line in str(error).splitlines() if "ERROR: <input>" in line]
        if not complaints or not all(map(_MIXED_NUMBERS.search, complaints)):
            raise
    return environment.compile(source, disable_check=True)


def _holds_a_date(value: Any) -> bool:
    """Return True if the value is a date or a duration, or contains one at any depth."""
    if isinstance(value, dict):
        return any(map(_holds_a_date, value.values()))
    if isinstance(value, list):
        return any(map(_holds_a_date, value))
    return isinstance(value, datetime | timedelta)


@cache
def _compiled_regex_search() -> cel.Expression:
    """Return the CEL expression through which `matches` reaches RE2."""
    variables = {"text": _Type.STRING, "pattern": _Type.STRING}
    return cel.NewEnv(variables=variables).compile("text.matches(pattern)")


@cache
def _lookups_in(source: str) -> set[str]:
    """Return the names of the lookup functions that an expression uses."""
    return names_in(source) & _LOOKUPS.keys()


@cache
def _checking_environment(definitions: tuple[str, ...]) -> cel.Env:
    """Return the CEL environment that checks types, for a spec with these definitions."""
    variables = {name: _TYPES.get(name, _Type.DYN) for name in (*NAMES["call"], *definitions)}
    return cel.NewEnv(variables=variables, functions=_declarations(), extensions=_extensions())


@cache
def _running_environment() -> cel.Env:
    """Return the CEL environment that runs expressions, with arithmetic on mixed numbers.

    JSON does not tell 20 from 20.0, but CEL cannot add an int to a double. The library refuses to
    compile with extra operators, so they are added only here.
    """
    mixed = [[_Type.INT, _Type.DOUBLE], [_Type.DOUBLE, _Type.INT]]
    operators = [
        _declare(f"_{sign}_", _Type.DOUBLE, mixed, function)
        for sign, function in _OPERATORS.items()
    ]
    return cel.NewEnv(functions=[*_declarations(), *operators], extensions=_extensions())


def _extensions() -> list[Any]:
    """Return the optional parts of CEL's standard library that rules may use."""
    return [
        ext_bindings.ExtBindings(),
        ext_strings.ExtStrings(),
        ext_lists.ExtLists(),
        ext_math.ExtMath(),
        ext_optional.ExtOptional(),
    ]


def _declarations() -> list[cel.FunctionDecl]:
    """Declare the functions that failfirst adds to CEL."""
    number = [[kind] for kind in _NUMBERS]
    number_and_digits = [[kind, _Type.INT] for kind in _NUMBERS]
    return [
        # A lookup depends on the moment, so its code is given at each evaluation.
        *(_declare(name, kind, _LOOKUP_PARAMETERS) for name, (_, kind) in _LOOKUPS.items()),
        _declare("date", _Type.TIMESTAMP, [[_Type.STRING]], functions.date),
        _declare("days", _Type.DURATION, number, lambda count: timedelta(days=count)),
        _declare("hours", _Type.DURATION, number, lambda count: timedelta(hours=count)),
        _declare("sum", _Type.DYN, [[_Type.LIST]], functions.total),
        _declare("round", _Type.DYN, number_and_digits, lambda n, digits: round(float(n), digits)),
    ]


def _declare(
    name: str, returns: cel.Type, signatures: Iterable[list[cel.Type]], code: Any = None
) -> cel.FunctionDecl:
    """Declare a CEL function, with one overload for each list of parameter types."""
    overloads = [
        cel.Overload(f"{name}_{number}", returns, parameters, impl=code)
        for number, parameters in enumerate(signatures)
    ]
    return cel.FunctionDecl(name, overloads)


def _compile_error(error: str) -> BadExpression:
    """Turn the library's message for a failed compilation into a short one for the user."""
    first_line = _STATUS.sub("", error.partition("\n")[0])
    if undeclared := re.search(r"undeclared reference to '(\w+)", error):
        return BadExpression(f"`{undeclared[1]}` is not a known name", undeclared[1])
    cause = re.sub(r"^ERROR: <input>:\d+:(\d+): ", r"at column \1, ", first_line)
    cause = cause.replace("found no matching overload for", "the types do not fit:")
    return BadExpression(cause.partition(" expecting {")[0][:300])
