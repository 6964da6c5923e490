"""Decides whether a file of a Go project is source, a test, or something that only tests use.

failfirst runs a patch's tests without its source changes, so it must know which file is which.
`sum.go` is `Kind.SOURCE`, `sum_test.go` is `Kind.TEST`, and `testdata/in.txt` or
`internal/testutil/db.go` is `Kind.SUPPORT`: a helper or data for tests.

Where the path does not settle it, the base (the project's code without the patch) is searched to
see whether only tests import the package, or only tests mention the file's name in a string.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import PurePosixPath

from failfirst.languages.common.data_files import DataFiles, Mention
from failfirst.languages.common.syntax import descendants, text_of
from failfirst.languages.go import modules
from failfirst.languages.go.reading.syntax import (
    STRING_TYPES,
    find_tests,
    imports,
    is_test_file,
    parse_go,
    string_value,
)
from failfirst.protocols import Kind
from failfirst.workspace.base import Base
from failfirst.workspace.files import Changes

_DATA_FOLDERS = ("testdata", "__snapshots__", ".snapshots")
_DATA_SUFFIXES = (".golden", ".snap")
_HELPER_FOLDER = re.compile(
    r"_?(tests?|testing|test_?(utils?|helpers?|lib|support|env|suite|fixtures)"
    r"|mocks?|fakes?|fixtures|e2e)"
)


class FileKinds:
    """Sorts files by their names, and by how the base's code uses them."""

    def __init__(self, base: Base) -> None:
        self._base = base
        self._data = DataFiles(base, _is_own_code, self._find_mentions)

    def kind(self, path: str, text: str) -> Kind:
        """Return what a file is for. `text` is its content, or empty if that is not known."""
        if kind := self._kind_by_place(path, text):
            return kind
        return Kind.SUPPORT if self._data.is_only_for_tests(path) else Kind.SOURCE

    def kinds_in_patch(self, patch: Changes) -> dict[str, Kind]:
        """Return the kind of each data file, which the patch's own code may be first to name."""
        undecided = [path for path in patch if self._kind_by_place(path, "") is None]
        return self._data.kinds_in_patch(patch, undecided)

    def _kind_by_place(self, path: str, text: str) -> Kind | None:
        """Return what a file is for, or None if its name and its folder do not say.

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
        return Kind.SUPPORT if self._is_in_helper_package(path) else None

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
        return path.endswith(".go") or not self._data.is_named_by_source(path)

    def _find_mentions(self, path: str, text: str) -> Iterator[Mention]:
        """Yield a file's strings, and the patterns of its `//go:embed` lines."""
        is_test = self._is_test_code(path)
        for node in descendants(parse_go(text.encode())):
            if node.type in STRING_TYPES:
                yield Mention(string_value(node), is_test)
            elif node.type == "comment" and text_of(node).startswith("//go:embed "):
                for pattern in text_of(node).split()[1:]:
                    yield Mention("./" + pattern.strip('"`').removeprefix("all:"), is_test)

    @cached_property
    def _module_folders(self) -> list[str]:
        return modules.folders_with("go.mod", self._base.paths)

    @cached_property
    def _importers(self) -> dict[str, list[str]]:
        """The files that import each package."""
        importers = defaultdict(list)
        for path in filter(_is_own_code, self._base.paths):
            for each in imports(parse_go(self._base.text(path).encode())):
                importers[each.path].append(path)
        return dict(importers)


def _is_own_code(path: str) -> bool:
    return path.endswith(".go") and {"vendor", "testdata"}.isdisjoint(path.split("/"))


def _has_helper_name(folder: str) -> bool:
    """Return True if a folder is named like a test helper, such as `testutil` or `mocks`.

    A name that only ends in `test`, `assert` or `require` counts only below `internal/`, because a
    public package such as `httptest` is part of the product.
    """
    parts = PurePosixPath(folder).parts
    is_internal_helper = "internal" in parts and parts[-1].endswith(("test", "assert", "require"))
    return is_internal_helper or any(map(_HELPER_FOLDER.fullmatch, parts))
