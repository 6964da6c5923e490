"""Running only the tests that a patch can affect.

This is a shortcut to a green result, and to nothing else. If anything in it is red, odd or unclear,
its runs are thrown away and the whole suite runs. So a selection never blames a patch.

The selection comes from the record: a list, made by `failfirst record`, of what each test uses. A
tree is one version of the project's files, and the base is the tree without the patch. State is the
global values of the test process, through which one test can affect another. `filler` makes the
runs, and keeps their results in the outcome table.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial

from failfirst.judge.outcomes import file_of, without_case
from failfirst.judge.recording import Recording, State
from failfirst.judge.running.table_filler import TableFiller
from failfirst.judge.table.cells import Result, observe
from failfirst.judge.table.runs import BASE, Purpose, Run, RunRequest, Tree
from failfirst.protocols import CannotSelect, Selection
from failfirst.workspace.parallel import in_parallel


@dataclass(frozen=True)
class PairedRuns:
    """The same tests, in the same order, before a change and after it."""

    before: Run
    after: Run

    @property
    def states(self) -> tuple[State, State]:
        """The global state that each of the two runs recorded."""
        return self.before.results.state, self.after.results.state


def first_request(selection: Selection) -> RunRequest:
    """Return what `run_affected` runs first on both trees, which can therefore be started early."""
    if selection.has_slow_set_up:
        # A run of no tests skips the set-up, such as Django's database. It still imports every
        # module, which is when most differences in state arise.
        return _paired_request(selection, functions=())
    return _paired_request(selection, selection.affected)


def _paired_request(selection: Selection, functions: Collection[str]) -> RunRequest:
    """The whole suite is collected, so that each test finds all modules imported as usual."""
    recording = Recording(state=True, ignored_methods=selection.ignored_methods)
    return RunRequest(Purpose.IN_ORDER, only=frozenset(functions), recording=recording)


def run_affected(
    filler: TableFiller, selection: Selection, before: Tree, after: Tree
) -> PairedRuns:
    """Run the affected tests on both trees, and compare the state that they leave.

    Where it differs, the tests that read it are affected too, and both runs are made again with
    them. Raises CannotSelect once that would cost more than the whole suite.
    """
    functions, seconds_spent = set(selection.affected), 0.0
    if selection.has_slow_set_up:
        runs = _run_on_both(filler, first_request(selection), before, after)
        functions |= selection.readers_after_collection(*runs.states)
    while True:
        selection.require_worthwhile(functions, seconds_spent)
        runs = _run_on_both(filler, _paired_request(selection, functions), before, after)
        readers = selection.readers_of_differences(*runs.states)
        if readers <= functions:
            return runs
        functions |= readers
        seconds_spent += runs.after.results.process.seconds


def _run_on_both(filler: TableFiller, request: RunRequest, before: Tree, after: Tree) -> PairedRuns:
    """Make the same run on two trees. Raises CannotSelect if either does not end normally."""
    tasks = [partial(filler.run_aside, tree, request) for tree in (before, after)]
    runs = PairedRuns(*in_parallel(tasks, filler.runner.workers))
    _require_normal_end(runs.before)
    _require_normal_end(runs.after)
    return runs


def run_selected(filler: TableFiller, selection: Selection, patched: Tree) -> None:
    """Fill the column "patched" from the selected tests.

    Raises CannotSelect, and leaves the table as it was, if the whole suite has to run.
    """
    old_tests = run_affected(filler, selection, BASE, patched)
    _require_as_on_base([old_tests.after], old_tests.before, selection)
    changed_files = run_changed_files(filler, selection, patched)
    _require_as_on_base(changed_files, old_tests.before, selection)

    runs = [old_tests.after, *changed_files]
    left_out = set()
    for test in filler.table.suite(patched):
        if not any(run.request.covers(test) for run in runs):
            left_out.add(test)
        elif not any(test in run.collected and observe(run, test) for run in runs):
            raise CannotSelect(f"{test} runs only as part of the whole suite")
    filler.add([old_tests.before, *runs])
    filler.leave_out(patched, left_out)


def run_changed_files(filler: TableFiller, selection: Selection, patched: Tree) -> list[Run]:
    """Run each file that has new or changed tests, with the tests that share state with them."""
    table = filler.table
    files = {
        file_of(test)
        for test in table.suite(patched)
        if file_of(test) in patched.changes
        or test not in table.suite(BASE)
        or not selection.knows(without_case(test))
    }
    if not files:
        return []
    functions, seconds_spent = set(selection.neighbours), 0.0
    while True:
        selection.require_worthwhile(functions, seconds_spent)
        runs = _run_together(filler, patched, files, functions)
        readers = set()
        for run in runs:
            _require_normal_end(run)
            readers |= selection.readers_of_leftovers(run.results.state)
            seconds_spent += run.results.process.seconds
        readers = {function for function in readers if file_of(function) not in files}
        if readers <= functions:
            return runs
        functions |= readers


def _run_together(
    filler: TableFiller, tree: Tree, files: set[str], functions: set[str]
) -> list[Run]:
    """Run whole files and single functions in one process, in the suite's order."""
    wanted = files | set(map(file_of, functions))
    in_order = [
        file for file in dict.fromkeys(map(file_of, filler.table.suite(tree))) if file in wanted
    ]
    runs = []
    for group in filler.loadable_groups(in_order):
        request = RunRequest(
            Purpose.IN_ORDER,
            tuple(sorted(group, key=in_order.index)),
            only=frozenset(files | functions),
            recording=Recording(state=True),
        )
        runs.append(filler.run_aside(tree, request))
    return runs


def _require_normal_end(run: Run) -> None:
    """Raise CannotSelect if a run was cut short, or did not record its state."""
    results = run.results
    if results.process.stopped or not results.ended_normally:
        raise CannotSelect("the selected tests did not run to their end")
    if not results.state.is_whole:
        raise CannotSelect("the state that the selected tests leave cannot be read")


def _require_as_on_base(runs: Sequence[Run], on_base: Run, selection: Selection) -> None:
    """Raise CannotSelect unless each test passes, or ends as it does on the base and in the record.

    The record alone is not believed, since it may be out of date. The base's run alone is not
    either, since a test may fail there only for want of the tests that were left out.
    """
    if unexpected := selection.first_unexpected(on_base):
        raise CannotSelect(f"without the patch, {unexpected} does not end as the record says")
    for run in runs:
        if run.fails_with_no_red_test:
            raise CannotSelect("the test command fails when only some tests run")
        errors_on_base = {error.where for error in on_base.errors}
        for error in run.errors:
            if error.where not in errors_on_base:
                raise CannotSelect(f"{error.where} has an error with the patch")
        for test in run.results.collected:
            now, before = observe(run, test), observe(on_base, test)
            if now is None or now.result is Result.PASSES:
                continue
            if now.result is Result.SKIPPED and not selection.knows(without_case(test)):
                continue
            if before is None or before.result is not now.result:
                raise CannotSelect(f"{test} {now.result.value} with the patch")
