"""Lists a project's functions, and the one-line bugs that could be planted in each."""

import ast
import itertools
import random
from collections.abc import Iterator
from dataclasses import dataclass, replace

from failfirst.judge.edits import Edit
from failfirst.languages.python.edits import ParsedEdit
from failfirst.languages.python.files import PythonFiles
from failfirst.languages.python.mutants import mutants
from failfirst.languages.python.syntax import Function, parse
from failfirst.protocols import Kind
from failfirst.workspace.files import File


@dataclass(frozen=True)
class FunctionBody:
    path: str
    name: str
    lines: range
    """Counted from 0."""

    @property
    def id(self) -> str:
        return f"{self.path}::{self.name}"


def function_bodies(files: PythonFiles) -> Iterator[FunctionBody]:
    """Yield the functions and methods of the project's source, but not nested functions."""
    for path in filter(files.packages.module, files.layout.modules(Kind.SOURCE)):
        file = files.base.read(path)
        if file and is_utf8(file) and (tree := parse(file.data)):
            for name, function in dict(_functions(tree, "")).items():
                yield FunctionBody(
                    path, name, range(function.body[0].lineno - 1, function.end_lineno or 0)
                )


def bugs(body: FunctionBody, file: File, chance: random.Random) -> Iterator[Edit]:
    """Yield mutations of the function, in random order."""
    lines = file.data.splitlines(keepends=True)
    lines[body.lines.start : body.lines.stop] = []
    # The mutator changes only lines that an edit adds, so pretend that the body was just added.
    found = list(mutants(ParsedEdit(body.path, File(b"".join(lines)), file)))
    chance.shuffle(found)
    for variant in found:
        if variant.file and variant.change.line - 1 in body.lines:
            yield Edit(body.path, file, _without_brackets(variant.file, variant.change.line - 1))


def is_utf8(file: File) -> bool:
    """Only such a file can be in a task, whose patches are stored as JSON."""
    return file.data.decode(errors="ignore").encode() == file.data


def _functions(scope: ast.Module | ast.ClassDef, prefix: str) -> Iterator[tuple[str, Function]]:
    """Yield each function and method after its name, such as `Parser.parse`."""
    for node in scope.body:
        if isinstance(node, ast.ClassDef):
            yield from _functions(node, f"{prefix}{node.name}.")
        elif isinstance(node, Function):
            yield prefix + node.name, node


def _without_brackets(file: File, number: int) -> File:
    """Remove the mutator's needless brackets from a line. They would show where the bug is."""
    lines, syntax = file.data.splitlines(keepends=True), _syntax_dump(file.data)
    line = lines[number]
    opening, closing = ([n for n, byte in enumerate(line) if byte == mark] for mark in b"()")
    for start, end in itertools.product(opening, closing):
        inner = line[start + 1 : end]
        if start < end and not line[start - 1 : start].isalnum() and parse(inner):
            lines[number] = line[:start] + inner + line[end + 1 :]
            if _syntax_dump(b"".join(lines)) == syntax:
                return replace(file, data=b"".join(lines))
    return file


def _syntax_dump(data: bytes) -> str | None:
    return ast.dump(tree) if (tree := parse(data)) else None
