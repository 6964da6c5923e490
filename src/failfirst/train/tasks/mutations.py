"""The bugs that could be planted, a function at a time."""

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
class Site:
    path: str
    name: str
    lines: range
    """From 0, without the signature."""

    @property
    def id(self) -> str:
        return f"{self.path}::{self.name}"


def sites(files: PythonFiles) -> Iterator[Site]:
    for path in filter(files.packages.module, files.layout.modules(Kind.SOURCE)):
        file = files.base.read(path)
        if file and is_utf8(file) and (tree := parse(file.data)):
            for name, function in dict(_functions(tree, "")).items():
                yield Site(path, name, range(function.body[0].lineno - 1, function.end_lineno or 0))


def bugs(site: Site, file: File, chance: random.Random) -> Iterator[Edit]:
    lines = file.data.splitlines(keepends=True)
    lines[site.lines.start : site.lines.stop] = []
    # To the mutator, the function's body is what a fix has just added.
    found = list(mutants(ParsedEdit(site.path, File(b"".join(lines)), file)))
    chance.shuffle(found)
    for variant in found:
        if variant.file and variant.change.line - 1 in site.lines:
            yield Edit(site.path, file, _unmarked(variant.file, variant.change.line - 1))


def is_utf8(file: File) -> bool:
    """A task is JSON, and so are its patches."""
    return file.data.decode(errors="ignore").encode() == file.data


def _functions(scope: ast.Module | ast.ClassDef, prefix: str) -> Iterator[tuple[str, Function]]:
    for node in scope.body:
        if isinstance(node, ast.ClassDef):
            yield from _functions(node, f"{prefix}{node.name}.")
        elif isinstance(node, Function):
            yield prefix + node.name, node


def _unmarked(file: File, number: int) -> File:
    """The mutator's needless brackets would show a repairer where the bug is."""
    lines, meaning = file.data.splitlines(keepends=True), _meaning(file.data)
    line = lines[number]
    opening, closing = ([n for n, byte in enumerate(line) if byte == mark] for mark in b"()")
    for start, end in itertools.product(opening, closing):
        inner = line[start + 1 : end]
        if start < end and not line[start - 1 : start].isalnum() and parse(inner):
            lines[number] = line[:start] + inner + line[end + 1 :]
            if _meaning(b"".join(lines)) == meaning:
                return replace(file, data=b"".join(lines))
    return file


def _meaning(data: bytes) -> str | None:
    return ast.dump(tree) if (tree := parse(data)) else None
