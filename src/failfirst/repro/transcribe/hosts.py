"""A reporter's test method that was written for one of the project's own test classes."""

import ast
import builtins
import re
import unittest
from collections.abc import Sequence

from failfirst.languages.python.syntax import Function, parse
from failfirst.repro.reading.code import indented
from failfirst.repro.reading.pieces import Statement
from failfirst.repro.transcribe import scopes
from failfirst.repro.transcribe.author import Written
from failfirst.repro.transcribe.catalogue import merged
from failfirst.repro.transcribe.material import Material
from failfirst.workspace.files import File

_MAX_FILES = 5


def insert_into_host(material: Material, tests: Sequence[Statement]) -> Written | None:
    """Add the methods to a class that has what they take from `self`, if they need one."""
    methods = [test.node for test in tests if isinstance(test.node, Function)]
    if len(methods) < len(tests) or any("self" not in scopes.bound(m.args) for m in methods):
        return None
    wanted = set(scopes.attributes_used(methods, "self")) - _provided(methods)
    wanted = {
        name for name in wanted - set(dir(unittest.TestCase)) if not name.startswith("assert")
    }
    related = material.author.related
    named = [
        path
        for path in related.files
        if path.removeprefix(f"{material.project.folder}/") in material.report.text
    ]
    unresolved = scopes.free(methods) - material.names.lines.keys() - set(dir(builtins))
    if not (wanted - {"client"} or (named and unresolved)):
        return None
    code = "\n".join(test.source for test in tests)
    for path in [*named, *related.ranked(code)[:_MAX_FILES]]:
        module = parse(material.project.base.text(path))
        classes = [n for n in (module.body if module else ()) if isinstance(n, ast.ClassDef)]
        for host in classes:
            has_tests = any(
                isinstance(n, Function) and n.name.startswith("test") for n in host.body
            )
            is_free = not any(scopes.bound(n) & scopes.bound(m) for n in host.body for m in methods)
            if module and has_tests and is_free and wanted <= _provided(host.body):
                return _inserted(material, path, module, host, tests)
    return None


def _provided(nodes: Sequence[ast.stmt]) -> set[str]:
    stored = {
        inner.attr
        for node in nodes
        for inner in ast.walk(node)
        if isinstance(inner, ast.Attribute) and isinstance(inner.ctx, ast.Store)
        if getattr(inner.value, "id", None) in ("self", "cls")
    }
    return stored | {name for node in nodes for name in scopes.bound(node)}


def _inserted(
    material: Material,
    path: str,
    module: ast.Module,
    host: ast.ClassDef,
    tests: Sequence[Statement],
) -> Written:
    file = material.project.base.read(path)
    assert file is not None
    lines = file.data.splitlines(keepends=True)
    ending = b"\r\n" if lines[0].endswith(b"\r\n") else b"\n"
    indent = re.split(rb"\S", lines[host.body[-1].lineno - 1])[0].decode()
    methods = "".join(f"\n{indented(test.source, indent)}\n" for test in tests)
    end = host.end_lineno or len(lines)
    lines[end - 1] = lines[end - 1].rstrip(b"\r\n") + ending
    lines.insert(end, methods.encode().replace(b"\n", ending))
    have = {name for node in module.body for name in scopes.bound(node)}
    lacking = scopes.free(test.node for test in tests) - have
    if imports := [material.names.lines[n] for n in sorted(lacking & material.names.lines.keys())]:
        above = [
            n for n in module.body if isinstance(n, ast.Import | ast.ImportFrom) and n.lineno < end
        ]
        text = "\n".join(merged("\n".join(imports).split("\n"), material.catalogue.packages)) + "\n"
        lines.insert(
            (above[-1].end_lineno or 0) if above else 0, text.encode().replace(b"\n", ending)
        )
    return Written({path: File(b"".join(lines), file.mode)}, path, f"{path}::{host.name}")
