"""The test runner for Go. It builds each package's test binary, and then starts the binaries.

`protocols.TestRunner` documents the methods. A workspace is a throwaway copy of the project, and
the base is the project's code without the patch. A test's id is like `sum_test.go::TestSum`.
"""

import shlex
import time
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from failfirst.judge.outcomes import (
    LoadError,
    Outcome,
    Results,
    Status,
    file_of,
    function_name,
    without_case,
)
from failfirst.judge.recording import Recording
from failfirst.judge.trace import Trace
from failfirst.languages.go.running.build_cache import GoBuildCache
from failfirst.languages.go.running.building import GoBuild, GoBuilder
from failfirst.languages.go.running.failures import compile_failure
from failfirst.languages.go.running.package_run import PackageRun
from failfirst.languages.go.running.packages import CannotList, GoPackage, PackageFinder
from failfirst.languages.go.running.shell import Shell, Stopped
from failfirst.protocols import Watcher
from failfirst.workspace.files import folders_above
from failfirst.workspace.process import Finished, StopReason
from failfirst.workspace.workspace import Workspace

_REPEATS = 2
_MAX_SECONDS_TO_REPEAT = 3
_SECONDS_FOR_A_REPEAT = 20


class _Selection:
    """Which tests a run is asked for. A subtest can be reached only through its function, so
    naming one runs them all."""

    def __init__(
        self, targets: Sequence[str], only: Collection[str] | None, skip: Collection[str]
    ) -> None:
        self.targets = targets
        self._target_files = set(map(file_of, targets or ["."]))
        self._target_functions = set(map(without_case, targets or ["."]))
        self._only = {"."} if only is None else set(map(without_case, only))
        self._skip = set(skip)

    def has_file(self, path: str) -> bool:
        return _is_among(path, self._target_files)

    def has_function(self, test: str) -> bool:
        is_wanted = _is_among(test, self._target_functions) and _is_among(test, self._only)
        return is_wanted and not _is_among(test, self._skip)


def _is_among(node: str, nodes: set[str]) -> bool:
    """Return True if `nodes` has this test or file, its file, or a folder above it."""
    path = file_of(node)
    return not nodes.isdisjoint([node, path, *folders_above(path), "."])


@dataclass(frozen=True)
class GoRunner:
    """Implements `protocols.TestRunner`."""

    finder: PackageFinder
    builder: GoBuilder
    cache: GoBuildCache
    timeout: float
    paths: Collection[str]
    """The base's files."""

    @property
    def name(self) -> str:
        return "go"

    @property
    def can_trace(self) -> bool:
        return False

    def collect(
        self, workspace: Workspace, targets: Sequence[str], *, watch: Watcher | None = None
    ) -> Results:
        return self.run(workspace, targets, only=(), watch=watch)

    def run(
        self,
        workspace: Workspace,
        targets: Sequence[str],
        *,
        seed: int = 0,
        only: Collection[str] | None = None,
        skip: Collection[str] = (),
        repeat: bool = False,
        seconds: float | None = None,
        trace: Trace | None = None,
        recording: Recording | None = None,
        watch: Watcher | None = None,
    ) -> Results:
        selection, progress = _Selection(targets, only, skip), _Progress()

        def should_stop() -> StopReason | None:
            return watch(progress.results()) if watch else None

        if watch is None:
            seconds = min(seconds or self.timeout, self.timeout)
        shell = Shell(workspace, self.cache, seconds, should_stop)
        try:
            built = self._build(shell, selection, progress)
        except Stopped as stopped:
            return Results(replace(stopped.process, seconds=progress.seconds))
        progress.collection_ended = True

        def package_runs() -> Iterator[PackageRun]:
            for package, build in built:
                tests = [test for test in package.tests if selection.has_function(test)]
                tests = [test for test in tests if test not in build.taken_out]
                if tests and build.binary:
                    yield PackageRun(shell, self.finder.command, package, build, tests, skip, seed)

        began = time.monotonic()
        for run in package_runs():
            progress.runs.append(run)
            run.run()
            progress.keep_outcomes()
            if progress.stopped:
                return progress.results()
        results = progress.results()
        if repeat and results.outcomes and time.monotonic() - began < _MAX_SECONDS_TO_REPEAT:
            repeats = [_statuses(list(package_runs())) for _ in range(_REPEATS)]
            first = {each.id: each.status for each in progress.ended}
            results = replace(results, repeats_agree=all(each == first for each in repeats))
        return results

    def _build(
        self, shell: Shell, selection: _Selection, progress: "_Progress"
    ) -> list[tuple[GoPackage, GoBuild]]:
        """Build the packages, and tell `progress` which tests they have. Raises Stopped."""
        built: list[tuple[GoPackage, GoBuild]] = []
        for module, patterns in self.finder.patterns(shell.paths, selection.targets).items():
            try:
                packages = self.finder.find(shell, module, patterns)
            except CannotList as error:
                summary = str(error).rpartition("\n")[2]
                progress.errors.append(LoadError(module, str(error), summary))
                continue
            built += zip(packages, self.builder.build(shell, module, packages), strict=True)
        for package, build in built:
            progress.errors += [
                error
                for error in build.errors
                if build.is_loadable or selection.has_file(error.where)
            ]
            if build.is_loadable:
                progress.collected += [t for t in package.tests if selection.has_file(file_of(t))]
            for test, cause in build.taken_out.items():
                if test in package.tests and selection.has_function(test):
                    outcome = Outcome(test, Status.FAILED, "setup", compile_failure(cause))
                    progress.not_compiled.append(outcome)
        return built

    def command(self, targets: Sequence[str]) -> str:
        command = self.finder.command
        flags = [*command.build_flags, *command.vet_flags]
        flags += [f"-{name}={value}" for name, value in command.test_flags.items()]
        if targets and all("::" in target for target in targets):
            flags += ["-run", f"^({'|'.join(dict.fromkeys(map(function_name, targets)))})$"]
        arguments = ["-args", *command.arguments] if command.arguments else []
        lines = []
        for module, patterns in self.finder.patterns(self.paths, targets).items():
            in_module = [] if module == "." else ["-C", module]
            lines.append(shlex.join(["go", "test", *in_module, *flags, *patterns, *arguments]))
        return " && ".join(lines)


