"""Turning a stated value into a comparison that a right fix will pass."""

import ast
import difflib
import re
from dataclasses import dataclass

from failfirst.repro.reading.claims import ValueClaim
from failfirst.repro.reading.phrases import as_expression, looks_like_a_value
from failfirst.repro.reading.pieces import Statement
from failfirst.repro.transcribe.binding import displays, same_text, unquoted
from failfirst.repro.transcribe.trial import Observation, ShownValue

_NUMBERS = {"int", "float", "complex", "Decimal", "Fraction"}
_ABBREVIATED = re.compile(r"\.\.\.|\u2026|0x[0-9a-f]{6}|<snip>|\betc\b")


@dataclass(frozen=True)
class Comparison:
    actual: str
    expected: str

    def assertion(self, *, class_style: bool) -> str:
        actual, expected = self.actual, self.expected
        if class_style:
            special = {"None": "IsNone", "True": "True"}.get(expected)
            call = f"self.assert{special or 'Equal'}"
            arguments = [actual] if special else [actual, expected]
            line = f"{call}({', '.join(arguments)})"
            return (
                line
                if len(line) <= 80
                else f"{call}(\n" + "".join(f"    {a},\n" for a in arguments) + ")"
            )
        if expected == "True":
            return f"assert {actual}"
        operator = "is" if expected == "None" else "=="
        line = f"assert {_operand(actual)} {operator} {_operand(expected)}"
        if len(line) <= 84:
            return line
        return f"assert {_operand(actual)} {operator} (\n    {expected}\n)"


def to_evaluate(claim: ValueClaim) -> str | None:
    """The stated value as Python, unless Python would read it differently from a person:
    `1/2` is not 0.5 and `1 < 2` is not True."""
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
    statement: Statement, claim: ValueClaim, seen: Observation, actual_text: str | None
) -> Comparison | None:
    """`actual_text` is the report's own account of the wrong value, if it agrees with ours."""
    assert statement.subject is not None
    subject, value, expected = statement.segment(statement.subject), seen.value, seen.expected
    has_own_dots = value is not None and "..." in value.shown.get("str", "") and value.type == "str"
    if (_ABBREVIATED.search(claim.text) and not has_own_dots) or same_text(claim.text, subject):
        return None
    source = to_evaluate(claim)
    if value is None or value.broken:
        return _after_a_crash(statement, claim, subject, expected)
    if value.type == "str" and value.package == "builtins":
        return _of_strings(statement, claim, subject, seen, actual_text)
    if (
        source
        and expected
        and expected.comparable
        and expected.equal is False
        and _are_alike(value, expected)
    ):
        if _is_what_was_written(expected, claim) or not claim.verbatim:
            return _of_values(subject, source, expected, value)
    if actual_text is None:
        return None
    how = _display(statement, displays(seen, actual_text))
    text = claim.text if claim.verbatim else unquoted(claim.text)
    # How the project spaces and orders its output cannot be told from a sentence.
    is_exact = claim.verbatim or (
        expected and _is_what_was_written(expected, claim) and _are_alike(value, expected)
    )
    is_like_ours = expected is None and _similarity(text, value.shown[how]) >= 0.6
    if (is_exact or is_like_ours or text != claim.text) and _resembles_output(
        text, value.shown[how]
    ):
        return Comparison(f"{how}({subject})", _literal(text))
    return None


def _after_a_crash(
    statement: Statement, claim: ValueClaim, subject: str, expected: ShownValue | None
) -> Comparison | None:
    source = to_evaluate(claim)
    if statement.printed is not None and claim.verbatim:
        is_output = looks_like_a_value(claim.text) or len(claim.text.split()) == 1
        return Comparison(f"str({subject})", _literal(claim.text)) if is_output else None
    if source and expected and expected.type not in ("type", "function", "module"):
        if _is_what_was_written(expected, claim) and expected.comparable:
            return _of_values(subject, source, expected, None)
    if claim.verbatim and statement.prompted and looks_like_a_value(claim.text):
        return Comparison(f"repr({subject})", _literal(claim.text))
    return None


