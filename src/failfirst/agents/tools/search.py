"""The tools that search a workspace: by text, and by what a name means in the code.

A workspace is the throwaway copy of the project in which the model works. The text of a `Refusal`
goes to the model as the tool's answer.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import Annotated

from pydantic import Field

from failfirst.agents.phase import Refusal
from failfirst.agents.tools.reading import repo_path
from failfirst.languages.project import Project, SymbolDefinition
from failfirst.protocols import Kind
from failfirst.workspace.files import File
from failfirst.workspace.git import GitError
from failfirst.workspace.workspace import Workspace

_MAX_MATCHES = 60
_MAX_PER_FILE = 10
_MAX_PARSED_FILES = 300
_MAX_DEFINITIONS = 40
_MAX_SHOWN_WHOLE = 3
_MAX_BODY_LINES = 150
_MAX_LINE = 200
# The order of the results: source, tests, the tests' helpers, and the test runner's settings.
_ORDER = (Kind.SOURCE, Kind.TEST, Kind.SUPPORT, Kind.CONFIG)
_Symbol = Annotated[str, Field(description="A name, such as `parse`, `Parser` or `Parser.parse`.")]
_Within = Annotated[str, Field(description="A folder, file or glob to look in. Default: all.")]
_Match = tuple[str, int, str]
"""A path, a line's number and that line's text."""


class SearchTools:
    """Each public method is a tool, and its docstring is what the model reads."""

    def __init__(self, workspace: Workspace, project: Project) -> None:
        self._workspace, self._layout, self._symbols = workspace, project.layout, project.symbols
        self._language_name = project.language_name

    def search_text(
        self,
        pattern: Annotated[str, Field(description="An extended regular expression.")],
        within: _Within = "",
    ) -> str:
        """Find the lines that match a pattern. Source comes first, then tests."""
        matches = self._grep(["-E", "-e", pattern.replace(r"\d", "[0-9]")], within)
        return _listing(matches) or f"Nothing matches {pattern!r}."

    def find_definition(self, symbol: _Symbol, within: _Within = "") -> str:
        """Show where a function, class, method or constant is defined, with its code. More
        than three matches are only listed, and a long class is outlined."""
        wanted = self._parts_of(symbol)
        pattern = self._symbols.definition_pattern(wanted[-1])
        found = [
            (path, file, definition)
            for path, file in self._code_files(["-E", "-e", pattern], within)
            for definition in self._symbols.definitions(path, file)
            if _is_named(path, definition, wanted)
        ]
        if not found:
            return f"No definition of {symbol}. It may be inherited, generated or imported."
        # Those in source come first. If there are any, the others are only listed.
        in_source = sum(self._layout.kind(path) is Kind.SOURCE for path, _, _ in found)
        shown_whole = in_source or len(found)
        if shown_whole > _MAX_SHOWN_WHOLE:
            shown_whole = 0
        parts = [
            _show(*each, is_whole=index < shown_whole)
            for index, each in enumerate(found[:_MAX_DEFINITIONS])
        ]
        if len(found) > _MAX_DEFINITIONS:
            parts.append(f"... and {len(found) - _MAX_DEFINITIONS} more")
        return "\n".join(parts)

    def find_references(self, symbol: _Symbol, within: _Within = "") -> str:
        """List the code that uses or imports a name, with the function that each use is in.
        Comments and strings are left out."""
        name = self._parts_of(symbol)[-1]
        matches = []
        for path, file in self._code_files(["-F", "-w", "-e", name], within):
            lines = _lines(file)
            for number, scope in sorted(set(self._symbols.references(path, file, name))):
                matches.append((path, number, f"[{scope or 'module'}] {lines[number - 1].strip()}"))
        return _listing(matches) or f"No code refers to {name}."

    def _parts_of(self, symbol: str) -> list[str]:
        """Split a name such as `Parser.parse` or `Parser::parse`. Raises Refusal for other text."""
        parts = re.split(r"\.|::", symbol.strip().removesuffix("()"))
        if not parts[-1].replace("$", "_").isidentifier():
            raise Refusal(
                f"{symbol!r} is not a {self._language_name} name. Use search_text for other text."
            )
        return parts

    def _grep(self, options: Sequence[str], within: str) -> list[_Match]:
        """Run `git grep` on the workspace. Code comes before other files, and source first."""
        if any("\0" in option for option in options):
            raise Refusal("A pattern cannot hold a NUL character.")
        paths = [repo_path(self._workspace, within)] if within.strip("./") else []
        try:
            matches = self._workspace.base.grep(self._workspace.changes(), options, paths)
        except GitError as error:
            raise Refusal(f"The search failed: {error.complaint}") from error

        def position(match: _Match) -> tuple[bool, int]:
            path = match[0]
            return not self._symbols.is_code(path), _ORDER.index(self._layout.kind(path))

        return sorted(matches, key=position)

    def _code_files(self, options: Sequence[str], within: str) -> Iterator[tuple[str, File]]:
        """Yield the path and content of each code file in which `git grep` finds something."""
        paths = dict.fromkeys(path for path, _, _ in self._grep(options, within))
        for path in list(filter(self._symbols.is_code, paths))[:_MAX_PARSED_FILES]:
            if file := self._workspace.read(path):
                yield path, file


def _listing(matches: Sequence[_Match]) -> str:
    """Return one line for each match. Of too many, some from each file are shown."""
    per_file = _MAX_MATCHES
    if len(matches) > _MAX_MATCHES:
        per_file = max(_MAX_PER_FILE, _MAX_MATCHES // len({path for path, _, _ in matches}))
    counts: Counter[str] = Counter()
    lines: list[str] = []
    for path, number, text in matches:
        counts[path] += 1
        if counts[path] <= per_file and len(lines) < _MAX_MATCHES:
            cut = " ..." if len(text.strip()) > _MAX_LINE else ""
            lines.append(f"{path}:{number}: {text.strip()[:_MAX_LINE]}{cut}")
    if len(lines) < len(matches):
        advice = f", in {len(counts)} files in all. Narrow the search with `within`."
        if len(counts) == 1:
            advice = " in this file. Search for something rarer."
        lines.append(f"... {len(matches) - len(lines)} more{advice}")
    return "\n".join(lines)


def _is_named(path: str, definition: SymbolDefinition, wanted: Sequence[str]) -> bool:
    """Return True if the definition's full name has the `wanted` parts, in order, and ends as they
    do. So `pkg.Parser` names `pkg.core.Parser`, as packages export what their modules define."""
    parts = [*PurePosixPath(path).with_suffix("").parts, *definition.name.split(".")]
    remaining = iter(parts)
    return parts[-1] == wanted[-1] and all(part in remaining for part in wanted)


def _show(path: str, file: File, definition: SymbolDefinition, *, is_whole: bool) -> str:
    """Return a definition's place, with its numbered lines or else with only its heading."""
    lines = _lines(file)
    place = f"{path}:{definition.lines[0]}-{definition.lines[-1]} {definition.name}"
    if not is_whole:
        return f"{place}: {lines[definition.heading - 1].strip()[:160]}"
    numbers: Sequence[int] = definition.lines
    if len(numbers) > _MAX_BODY_LINES and definition.short_lines:
        numbers = definition.short_lines
        place += f" ({definition.shortened_how})"
    body = [f"{number}\t{lines[number - 1]}" for number in numbers[:_MAX_BODY_LINES]]
    if len(numbers) > _MAX_BODY_LINES:
        body.append(f"... read_file from line {numbers[_MAX_BODY_LINES]}")
    return "\n".join([place, *body, ""])


def _lines(file: File) -> list[str]:
    """Return a file's lines, and an empty one where a definition may end after the last."""
    return [*(line.decode(errors="replace") for line in file.data.splitlines()), ""]
