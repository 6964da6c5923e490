"""Turning the value that a bug report expects into an assertion that a correct fix will pass.

Reporters round numbers, abbreviate, and mix up `str` and `repr`. So the stated value is checked
against what the statement really gave, to choose between comparing values and comparing text. If no
comparison is safe, the functions here return None.

The `claim` is the passage of the report that gives the expected value. It is `verbatim` if that
value is pasted output, and not part of a sentence. `observed` is what the statement did when it was
run, and a statement's `subject` is the expression that gives its result.
"""

import ast
import difflib
import re
from dataclasses import dataclass

from failfirst.repro.reading.claims import ValueClaim
from failfirst.repro.reading.phrases import as_expression, looks_like_a_value
from failfirst.repro.reading.pieces import ReportStatement
from failfirst.repro.transcribe.claim_matching import displays, same_text, unquoted
from failfirst.repro.transcribe.trial import ShownValue, StatementResult

_NUMBERS = {"int", "float", "complex", "Decimal", "Fraction"}
_ABBREVIATED = re.compile(r"\.\.\.|\u2026|0x[0-9a-f]{6}|<snip>|\betc\b")


@dataclass(frozen=True)
class EqualityCheck:
    """Two Python expressions, as source, that must be equal once the bug is fixed."""

    actual: str
    expected: str

    def assertion(self, *, class_style: bool) -> str:
        """Return the assertion's source: `self.assert...` if `class_style`, or else `assert`."""
        actual, expected = self.actual, self.expected
        if class_style:
            special = {"None": "IsNone", "True": "True"}.get(expected)
            call = f"self.assert{special or 'Equal'}"
            arguments = [actual] if special else [actual, expected]
            line = f"{call}({', '.join(arguments)})"
            if len(line) <= 80:
                return line
            return f"{call}(\n" + "".join(f"    {argument},\n" for argument in arguments) + ")"
        if expected == "True":
            return f"assert {actual}"
        operator = "is" if expected == "None" else "=="
        line = f"assert {_operand(actual)} {operator} {_operand(expected)}"
        if len(line) <= 84:
            return line
        return f"assert {_operand(actual)} {operator} (\n    {expected}\n)"


def to_evaluate(claim: ValueClaim) -> str | None:
    """Return the claimed value as Python source. None if it is abbreviated, or if evaluating it
    would change its meaning: a reporter who writes `1/2` does not mean 0.5."""
    expression = as_expression(claim.text)
    if expression is None or (_ABBREVIATED.search(claim.text) and not _is_string(expression)):
        return None
    for node in ast.walk(expression):
        divides = isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div | ast.BitXor)
        if divides and not any(isinstance(n, ast.Name) for n in ast.walk(node)):
            return None
        if isinstance(node, ast.Compare | ast.NamedExpr | ast.Lambda | ast.Await | ast.Yield):
            return None
    return (
        claim.text.strip()
        if "\n" not in claim.text and "#" not in claim.text
        else ast.unparse(expression)
    )


def compare(
    statement: ReportStatement,
    claim: ValueClaim,
    observed: StatementResult,
    actual_text: str | None,
) -> EqualityCheck | None:
    """Return the comparison between a statement's result and the value claimed for it.
    `actual_text` is the wrong value as the report gives it, if the run here gave the same."""
    assert statement.subject is not None
    subject, value, expected = (
        statement.segment(statement.subject),
        observed.value,
        observed.expected,
    )
    has_own_dots = value is not None and "..." in value.shown.get("str", "") and value.type == "str"
    if (_ABBREVIATED.search(claim.text) and not has_own_dots) or same_text(claim.text, subject):
        return None
    source = to_evaluate(claim)
    if value is None or value.broken:
        return _after_a_crash(statement, claim, subject, expected)
    if value.type == "str" and value.package == "builtins":
        return _compare_strings(statement, claim, subject, observed, actual_text)
    if (
        source
        and expected
        and expected.comparable
        and expected.equal is False
        and _have_compatible_types(value, expected)
    ):
        if _is_what_was_written(expected, claim) or not claim.verbatim:
            return _compare_values(subject, source, expected, value)
    # The values cannot be compared, so compare text. The report's own wrong output tells whether
    # the reporter was looking at `str` or at `repr`.
    if actual_text is None:
        return None
    str_or_repr = _choose_str_or_repr(statement, displays(observed, actual_text))
    text = claim.text if claim.verbatim else unquoted(claim.text)
    # How the project spaces and orders its output cannot be told from a sentence.
    is_exact = claim.verbatim or (
        expected
        and _is_what_was_written(expected, claim)
        and _have_compatible_types(value, expected)
    )
    is_like_observed = expected is None and _similarity(text, value.shown[str_or_repr]) >= 0.6
    if (is_exact or is_like_observed or text != claim.text) and _resembles_output(
        text, value.shown[str_or_repr]
    ):
        return EqualityCheck(f"{str_or_repr}({subject})", _literal(text))
    return None


def _after_a_crash(
    statement: ReportStatement, claim: ValueClaim, subject: str, expected: ShownValue | None
) -> EqualityCheck | None:
    """Return the comparison for a statement that crashed, and so has no value to go by."""
    source = to_evaluate(claim)
    if statement.printed is not None and claim.verbatim:
        is_output = looks_like_a_value(claim.text) or len(claim.text.split()) == 1
        return EqualityCheck(f"str({subject})", _literal(claim.text)) if is_output else None
    if source and expected and expected.type not in ("type", "function", "module"):
        if _is_what_was_written(expected, claim) and expected.comparable:
            return _compare_values(subject, source, expected, None)
    if claim.verbatim and statement.prompted and looks_like_a_value(claim.text):
        return EqualityCheck(f"repr({subject})", _literal(claim.text))
    return None


