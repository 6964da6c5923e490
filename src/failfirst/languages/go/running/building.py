"""Building each package's test binary with `go test`, and keeping it for runs of the same files.

A test that does not compile is taken out and the package is built again, so that the other tests
can still run (see taking_out.py). Builds are remembered by `shell.digest`, a hash of the files in
the workspace, which is the throwaway copy of the project that is being tested.
"""

import json
import os
import posixpath
import shutil
import tempfile
import threading
import weakref
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from failfirst.judge.outcomes import LoadError, file_of
from failfirst.languages.go import modules
from failfirst.languages.go.running.command import GoTestCommand
from failfirst.languages.go.running.packages import GoPackage
from failfirst.languages.go.running.shell import Shell
from failfirst.languages.go.running.taking_out import GoCompileError, TestFiles, compile_errors

# `go test -exec` starts this in the package's folder, in place of each test binary.
_KEEP_BINARY = b"""\
folder="$(dirname "$0")/binaries/$$"
mkdir "$folder" && cp "$1" "$folder/" && pwd -P > "$folder/package"
"""
_MAX_ROUNDS = 20
# For how many versions of the project's files the builds are kept.
_MAX_KEPT_TREES = 8
_MAX_MESSAGE_LENGTH = 4000


@dataclass(frozen=True, eq=False)
class GoBuild:
    """What became of one package."""

    binary: Path | None = None
    """In a folder that no test can reach. None if there is nothing to run."""
    errors: Sequence[LoadError] = ()
    taken_out: Mapping[str, GoCompileError] = field(default_factory=dict)
    """The tests that do not compile, and are not in the binary."""
    set_up_error: GoCompileError | None = None
    """If set, the binary lacks some set-up, so that a test may fail for that reason alone."""
    is_loadable: bool = True
    """False if the errors keep all of the package's tests from running."""


class GoBuilder:
    """Threads may share it."""

    def __init__(self, command: GoTestCommand, scratch: Path) -> None:
        self._command = command
        self._scratch = scratch
        self._builds: OrderedDict[str, dict[str, GoBuild]] = OrderedDict()
        self._lock = threading.Lock()

    def build(self, shell: Shell, module: str, packages: Sequence[GoPackage]) -> list[GoBuild]:
        """Return the build of each of a module's packages. Raises Stopped."""
        with self._lock:
            builds = self._builds.setdefault(shell.digest, {})
            self._builds.move_to_end(shell.digest)
            if len(self._builds) > _MAX_KEPT_TREES:
                self._builds.popitem(last=False)
        if missing := [package for package in packages if package.folder not in builds]:
            builds.update(self._build(shell, module, missing))
        return [builds[package.folder] for package in packages]

    def _build(
        self, shell: Shell, module: str, packages: Sequence[GoPackage]
    ) -> dict[str, GoBuild]:
        """Build until each package has a binary, or errors that taking out tests cannot mend."""
        builds = {each.folder: _failed(each, (), each.error) for each in packages if each.error}
        waiting = [package for package in packages if not package.error]
        test_files = {package.folder: TestFiles(package.test_files) for package in waiting}
        for round_number in range(1, _MAX_ROUNDS + 1):
            if not waiting:
                break
            edited = {p: data for each in test_files.values() for p, data in each.edited.items()}
            attempt = self._go_test(shell, module, waiting, edited)
            progress = [
                each for each in waiting if test_files[each.folder].take_out(attempt.errors)
            ]
            unbuilt = []
            for package in waiting:
                files = test_files[package.folder]
                if build := self._finished(package, files, attempt):
                    builds[package.folder] = build
                elif progress and round_number < _MAX_ROUNDS:
                    # Before Go 1.24, a bad import in one package's tests stops all of the builds.
                    unbuilt.append(package)
                else:
                    builds[package.folder] = _failed(package, attempt.errors, attempt.output)
            waiting = unbuilt
        return builds

    def _finished(
        self, package: GoPackage, files: TestFiles, attempt: "_Attempt"
    ) -> GoBuild | None:
        """Return the package's build if this attempt has settled it."""
        if any(error.file in package.source_files for error in attempt.errors):
            return _failed(package, attempt.errors, attempt.output)
        built = attempt.binaries.get(package.folder)
        has_test_files = any(files.edited.get(path, b"") is not None for path in package.test_files)
        if built is None and has_test_files:
            return None
        # With no test to carry it, an error such as an unused import must still be reported.
        unclaimed = [] if files.tests else files.errors[:1]
        errors = [_load_error(error.file, str(error), error.message) for error in unclaimed]
        binary = built and Path(shutil.move(built, tempfile.mkdtemp(dir=self._scratch)))
        build = GoBuild(binary, errors, files.tests, files.set_up_error)
        if binary:
            weakref.finalize(build, shutil.rmtree, binary.parent, ignore_errors=True)
        return build

    def _go_test(
        self,
        shell: Shell,
        module: str,
        packages: Sequence[GoPackage],
        edited: Mapping[str, bytes | None],
    ) -> "_Attempt":
        """Build some packages once, with the `edited` files in place of the workspace's."""
        binaries, _ = shell.new_folder("binaries")
        _, script = shell.hand_over("keep-binary.sh", _KEEP_BINARY)
        flags = [*self._command.build_flags, *self._command.vet_flags]
        copies = {
            path: str(shell.hand_over(f"edited/{path}", data)[1]) if data is not None else ""
            for path, data in edited.items()
        }
        if copies:
            replaced = {str(shell.workspace.root / path): copy for path, copy in copies.items()}
            _, overlay = shell.hand_over("overlay.json", json.dumps({"Replace": replaced}).encode())
            # vet does not see an overlay. `-e` makes the compiler go on after ten errors.
            flags = ["-gcflags=-e", *flags, f"-overlay={overlay}", "-vet=off"]
        folders = [f"./{posixpath.relpath(f'/{each.folder}', f'/{module}')}" for each in packages]
        process = shell.go(["test", *flags, "-count=1", f"-exec=sh {script}", *folders], module)

        originals = {copy: path for path, copy in copies.items()}
        errors = []
        for error in compile_errors(process.output):
            absolute = modules.joined(str(shell.workspace.root / module), error.file)
            errors.append(replace(error, file=originals.get(absolute) or shell.relative(absolute)))
        built = {}
        for binary in binaries.glob("*/*.test"):
            folder = os.fsdecode((binary.parent / "package").read_bytes()).removesuffix("\n")
            built[shell.relative(folder)] = binary
        return _Attempt(built, errors, process.output)


@dataclass(frozen=True)
class _Attempt:
    """The result of one `go test`."""

    binaries: Mapping[str, Path]
    """By the package's folder."""
    errors: Sequence[GoCompileError]
    output: str


def _failed(package: GoPackage, errors: Sequence[GoCompileError], output: str) -> GoBuild:
    """Return the build of a package that does not compile, because of its own code or an import."""
    own = [error for error in errors if modules.folder_of(error.file) == package.folder]
    causes = own or errors or list(compile_errors(output))
    message = "\n".join(map(str, causes)) or output.strip()
    lines = (line for line in message.splitlines() if not line.startswith("#"))
    summary = next(lines, "go test built nothing")
    # A folder cannot stand for its package, because it also holds the packages below it.
    places = dict.fromkeys(map(file_of, package.tests)) or package.source_files[:1]
    places = places or list(package.test_files)[:1]
    return GoBuild(
        errors=[_load_error(path, message, summary) for path in places], is_loadable=False
    )


def _load_error(where: str, message: str, summary: str) -> LoadError:
    return LoadError(where, message[:_MAX_MESSAGE_LENGTH], summary, is_compile_error=True)
