"""The test runner for `cargo test`.

cargo only builds the tests. failfirst starts each test program itself, in a workspace: a throwaway
copy of the base (the code without the patch) with some files changed. Tests that do not compile are
"taken out" of the build, and count as failed. `protocols.TestRunner` documents the methods.
"""

import contextlib
import re
import shlex
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from failfirst.judge.outcomes import Outcome, Results, Status, file_of, is_within, without_case
from failfirst.judge.recording import Recording
from failfirst.judge.table.runs import Tree
from failfirst.judge.trace import Trace
from failfirst.languages.rust.reading.doc_examples import DOCTEST
from failfirst.languages.rust.running.build_cache import CargoBuildCache
from failfirst.languages.rust.running.building import (
    CargoBuild,
    TestBuilder,
    attach_canaries,
    failed_build,
)
from failfirst.languages.rust.running.cargo import Cargo
from failfirst.languages.rust.running.execution import run_program
from failfirst.languages.rust.running.folders import WorkFolder
from failfirst.languages.rust.running.naming import ListedTest
from failfirst.languages.rust.running.packages import WHOLE_SUITE, CargoPackages, Selection
from failfirst.languages.rust.running.programs import Program
from failfirst.protocols import Watcher
from failfirst.workspace import files
from failfirst.workspace.files import Changes
from failfirst.workspace.process import KEPT_BYTES, Finished, ShouldStop, StopReason
from failfirst.workspace.workspace import Workspace

_REPEATS = 2
_QUICK_ENOUGH_TO_REPEAT_SECONDS = 3
_STILL_RUNNING = Finished(0, "")

_Plan = Sequence[tuple[Program, Sequence[ListedTest]]]
"""Each program to start, with the tests that it is to run."""


@dataclass(frozen=True)
class CargoRunner:
    """Implements `protocols.TestRunner`."""

    cargo: Cargo
    builds: CargoBuildCache
    timeout: float

    name = "cargo"
    can_trace = False

    def collect(
        self, workspace: Workspace, targets: Sequence[str], *, watch: Watcher | None = None
    ) -> Results:
        with self._built(workspace, targets, None, watch) as (_, build):
            listing = _listing(build, targets)
        # As with other runners, listing succeeds even if a test will turn out not to compile.
        exit_code = listing.process.exit_code if listing.errors or build.process.stopped else 0
        return replace(listing, process=replace(listing.process, exit_code=exit_code))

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
        """`seed` is not needed, since Rust seeds its hash maps afresh in each process. `seconds`
        limits the tests, and --timeout the build."""
        with self._built(workspace, targets, only, watch) as (packages, build):
            results = _listing(build, targets)
            wanted = set(_among(results.collected, only)).difference(
                _among(results.collected, skip)
            )
            taken_out = {each.id: each for each in build.taken_out if each.id in wanted}
            plan = [(p, [test for test in p.tests if test.id in wanted]) for p in build.programs]
            plan = [(program, tests) for program, tests in plan if tests]

            limits = [seconds, None if watch else self.timeout]
            limit = min((each for each in limits if each is not None), default=None)
            started = time.monotonic()
            results = replace(results, outcomes=taken_out)
            results = _run_plan(workspace, packages, plan, results, _with_limit(watch, limit))

            spent = time.monotonic() - started
            if repeat and results.ended_normally and spent < _QUICK_ENOUGH_TO_REPEAT_SECONDS:
                agree = _repeats_agree(workspace, packages, plan, results, 10 + 3 * spent)
                results = replace(results, repeats_agree=agree)
            return results

    def command(self, targets: Sequence[str]) -> str:
        suite, folder = self.cargo.suite, self.cargo.folder
        paths = list(dict.fromkeys(map(file_of, targets)))
        programs = [_integration_test(path) for path in paths]
        options = list(suite.options)
        if all(programs) and not suite.chooses_targets:
            options += [word for name in programs for word in ("--test", str(name))]
        # cargo takes a part of a name as a filter, and a doctest has its item's name.
        names = [without_case(target).partition("::")[2] for target in targets]
        filters = [name.partition(DOCTEST)[0].removesuffix("::") for name in names]
        harness = (*suite.harness_options, *(dict.fromkeys(filters) if all(filters) else ()))
        text = replace(suite, options=tuple(options), harness_options=harness).text
        return text if folder == "." else f"cd {shlex.quote(folder)} && {text}"

    @contextlib.contextmanager
    def _built(
        self,
        workspace: Workspace,
        targets: Sequence[str],
        only: Collection[str] | None,
        watch: Watcher | None,
    ) -> Iterator[tuple[CargoPackages, CargoBuild]]:
        """Give the workspace a build that has these tests. On leaving, put back the files that the
        build changed, since an agent may be working there."""
        changes, written = workspace.changes(products=True), set(workspace.written)
        should_stop: ShouldStop | None = (lambda: watch(Results(_STILL_RUNNING))) if watch else None
        options = ["--format-version", "1", "--no-deps"]
        process, printed = self.cargo.run(workspace, "metadata", options, should_stop=should_stop)
        if process.exit_code != 0 or not printed:
            yield CargoPackages(str(workspace.root), []), failed_build(process)
            return
        attach_canaries(workspace, CargoPackages.of(workspace, printed[0]), changes)
        packages = CargoPackages.of(workspace, printed[0])
        selection = self._selection(packages, targets, only)

        work = WorkFolder.of(workspace)
        # A program has the paths of its source and of its build folder compiled in.
        tree = (Tree.of(changes).digest, workspace.root, work.theirs)
        builder = TestBuilder(self.cargo, workspace, packages, changes, should_stop)
        build = self.builds.provide(tree, selection, work, lambda: builder.build(selection))
        touched = {path for path, _ in changes.items() ^ build.changes.items()}
        try:
            _write(workspace, touched, build.changes)
            yield packages, build
        finally:
            _write(workspace, touched, changes)
            workspace.written.intersection_update(written)

    def _selection(
        self, packages: CargoPackages, targets: Sequence[str], only: Collection[str] | None
    ) -> Selection:
        if not targets or self.cargo.suite.chooses_targets:
            return WHOLE_SUITE

        def is_near(node: str, path: str) -> bool:
            return is_within(node, path) or is_within(path, node)

        def may_have_doctests(path: str, nodes: Collection[str]) -> bool:
            return any(DOCTEST in node or "::" not in node for node in nodes if is_near(node, path))

        wants_doctests = {
            path: may_have_doctests(path, targets) and may_have_doctests(path, only or [path])
            for path in map(file_of, targets)
        }
        return packages.selection_for(wants_doctests)


