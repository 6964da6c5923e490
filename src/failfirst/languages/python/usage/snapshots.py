"""Comparing snapshots of a test process's state, to see which values a patch or a test changed.

A *snapshot* has a hash of each module-level value, by file and name. `probe/state.py` takes one
before the first test (`start`) and one after the last (`end`).
"""

from collections.abc import Iterator

from failfirst.judge.recording import PROCESS, Snapshot, State

FIXTURES = "<fixtures>"
"""The made-up file name under which a snapshot keeps the values of shared fixtures."""
SET_UP = "<set-up>"
"""The made-up file name for the test runner's databases. Absent if they cannot be read."""

ValueKey = tuple[str, str]
"""A file, and the name of a value in it. A class's attribute is named `Class.name`, and the marks
and arguments of a test are named `::test_name`."""


def differences(before: Snapshot, after: Snapshot) -> Iterator[ValueKey]:
    """Yield the values that differ. A module that only one side has loaded is passed over."""
    for file in {PROCESS, FIXTURES, *(before.keys() & after.keys())} - {SET_UP}:
        old, new = before.get(file, {}), after.get(file, {})
        if old != new:
            for name in old.keys() | new.keys():
                if old.get(name) != new.get(name):
                    yield file, name


def has_same_set_up(before: State, after: State) -> bool:
    """Return True if both runs are known to have made the same databases, and nothing else."""
    return SET_UP in before.start and before.start[SET_UP] == after.start.get(SET_UP)


def leftovers(state: State) -> Iterator[ValueKey]:
    """Yield the values that differ between the start and the end of one run."""
    for file, name in differences(state.start, state.end):
        # Only the first snapshot has classes' attributes and tests' arguments.
        if name.isidentifier() or file.startswith(PROCESS):
            yield file, name
