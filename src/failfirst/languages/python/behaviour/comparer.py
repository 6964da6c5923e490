"""Finding calls whose results a patch changes, by running the tests without and with it.

The two *trees* are the project without the patch (the base) and with it. The stages are:

1. Put *marks* in the patched source: places that report when they are reached. A changed statement
   gets one with `is_change`. A function that is unchanged, but uses a changed constant or class,
   gets one whose `cause` is that change.
2. Run tests, to learn which of them reach a mark.
3. Rewrite those tests so that they report the values that they see, and run them on both trees.
4. Run them again in *trials*, which change one or two of a test's inputs.
5. Drop the differences that the patch's own tests ask for. Repeat the others, also with shorter
   inputs, and keep those that come again.
"""

import contextlib
import itertools
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from failfirst.judge.behaviour import Compared, CompareRequest
from failfirst.judge.outcomes import file_of, without_case
from failfirst.languages.python import syntax
from failfirst.languages.python.behaviour import presenting
from failfirst.languages.python.behaviour.changed_code import ChangedCode, changed_code
from failfirst.languages.python.behaviour.direct_tests import direct_tests
from failfirst.languages.python.behaviour.functions import PatchedSource
from failfirst.languages.python.behaviour.intent import read_intent
from failfirst.languages.python.behaviour.mismatches import ComparedTrial
from failfirst.languages.python.behaviour.numbered_code import NumberedCode
from failfirst.languages.python.behaviour.probe_runs import ProbeOutput, ProbeTask, run_task
from failfirst.languages.python.behaviour.reach import (
    MarkWatcher,
    ReachedMarks,
    functions_to_watch,
    tests_to_compare,
)
from failfirst.languages.python.behaviour.rewriting import RewrittenTests
from failfirst.languages.python.behaviour.search import Search
from failfirst.languages.python.behaviour.source_files import is_shipped
from failfirst.languages.python.edits import ParsedEdit
from failfirst.languages.python.files import PythonFiles
from failfirst.languages.python.parser import Parser
from failfirst.languages.python.public_api import api_differences
from failfirst.languages.python.running.runner import PythonRunner
from failfirst.runs.check_record import Change
from failfirst.runs.review_record import Behaviour, Difference
from failfirst.runs.wording import counted
from failfirst.workspace.files import Changes, File
from failfirst.workspace.parallel import in_parallel

# Shares of the time limit. What they leave is for starting each run, and for stage 5.
_SHARE_FOR_REACH = 0.15  # stage 2 first runs as many tests as should take this long
_SHARE_FOR_SEARCHING_TESTS = 0.4  # stage 2 ends by then, even if it has found few tests
_SHARE_FOR_COMPARED_TESTS = 0.03  # one run of the tests that are chosen for stage 3
_SHARE_FOR_TRIALS = 0.26  # stage 4
_MAX_LISTED = 200
_NO_CALLER = "No test was seen to call a changed function, so nothing could be compared."
_NOT_ISOLATED = (
    "Only the tests' own calls were compared. Varied arguments could do harm without a sandbox, or "
    "with a network."
)


