"""Searching code: by text, and by what a name means in Python's syntax."""

import ast
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Annotated

from pydantic import Field

from failfirst.agents.phase import Refusal
from failfirst.agents.tools.reading import repo_path
from failfirst.languages.python.layout import Layout
from failfirst.languages.python.syntax import parse
from failfirst.protocols import Kind
from failfirst.workspace.git import GitError
from failfirst.workspace.workspace import Workspace

_MAX_MATCHES = 60
_MAX_PER_FILE = 10
_MAX_PARSED_FILES = 300
_MAX_BODY_LINES = 150
_MAX_LINE = 200
_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
_Symbol = Annotated[str, Field(description="A name, such as `parse`, `Parser` or `Parser.parse`.")]
_Within = Annotated[str, Field(description="A folder, file or glob to look in. Default: all.")]


class Search:
    def __init__(self, workspace: Workspace, layout: Layout) -> None:
        self._workspace, self._layout = workspace, layout

    def search_text(
        self,
        pattern: Annotated[str, Field(description="An extended regular expression.")],
        within: _Within = "",
    ) -> str:
        """Find the lines that match a pattern. Source comes first, then tests."""
        matches = self._grep(["-E", "-e", pattern.replace(r"\d", "[0-9]")], within)
        return self._listing(matches, f"Nothing matches {pattern!r}.")

    def find_definition(self, symbol: _Symbol, within: _Within = "") -> str:
        """Show where a function, class, method or constant is defined, with its code. More
        than three matches are only listed, and a long class is outlined."""
        name = _last_name(symbol)
        pattern = rf"^\s*((async +)?def|class) +{name}\b|^\s*{name} *(:[^=]+)?=[^=]"
        found = [
            (path, qualified, node, lines)
            for path, module, lines in self._modules(["-E", "-e", pattern], within)
            for qualified, node in _definitions(module, "")
            if _is_named(f"{path.removesuffix('.py').replace('/', '.')}.{qualified}", symbol)
        ]
        if not found:
            return f"No definition of {symbol}. It may be inherited, generated or imported."
        is_source = [self._layout.kind(path) is Kind.SOURCE for path, *_ in found]
        in_full = sum(is_source) if 0 < sum(is_source) <= 3 else len(found) * (len(found) <= 3)
        parts = [_shown(*each, whole=index < in_full) for index, each in enumerate(found[:40])]
        return "\n".join(parts + [f"... and {len(found) - 40} more"] * (len(found) > 40))

    def find_references(self, symbol: _Symbol, within: _Within = "") -> str:
        """List the code that uses or imports a name, with the function that each use is in.
        Comments and strings are left out."""
        name = _last_name(symbol)
        matches = [
            (path, line, f"[{scope or 'module'}] {lines[line - 1].strip()}")
            for path, module, lines in self._modules(["-F", "-w", "-e", name], within)
            for line, scope in sorted(set(_references(module, name, "")))
        ]
        return self._listing(matches, f"No code refers to {name}.")

    def _grep(self, options: Sequence[str], within: str) -> list[tuple[str, int, str]]:
        if any("\0" in option for option in options):
            raise Refusal("A pattern cannot hold a NUL character.")
        paths = [repo_path(self._workspace, within)] if within.strip("./") else []
        try:
            matches = self._workspace.base.grep(self._workspace.changes(), options, paths)
        except GitError as error:
            raise Refusal(f"The search failed: {error.complaint}") from error
        order = [Kind.SOURCE, Kind.TEST, Kind.SUPPORT, Kind.CONFIG]
        return sorted(
            matches, key=lambda m: (not m[0].endswith(".py"), order.index(self._layout.kind(m[0])))
        )

    def _modules(
        self, options: Sequence[str], within: str
    ) -> Iterator[tuple[str, ast.Module, list[str]]]:
        paths = dict.fromkeys(m[0] for m in self._grep(options, within) if m[0].endswith(".py"))
        for path in list(paths)[:_MAX_PARSED_FILES]:
            file = self._workspace.read(path)
            if file and (module := parse(file.data)):
                yield path, module, [x.decode(errors="replace") for x in file.data.splitlines()]

    def _listing(self, matches: Sequence[tuple[str, int, str]], nothing: str) -> str:
        counts: Counter[str] = Counter()
        per_file = max(_MAX_PER_FILE, _MAX_MATCHES // max(1, len({m[0] for m in matches})))
        per_file = _MAX_MATCHES if len(matches) <= _MAX_MATCHES else per_file
        lines: list[str] = []
        for path, number, text in matches:
            counts[path] += 1
            if counts[path] <= per_file and len(lines) < _MAX_MATCHES:
                cut = " ..." * (len(text.strip()) > _MAX_LINE)
                lines.append(f"{path}:{number}: {text.strip()[:_MAX_LINE]}{cut}")
        if len(lines) < len(matches):
            advice = f", in {len(counts)} files in all. Narrow the search with `within`."
            if len(counts) == 1:
                advice = " in this file. Search for something rarer."
            lines.append(f"... {len(matches) - len(lines)} more{advice}")
        return "\n".join(lines) or nothing


def _last_name(symbol: str) -> str:
    name = symbol.strip().removesuffix("()").rpartition(".")[2]
    if not name.isidentifier():
        raise Refusal(f"{symbol!r} is not a Python name. Use search_text for other text.")
    return name


def _is_named(qualified: str, symbol: str) -> bool:
    """`pkg.Parser` names `pkg.core.Parser` too: packages export what their modules define."""
    have, want = qualified.split("."), symbol.strip().removesuffix("()").split(".")
    remaining = iter(have)
    return have[-1] == want[-1] and all(part in remaining for part in want)


def _definitions(scope: ast.AST, prefix: str) -> Iterator[tuple[str, ast.stmt]]:
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, _Definition):
            yield prefix + node.name, node
            if isinstance(node, ast.ClassDef):
                yield from _definitions(node, f"{prefix}{node.name}.")
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                if isinstance(target, ast.Name):
                    yield prefix + target.id, node
        elif isinstance(node, ast.stmt | ast.ExceptHandler):
            yield from _definitions(node, prefix)