def _statuses(runs: Sequence[PackageRun]) -> dict[str, Status]:
    """Make some runs that nobody watches, and return how each test ended."""
    for run in runs:
        run.run(deadline=time.monotonic() + _SECONDS_FOR_A_REPEAT)
    return {outcome.id: outcome.status for run in runs for outcome in run.outcomes()}


class _Progress:
    """What one run has found so far."""

    def __init__(self) -> None:
        self.collected: list[str] = []
        self.collection_ended = False
        self.errors: list[LoadError] = []
        self.not_compiled: list[Outcome] = []
        self.runs: list[PackageRun] = []
        self.ended: list[Outcome] = []
        """The outcomes of the packages that are done."""
        self._runs_done = 0
        self._began = time.monotonic()

    def keep_outcomes(self) -> None:
        """Note that the last package is done, so that each look at the results need not ask it."""
        self.ended += self.runs[-1].outcomes()
        self._runs_done = len(self.runs)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    @property
    def stopped(self) -> StopReason | None:
        processes = self.runs[-1].processes if self.runs else []
        return processes[-1].stopped if processes else None

    def results(self) -> Results:
        """Return the results as if one `go test` had run every package."""
        so_far = [each for run in self.runs[self._runs_done :] for each in run.outcomes()]
        outcomes = [*self.not_compiled, *self.ended, *so_far]
        errors = [*self.errors, *(error for run in self.runs for error in run.errors)]
        processes = [process for run in self.runs for process in run.processes]
        failed = [process for process in processes if process.exit_code != 0]
        output = [
            *dict.fromkeys(error.message for error in self.errors),
            *(f"{each.id}: {each.failure.message}" for each in self.not_compiled if each.failure),
            *(process.output for process in failed or processes),
        ]
        process = Finished(
            exit_code=1 if failed or errors or self.not_compiled else 0,
            output="\n".join(output),
            stopped=self.stopped,
            seconds=self.seconds,
            refusal=next((process.refusal for process in failed if process.refusal), None),
        )
        return Results(
            process,
            {outcome.id: outcome for outcome in outcomes},
            errors,
            list(self.collected),
            self.collection_ended,
            ended_normally=all(run.ended_normally for run in self.runs),
            exit_summary=errors[0].summary if errors else "",
        )