def _of_strings(
    statement: Statement, claim: ValueClaim, subject: str, seen: Observation, actual: str | None
) -> Comparison | None:
    assert seen.value is not None
    ours, expected = seen.value.shown["str"], seen.expected
    is_bare = actual is not None and same_text(actual, ours)
    if claim.verbatim and (is_bare or (actual is None and statement.printed is not None)):
        text = claim.text
    elif expected is not None and expected.type == "str":
        text = expected.shown["str"]
    elif is_bare:
        text = claim.text
    elif expected is not None and expected.type == "NoneType":
        return Comparison(subject, "None")
    else:
        return None
    if text == ours or not _resembles_output(text, ours):
        return None
    # Typed from memory, without the spaces that the project prints: no fix would match it.
    if not claim.verbatim and ", " in ours and re.search(r",\S", text) and ", " not in text:
        if not same_text(text.replace(",", ", "), ours):
            return None
    # A report cannot show whether a printed text ends in a line break.
    is_trimmed = ours.endswith("\n") and not text.endswith("\n") and is_bare
    return Comparison(f"{_operand(subject)}.rstrip()" if is_trimmed else subject, _literal(text))


def _of_values(
    subject: str, source: str, expected: ShownValue, value: ShownValue | None
) -> Comparison:
    """People round, and floats are inexact. Allow for both, unless the last digits are the bug."""
    given = len(source.partition(".")[2])
    is_float = (value or expected).type == "float"
    is_number = value is None or value.type in ("int", "float")
    if is_number and re.fullmatch(r"-?\d{1,12}(\.\d{1,9})?", source) and (is_float or given >= 2):
        places = given if given >= 2 else 7
        if value is None or round(float(value.shown["repr"][:300]), places) != float(source):
            return Comparison(f"round({subject}, {places})", source)
    return Comparison(subject, source)


def compare_output(
    claim: ValueClaim, seen: Observation, actual_text: str | None
) -> Comparison | None:
    """For a statement that prints. The test keeps what it prints in `output`."""
    text = claim.text.strip() if claim.verbatim else unquoted(claim.text)
    ours = seen.value.shown["str"] if seen.value else ""
    is_whole = claim.verbatim or "\n" not in ours
    if actual_text is None or not is_whole or _ABBREVIATED.search(text):
        return None
    is_number = all(re.fullmatch(r"-?[\d.]+", each) for each in (text, ours))
    if is_number or _similarity(text, ours) >= 0.6:
        return Comparison("output.getvalue().strip()", _literal(text))
    return None


def _is_string(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def _similarity(one: str, other: str) -> float:
    return difflib.SequenceMatcher(None, one[:2000], other[:2000]).ratio()


def _are_alike(value: ShownValue, expected: ShownValue) -> bool:
    kinds = {value.type, expected.type}
    if len(kinds) == 1 or kinds <= _NUMBERS or "NoneType" in kinds:
        return True
    if value.package == "builtins":
        return value.type == "bool" and expected.package != "builtins"
    is_scalar = expected.type in (*_NUMBERS, "bool")
    return value.package == expected.package or (is_scalar and "\n" not in value.shown["repr"])


def _is_what_was_written(expected: ShownValue, claim: ValueClaim) -> bool:
    """Evaluating the text gave a thing that shows as that text, order and spacing apart."""

    def letters(text: str) -> list[str]:
        return sorted(re.sub(r"[\s,]", "", text).replace('"', "'"))

    return any(letters(shown) == letters(claim.text) for shown in expected.shown.values())


def _resembles_output(text: str, ours: str) -> bool:
    """As opposed to a description of it, such as "no error"."""
    is_wordy = re.search(r"^[^\W\d]+ [^\W\d]+\.?$|([^\W\d]+,? ){2}[^\W\d]+", text) is not None
    return _similarity(text, ours) >= 0.4 or (not is_wordy and "\n" not in text)


def _display(statement: Statement, matching: list[str]) -> str:
    usual = "str" if statement.printed is not None else "repr"
    return usual if usual in matching else matching[0]


def _literal(text: str) -> str:
    return f'"{repr(text)[1:-1]}"' if not {'"', "'"} & set(text) else repr(text)


def _operand(source: str) -> str:
    loose = ast.Compare | ast.BoolOp | ast.IfExp | ast.Lambda | ast.NamedExpr | ast.Await
    node = as_expression(source)
    is_bare_tuple = isinstance(node, ast.Tuple) and not source.startswith("(")
    return (
        f"({source})"
        if isinstance(node, loose) or is_bare_tuple or source.startswith("not ")
        else source
    )