def _references(module: ast.AST, name: str, scope: str) -> Iterator[tuple[int, str]]:
    pending = [(module, scope)]
    while pending:
        node, scope = pending.pop()
        if isinstance(node, _Definition):
            scope = f"{scope}.{node.name}".lstrip(".")
        elif isinstance(node, ast.Name | ast.Attribute | ast.alias):
            used = getattr(node, "id", None) or getattr(node, "attr", None)
            if name == (used or getattr(node, "name", "").rpartition(".")[2]):
                yield node.end_lineno or node.lineno, scope
        pending += ((child, scope) for child in ast.iter_child_nodes(node))


def _shown(path: str, qualified: str, node: ast.stmt, lines: list[str], *, whole: bool) -> str:
    start = min(n.lineno for n in (node, *getattr(node, "decorator_list", ())))
    end = node.end_lineno or start
    head = f"{path}:{start}-{end} {qualified}"
    if not whole:
        return f"{head}: {lines[node.lineno - 1].strip()[:160]}"
    numbers = list(range(start, end + 1))
    if len(numbers) > _MAX_BODY_LINES and isinstance(node, ast.ClassDef):
        numbers = [node.lineno, *(n.lineno for n in node.body if not isinstance(n, ast.Expr))]
        head += " (outline)"
    elif (
        len(numbers) > _MAX_BODY_LINES and isinstance(node, _Definition) and ast.get_docstring(node)
    ):
        docstring = range(node.body[0].lineno + 3, node.body[0].end_lineno or 0)
        numbers = [number for number in numbers if number not in docstring]
        head += " (docstring shortened)" * bool(docstring)
    body = [f"{number}\t{lines[number - 1]}" for number in numbers[:_MAX_BODY_LINES]]
    rest = (
        [f"... read_file from line {numbers[_MAX_BODY_LINES]}"] if len(body) < len(numbers) else []
    )
    return "\n".join([head, *body, *rest, ""])