@dataclass(frozen=True)
class PythonComparer:
    """Implements `protocols.Comparer`."""

    files: PythonFiles
    parser: Parser
    runner: PythonRunner

    def compare(self, request: CompareRequest) -> Compared:
        """Return the differences that no test of the patch asks for, within the time limit."""
        started = time.monotonic()
        deadline = started + request.seconds
        edits = [self.parser.parsed(e) for e in request.edits if is_shipped(e.path, self.files)]
        edits = [edit for edit in edits if not edit.is_only_comments]
        source = PatchedSource(self.files, self.parser, request.patched)
        changed = changed_code(edits, source, self.files)

        direct = direct_tests(request.tests, changed.marks, source, self.files)
        first = [*request.fail_to_pass, *direct]
        # Move these tests to the front, since the order decides which run if time is short.
        in_front = {test: request.tests[test] for test in first}
        request = replace(request, tests={**in_front, **request.tests})
        watcher = MarkWatcher(changed.marks, request.tests, partial(self._run, request.patched))
        # The patch's own tests show only the change that it means. If no other test names the
        # change, they are too few to go first, and the search starts with the whole suite.
        _find_tests_that_reach(watcher, first if direct else [], request, started)
        found, behaviour = self._compare_calls(request, changed, watcher.reach, source, deadline)

        if request.needs_reach:
            if _untested(changed, watcher.reach, edits):
                watcher.watch_the_rest(deadline)
            behaviour.untested = _untested(changed, watcher.reach, edits)[:_MAX_LISTED]
            behaviour.all_tests_watched = request.has_all_tests and watcher.has_watched_all
            behaviour.ran_out_of_time |= bool(behaviour.untested) and not watcher.has_watched_all

        found += api_differences(self.files, {edit.path: edit.new for edit in edits})
        behaviour.seconds = round(time.monotonic() - started, 1)
        return Compared(bool(edits), presenting.in_order(found), behaviour)

    def _compare_calls(
        self,
        request: CompareRequest,
        changed: ChangedCode,
        reach: ReachedMarks,
        source: PatchedSource,
        deadline: float,
    ) -> tuple[list[Difference], Behaviour]:
        """Compare the tests that reach the change, as they are and with varied inputs.

        Returns the confirmed differences, and a summary of how much was compared.
        """
        durations = {
            test: reach.seconds.get(test, seconds)
            for test, seconds in request.tests.items()
            if test in request.comparable
        }
        seconds = _SHARE_FOR_COMPARED_TESTS * request.seconds
        tests = tests_to_compare(reach, changed.marks, durations, seconds)
        if not tests and any(mark.is_change and mark.function for mark in changed.marks):
            return [], Behaviour(has_answer=False, limits=[_NO_CALLER])
        if not tests:
            return [], Behaviour()
        watched = functions_to_watch(reach, changed.marks, source)
        # A test run reports a value with a number that says where it was seen. The watched
        # functions have the first numbers, and the expressions of the rewritten tests the rest.
        code = RewrittenTests(first_number=len(watched))
        rewritten = self._rewrite_tests(tests, request.after, code)
        trees = {**request.before, **rewritten}, {**request.after, **rewritten}
        numbered = NumberedCode(changed, watched, code)
        is_isolated = self.runner.workspaces.is_isolated
        search = Search(numbered, partial(self._run_on_both, trees), deadline)
        unchanged_runs = search.compare_unchanged(tests)
        intent = read_intent(request.fail_to_pass, reach, unchanged_runs)
        differing: Iterable[ComparedTrial] = [each for each in unchanged_runs if each.mismatches]
        if is_isolated:
            varied = search.vary(unchanged_runs, _SHARE_FOR_TRIALS * request.seconds)
            differing = itertools.chain(differing, varied)
        unexplained = [each for each in differing if not intent.explains(each, numbered)]
        confirmed, unconfirmed = search.confirm(unexplained)
        # Confirming also tries shorter inputs, and the tests may ask for what one of those shows.
        confirmed = [each for each in confirmed if not intent.explains(each, numbered)]

        limits = [] if is_isolated else [_NOT_ISOLATED]
        if not unchanged_runs:
            limits.append("The tests that reach the change did not run on both trees.")
        if unconfirmed:
            calls = counted(unconfirmed, "call")
            limits.append(f"{calls} differed once, and there was no time to make sure.")
        return presenting.differences(confirmed, numbered, source, minor=False), Behaviour(
            calls=search.calls,
            tests=len(unchanged_runs),
            ran_out_of_time=search.ran_out_of_time,
            has_answer=bool(unchanged_runs) and not unconfirmed,
            limits=limits,
            minor_differences=presenting.differences(confirmed, numbered, source, minor=True),
        )

    def _rewrite_tests(
        self, tests: Sequence[str], tree: Changes, code: RewrittenTests
    ) -> dict[str, File]:
        """Return the files of the tests, rewritten. One with newer syntax than failfirst's own
        Python stays as it is, so that only the calls that it leads to are compared."""
        rewritten = {}
        for path in sorted(set(map(file_of, tests))):
            file = self.files.read_with(tree, path)
            module = syntax.parse(file.data) if file and path.endswith(".py") else None
            if module and not self.files.layout.is_source(path):
                names = {without_case(t).partition("::")[2] for t in tests if file_of(t) == path}
                with contextlib.suppress(RecursionError):  # an expression is nested very deeply
                    rewritten[path] = File(code.rewrite(path, module, names))
        return rewritten

    def _run_on_both(
        self, trees: tuple[Changes, Changes], task: ProbeTask, deadline: float
    ) -> Sequence[ProbeOutput]:
        """Run a task on the base and on the patched tree, and return their outputs in that order.

        The marks are lines of the patched source, so the base gets none.
        """
        task = replace(task, changed_files={m.file for m in task.marks if m.cause is None})
        runs = [
            partial(self._run, trees[0], replace(task, marks=()), deadline),
            partial(self._run, trees[1], task, deadline),
        ]
        return in_parallel(runs, self.runner.workspaces.workers)

    def _run(self, tree: Changes, task: ProbeTask, deadline: float) -> ProbeOutput:
        """Run a task on one tree."""
        return run_task(self.runner, self.files.packages.names, tree, task, deadline)


def _find_tests_that_reach(
    watcher: MarkWatcher, direct: Sequence[str], request: CompareRequest, started: float
) -> None:
    """Run tests through `watcher` to learn which of them reach the changed code.

    A quick suite is run whole. Of a slow one, the `direct` tests, which name the change, go first.
    Others run only if those are few or miss some of the change.
    """
    seconds = _SHARE_FOR_REACH * request.seconds
    deadline = started + _SHARE_FOR_SEARCHING_TESTS * request.seconds
    if direct and not watcher.can_watch_all_in(seconds):
        early_deadline = started + 2 * seconds
        watcher.watch_first(direct, seconds, early_deadline)
        if watcher.has_reached_every_change:
            if watcher.has_found_few_tests:
                watcher.watch_first(list(request.tests), seconds / 2, early_deadline)
            return
    watcher.watch_first(list(request.tests), seconds, deadline)
    if watcher.has_found_few_tests:
        watcher.watch_the_rest(deadline)


def _untested(
    changed: ChangedCode, reach: ReachedMarks, edits: Sequence[ParsedEdit]
) -> list[Change]:
    """Return the changed lines that no test reached, in order."""
    by_path: Mapping[str, ParsedEdit] = {edit.path: edit for edit in edits}
    reached = {changed.marks[number] for number in reach.reached}
    entered = {(mark.file, mark.function) for mark in reached}
    unreached = [
        mark
        for mark in changed.marks
        if mark.is_change
        # Importing a module does not test a constant. One of its `readers`, the functions that use
        # it, has to run.
        if mark not in reached or (mark.readers and entered.isdisjoint(mark.readers))
    ]
    return [
        Change(file=mark.file, line=mark.line, text=by_path[mark.file].line(mark.line)[:100])
        for mark in sorted(unreached, key=lambda mark: (mark.file, mark.line))
    ]
