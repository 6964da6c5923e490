"""Asking `go list` which packages there are, and which of their test files are built."""

import json
import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from failfirst.judge.outcomes import file_of
from failfirst.languages.go import modules
from failfirst.languages.go.reading.syntax import find_tests, parse_go
from failfirst.languages.go.running.command import GoTestCommand
from failfirst.languages.go.running.shell import Shell

_FIELDS = "Dir,ImportPath,GoFiles,CgoFiles,TestGoFiles,XTestGoFiles,InvalidGoFiles,Error,DepsErrors"


class CannotList(Exception):
    """Go refuses a whole module, as when its go.mod is wrong. The message is Go's."""


@dataclass(frozen=True)
class GoPackage:
    folder: str
    module: str
    """The folder of its go.mod."""
    source_files: Sequence[str]
    test_files: Mapping[str, bytes]
    """The content of each, by its path from the checkout's root."""
    tests: Sequence[str]
    """Their ids, in the order that Go runs them."""
    error: str
    """Why Go cannot load the package or what it imports. Empty if it can."""


class PackageFinder:
    """Finds the packages of one project. Threads may share it."""

    def __init__(self, folder: str, command: GoTestCommand) -> None:
        self.folder = folder
        self.command = command
        self._found: dict[tuple[str, ...], list[GoPackage]] = {}

    def suite_modules(self, paths: Collection[str]) -> list[str]:
        """Return the folders in which the whole suite's `go test` runs."""
        if self.command.packages is not None:
            return [self.folder]
        return modules.modules_with_tests(paths, self.folder) or [self.folder]

    def patterns(self, paths: Collection[str], targets: Sequence[str]) -> dict[str, list[str]]:
        """Return the packages to name to Go, by the folder in which it must run. No targets means
        the whole suite."""
        if not targets:
            packages = self.command.packages or ["./..."]
            return {module: list(packages) for module in self.suite_modules(paths)}
        all_modules = modules.folders_with("go.mod", paths)
        patterns = defaultdict(list)
        for path in dict.fromkeys(map(file_of, targets)):
            is_file = path.endswith(".go")
            folder = modules.folder_of(path) if is_file else path
            if (module := modules.nearest(folder, all_modules)) is None:
                continue
            inside = posixpath.relpath(f"/{folder}", f"/{module}")
            pattern = "." if inside == "." else f"./{inside}"
            patterns[module].append(pattern if is_file else f"{pattern}/...")
        return {module: list(dict.fromkeys(some)) for module, some in patterns.items()}

    def find(self, shell: Shell, module: str, patterns: Sequence[str]) -> list[GoPackage]:
        """Return the packages that match. Raises CannotList."""
        key = (shell.digest, module, *patterns)
        if key not in self._found:
            arguments = [f"-json={_FIELDS}", *self.command.build_flags, *patterns]
            listed = go_list(shell, module, arguments)
            packages = (self._package(shell, module, each) for each in listed if "Dir" in each)
            self._found[key] = [each for each in packages if each.source_files or each.test_files]
        return self._found[key]

    def _package(self, shell: Shell, module: str, listed: Mapping[str, Any]) -> GoPackage:
        folder = shell.relative(listed["Dir"])

        def paths(*fields: str) -> list[str]:
            names = (name for field in fields for name in listed.get(field, ()))
            return [modules.joined(folder, name) for name in dict.fromkeys(names)]

        if folder.startswith("/"):  # the user's command names a package outside the checkout
            return GoPackage(folder, module, (), {}, (), "")
        test_files = {}
        for path in paths("TestGoFiles", "XTestGoFiles", "InvalidGoFiles"):
            if path.endswith("_test.go") and (file := shell.workspace.read(path)):
                test_files[path] = file.data
        tests = [
            f"{path}::{name}"
            for prefix in ("Test", "Fuzz", "Example")
            for path, data in test_files.items()
            for name in find_tests(parse_go(data))
            if name.startswith(prefix) and self.command.selects(name)
        ]
        errors = [each for each in (listed.get("Error"), *listed.get("DepsErrors", ())) if each]
        error = "\n".join(f"{each['Pos']}: {each['Err']}".removeprefix(": ") for each in errors)
        source_files = paths("GoFiles", "CgoFiles", "InvalidGoFiles")
        return GoPackage(folder, module, source_files, test_files, tests, error)


def go_list(shell: Shell, module: str, arguments: Sequence[str]) -> list[dict[str, Any]]:
    """Return what `go list -e` says about each package. Raises CannotList."""
    ours, theirs = shell.hand_over("packages.json")
    with ours.open("rb") as output:
        process = shell.go(["list", "-e", *arguments], module, output=theirs)
        if process.exit_code != 0:
            raise CannotList(process.output.strip())
        return list(_json_objects(output.read().decode(errors="replace")))


def _json_objects(text: str) -> Iterator[dict[str, Any]]:
    """Yield the objects of a text that has one after another."""
    decoder, position = json.JSONDecoder(), 0
    while (position := text.find("{", position)) >= 0:
        value, position = decoder.raw_decode(text, position)
        yield value
