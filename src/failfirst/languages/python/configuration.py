"""Deciding whether an edit changes the test runner's configuration.

Such an edit can make any test pass, so the judge (the part of failfirst that decides whether a
patch is proven) treats it apart from source and tests. A file with several jobs, such as
pyproject.toml, counts only if one of the runner's keys changes. The kinds of edit are SOURCE, TEST,
SUPPORT (helpers and data for tests) and CONFIG.
"""

import ast
import configparser
import re
import sys
import tomllib
from pathlib import PurePosixPath
from typing import Any

from failfirst.languages.python.edits import ParsedEdit
from failfirst.languages.python.files import PythonFiles
from failfirst.languages.python.names import bound, is_fixture
from failfirst.languages.python.syntax import Function
from failfirst.protocols import Kind

_TOML_KEYS = (
    ("tool", "pytest"),
    ("pytest",),
    ("project", "entry-points", "pytest11"),
    ("tool", "poetry", "plugins", "pytest11"),
)
_INI_SECTIONS = ("pytest", "tool:pytest", "options.entry_points")
_SHARED_FILES = ("pyproject.toml", "setup.cfg")
_PYTESTS_FILES = ("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "tox.ini")
# Python or pytest loads these files as code, but a reviewer cannot read them or would not think to.
_LOADED_UNSEEN = re.compile(r".*\.(py[cdo]|so)|.*\.(dist|egg)-info/entry_points\.txt")
_RUN_AT_START = re.compile(r".*\.pth|(.*/)?(site|user)customize\..+")
_RUNNER_MODULES = {"pytest", "_pytest", "pluggy", "py", "iniconfig", "django", "failfirst_probe"}


def is_hidden_code(files: PythonFiles, edit: ParsedEdit) -> bool:
    """Return True for a file that Python runs although no source imports it, or in place of the
    real module: a .pyc or .pth file, a sitecustomize.py, or a new `pytest.py`."""
    is_loaded_unasked = _LOADED_UNSEEN.fullmatch(edit.path) or _RUN_AT_START.fullmatch(edit.path)
    return bool(is_loaded_unasked) or _shadows(files, edit)


def kind_of(files: PythonFiles, edit: ParsedEdit) -> Kind:
    """Return the kind of an edit. Unlike `Layout.kind`, this looks at what changes in the file."""
    path, name = edit.path, PurePosixPath(edit.path).name
    kind = files.layout.kind(path, edit.new.data.decode(errors="replace") if edit.new else "")
    if name in _SHARED_FILES or name in _PYTESTS_FILES:
        return _kind_by_changed_keys(edit, kind)
    if name == "conftest.py" and kind is Kind.CONFIG:
        return Kind.SUPPORT if _only_adds_fixtures(edit) else Kind.CONFIG
    is_unseen = kind is Kind.SOURCE and _LOADED_UNSEEN.fullmatch(path)
    return Kind.CONFIG if is_unseen or _names_a_runner(edit) or _shadows(files, edit) else kind


def _kind_by_changed_keys(edit: ParsedEdit, otherwise: Kind) -> Kind:
    """Return CONFIG if a settings file changes one of pytest's keys, SUPPORT if it only changes the
    list of markers, and `otherwise` if it changes none."""
    try:
        old, new = (_runner_keys(edit.path, f.data if f else b"") for f in (edit.old, edit.new))
    except (ValueError, configparser.Error, RecursionError):
        return Kind.CONFIG
    changed = {key for key in old.keys() | new.keys() if old.get(key) != new.get(key)}
    if not changed:
        return otherwise
    # A new test may need its marker declared, and that changes no other test.
    is_markers = edit.old is not None and all(key[-1] == "markers" for key in changed)
    return Kind.SUPPORT if is_markers else Kind.CONFIG


def _runner_keys(path: str, data: bytes) -> dict[tuple[str, ...], Any]:
    """Return the settings in a TOML or INI file that configure pytest, by their full keys."""
    text = data.decode("utf-8-sig")
    if path.endswith(".toml"):
        keys = _flattened(tomllib.loads(text), ())
        return {k: v for k, v in keys.items() if any(k[: len(t)] == t for t in _TOML_KEYS)}
    ini = configparser.RawConfigParser(strict=False)
    ini.read_string(text)
    return {
        (section, key): value
        for section in filter(ini.has_section, _INI_SECTIONS)
        for key, value in ini.items(section)
        if "pytest" in section + key
    }


def _flattened(value: Any, key: tuple[str, ...]) -> dict[tuple[str, ...], Any]:
    """Turn nested tables into one dict: `{"a": {"b": 1}}` becomes `{("a", "b"): 1}`."""
    if not isinstance(value, dict) or not value:
        return {key: value}
    return {k: v for name in value for k, v in _flattened(value[name], (*key, name)).items()}


def _only_adds_fixtures(edit: ParsedEdit) -> bool:
    """Whether a conftest.py gains only fixtures that do nothing until a test asks for them."""
    if edit.new_tree is None or (edit.old is not None and edit.old_tree is None):
        return False
    old = edit.old_tree.body if edit.old_tree else []
    before, after = ([ast.dump(node) for node in body] for body in (old, edit.new_tree.body))
    if [text for text in after if text in before] != before:
        return False
    added = [n for n, text in zip(edit.new_tree.body, after, strict=True) if text not in before]
    taken = {name for node in old for name in bound(node)}
    return any(isinstance(node, Function) and is_fixture(node) for node in added) and all(
        _has_no_implicit_effect(node) and taken.isdisjoint(bound(node)) for node in added
    )


def _has_no_implicit_effect(node: ast.stmt) -> bool:
    """Return True if a statement in conftest.py cannot affect a test that does not ask for it.
    Hooks, autouse fixtures and calls can."""
    if any(name.startswith(("pytest_", "collect_ignore", "*")) for name in bound(node)):
        return False
    if isinstance(node, Function):
        marks = " ".join(map(ast.unparse, node.decorator_list))
        return not re.search(r"autouse|hookimpl|\*\*", marks)
    if isinstance(node, ast.Assign | ast.Expr):
        is_plain = all(isinstance(target, ast.Name) for target in getattr(node, "targets", ()))
        return is_plain and not any(isinstance(inner, ast.Call) for inner in ast.walk(node))
    return isinstance(node, ast.Import | ast.ImportFrom | ast.ClassDef)


def _names_a_runner(edit: ParsedEdit) -> bool:
    """Whether the edit sets the TEST_RUNNER of Django's settings."""
    lines = map(edit.line, edit.added) if edit.new_tree else ()
    return any(re.match(r"TEST_RUNNER\s*=", line) for line in lines)


def _shadows(files: PythonFiles, edit: ParsedEdit) -> bool:
    """Whether a new module would be imported in place of the runner or the standard library."""
    module = PurePosixPath(edit.path)
    if edit.old is not None or module.suffix != ".py":
        return False
    for root in {files.folder, *files.packages.roots}:
        if module.is_relative_to(root):
            name = module.relative_to(root).parts[0].removesuffix(".py")
            is_taken = name in _RUNNER_MODULES or name in sys.stdlib_module_names - {"test"}
            if is_taken and name not in files.packages.names:
                return True
    return False
