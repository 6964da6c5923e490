"""Finds the variables, tools and patterns that a rule's expression mentions.

Lint uses them to catch misspelt names, and the checker to show the values behind a violation.
Expressions are in CEL, whose library gives no syntax tree, so this uses regular expressions. A
lookup is a call of `result_of`, `results_of` or `called`.
"""

import re
from collections.abc import Iterator

_STRING = (
    r"""(?<!\w)[rR](?:'''.*?'''|\"\"\".*?\"\"\"|'[^']*'|"[^"]*")"""
    r"""|'''.*?'''|\"\"\".*?\"\"\"|'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
)
_STRING_OR_COMMENT = re.compile(rf"{_STRING}|//[^\n]*", re.DOTALL)
_NAME = re.compile(r"(?<![\w.?])[A-Za-z_]\w*")
_LOOP_VARIABLE = re.compile(
    r"\.(?:all|exists|exists_one|map|filter|sortBy|optMap|optFlatMap)\(\s*(\w+)\s*,"
)
_FIELD = re.compile(r"\.[A-Za-z_]\w*\b(?!\s*\()")
_MASKED_STRING = re.compile("'+")
# These patterns run on the result of `_masked`, where a string is a run of quote marks: `'+`.
_TOOL_NAMES = re.compile(
    r"\b(?:result_of|results_of|called)\(\s*('+|\[[^\]]*\])"
    r"|\btool\s*(?:[=!]=|in)\s*('+|\[[^\]]*\])"
)
_LOOKUP = re.compile(r"\b(?:result_of|results_of|called)\(\s*('+)\s*,\s*\{([^{}]*)\}")
_ASKS_FOR_ARGUMENT = re.compile(r"\bhas\(\s*args\b|\bargs\.\?|\bin\s+args\b(?!\.)")
_KEY = re.compile(r"[{,]\s*('+)\s*:")


def names_in(source: str) -> set[str]:
    """Return the variables and functions that an expression names, less its loop variables."""
    masked = _masked(source)
    return set(_NAME.findall(masked)) - set(_LOOP_VARIABLE.findall(masked))


def arguments_in(source: str) -> list[str]:
    """Return each NAME of `args.NAME`."""
    return re.findall(r"(?<![\w.])args\.\??([A-Za-z_]\w*)\b(?!\s*\()", _masked(source))


def chooses_by_call(source: str) -> bool:
    """Return True if an expression asks which tool was called, or whether it has an argument."""
    return "tool" in names_in(source) or _ASKS_FOR_ARGUMENT.search(_masked(source)) is not None


def tools_in(source: str) -> Iterator[str]:
    """Yield the tools that are named in lookups, or compared with `tool`."""
    masked = _masked(source)
    for match in _TOOL_NAMES.finditer(masked):
        for string in _MASKED_STRING.finditer(masked, *match.span(match.lastindex or 0)):
            yield source[string.start() + 1 : string.end() - 1]


def lookup_keys_in(source: str) -> Iterator[tuple[str, str]]:
    """Yield the tool and each key of lookups such as `result_of('get_order', {'id': 7})`."""
    masked = _masked(source)
    for match in _LOOKUP.finditer(masked):
        tool = source[match.start(1) + 1 : match.end(1) - 1]
        for key in _KEY.finditer(masked, match.start(2) - 1, match.end(2)):
            yield tool, source[key.start(1) + 1 : key.end(1) - 1]


def patterns_in(source: str) -> Iterator[str]:
    """Yield the string literal, with its quotes, of each `.matches('...')`."""
    for match in re.finditer(r"\.matches\(\s*('+)\s*\)", _masked(source)):
        yield source[match.start(1) : match.end(1)]


def may_divide_integers(source: str) -> bool:
    """Return True if a divisor is not plainly a decimal number. In CEL, 7 / 2 is 3."""
    return re.search(r"/(?!\s*(?:\d*\.\d|double\())", _masked(source)) is not None


def terms_in(source: str) -> list[str]:
    """Return the parts whose values explain an outcome, such as `order.total` or `size(x)`."""
    masked = _masked(source)
    terms = []
    for name in _NAME.finditer(masked):
        end = _end_of_term(masked, name.end())
        term = masked[name.start() : end]
        is_constant = not _NAME.search(term, len(name[0])) and term.endswith(")")
        is_lookup = name[0] in ("result_of", "results_of", "called")
        if name[0] not in ("true", "false", "null", "in") and (is_lookup or not is_constant):
            terms.append(" ".join(source[name.start() : end].split()))
    return list(dict.fromkeys(terms))


def _masked(source: str) -> str:
    """Return the source with comments blanked out, and each string filled with quote marks.

    Patterns then cannot match inside a string, and every character keeps its position.
    """

    def mask(match: re.Match[str]) -> str:
        return (" " if match[0].startswith("//") else "'") * len(match[0])

    return _STRING_OR_COMMENT.sub(mask, source)


def _end_of_term(masked: str, position: int) -> int:
    """Return the index after the brackets and `.field`s that follow a name ending at `position`."""
    depth = 0
    while position < len(masked):
        if masked[position] in "([":
            depth += 1
        elif depth and masked[position] in ")]":
            depth -= 1
        elif not depth:
            field = _FIELD.match(masked, position)
            if field is None:
                break
            position = field.end() - 1
        position += 1
    return position
