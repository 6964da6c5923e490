"""Keeps tests from importing an out-of-date build, such as an old `dist/` in the user's folder.

Such a build does not follow the patch, so tests that import it would give the wrong answer. The
base is failfirst's own copy of the code without the patch, and `base.products` are the files in it
that git ignores. The user's own files are never deleted.
"""

import contextlib
import os
import re
from collections.abc import Sequence
from posixpath import dirname, splitext

from failfirst.languages.javascript.packages import NpmPackage, is_inside, path_in
from failfirst.languages.javascript.reading.files import CODE_SUFFIXES, is_test_name
from failfirst.languages.javascript.running.scripts import ScriptStep
from failfirst.workspace import files
from failfirst.workspace.base import Base

_OUTPUT_FOLDERS = ("dist", "build", "lib", "out", "cjs", "esm", "es", "umd", ".next", ".output")
_BUILT_SUFFIXES = (*CODE_SUFFIXES, ".map")
_OUT_DIR = re.compile(r'"outDir"\s*:\s*"([^"]+)"')
_ENTRY_KEYS = ("main", "module", "exports", "imports", "bin")
_IMPORT = re.compile(r"""(?:\bfrom|\bimport|\brequire)\s*\(?\s*['"]([^'"\n]+)['"]""")
_STARTS_PROGRAMS = ("child_process", "node:child_process", "execa", "tinyexec", "zx")
_NOT_RUN_BY_TESTS = re.compile(r"(^|/)(bench\w*|examples?|scripts|docs|test-d)/|\.(test-)?d\.ts$")


def remove_stale_builds(base: Base, packages: Sequence[NpmPackage]) -> None:
    """Take out of the base the ignored files that a build made in the user's checkout."""
    folders = [folder for package in packages for folder in _output_folders(base, package)]
    entries = {entry for package in packages for entry in _entries(package)}
    for path in list(base.products):
        stem, suffix = splitext(path)
        is_beside_source = any(f"{stem}{each}" in base.paths for each in (".ts", ".tsx"))
        is_in_output = any(is_inside(path, folder) for folder in folders)
        if suffix in _BUILT_SUFFIXES and (is_in_output or is_beside_source or path in entries):
            files.remove(base.folder / path)
            base.products.discard(path)
            with contextlib.suppress(OSError):  # a build may expect to make its folder
                os.removedirs((base.folder / path).parent)


def may_use_a_build(base: Base, packages: Sequence[NpmPackage], runs: Sequence[ScriptStep]) -> bool:
    """Return False if the tests plainly import only source, so that building would waste time.

    `runs` are the commands of the test script that start a test runner.
    """
    if any(re.search(r"\b(dist|build|lib|out)\b", step.command.text) for step in runs):
        return True
    own_names = {package.name for package in packages}
    for path in base.paths:
        is_ours = is_inside(path, packages[0].folder) and not _NOT_RUN_BY_TESTS.search(path)
        if is_ours and path.endswith(CODE_SUFFIXES):
            for module in _IMPORT.findall(base.text(path)):
                if module.startswith(".") and not _is_source(base, path_in(dirname(path), module)):
                    return True
                if module.startswith("#") or library_of(module) in own_names:
                    return True
                if module in _STARTS_PROGRAMS and is_test_name(path):
                    return True
    return False


def library_of(module: str) -> str:
    """Return "@scope/name" for "@scope/name/file", and "name" for "name/file"."""
    return "/".join(module.split("/")[: 2 if module.startswith("@") else 1])


def _is_source(base: Base, module: str) -> bool:
    if {"dist", "build"}.intersection(module.split("/")) or f"{module}/package.json" in base.paths:
        return False
    stems = (module, splitext(module)[0], path_in(module, "index"))
    suffixes = ("", ".json", ".d.ts", *CODE_SUFFIXES)
    return module != "." and any(stem + end in base.paths for stem in stems for end in suffixes)


def _output_folders(base: Base, package: NpmPackage) -> list[str]:
    configured = _OUT_DIR.findall(base.text(path_in(package.folder, "tsconfig.json")))
    folders = [path_in(package.folder, name) for name in (*_OUTPUT_FOLDERS, *configured)]
    folders += [dirname(entry) for entry in _entries(package) if entry in base.products]
    return [folder for folder in folders if folder not in ("", package.folder)]


def _entries(package: NpmPackage) -> list[str]:
    """Return the files that others get when they import or start a package."""
    waiting = [package.manifest.get(key) for key in _ENTRY_KEYS]
    entries = []
    while waiting:
        value = waiting.pop()
        if isinstance(value, str):
            entries.append(path_in(package.folder, value))
        elif isinstance(value, dict | list):
            waiting += value.values() if isinstance(value, dict) else value
    return entries