def _write(workspace: Workspace, paths: Collection[str], changes: Changes) -> None:
    """Make some files as `changes` has them, or else as the base's folder does."""
    base = workspace.base
    wanted = {p: changes[p] if p in changes else files.load(base.folder, p) for p in paths}
    workspace.apply({path: file for path, file in wanted.items() if workspace.read(path) != file})


def _integration_test(path: str) -> str | None:
    """Return cargo's name for a file such as tests/NAME.rs or tests/NAME/main.rs."""
    match = re.search(r"(?<!src/)\btests/([^/]+?)(\.rs|/main\.rs)$", path)
    return match[1] if match else None


def _among(tests: Sequence[str], nodes: Collection[str] | None) -> list[str]:
    """Return the tests that are in one of these folders, files, modules or functions."""
    if nodes is None or "." in nodes:
        return list(tests)
    exact = set(nodes)
    starts = tuple(node + separator for node in exact for separator in ("::", "[", "/"))
    return [test for test in tests if test in exact or test.startswith(starts)]


def _listing(build: CargoBuild, targets: Sequence[str]) -> Results:
    """Return the results of a run that has found the tests in `targets`, and started none."""
    listed = [test.id for program in build.programs for test in program.tests]
    tests = [*(outcome.id for outcome in build.taken_out), *listed]
    collected = _among(tests, targets or None)
    errors, process = list(build.errors), build.process
    if targets and build.programs:
        # What is wrong in other files is no concern of this run.
        asked = [file_of(target) for target in targets]
        errors = [error for error in errors if _among([error.where], asked)]
        has_failure = errors or any(each.id in collected for each in build.taken_out)
        process = process if has_failure else Finished(0, "", seconds=process.seconds)
    complaints = [each.failure.headline for each in build.taken_out if each.failure]
    return Results(
        process,
        errors=errors,
        collected=collected,
        collection_ended=not process.stopped,
        ended_normally=not process.stopped,
        exit_summary=next(iter([*(error.summary for error in errors), *complaints]), ""),
    )


def _with_limit(watch: Watcher | None, seconds: float | None) -> Watcher:
    started = time.monotonic()

    def watch_with_limit(results: Results) -> StopReason | None:
        if seconds is not None and time.monotonic() - started > seconds:
            return "time"
        return watch(results) if watch else None

    return watch_with_limit


def _run_plan(
    workspace: Workspace,
    packages: CargoPackages,
    plan: _Plan,
    results: Results,
    watch: Watcher,
    *,
    with_backtraces: bool = True,
) -> Results:
    """Add the outcomes of each program to `results`, until one of them ends early."""

    def watch_program(outcomes: Mapping[str, Outcome]) -> StopReason | None:
        so_far = {**results.outcomes, **outcomes}
        return watch(
            replace(results, process=_STILL_RUNNING, outcomes=so_far, ended_normally=False)
        )

    for program, tests in plan:
        ran = run_program(
            workspace, packages, program, tests, watch_program, with_backtraces=with_backtraces
        )
        before, code = results.process, ran.process.exit_code
        process = replace(
            ran.process,
            exit_code=(code or before.exit_code) if ran.ended_normally else code,
            output=(before.output + ran.process.output)[-2 * KEPT_BYTES :],
            seconds=before.seconds + ran.process.seconds,
            refusal=before.refusal or ran.process.refusal,
        )
        summary = f"the tests of {program.root} end with exit code {code}"
        results = replace(
            results,
            process=process,
            outcomes={**results.outcomes, **ran.outcomes},
            ended_normally=ran.ended_normally,
            exit_summary=summary if code else results.exit_summary,
        )
        if not ran.ended_normally:
            break
    return results


def _repeats_agree(
    workspace: Workspace, packages: CargoPackages, plan: _Plan, first: Results, seconds: float
) -> bool:
    """Run the tests again, and return True if each ends as it did in the `first` run."""

    def statuses(results: Results) -> list[Status | None]:
        outcomes = (results.outcomes.get(test.id) for _, tests in plan for test in tests)
        return [outcome.status if outcome else None for outcome in outcomes]

    for _ in range(_REPEATS):
        empty, watch = Results(_STILL_RUNNING), _with_limit(None, seconds)
        again = _run_plan(workspace, packages, plan, empty, watch, with_backtraces=False)
        if statuses(again) != statuses(first):
            return False
    return True
