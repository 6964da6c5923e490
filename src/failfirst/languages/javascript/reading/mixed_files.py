"""Files that hold both source and something of the tests': a package.json with the runner's
settings, and a module with vitest's `if (import.meta.vitest)` block.

failfirst runs a patch's new tests on the old code, and its old tests on the new code. For such a
file, the `mix_` functions take the code from one version and the tests from the other.
"""

import json
from typing import Any

from tree_sitter import Node

from failfirst.judge.edits import Edit
from failfirst.languages.common.syntax import parse, text_of
from failfirst.languages.javascript.packages import parse_manifest
from failfirst.languages.javascript.reading.syntax import grammar_of
from failfirst.workspace.files import File

IN_SOURCE_TESTS = "import.meta.vitest"
_SETTINGS_KEYS = ("scripts", "jest", "vitest", "babel", "c8", "nyc", "workspaces")
_RUN_TIME_KEYS = ("main", "module", "exports", "imports", "type", "bin", "browser", "dependencies")


def changes_only_settings(edit: Edit) -> bool:
    """Return True if an edit of a package.json changes how tests run, and not what they import."""
    if edit.old is None or edit.new is None:
        return False
    old, new = parse_manifest(edit.old), parse_manifest(edit.new)
    changed = {key for key in {*old, *new} if old.get(key) != new.get(key)}
    return not changed.isdisjoint(_SETTINGS_KEYS) and changed.isdisjoint(_RUN_TIME_KEYS)


def mix_manifests(code_from: File, tests_from: File) -> File:
    """Return the package.json `code_from`, with the runner's settings of `tests_from`."""
    code, settings = _manifest_parts(code_from)[0], _manifest_parts(tests_from)[1]
    for file in (code_from, tests_from):
        if _manifest_parts(file) == (code, settings):
            return file
    return File(json.dumps(code | settings, indent=2).encode() + b"\n", code_from.mode)


def mix_modules(path: str, code_from: File, tests_from: File) -> File:
    """Return the module `code_from`, with the in-source tests of `tests_from`."""
    code, own_tests = _module_parts(path, code_from)
    other_code, tests = _module_parts(path, tests_from)
    if own_tests == tests:
        return code_from
    if other_code.split() == code.split():
        return tests_from
    return File(b"\n".join([code.rstrip(), *tests, b""]), code_from.mode)


def is_in_source_test_block(node: Node) -> bool:
    condition = node.child_by_field_name("condition") if node.type == "if_statement" else None
    is_at_top = node.parent is not None and node.parent.type == "program"
    has_else = node.child_by_field_name("alternative") is not None
    return is_at_top and not has_else and text_of(condition).strip("( )") == IN_SOURCE_TESTS


def _manifest_parts(file: File) -> tuple[dict[str, Any], dict[str, Any]]:
    manifest = parse_manifest(file)
    settings = {key: manifest.pop(key) for key in _SETTINGS_KEYS if key in manifest}
    return manifest, settings


def _module_parts(path: str, file: File) -> tuple[bytes, list[bytes]]:
    """Return a module without its blocks of tests, and those blocks."""
    grammar, code = grammar_of(path), file.data
    if grammar is None or IN_SOURCE_TESTS.encode() not in code:
        return code, []
    blocks = list(filter(is_in_source_test_block, parse(grammar, code).children))
    for block in reversed(blocks):
        code = code[: block.start_byte] + code[block.end_byte :]
    return code, [file.data[block.start_byte : block.end_byte] for block in blocks]
