"""Compiles the tests of one tree, and lists them.

A tree is the base (the project's code without the patch) with some files changed, and it lies in a
workspace, a throwaway copy. A new test often calls a function that the base lacks. Such a test is
taken out and counts as failed, and the build is tried again so that the other tests can run.

A canary is a test that always fails, which failfirst adds to see whether results are being faked.
"""

import json
import posixpath
import re
import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import PurePosixPath

from failfirst.judge.outcomes import Failure, Frame, LoadError, Outcome, Status
from failfirst.judge.table.runs import EVERYTHING
from failfirst.languages.rust import manifests
from failfirst.languages.rust.reading.canary import neighbour_of
from failfirst.languages.rust.reading.items import parse_rust
from failfirst.languages.rust.reading.mixing import mix
from failfirst.languages.rust.reading.modules import Module
from failfirst.languages.rust.running import compile_errors, naming
from failfirst.languages.rust.running.cargo import Cargo
from failfirst.languages.rust.running.compile_errors import CompileRepair, RustCompileError
from failfirst.languages.rust.running.folders import WorkFolder, from_root
from failfirst.languages.rust.running.naming import ListedTest
from failfirst.languages.rust.running.packages import (
    WHOLE_SUITE,
    CargoPackages,
    Selection,
    reader_in,
)
from failfirst.languages.rust.running.programs import Program, RustHarness
from failfirst.languages.rust.running.recording import Recorded, RecordedCommand, build_and_record
from failfirst.workspace.files import Changes, File
from failfirst.workspace.process import Finished, ShouldStop
from failfirst.workspace.workspace import Workspace

CARGO_FAILED = 101
"""cargo's exit code when a test fails or does not compile."""

# cargo stops at the first crates that fail, and the compiler at the first kind of error.
_MAX_BUILDS = 60


@dataclass(frozen=True)
class CargoBuild:
    process: Finished
    """Its exit code is 0 only if everything compiled as it was."""
    programs: Sequence[Program] = ()
    taken_out: Sequence[Outcome] = ()
    """The tests that do not compile."""
    errors: Sequence[LoadError] = ()
    changes: Changes = field(default_factory=dict)
    """How the workspace differs from the base after the build."""


def failed_build(
    process: Finished, errors: Sequence[RustCompileError] = (), *, is_fault_of_base: bool = False
) -> CargoBuild:
    """Return the build of a tree in which no test can run.

    That shows a bug only if the base's own source does not compile. If a patch's tests or settings
    stop the build, then any of the tests might have passed on the base.
    """
    if process.stopped:
        return CargoBuild(process)
    message = "\n".join(error.rendered for error in errors) or process.output
    complaints = re.findall(r"(?m)^error: (.*)", message)
    summary = errors[0].summary if errors else next(iter(complaints), "cargo failed")
    error = LoadError(
        EVERYTHING,
        message,
        summary,
        is_compile_error=bool(errors),
        is_inconclusive=not is_fault_of_base,
    )
    return CargoBuild(replace(process, exit_code=process.exit_code or CARGO_FAILED), errors=[error])


def attach_canaries(workspace: Workspace, packages: CargoPackages, changes: Changes) -> None:
    """Make each canary among `changes` a module of the crate that it was written to run with."""
    for path, file in changes.items():
        neighbour = neighbour_of(file)
        crates = (c for c in packages.crates if neighbour and c.has_file_in([neighbour]))
        crate = next((each for each in crates if each.uses_harness), None)
        if crate and (root := workspace.read(crate.root)):
            relative = posixpath.relpath(f"/{path}", posixpath.dirname(f"/{crate.root}"))
            location = json.dumps(relative, ensure_ascii=False)
            line = f"\n#[cfg(test)] #[path = {location}] mod {PurePosixPath(path).stem};\n"
            workspace.write(crate.root, File(root.data + line.encode(), root.mode))


