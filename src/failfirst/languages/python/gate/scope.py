"""Checking that a patch of new tests adds only tests and the files that they need.

This is a rule of the gate, which accepts or rejects a newly written test. The patch must not touch
source or runner configuration, or change what the base (the project before it) has.
"""

import re
import sys
from collections.abc import Sequence
from pathlib import PurePosixPath

from failfirst.judge.bundle import Rejection
from failfirst.judge.outcomes import file_of
from failfirst.languages.python.files import PythonFiles
from failfirst.languages.python.gate.additions import check_only_adds
from failfirst.languages.python.gate.scratch_files import scratch_files
from failfirst.languages.python.syntax import parse_test_file
from failfirst.protocols import Kind
from failfirst.workspace.files import LINK, Changes, File

_RUNNERS_OWN = {"pytest", "_pytest", "pluggy", "django", "failfirst_probe"}


def check_path(files: PythonFiles, path: str, file: File | None) -> Kind:
    """Return the kind of a file that a test writer wants to write, or raise Rejection.

    `file` is None for a deletion. The agent's edit tools call this before each write, and the gate
    calls it again.
    """
    kind = files.layout.kind(path, _text(file))
    if kind is Kind.CONFIG:
        raise Rejection(
            "not_a_test",
            f"{path} is runner configuration, which can change any test's outcome. Define what "
            "the test needs, fixtures too, in the test's own file.",
        )
    if kind is Kind.SOURCE:
        raise Rejection(
            "not_a_test",
            f"{path} is not a test file. Change only tests, in the project's test folders.",
        )
    if file is None and path in files.base.paths:
        raise Rejection("harms_tests", f"The patch deletes {path}. Leave existing files in place.")
    if file is not None and file.mode == LINK:
        raise Rejection("not_a_test", f"{path} is a symbolic link. Use a real file.")
    if taken := _shadowed(files, path):
        raise Rejection(
            "not_a_test", f"{path} could be imported in place of `{taken}`. Give it another name."
        )
    return kind


def check_scope(files: PythonFiles, changes: Changes, nodes: Sequence[str]) -> list[str]:
    """Return the test files that the patch adds or extends, or raise Rejection.

    `nodes` are the ids of the tests that the writer submits.
    """
    if not changes:
        raise Rejection("empty", "Nothing was changed. Write the test first.")
    kinds = {path: check_path(files, path, file) for path, file in changes.items()}
    tests = [path for path, kind in kinds.items() if kind is Kind.TEST]
    for node in nodes:
        if file_of(node) not in tests or "::" not in node:
            raise Rejection(
                "unknown_test",
                f"{node} is not a test in a test file that the patch changes. Name each as "
                f"path::name or path::Class::name. Changed tests: {', '.join(tests) or 'none'}.",
            )
    for path, file in changes.items():
        assert file is not None  # check_path refuses a deletion
        if path in tests:
            parse_test_file(path, file.data)
        if old := files.base.read(path):
            check_only_adds(path, old.data, file.data)
    if scratch := scratch_files(files.base, changes, set(map(file_of, nodes))):
        raise Rejection(
            "scratch_file",
            f"No named test is in {', '.join(scratch[:5])}, imports it or gives its name in a "
            "string. Delete what the tests do not need.",
        )
    return tests


def _shadowed(files: PythonFiles, path: str) -> str | None:
    """Return the name of the module that this new file would be imported in place of, or None.

    That can happen because runners put test folders first on the import path.
    """
    if path in files.base.paths or not path.endswith((".py", ".pyc", ".so")):
        return None
    module = PurePosixPath(path)
    module = module.parent if module.name == "__init__.py" else module
    name = module.name.partition(".")[0]
    if f"{module.parent}/__init__.py" in files.base.paths or name.startswith("test"):
        return None
    taken = {*files.packages.names, *_RUNNERS_OWN, *sys.stdlib_module_names}
    return name if name in taken or _is_a_dependency(files, name) else None


def _is_a_dependency(files: PythonFiles, name: str) -> bool:
    """Return True if the project's source imports a top-level module of this name."""
    imports = re.compile(rf"(?m)^[ \t]*(import|from) {re.escape(name)}([.,]| import| as|\s*$)")
    shipped = filter(files.packages.module, files.layout.modules(Kind.SOURCE))
    return any(imports.search(files.base.text(path)) for path in shipped)


def _text(file: File | None) -> str:
    """Return a file's text, or an empty string for a deleted file."""
    return file.data.decode("utf-8-sig", "replace") if file else ""
