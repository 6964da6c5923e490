"""Helpers for Python code that was pasted into a bug report.

Such code may have prose right after it, Python 2's `print`, curly quotation marks or tabs. This
file finds where a statement ends, and repairs those slips.
"""

import ast
import keyword
import re
import tokenize
from collections.abc import Iterator, Sequence

from failfirst.languages.python.syntax import parse

MAX_STATEMENT_LINES = 400
# Brackets that nest more deeply than this are not taken for code.
_MAX_DEPTH = 40
_CONTINUATION_CLAUSE = re.compile(r"(else|elif|except|finally)\b.*:")
_SPANS_LINES = r"\"\"\"|'''|\\\n"
_TWO_WORDS = re.compile(r"(\w+),? +(\w+)")
_PRINT_STATEMENT = re.compile(r"(?m)^(\s*)print (?![(=])([^#\n]*[^#\s])")
_PLAIN_PUNCTUATION = str.maketrans("\u2018\u2019\u201c\u201d\u00a0", "''\"\" ", "\u200b")


def indent_of(line: str) -> int:
    return len(line) - len(line.lstrip(" \t"))


def statement_at(lines: Sequence[str], start: int) -> tuple[str, int] | None:
    """Return the source of the statement that begins at line `start`, and the index of the line
    after it. None if no Python statement begins there."""
    margin = indent_of(lines[start])
    words = _TWO_WORDS.match(lines[start], margin)
    if words and "," not in words[0] and not any(map(_is_keyword, words.groups())):
        return None
    window = lines[start : start + MAX_STATEMENT_LINES]
    spellings = [window]
    if not window[0].isascii():
        spellings.append([line.translate(_PLAIN_PUNCTUATION) for line in window])
    for attempt in spellings:
        dedented = [line[min(margin, indent_of(line)) :] for line in attempt]
        # Indented prose may follow the code, so try the last five ends, the longest first.
        ends = list(_possible_ends(dedented, attempt, margin))
        for end in reversed(ends[-5:]):
            if source := as_python("\n".join(dedented[:end])):
                return source, start + end
    return None


def as_python(source: str) -> str | None:
    """Return the source as valid top-level Python, or None if it is not that. Python 2's `print x`
    becomes `print(x)`, and tabs become spaces."""
    for attempt in (source, _PRINT_STATEMENT.sub(r"\1print(\2)", source)):
        if (module := parse(attempt)) and module.body and _is_valid_at_top_level(module):
            return _with_spaces(attempt.rstrip())
    return None


def indented(source: str, prefix: str) -> str:
    """Indent code without changing the strings in it that span lines."""
    inside = _string_lines(source)
    lines = enumerate(source.split("\n"), 1)
    return "\n".join(
        line if n in inside or not line.strip() else prefix + line for n, line in lines
    )


def trailing_comment(source: str, node: ast.stmt) -> tuple[str, str]:
    """Return the source up to the end of `node`, and the text of the comment that follows it on the
    same line."""
    lines = source.split("\n")[: node.end_lineno]
    last = lines[-1].encode()
    code, rest = last[: node.end_col_offset].decode(), last[node.end_col_offset :].decode()
    return "\n".join([*lines[:-1], code]), rest.strip(" \t;").lstrip("#").strip()


def _is_keyword(word: str) -> bool:
    """Return True for a keyword. Two words in a row are prose unless one of them is a keyword."""
    return keyword.iskeyword(word) or word in ("print", "match")


def _possible_ends(lines: Sequence[str], original: Sequence[str], margin: int) -> Iterator[int]:
    """Yield each line index at which the first statement could end, the shortest first.

    `lines` have had `margin` columns of indentation removed, and `original` have not.
    """
    position, expects_statement = 0, True
    while position < len(lines):
        line = lines[position]
        if not line.strip() or (position and line.lstrip().startswith("#")):
            position += 1
            continue
        in_body = indent_of(original[position]) > margin
        if not (expects_statement or in_body or _CONTINUATION_CLAUSE.match(line)):
            return
        length = _logical_length(lines, position)
        if length is None:
            return
        position, expects_statement = position + length, line.startswith("@")
        yield position


def _logical_length(lines: Sequence[str], start: int) -> int | None:
    """Return how many lines the logical line at `start` spans. None if it cannot be tokenized."""
    remaining_lines = (lines[n].lstrip() + "\n" for n in range(start, len(lines)))
    depth = 0
    try:
        for token in tokenize.generate_tokens(lambda: next(remaining_lines, "")):
            if token.type == tokenize.NEWLINE:
                return token.end[0]
            if token.type == tokenize.OP:
                depth += (token.string in "([{") - (token.string in ")]}")
            if not 0 <= depth <= _MAX_DEPTH or (token.type == tokenize.ERRORTOKEN):
                return None
    except (tokenize.TokenError, SyntaxError, ValueError):
        pass
    return None


def _is_valid_at_top_level(module: ast.Module) -> bool:
    """Return False for a fragment of a function or loop, such as `return x`, and for code that is
    nested too deeply to be walked by recursion."""
    pending: list[tuple[ast.AST, int, bool]] = [(module, 0, False)]
    while pending:
        node, depth, in_function = pending.pop()
        if depth > 3 * _MAX_DEPTH:
            return False
        if not in_function and isinstance(node, ast.Return | ast.Yield | ast.YieldFrom):
            return False
        in_function |= isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda)
        pending += ((child, depth + 1, in_function) for child in ast.iter_child_nodes(node))
    return not isinstance(module.body[0], ast.Break | ast.Continue | ast.Nonlocal | ast.Global)


def _string_lines(source: str) -> set[int]:
    """Return the numbers, from 1, of the lines that begin inside a multi-line string."""
    if not re.search(_SPANS_LINES, source):
        return set()
    module = parse(source)
    strings = (
        n for n in ast.walk(module or ast.Pass()) if isinstance(n, ast.Constant | ast.JoinedStr)
    )
    lines = source.split("\n")
    return {
        number
        for node in strings
        if re.search(_SPANS_LINES, "\n".join(lines[node.lineno - 1 : node.end_lineno]))
        for number in range(node.lineno + 1, (node.end_lineno or 0) + 1)
    }


def _with_spaces(source: str) -> str:
    """Turn indenting tabs into spaces and strip line ends, except inside multi-line strings."""
    inside = _string_lines(source)
    return "\n".join(
        line if n in inside else line[: indent_of(line)].expandtabs(4) + line.strip()
        for n, line in enumerate(source.split("\n"), 1)
    )