class TestBuilder:
    """Builds one tree, once. It edits the workspace's test code if that does not compile."""

    def __init__(
        self,
        cargo: Cargo,
        workspace: Workspace,
        packages: CargoPackages,
        changed: Collection[str],
        should_stop: ShouldStop | None,
    ) -> None:
        """`changed` has the files in which the tree differs from the base."""
        self._changed = changed
        self._cargo = cargo
        self._workspace = workspace
        self._packages = packages
        self._should_stop = should_stop
        self._read = reader_in(workspace)
        self._taken_out: dict[str, Outcome] = {}
        self._errors: list[LoadError] = []
        self._mended: list[tuple[str, RustCompileError]] = []

    def build(self, selection: Selection) -> CargoBuild:
        started = time.monotonic()
        build = self._build(selection)
        process = replace(build.process, seconds=time.monotonic() - started)
        return replace(build, process=process, changes=self._workspace.changes(products=True))

    def _build(self, selection: Selection) -> CargoBuild:
        programs: list[Program] = []
        for options in selection:
            recorded, errors = self._compile(options)
            process = recorded.process
            if process.exit_code != 0 and options and not errors and not process.stopped:
                return self._build(WHOLE_SUITE)  # such as a test that needs a feature which is off
            if process.exit_code != 0:
                return failed_build(process, errors, is_fault_of_base=self._are_in_base(errors))
            programs += self._programs_of(recorded)

        listed, ids = [], set(self._taken_out)
        for program in programs:
            process, tests = self._list(program)
            if process.stopped:
                return CargoBuild(process)
            for position, test in enumerate(tests):
                tests[position] = replace(test, id=naming.unique(test.id, program.root, ids))
                ids.add(tests[position].id)
            listed.append(replace(program, tests=tests))

        if self._mended and selection == WHOLE_SUITE and not (self._taken_out or self._errors):
            # No test shows it, but the project's own command would fail.
            path, error = self._mended[0]
            self._errors.append(_load_error(f"{path}::test code", error))
        output = "\n".join(dict.fromkeys(error.rendered for _, error in self._mended))
        process = Finished(CARGO_FAILED if self._mended or self._errors else 0, output)
        return CargoBuild(process, listed, list(self._taken_out.values()), self._errors)

    def _compile(self, options: Sequence[str]) -> tuple[Recorded, list[RustCompileError]]:
        """Build until it works, or until an error is left that is not in test code."""
        for _ in range(_MAX_BUILDS):
            before = self._workspace.changes()
            recorded = build_and_record(self._cargo, self._workspace, options, self._should_stop)
            if rewritten := self._rewritten_tests(before):
                complaint = f"error: The build changes the tests in {rewritten}."
                return replace(recorded, process=Finished(CARGO_FAILED, complaint)), []
            errors = compile_errors.compile_errors(recorded.messages)
            if recorded.process.exit_code == 0 or recorded.process.stopped or not errors:
                break
            if beyond_repair := self._repair(errors):
                return recorded, beyond_repair
        return recorded, errors

    def _are_in_base(self, errors: Sequence[RustCompileError]) -> bool:
        """Return True if the errors are in files of the base, compiled with the base's settings."""
        settings = (manifests.MANIFEST, *manifests.CONFIG_FILES)
        if any(path.endswith(settings) for path in self._changed):
            return False
        places = (place for error in errors for place in error.places)
        paths = {from_root(self._workspace, self._packages.folder, each.file) for each in places}
        return bool(paths) and paths.isdisjoint(self._changed)

    def _rewritten_tests(self, before: Changes) -> str | None:
        """Return a file, if any, whose tests a build script or a macro has just changed."""
        after, base = self._workspace.changes(), self._workspace.base
        for path in sorted(before.keys() | after.keys()):
            old, new = (each.get(path, base.read(path)) for each in (before, after))
            if old is None or old == new:
                continue
            if self._packages.is_test_file(path):
                return path
            if path.endswith(".rs") and mix(old.data, new.data if new else b"") != old.data:
                return path
        return None

    def _repair(self, errors: Sequence[RustCompileError]) -> list[RustCompileError]:
        """Take out the test code that has these errors. Returns those that are elsewhere."""
        # Taking out a test can leave its helpers unused. That must not cost another test.
        forgives_lints = bool(self._mended) or not all(error.lint for error in errors)
        repairs: defaultdict[str, list[CompileRepair]] = defaultdict(list)
        beyond_repair = []
        for error in errors:
            found = next(self._repairs_for(error, forgives_lints=forgives_lints), None)
            if found is None:
                beyond_repair.append(error)
                continue
            path, line, repair = found
            repairs[path].append(repair)
            self._mended.append((path, error))
            for name in repair.tests:
                frames = (Frame(path, line, name),)
                message = f"{error.summary}\n{error.rendered}"
                failure = Failure(("error",), message, frames, kind="compile")
                outcome = Outcome(f"{path}::{name}", Status.FAILED, "setup", failure)
                self._taken_out.setdefault(outcome.id, outcome)
        for path, in_file in repairs.items():
            if file := self._read(path):
                data = compile_errors.repaired(file.data, in_file)
                self._workspace.write(path, File(data, file.mode))
        return beyond_repair

    def _repairs_for(
        self, error: RustCompileError, *, forgives_lints: bool
    ) -> Iterator[tuple[str, int, CompileRepair]]:
        """Yield the ways to get rid of an error, best first, each with its file and line."""
        for place in error.places:
            path = from_root(self._workspace, self._packages.folder, place.file)
            file = self._read(path)
            if file is None:
                continue
            is_test_file = self._packages.is_test_file(path)
            if error.lint and forgives_lints:
                if repair := compile_errors.allow(file.data, place.byte, error.lint):
                    yield path, place.line, repair
            if repair := compile_errors.take_out(file.data, place.byte, is_test_file=is_test_file):
                yield path, place.line, repair
            if is_test_file and parse_rust(file.data).has_error:
                # Nothing can be told apart in a file that does not parse.
                self._errors.append(_load_error(path, error))
                yield path, place.line, CompileRepair(0, len(file.data))

    def _programs_of(self, recorded: Recorded) -> Iterator[Program]:
        """Match the recorded commands with the crates that cargo says it has built."""
        roots = {
            message["executable"]: from_root(self._workspace, message["target"]["src_path"])
            for message in recorded.messages
            if message.get("reason") == "compiler-artifact" and message.get("executable")
        }
        for command in recorded.commands:
            if command.argv[0] == str(self._cargo.compiler.rustdoc):
                yield Program(command, RustHarness.RUSTDOC, self._documented_file(command))
            elif crate := self._packages.crate_at(roots.get(command.argv[0], "")):
                harness = RustHarness.LIBTEST if crate.uses_harness else RustHarness.NONE
                yield Program(command, harness, crate.root)

    def _documented_file(self, rustdoc: RecordedCommand) -> str:
        root = next((word for word in rustdoc.argv if word.endswith(".rs")), "")
        return from_root(self._workspace, rustdoc.cwd, root)

    def _list(self, program: Program) -> tuple[Finished, list[ListedTest]]:
        """Ask a program for its tests."""
        if program.harness is RustHarness.NONE:
            return Finished(0, ""), [ListedTest("main", f"{program.root}::main")]
        work = WorkFolder.of(self._workspace)
        work.cleared("list")
        argv = ["/bin/sh", "-c", 'exec "$@" >"$0"', str(work.theirs / "list")]
        process = self._workspace.run(
            [*argv, *program.argv_to_list()], cwd=program.command.cwd, should_stop=self._should_stop
        )
        if process.exit_code != 0:
            summary = f"listing its tests ends with exit code {process.exit_code}"
            message = f"{process.output}\n{summary}"
            self._errors.append(LoadError(program.root, message, summary, is_inconclusive=True))
            return process, []
        listing = work.read("list").decode(errors="replace")
        names = re.findall(r"(?m)^(.+): (?:test|bench|benchmark)$", listing)
        if program.harness is RustHarness.RUSTDOC:
            path_of = partial(from_root, self._workspace, program.command.cwd)
            return process, naming.name_doctests(names, path_of, self._read)
        crate = self._packages.crate_at(program.root)
        modules = (crate and crate.modules) or [Module(program.root, (), is_test_only=False)]
        return process, [naming.name_unit_test(name, modules, self._read) for name in names]


def _load_error(where: str, error: RustCompileError) -> LoadError:
    return LoadError(where, error.rendered, error.summary, is_compile_error=True)
