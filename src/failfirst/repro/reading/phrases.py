"""Finding the value or the exceptions that one clause of a bug report mentions.

For "it should return `[1, 2]`", the value is `[1, 2]`. In a clause, each piece of inline code has
been replaced by a numbered placeholder (see `markup.py`), and the `spans` argument holds
the code by number.

A clause's *stance* says whether the reporter wants its result (EXPECTED) or saw it (ACTUAL).
"""

import ast
import re
from collections.abc import Iterator, Sequence

from failfirst.languages.python.syntax import parse
from failfirst.repro.reading.markup import SPAN_END, SPAN_START
from failfirst.repro.reading.stance import FOREIGN_EXPECTED, Clause, Stance
from failfirst.repro.reading.tracebacks import EXCEPTION_NAME

SPAN = re.compile(rf"{SPAN_START}(\d+){SPAN_END}")
_VALUES_IN_WORDS = {
    "zero": "0",
    "one": "1",
    "two": "2",
    "true": "True",
    "false": "False",
    "an empty list": "[]",
    "an empty string": "''",
    "an empty dict": "{}",
}
_VALUE_TOKEN = re.compile(
    rf"{SPAN.pattern}|\"[^\"]*\"|'[^']*'|-?\d+(\.\d+)?(e-?\d+)?(?!\w|\.\d)"
    rf"|(?i:{'|'.join(_VALUES_IN_WORDS)})\b|None\b"
)
_RESULT = r"(?:result|output|value|behaviou?r)s?"
_INTRODUCES_A_VALUE = re.compile(
    r"(?i)(?:\b(?:return(?:s|ed)?|gives?|gave|print(?:s|ed)?|produce[sd]?|yield(?:s|ed)?|gets?|got"
    r"|results? in|expect(?:s|ed|ing)?|actual|see|(?P<copula>be|is|was)|instead of|rather than|not"
    rf"|{_RESULT})\b|=>|->)(?:\s+of)?[:=]?\s*"
)
# What "be" must follow: "its length should be 3" says nothing of the result itself.
_IS_A_RESULT = re.compile(
    rf"(?i)(\b({_RESULT}|it|this|that|which|expected)|{SPAN_END}|^\W*(but|and)?)"
    r"( ?\b(should|must|is|expected|to|\w+ly))*\s*$"
)
_IS_ABOUT_SOURCE_CODE = re.compile(
    r"(?i)\b(line|code|fix|check|condition|implementation|default|docs?\w*|name)\b"
)
# What may follow a value. In "should be 3 times faster", 3 is not the result.
_MAY_FOLLOW_A_VALUE = re.compile(
    r"(?i)\s*($|[.,;:!?)]($|\s)|\(|(here|instead|as|since|for|in|with|and the|which)\b)"
)
_EXCEPTION = re.compile(rf"(?<![A-Za-z0-9_])(?P<name>{EXCEPTION_NAME})(?![A-Za-z0-9_])", re.ASCII)
_RAISED = re.compile(
    r"\b(?:rais(?:e|es|ed|ing)|throw(?:s|n|ing)?) (?:an? |the )?(?:[\w.]+\.)?"
    r"(?P<name>[A-Z][a-z]+[A-Z]\w*)"
)
_WITH_MESSAGE = re.compile(r"(?:[\w.]+\.)?(?P<name>[A-Z][a-z]+[A-Z]\w*): (?P<message>.+)")
_ASKS_TO_REMOVE_THE_ERROR = re.compile(
    r"(?i)\b(catch|caught|handl|fix|avoid|prevent|suppress|ignor|swallow|go away)"
)


def with_code_restored(text: str, spans: Sequence[str]) -> str:
    """Return the text with its inline code put back in place of the placeholders."""
    return SPAN.sub(lambda mark: spans[int(mark[1])], text)


def as_expression(text: str) -> ast.expr | None:
    """Parse the text as one Python expression. None if it is not one."""
    module = parse(text.strip()) if len(text) < 2000 else None
    if module and len(module.body) == 1 and isinstance(module.body[0], ast.Expr):
        return module.body[0].value
    return None


def looks_like_a_value(text: str) -> bool:
    """Return True if the text reads as a Python value. Words that happen to parse, such as
    `nothing`, `not a crash` or `well-formed`, do not count."""
    if re.fullmatch(r"<\w.*>|True|False|None", text):
        return True
    expression = as_expression(text)
    if expression is None or re.search(
        r"[A-Za-z]{2} \(|^\W*[A-Za-z]{3,}[-/][A-Za-z]{3,}\W*$", text
    ):
        return False
    uses_word_operators = any(
        isinstance(n, ast.BoolOp | ast.IfExp | ast.Not | ast.In | ast.Is)
        for n in ast.walk(expression)
    )
    return not uses_word_operators and re.search(r"[\d(\[{'\"*+/]", text) is not None


