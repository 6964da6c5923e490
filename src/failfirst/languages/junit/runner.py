"""A test runner for any command that writes JUnit XML.

Such a command can neither list its tests nor run only some. So it always runs whole, and each
request is answered by picking tests from its report. To keep the number of runs low, one run
answers several requests. But a test's result is never given out twice from the same run, because
the judge (the caller, which decides on the patch) counts each answer as a separate try.

The base is the project's code without the patch, and a tree is the base with some files changed.
"""

import shlex
import threading
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from failfirst.errors import SetupError
from failfirst.judge.outcomes import LoadError, Results, is_within
from failfirst.judge.recording import Recording
from failfirst.judge.table.runs import EVERYTHING, Tree
from failfirst.judge.trace import Trace
from failfirst.languages.junit.command import PLACEHOLDER, ReportingCommand, read_reports
from failfirst.languages.junit.ids import FileFinder, outcomes_by_id
from failfirst.languages.junit.report import UnusableReport
from failfirst.languages.junit.rules import is_named_as_a_test
from failfirst.protocols import Watcher
from failfirst.runs.events import Emit
from failfirst.workspace.files import Changes
from failfirst.workspace.pool import WorkspacePool
from failfirst.workspace.process import Finished
from failfirst.workspace.workspace import Workspace

_REPEATS = 3
_TOO_SLOW_TO_REPEAT_SECONDS = 15
_SHOWN_LINES = 8


@dataclass
class _History:
    """The runs of the command on one tree."""

    runs: list[Results] = field(default_factory=list)
    given_out: defaultdict[int, set[str]] = field(default_factory=lambda: defaultdict(set))
    """For each run, by its index, the tests whose results have been given out."""
    lock: threading.Lock = field(default_factory=threading.Lock)


