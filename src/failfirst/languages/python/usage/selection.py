"""Choosing the tests that a patch can affect, so that the rest of the suite need not run.

The choice rests on the *record* of which code each test uses on the *base*, the project before the
patch. The record's *units* are the functions, imports and files that a test used, each known by a
number. A `State` has hashes of the modules' values at the start and the end of a run.
*Leftovers* are the values that a run leaves changed. Raising CannotSelect means that the whole
suite has to run.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from failfirst.judge.outcomes import file_of, without_case
from failfirst.judge.recording import State
from failfirst.judge.table.cells import Result, observe
from failfirst.judge.table.runs import Run
from failfirst.languages.python.edits import ParsedEdit
from failfirst.languages.python.files import PythonFiles
from failfirst.languages.python.usage.changed_units import changed_units
from failfirst.languages.python.usage.index import UnitIndex
from failfirst.languages.python.usage.record import Record
from failfirst.languages.python.usage.shared_state import (
    sharing_leftovers,
    sharing_state_with,
    sharing_state_with_new_code,
)
from failfirst.languages.python.usage.snapshots import (
    ValueKey,
    differences,
    has_same_set_up,
    leftovers,
)
from failfirst.languages.python.usage.value_readers import ValueReaders
from failfirst.protocols import CannotSelect

# The selected tests run twice, without and with the patch. So if they take more than this share of
# the suite's time, running the whole suite once is as cheap.
_WORTHWHILE_SHARE = 0.5
_ALWAYS_WORTHWHILE_SECONDS = 10
_SLOW_SET_UP_SECONDS = 60


@dataclass(frozen=True)
class RecordedSelection:
    """The tests that are chosen for one patch. Make one with `select`.

    It implements `protocols.Selection`.
    """

    affected: frozenset[str]
    """The old tests that the patch can affect. They run without and with it."""
    neighbours: frozenset[str]
    """The old tests that run beside the patch's new tests, since they may share state with them."""
    ignored_methods: frozenset[str]
    """The methods that the patch adds to test classes. Snapshots leave them out, or every test of
    such a class would seem to be affected."""
    record: Record
    readers: ValueReaders
    changed_code: Collection[int]
    new_names: Collection[ValueKey]
    """What the change defines. `affected` already has the tests that can notice these."""

    @property
    def has_slow_set_up(self) -> bool:
        """Whether the suite spends more than a minute outside its tests."""
        in_tests = sum(test.seconds for test in self.record.tests.values())
        return self.record.seconds - in_tests > _SLOW_SET_UP_SECONDS

    def knows(self, function: str) -> bool:
        return function in self.record.tests

    def require_worthwhile(self, functions: Collection[str], seconds_spent: float) -> None:
        """Raise CannotSelect if running these tests would take about as long as the whole suite."""
        tests = self.record.tests
        seconds = sum(tests[function].seconds for function in functions)
        limit = max(_ALWAYS_WORTHWHILE_SECONDS, _WORTHWHILE_SHARE * self.record.seconds)
        if seconds + seconds_spent > limit:
            count, total = (sum(tests[f].cases for f in some) for some in (functions, tests))
            raise CannotSelect(f"{count:,} of {total:,} tests can be affected, which saves little")

    def first_unexpected(self, on_base: Run) -> str | None:
        """Return a test that ended on the base otherwise than the record says, or None."""
        for function, results in results_by_function(on_base).items():
            if self.knows(function) and results != set(self.record.tests[function].results):
                return function
        return None

    def readers_after_collection(self, before: State, after: State) -> set[str]:
        """Return the tests that can read a value which the patch has changed before any test
        runs."""
        at_start = set(differences(before.start, after.start)).difference(self.new_names)
        return self.readers.of(at_start)

    def readers_of_differences(self, before: State, after: State) -> set[str]:
        """Return the tests that can read a value which differs between the runs without and with
        the patch, at their start or their end."""
        at_start = set(differences(before.start, after.start)).difference(self.new_names)
        at_end = set(differences(before.end, after.end)).difference(self.new_names)
        if not has_same_set_up(before, after):
            # The runner's set-up (such as filling a database) may differ between the runs.
            # Snapshots would not show that, so the set-up must not use changed code.
            units = self.readers.units_that_read(at_start).union(self.changed_code)
            self.readers.require_unused_by_set_up(units)
        return self.readers.of(at_start | at_end)

    def readers_of_leftovers(self, state: State) -> set[str]:
        """Return the tests that can read a value which this run left changed, unless they are
        skipped."""
        usual, changed = self.record.leftovers, list(leftovers(state))
        unusual = [(file, name) for file, name in changed if name not in usual.get(file, ())]
        found = self.readers.of(unusual) | sharing_leftovers(changed, self.readers)
        tests = self.record.tests
        return {function for function in found if tests[function].results != [Result.SKIPPED]}


def select(files: PythonFiles, edits: Sequence[ParsedEdit], record: Record) -> RecordedSelection:
    """Return the selection for edits to the recorded base. Raises CannotSelect."""
    index = UnitIndex(record.usage)
    changed = changed_units(files, edits, record.usage, index)
    readers = ValueReaders(record, index)
    affected = readers.users_of(changed.code | changed.files)
    sharing = sharing_state_with(affected, record, index)
    affected |= sharing

    test_files = {file_of(function) for function in record.tests}
    neighbours: set[str] = set()
    for edit in edits:
        newly_sharing = sharing_state_with_new_code(edit, readers)
        neighbours |= newly_sharing
        if edit.old is None or edit.path in test_files:
            # New tests may be here. The record cannot say what they use, so they are taken to share
            # state with the same tests as the other users of the changed code do.
            neighbours |= sharing
        else:
            # Old tests run this new code, and so may now leave other state behind.
            affected |= newly_sharing

    paths = {edit.path for edit in edits}
    for function, test in record.tests.items():
        # A test that failed stopped early, so the record may lack what it would go on to use.
        # An `unseen` test ran something that could not be recorded, such as a shell command.
        is_unclear = Result.FAILS in test.results or function in record.usage.unseen
        # A test that runs beside the new tests and does not normally pass must run on the base too,
        # so that its result is not blamed on the patch.
        runs_with_new_tests = file_of(function) in paths or function in neighbours
        needs_base = runs_with_new_tests and test.results != [Result.PASSES]
        if is_unclear or needs_base or file_of(function) in changed.test_files:
            affected.add(function)
    return RecordedSelection(
        frozenset(affected),
        frozenset(neighbours),
        frozenset(changed.helper_methods),
        record,
        readers,
        changed.code,
        changed.new_names,
    )


def results_by_function(run: Run) -> dict[str, set[Result]]:
    """Return the results of the cases of each function that ran."""
    results = defaultdict(set)
    for test in run.results.collected:
        if observation := observe(run, test):
            results[without_case(test)].add(observation.result)
    return dict(results)