def announces_a_value(clause: str) -> bool:
    """Return True if the clause introduces a result on the next lines, as "Expected output:"
    does."""
    bare = clause.strip(" \t#*_:\uff1a.").removesuffix(" the following").removesuffix(" this")
    matches = _INTRODUCES_A_VALUE.finditer(bare)
    final_verb = next((match for match in matches if match.end() == len(bare)), None)
    if final_verb and final_verb["copula"]:  # "is", "was" or "be"
        return _is_about_a_result(bare[: final_verb.start()])
    if final_verb:
        return True
    # Otherwise it must be a short label: "Expected", "Actual", or one in another language.
    if len(bare.split()) > 5 or SPAN.search(bare):
        return False
    return bool(re.search(r"(?i)expected|actual|[^\0-\x7f]", bare) or FOREIGN_EXPECTED.search(bare))


def value_in(clause: Clause, spans: Sequence[str]) -> tuple[str, int] | None:
    """Return the value that the clause gives as a result, and where in the clause it begins."""
    text = clause.text
    if FOREIGN_EXPECTED.search(text) or (clause.stance is Stance.ACTUAL and not text.isascii()):
        if found := _value_in_another_language(text, spans):
            return found
    for verb in _INTRODUCES_A_VALUE.finditer(text):
        if verb["copula"] and not _is_about_a_result(text[: verb.start()]):
            continue
        if value := _leading_value(text[verb.end() :], spans):
            return value, verb.end()
    value = _leading_value(text, spans)
    if not value or re.search(r"\w\(|=", value):
        return None
    # Beginning with a value is not asking for it: "`[1]` should be accepted".
    is_alone = with_code_restored(text, spans).strip(" .") == value
    return (value, 0) if is_alone or not clause.stance.is_wanted else None


def exceptions_in(clause: Clause, spans: Sequence[str]) -> Iterator[tuple[str, str, Stance]]:
    """Yield the name, the message (or "") and the stance of each exception that the clause
    mentions."""
    text, stance = with_code_restored(clause.text, spans), clause.stance
    if stance is Stance.EXPECTED and _ASKS_TO_REMOVE_THE_ERROR.search(text):
        stance = Stance.ACTUAL
    quoted = (_WITH_MESSAGE.fullmatch(spans[int(n)]) for n in SPAN.findall(clause.text))
    messages = {match["name"]: match["message"] for match in quoted if match}
    names = [match["name"] for pattern in (_EXCEPTION, _RAISED) for match in pattern.finditer(text)]
    for name in dict.fromkeys([*messages, *names]):
        if name not in ("Error", "Exception", "Warning"):
            yield name, messages.get(name) or text.partition(f"{name}: ")[2].strip('"'), stance


def _is_about_a_result(subject: str) -> bool:
    """Return True if the words before "is" or "be" refer to a result, and not to source code."""
    return bool(_IS_A_RESULT.search(subject[-200:])) and not _IS_ABOUT_SOURCE_CODE.search(subject)


def _leading_value(text: str, spans: Sequence[str]) -> str | None:
    """Return the value that the text begins with, unless the words after it qualify it."""
    rest = text.strip().rstrip(".!?;").strip()
    rest = rest[:-1] if rest.count(")") > rest.count("(") else rest
    is_bracketed = rest[:1] + rest[-1:] in ("()", "[]", "{}") and "," in rest
    if not SPAN.search(rest) and (looks_like_a_value(rest) or is_bracketed):
        return rest
    token = _VALUE_TOKEN.match(text)
    if token is None or not _MAY_FOLLOW_A_VALUE.match(text[token.end() :]):
        return None
    if token[1]:
        return spans[int(token[1])]
    return _VALUES_IN_WORDS.get(token[0].lower(), token[0])


def _value_in_another_language(text: str, spans: Sequence[str]) -> tuple[str, int] | None:
    """Like `value_in`, for a clause that is not English. Word order varies between languages, so a
    value is taken only if it follows a label or is the clause's only one."""
    label, _, rest = text.replace("\uff1a", ":").partition(":")
    if (only := SPAN.fullmatch(rest.strip(" ."))) and len(label.split()) <= 2:
        return spans[int(only[1])], len(label)
    if looks_like_a_value(rest.strip(" .")):
        return rest.strip(" ."), len(label)
    placeholders = [
        m
        for m in SPAN.finditer(text)
        if not isinstance(as_expression(spans[int(m[1])]), ast.Call | ast.Name | ast.Attribute)
    ]
    placeholders = [mark for mark in placeholders if looks_like_a_value(spans[int(mark[1])])]
    if len(placeholders) == 1:
        return spans[int(placeholders[0][1])], len(text)
    if SPAN.search(text) or not (cue := FOREIGN_EXPECTED.search(text)):
        return None
    numbers = re.findall(
        r"(?<![A-Za-z\d.])(?:-?\d+(?:\.\d+)?|True|False|None)(?![A-Za-z\d])", text[cue.end() :]
    )
    return (numbers[0], len(text)) if len(numbers) == 1 and len(text) < 40 else None
