"""Finding the new files in a patch of tests that those tests do not need.

An agent often leaves experiments behind, and the gate, which accepts or rejects a newly written
test, rejects them. A file is needed if a needed file imports or names it, or if a framework loads
it by its name.
"""

import ast
import re
from collections.abc import Collection
from pathlib import PurePosixPath

from failfirst.languages.python.names import Import
from failfirst.languages.python.syntax import parse
from failfirst.workspace.base import Base
from failfirst.workspace.files import Changes, File, folders_above

# Frameworks load these by name, so no test has to mention them.
_LOADED_BY_NAME = {
    *("__init__.py", "models.py", "apps.py", "admin.py"),
    *("locale", "management", "migrations", "templatetags"),
}


def scratch_files(base: Base, changes: Changes, named: Collection[str]) -> list[str]:
    """Return the new files in `changes` that are not needed by the test files in `named`.

    `base` is the project before the patch, and `named` has the files of the tests that the agent
    submitted.
    """
    used_folders = {folder for file in named for folder in folders_above(file)}
    unneeded = [path for path in changes if path not in base.paths and path not in named]
    needed = [path for path in changes if path not in unneeded]
    mentioned: set[str] = set()
    while needed:
        for path in needed:
            mentioned |= _mentions(path, changes[path]) - _mentions(path, base.read(path))
            used_folders.update(folders_above(path))
        needed = [
            path
            for path in unneeded
            if _is_loaded_by_name(path, used_folders) or _names(base, path, named) & mentioned
        ]
        unneeded = [path for path in unneeded if path not in needed]
    return unneeded


def _is_loaded_by_name(path: str, used_folders: Collection[str]) -> bool:
    """Return True for a file such as `__init__.py`, or one under a folder such as `migrations`, in
    a folder that has needed files."""
    places = map(PurePosixPath, (path, *folders_above(path)))
    return any(
        place.name in _LOADED_BY_NAME and str(place.parent) in used_folders for place in places
    )


def _names(base: Base, path: str, named: Collection[str]) -> set[str]:
    """Return the words by which a test could refer to this file: its name, its stem, and the name
    of any new folder above it that holds no named test."""
    new = [folder for folder in folders_above(path) if not (base.folder / folder).is_dir()]
    own = [PurePosixPath(f).name for f in new if not any(f in folders_above(n) for n in named)]
    # A fixture folder is often named without its prefix: `test-x` as "x".
    short = (re.sub(r"^test[-_]", "", name) for name in own)
    return {PurePosixPath(path).name, PurePosixPath(path).stem, *own, *short}


def _mentions(path: str, file: File | None) -> set[str]:
    """Return the words in a file that may name other files.

    In Python code, only imports and strings count. A variable or a comment does not.
    """
    if file is None:
        return set()
    module = parse(file.data) if path.endswith(".py") else None
    if module is None:
        text = file.data.decode(errors="replace")
        return _in_text(text) | set(re.findall(r"[\w-]+", text))
    found: set[str] = set()
    docstrings = {node.value for node in ast.walk(module) if isinstance(node, ast.Expr)}
    for node in ast.walk(module):
        if isinstance(node, Import):
            whole = isinstance(node, ast.ImportFrom) and node.module
            found.update((whole or "").split("."))
            # Not `mean` in `from stats import mean`, unless that package is the file's own.
            if not whole or whole.rpartition(".")[2] in path.split("/"):
                found.update(part for alias in node.names for part in alias.name.split("."))
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            if node not in docstrings:
                found |= _in_text(node.value)
    return found


def _in_text(text: str) -> set[str]:
    """Return the possible file names in a text. If it has spaces, those without a suffix count only
    between slashes."""
    parts = re.split(r"[/\\]", text)
    bare = [] if " " in text else re.split(r"[/\\.:]", text)
    return {*parts, *bare, *re.findall(r"[\w-]+(?:\.\w+)+", text)}