def _compare_strings(
    statement: ReportStatement,
    claim: ValueClaim,
    subject: str,
    observed: StatementResult,
    actual: str | None,
) -> EqualityCheck | None:
    """Return the comparison for a statement whose result is a string."""
    assert observed.value is not None
    observed_text, expected = observed.value.shown["str"], observed.expected
    is_shown_unquoted = actual is not None and same_text(actual, observed_text)
    if claim.verbatim and (is_shown_unquoted or (actual is None and statement.printed is not None)):
        text = claim.text
    elif expected is not None and expected.type == "str":
        text = expected.shown["str"]
    elif is_shown_unquoted:
        text = claim.text
    elif expected is not None and expected.type == "NoneType":
        return EqualityCheck(subject, "None")
    else:
        return None
    if text == observed_text or not _resembles_output(text, observed_text):
        return None
    # Typed from memory, without the spaces that the project prints: no fix would match it.
    if (
        not claim.verbatim
        and ", " in observed_text
        and re.search(r",\S", text)
        and ", " not in text
    ):
        if not same_text(text.replace(",", ", "), observed_text):
            return None
    # A report cannot show whether a printed text ends in a line break.
    is_trimmed = observed_text.endswith("\n") and not text.endswith("\n") and is_shown_unquoted
    return EqualityCheck(f"{_operand(subject)}.rstrip()" if is_trimmed else subject, _literal(text))


def _compare_values(
    subject: str, source: str, expected: ShownValue, value: ShownValue | None
) -> EqualityCheck:
    """Compare `subject` with the expected `source`. A number is rounded to the digits that the
    reporter gave, unless rounding would hide the bug."""
    decimals = len(source.partition(".")[2])
    is_float = (value or expected).type == "float"
    is_number = value is None or value.type in ("int", "float")
    if (
        is_number
        and re.fullmatch(r"-?\d{1,12}(\.\d{1,9})?", source)
        and (is_float or decimals >= 2)
    ):
        places = decimals if decimals >= 2 else 7
        if value is None or round(float(value.shown["repr"][:300]), places) != float(source):
            return EqualityCheck(f"round({subject}, {places})", source)
    return EqualityCheck(subject, source)


def compare_output(
    claim: ValueClaim, observed: StatementResult, actual_text: str | None
) -> EqualityCheck | None:
    """Return the comparison for a statement that prints. The test captures that in `output`."""
    text = claim.text.strip() if claim.verbatim else unquoted(claim.text)
    observed_text = observed.value.shown["str"] if observed.value else ""
    is_whole = claim.verbatim or "\n" not in observed_text
    if actual_text is None or not is_whole or _ABBREVIATED.search(text):
        return None
    is_number = all(re.fullmatch(r"-?[\d.]+", each) for each in (text, observed_text))
    if is_number or _similarity(text, observed_text) >= 0.6:
        return EqualityCheck("output.getvalue().strip()", _literal(text))
    return None


def _is_string(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def _similarity(one: str, other: str) -> float:
    """Return how alike two texts are, from 0 to 1."""
    return difflib.SequenceMatcher(None, one[:2000], other[:2000]).ratio()


def _have_compatible_types(value: ShownValue, expected: ShownValue) -> bool:
    """Return True if a fix could plausibly turn a value of the one type into the other."""
    kinds = {value.type, expected.type}
    if len(kinds) == 1 or kinds <= _NUMBERS or "NoneType" in kinds:
        return True
    if value.package == "builtins":
        return value.type == "bool" and expected.package != "builtins"
    is_scalar = expected.type in (*_NUMBERS, "bool")
    return value.package == expected.package or (is_scalar and "\n" not in value.shown["repr"])


def _is_what_was_written(expected: ShownValue, claim: ValueClaim) -> bool:
    """Return True if the evaluated value prints as the claim's text, apart from order and
    spacing."""

    def letters(text: str) -> list[str]:
        return sorted(re.sub(r"[\s,]", "", text).replace('"', "'"))

    return any(letters(shown) == letters(claim.text) for shown in expected.shown.values())


def _resembles_output(text: str, observed_text: str) -> bool:
    """Return True if the text reads as output, and not as a description such as "no error"."""
    is_wordy = re.search(r"^[^\W\d]+ [^\W\d]+\.?$|([^\W\d]+,? ){2}[^\W\d]+", text) is not None
    return _similarity(text, observed_text) >= 0.4 or (not is_wordy and "\n" not in text)


def _choose_str_or_repr(statement: ReportStatement, matching: list[str]) -> str:
    """Choose among `matching`, preferring "str" for a printed value and "repr" for any other."""
    usual = "str" if statement.printed is not None else "repr"
    return usual if usual in matching else matching[0]


def _literal(text: str) -> str:
    """Return the text as a string literal, in double quotation marks if possible."""
    return f'"{repr(text)[1:-1]}"' if not {'"', "'"} & set(text) else repr(text)


def _operand(source: str) -> str:
    """Put an expression in brackets if it needs them beside `==`."""
    needs_brackets = ast.Compare | ast.BoolOp | ast.IfExp | ast.Lambda | ast.NamedExpr | ast.Await
    node = as_expression(source)
    is_bare_tuple = isinstance(node, ast.Tuple) and not source.startswith("(")
    return (
        f"({source})"
        if isinstance(node, needs_brackets) or is_bare_tuple or source.startswith("not ")
        else source
    )
