"""Decides whether a file of a Go project is source, a test, or something that only tests use.

failfirst runs a patch's tests without its source changes, so it must know which file is which.
`sum.go` is `Kind.SOURCE`, `sum_test.go` is `Kind.TEST`, and `testdata/in.txt` or
`internal/testutil/db.go` is `Kind.SUPPORT`: a helper or data for tests.

Where the path does not settle it, the base (the project's code without the patch) is searched to
see whether only tests import the package, or only tests mention the file's name in a string.
"""

import re
from collections import defaultdict
from functools import cached_property
from pathlib import PurePosixPath

from failfirst.judge.edits import is_prose
from failfirst.languages.go import modules
from failfirst.languages.go.reading.syntax import find_tests, imports, is_test_file, parse_go
from failfirst.protocols import Kind
from failfirst.workspace.base import Base

_DATA_FOLDERS = ("testdata", "__snapshots__", ".snapshots")
_DATA_SUFFIXES = (".golden", ".snap")
_HELPER_FOLDER = re.compile(
    r"_?(tests?|testing|test_?(utils?|helpers?|lib|support|env|suite|fixtures)"
    r"|mocks?|fakes?|fixtures|e2e)"
)
# The compiler reads these, although no Go file names them.
_BUILD_SUFFIXES = (".c", ".cc", ".cpp", ".h", ".hpp", ".m", ".s", ".S", ".syso")
# The groups are a "quoted" string, a `raw` string, and the patterns of a //go:embed line.
_STRING_OR_EMBED = re.compile(r'"([^"\n]*)"|`([^`\n]*)`|//go:embed (.*)')


class FileKinds:
    """Sorts files by their names, and by how the base's code uses them."""

    def __init__(self, base: Base) -> None:
        self._base = base

    def kind(self, path: str, text: str) -> Kind:
        """Return what the file at `path` is for. `text` is its content, or empty if not known.

        A `_test.go` file that defines no test is a helper.
        """
        pure = PurePosixPath(path)
        if not set(pure.parts[:-1]).isdisjoint(_DATA_FOLDERS) or pure.suffix in _DATA_SUFFIXES:
            return Kind.SUPPORT
        if is_test_file(path):
            is_helper = bool(text) and not find_tests(parse_go(text.encode()))
            return Kind.SUPPORT if is_helper else Kind.TEST
        if pure.name in modules.MANIFESTS or "vendor" in pure.parts:
            return Kind.SOURCE
        if self._is_in_helper_package(path):
            return Kind.SUPPORT
        is_data = pure.suffix not in (".go", *_BUILD_SUFFIXES)
        return Kind.SUPPORT if is_data and self._is_named_only_by_tests(pure) else Kind.SOURCE

    def is_only_for_tests(self, module: str) -> bool:
        """Return True if the base's tests import this module, and nothing else does."""
        importing_files = [
            file
            for package, files in self._importers.items()
            if modules.is_below(package, module)
            for file in files
        ]
        return bool(importing_files) and all(map(self._is_test_code, importing_files))

    def _is_test_code(self, path: str) -> bool:
        """Return True for a `_test.go` file, or a file in a folder named like a test helper."""
        return is_test_file(path) or _has_helper_name(modules.folder_of(path))

    def _is_in_helper_package(self, path: str) -> bool:
        """Return True for a package such as internal/testutil, unless the source imports it."""
        folder = modules.folder_of(path)
        if not _has_helper_name(folder):
            return False
        module = modules.nearest(folder, self._module_folders) or "."
        prefix = modules.module_path(self._base.text(modules.joined(module, "go.mod")))
        package = modules.joined(prefix, str(PurePosixPath(folder).relative_to(module)))
        if not all(map(self._is_test_code, self._importers.get(package, ()))):
            return False
        return path.endswith(".go") or not self._is_named_by_source(PurePosixPath(path))

    def _is_named_only_by_tests(self, path: PurePosixPath) -> bool:
        """Return True for data that a test reads, such as `expected.json` or `cases/one.txt`."""
        if is_prose(str(path)) and path.suffix != ".txt":
            return False
        named_by_tests = not self._names_in_tests.isdisjoint(self._names_for(path))
        return named_by_tests and not self._is_named_by_source(path)

    def _is_named_by_source(self, path: PurePosixPath) -> bool:
        """Return True if a string or `//go:embed` line outside the tests may refer to the file."""
        return not self._names_in_source.isdisjoint(self._names_for(path))

    def _names_for(self, path: PurePosixPath) -> set[str]:
        """Return the words with which code could refer to a data file.

        For `pkg/cases/one.txt` they are `one.txt`, `*.txt` and `cases`. The folders stop at the
        nearest one that has Go files, here `pkg`.
        """
        names = {path.name, f"*{path.suffix}"} - {"*"}
        for folder in path.parents:
            if str(folder) in self._package_folders or not folder.name:
                break
            names.add(folder.name)
        return names

    @cached_property
    def _go_files(self) -> list[str]:
        code = (path for path in self._base.paths if path.endswith(".go"))
        return [path for path in code if {"vendor", "testdata"}.isdisjoint(path.split("/"))]

    @cached_property
    def _package_folders(self) -> set[str]:
        return set(map(modules.folder_of, self._go_files))

    @cached_property
    def _module_folders(self) -> list[str]:
        return modules.folders_with("go.mod", self._base.paths)

    @cached_property
    def _importers(self) -> dict[str, list[str]]:
        """The files that import each package."""
        importers = defaultdict(list)
        for path in self._go_files:
            for each in imports(parse_go(self._base.text(path).encode())):
                importers[each.path].append(path)
        return dict(importers)

    @cached_property
    def _names_in_tests(self) -> set[str]:
        return self._names_in([path for path in self._go_files if self._is_test_code(path)])

    @cached_property
    def _names_in_source(self) -> set[str]:
        return self._names_in([path for path in self._go_files if not self._is_test_code(path)])

    def _names_in(self, files: list[str]) -> set[str]:
        """Return the words in these Go files that could be part of a path: each string literal
        split at its slashes, and the patterns of each `//go:embed` line."""
        names: set[str] = set()
        for path in files:
            for quoted, raw, embedded in _STRING_OR_EMBED.findall(self._base.text(path)):
                names.update((quoted or raw).split("/"), re.split(r"[\s/:]", embedded))
        return names


def _has_helper_name(folder: str) -> bool:
    """Return True if a folder is named like a test helper, such as `testutil` or `mocks`.

    A name that only ends in `test`, `assert` or `require` counts only below `internal/`, because a
    public package such as `httptest` is part of the product.
    """
    parts = PurePosixPath(folder).parts
    is_internal_helper = "internal" in parts and parts[-1].endswith(("test", "assert", "require"))
    return is_internal_helper or any(map(_HELPER_FOLDER.fullmatch, parts))
