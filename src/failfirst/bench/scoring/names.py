"""Matching failfirst's test ids to the names in SWE-bench's lists of tests.

SWE-bench took its names from each runner's output. So one may be a pytest id cut at its first
space, unittest's `test_x (module.Class)`, a bare function name, or a docstring's first line.
"""

import ast
import re
from collections.abc import Callable, Collection, Iterator
from functools import cache
from posixpath import dirname

from failfirst.judge.outcomes import file_of, function_name
from failfirst.languages.python.syntax import parse, test_functions

_UNITTEST_NAME = re.compile(r"\w+ \(([\w.]+)\)")


class SweBenchNames:
    """Translates names for one project. `paths` are its files, and `source` reads one."""

    def __init__(self, paths: Collection[str], source: Callable[[str], bytes]) -> None:
        self._paths, self._source = paths, source
        self._docstrings = cache(self._read_docstrings)

    def of(self, test: str) -> Iterator[str]:
        """Every name that a list may have for the test with this id."""
        yield test
        up_to_space = test.split()[0]  # pytest's lines are split at spaces
        yield up_to_space
        if case := re.match(r"(.*?)\[(.*)\]", up_to_space):
            yield case[0]
            if re.fullmatch(r"/[^/*][^*]*", case[2]):  # a path keeps only its last part
                yield f"{case[1]}[/{case[2].rpartition('/')[2]}]"
        file, *owners, name = test.split("::")
        if not owners:
            yield name  # sympy's runner
            return
        parts = file.removesuffix(".py").removesuffix("/__init__").split("/")
        for start in range(len(parts)):
            owner = ".".join([*parts[start:], *owners])
            yield from (f"{name} ({owner})", f"{name} ({owner}.{name})")
        yield from self._docstring_names(test)

    def file_named(self, name: str) -> str | None:
        """Return the file of a listed test. None if its name does not tell."""
        if found := _UNITTEST_NAME.fullmatch(name):
            parts = found[1].split(".")
            modules = ("/".join(parts[:end]) + ".py" for end in range(len(parts), 0, -1))
            files = (top + module for module in modules for top in ("tests/", ""))
            return next((file for file in files if file in self._paths), None)
        return file_of(name) if "::" in name and file_of(name) in self._paths else None

    def _docstring_names(self, test: str) -> list[str]:
        """Return the first line of the test's docstring, which unittest prints in place of its
        name. For an inherited test, look in the files of the same folder."""
        file, _, name = test.partition("::")
        if name in (own := self._docstrings(file)):
            return [own[name]]
        sibling_files = (
            p for p in self._paths if dirname(p) == dirname(file) and p.endswith(".py")
        )
        for path in (file, *sorted(sibling_files)):  # it is inherited
            lines = self._docstrings(path).items()
            if found := [text for key, text in lines if key.endswith(f"::{function_name(test)}")]:
                return found
        return []

    def _read_docstrings(self, file: str) -> dict[str, str]:
        """Return the first line of each test's docstring in a file, by the test's name."""
        module = parse(self._source(file))
        return {
            name: (ast.get_docstring(function) or "").strip().partition("\n")[0].strip()
            for name, function in (test_functions(module) if module else {}).items()
        }
