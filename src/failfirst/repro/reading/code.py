"""Finding where a Python statement ends among lines that may be anything."""

import ast
import keyword
import re
import tokenize
from collections.abc import Iterator, Sequence

from failfirst.languages.python.syntax import parse

MAX_STATEMENT_LINES = 400
_MAX_DEPTH = 40
_CONTINUES = re.compile(r"(else|elif|except|finally)\b.*:")
_SPANS_LINES = r"\"\"\"|'''|\\\n"
_TWO_WORDS = re.compile(r"(\w+),? +(\w+)")
_PRINT_STATEMENT = re.compile(r"(?m)^(\s*)print (?![(=])([^#\n]*[^#\s])")
_TYPED_IN_A_WORD_PROCESSOR = str.maketrans("\u2018\u2019\u201c\u201d\u00a0", "''\"\" ", "\u200b")


def indent_of(line: str) -> int:
    return len(line) - len(line.lstrip(" \t"))


def statement_at(lines: Sequence[str], start: int) -> tuple[str, int] | None:
    """The source of the statement that begins at this line, and the line after it."""
    margin = indent_of(lines[start])
    words = _TWO_WORDS.match(lines[start], margin)
    if words and "," not in words[0] and not any(map(_may_join_words, words.groups())):
        return None
    window = lines[start : start + MAX_STATEMENT_LINES]
    readings = [window]
    if not window[0].isascii():
        readings.append([line.translate(_TYPED_IN_A_WORD_PROCESSOR) for line in window])
    for attempt in readings:
        dedented = [line[min(margin, indent_of(line)) :] for line in attempt]
        # Indented prose may follow the code, so try the shorter readings too.
        for end in list(_possible_ends(dedented, attempt, margin))[:-6:-1]:
            if source := as_python("\n".join(dedented[:end])):
                return source, start + end
    return None


def as_python(source: str) -> str | None:
    """The source, mended as far as its meaning is plain, if it can stand in a module."""
    for attempt in (source, _PRINT_STATEMENT.sub(r"\1print(\2)", source)):
        if (module := parse(attempt)) and module.body and _stands_alone(module):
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
    """The source without the comment on its last line, and that comment."""
    lines = source.split("\n")[: node.end_lineno]
    last = lines[-1].encode()
    code, rest = last[: node.end_col_offset].decode(), last[node.end_col_offset :].decode()
    return "\n".join([*lines[:-1], code]), rest.strip(" \t;").lstrip("#").strip()


def _may_join_words(word: str) -> bool:
    return keyword.iskeyword(word) or word in ("print", "match")


def _possible_ends(lines: Sequence[str], original: Sequence[str], margin: int) -> Iterator[int]:
    position, decorated = 0, True
    while position < len(lines):
        line = lines[position]
        if not line.strip() or (position and line.lstrip().startswith("#")):
            position += 1
            continue
        in_body = indent_of(original[position]) > margin
        if not (decorated or in_body or _CONTINUES.match(line)):
            return
        length = _logical_length(lines, position)
        if length is None:
            return
        position, decorated = position + length, line.startswith("@")
        yield position


def _logical_length(lines: Sequence[str], start: int) -> int | None:
    feed = (lines[n].lstrip() + "\n" for n in range(start, len(lines)))
    depth = 0
    try:
        for token in tokenize.generate_tokens(lambda: next(feed, "")):
            if token.type == tokenize.NEWLINE:
                return token.end[0]
            if token.type == tokenize.OP:
                depth += (token.string in "([{") - (token.string in ")]}")
            if not 0 <= depth <= _MAX_DEPTH or (token.type == tokenize.ERRORTOKEN):
                return None
    except (tokenize.TokenError, SyntaxError, ValueError):
        pass
    return None


def _stands_alone(module: ast.Module) -> bool:
    """Not a fragment of a function, and not nested past what the rest of failfirst can walk."""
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
    inside = _string_lines(source)
    return "\n".join(
        line if n in inside else line[: indent_of(line)].expandtabs(4) + line.strip()
        for n, line in enumerate(source.split("\n"), 1)
    )