class JUnitRunner:
    """Implements `protocols.TestRunner`, except that `collect` has to run the tests too."""

    name = "junit"
    can_trace = False

    def __init__(self, command: ReportingCommand, workspaces: WorkspacePool, emit: Emit) -> None:
        self._command = command
        self._workspaces = workspaces
        self._emit = emit
        self._histories: dict[Tree, _History] = {}
        self._reasons_told: set[str] = set()

    def collect(
        self, workspace: Workspace, targets: Sequence[str], *, watch: Watcher | None = None
    ) -> Results:
        tree = Tree.of(workspace.changes())
        history = self._histories.setdefault(tree, _History())
        with history.lock:
            whole = self._run_number(0, tree, history, None, watch)
        collected = [test for test in whole.collected if _is_wanted(test, targets, None, ())]
        process = whole.process if whole.errors else replace(whole.process, exit_code=0)
        return replace(whole, process=process, collected=collected, outcomes={})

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
        tree = Tree.of(workspace.changes())
        history = self._histories.setdefault(tree, _History())
        with history.lock:
            number = 0
            while True:
                whole = self._run_number(number, tree, history, seconds, watch)
                tests = [test for test in whole.outcomes if _is_wanted(test, targets, only, skip)]
                if history.given_out[number].isdisjoint(tests):
                    break
                number += 1
            history.given_out[number].update(tests)
            results = _only(tests, whole)
            # The base is mostly asked about a test just once, so repeats there would be wasted.
            is_quick = whole.process.seconds < _TOO_SLOW_TO_REPEAT_SECONDS
            if repeat and tests and is_quick and tree.changes:
                results = replace(results, repeats_agree=self._always_agree(tests, tree, history))
        return results

    def command(self, targets: Sequence[str]) -> str:
        folder, line = self._command.folder, self._command.line.replace(PLACEHOLDER, "report.xml")
        return line if folder == "." else f"cd {shlex.quote(folder)} && {line}"

    def _always_agree(self, tests: Sequence[str], tree: Tree, history: _History) -> bool:
        """Return True if the tests end the same way in each of a few runs on this tree."""
        for number in range(_REPEATS):
            self._run_number(number, tree, history, None, None)
        endings = {
            tuple(run.outcomes[test].status if test in run.outcomes else None for test in tests)
            for run in history.runs
        }
        return len(endings) == 1

    def _run_number(
        self,
        number: int,
        tree: Tree,
        history: _History,
        seconds: float | None,
        watch: Watcher | None,
    ) -> Results:
        """Return one of the runs on a tree, counted from 0. The next one is made if need be."""
        if number < len(history.runs):
            return history.runs[number]
        results = self._run_whole(tree.changes, seconds, watch)
        # Another caller may be more patient than one who cut the run short.
        if not _was_cut_short(results.process, seconds):
            history.runs.append(results)
        return results

    def _run_whole(self, changes: Changes, seconds: float | None, watch: Watcher | None) -> Results:
        """Run the command in a workspace of its own, so that no earlier build or report is there.

        Raises SetupError if it gives no usable report even on the base.
        """
        should_stop = (lambda: watch(Results(Finished(0, "")))) if watch else None
        with self._workspaces.open(changes) as workspace:
            finished, reports = self._command.run(workspace, seconds, should_stop)
            try:
                return self._read(workspace, changes, finished, reports)
            except UnusableReport as error:
                reason = str(error)
        last_lines = finished.output.strip().splitlines()[-_SHOWN_LINES:]
        message = "\n".join([reason, *last_lines])
        # Without the base's results, there is no telling which failures the patch causes.
        if not changes and not _was_cut_short(finished, seconds):
            raise SetupError(
                message,
                "Check that --test-command builds the project, needs no network, and writes JUnit "
                "XML at {junit} or where --junit-report says.",
            )
        if not finished.stopped and reason not in self._reasons_told:
            self._reasons_told.add(reason)
            text = f"With part or all of the patch, a run gave no results. {reason}"
            self._emit("note", text=f"{text} Such a run is no evidence that a test fails first.")
        failure = LoadError(EVERYTHING, message, reason, is_inconclusive=True)
        return Results(finished, errors=[failure], exit_summary=reason)

    def _read(
        self, workspace: Workspace, changes: Changes, finished: Finished, reports: dict[str, Path]
    ) -> Results:
        """Return the results of one run of the command. Raises UnusableReport."""
        if finished.stopped:
            raise UnusableReport(f"The test command was stopped at its {finished.stopped} limit.")
        tests = read_reports(reports, (file.data for file in changes.values() if file))
        if finished.exit_code != 0 and not any(test.failure for test in tests):
            raise UnusableReport(
                f"The test command exits with code {finished.exit_code}, but no test in its report "
                "fails, so the report may be incomplete."
            )
        base = workspace.base

        def read_text(path: str) -> str:
            file = changes.get(path) or base.read(path)
            return file.data.decode(errors="replace") if file else ""

        deleted = {path for path, file in changes.items() if file is None}
        paths = base.paths.union(changes) - deleted
        finder = FileFinder(paths, [self._command.folder, "."], is_named_as_a_test, read_text)
        # The workspace's path may differ from run to run, and an id must not.
        root = f"{workspace.root}/"
        tests = [
            replace(test, file=test.file.removeprefix(root), group=test.group.removeprefix(root))
            for test in tests
        ]
        outcomes = outcomes_by_id(tests, finder)
        return Results(
            finished, outcomes, collected=list(outcomes), collection_ended=True, ended_normally=True
        )


def _was_cut_short(finished: Finished, seconds: float | None) -> bool:
    """Return True if the caller stopped a run sooner than --timeout would have."""
    return finished.stopped == "request" or (finished.stopped is not None and seconds is not None)


def _is_wanted(
    test: str, targets: Sequence[str], only: Collection[str] | None, skip: Collection[str]
) -> bool:
    def is_among(nodes: Collection[str]) -> bool:
        return test in nodes or any(is_within(test, node) for node in nodes)

    is_target = not targets or is_among(targets)
    return is_target and (only is None or is_among(only)) and not is_among(skip)


def _only(tests: Sequence[str], whole: Results) -> Results:
    """Return the results that a run of just these tests would have given."""
    if whole.errors:
        return whole
    outcomes = {test: whole.outcomes[test] for test in tests}
    has_red = any(outcome.is_red for outcome in outcomes.values())
    process = whole.process if has_red else replace(whole.process, exit_code=0)
    return replace(whole, process=process, outcomes=outcomes)
