"""Making a record from a test run, and merging it with an older record.

The *record* says which *units* (functions, files and folders) each test uses, so that only the
tests which a patch can affect need to run. It describes one *base*: the project with no patch. When
the base moves on, only some tests are recorded again, and the rest is carried over.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from failfirst.judge.outcomes import without_case
from failfirst.judge.recording import Snapshot, Unit, Usage, pack, unpack
from failfirst.judge.table.runs import Run
from failfirst.languages.python.edits import ParsedEdit
from failfirst.languages.python.usage.index import MODULE
from failfirst.languages.python.usage.parts import compare_modules
from failfirst.languages.python.usage.reader import UnitList
from failfirst.languages.python.usage.record import Record, RecordedTest
from failfirst.languages.python.usage.selection import results_by_function
from failfirst.languages.python.usage.snapshots import leftovers


def record_of(run: Run, tree: str) -> Record:
    """Return the record of the tests that ran. The run must have recorded usage and state.

    `tree` is the hash that identifies the base on which they ran.
    """
    results = run.results
    assert results.usage is not None
    cases = Counter(map(without_case, results.collected))
    seconds: dict[str, float] = {}
    for outcome in results.outcomes.values():
        function = without_case(outcome.id)
        seconds[function] = seconds.get(function, 0) + outcome.seconds
    tests = {
        function: RecordedTest(
            cases=cases[function], seconds=seconds.get(function, 0), results=sorted(ended)
        )
        for function, ended in results_by_function(run).items()
        if function in results.usage.by_function
    }
    changed: Snapshot = {}
    for file, name in leftovers(results.state):
        changed.setdefault(file, {})[name] = results.state.end.get(file, {}).get(name, 0)
    return Record(
        tree=tree,
        seconds=results.process.seconds,
        tests=tests,
        usage=results.usage,
        leftovers=changed,
        libraries={},
    )


def merged(old: Record, new: Record, edits: Sequence[ParsedEdit], suite: Iterable[str]) -> Record:
    """Return `new`, plus what `old` says about the tests that did not run again.

    `edits` lead from the old base to the new one, whose tests are `suite`.
    """
    cases = Counter(map(without_case, suite))
    # A function that has gained a case is forgotten, so that it runs until it is recorded again.
    kept = {name: test for name, test in old.tests.items() if test.cases == cases[name]}
    tests = {**kept, **new.tests}

    units = UnitList()
    for unit in new.usage.units:
        units.add(unit)
    move = _mover(edits)
    positions = [
        None if (now := move(unit)) is None else units.add(now) for unit in old.usage.units
    ]

    def both(new_units: bytes | None, old_units: bytes | None) -> bytes:
        # A test that ran again keeps its old units too, because it may use more code as part of the
        # whole suite than it did in this partial run.
        moved = {positions[each] for each in unpack(old_units or pack(()))}
        return pack({*unpack(new_units or pack(())), *(each for each in moved if each is not None)})

    before, now_used = old.usage, new.usage
    usage = Usage(
        units.units,
        {
            name: both(now_used.by_function.get(name), before.by_function.get(name))
            for name in tests
        },
        both(now_used.start_up, before.start_up),
        both(now_used.set_up, before.set_up),
        frozenset(name for name in before.unseen if name not in new.tests) | now_used.unseen,
    )
    files = old.leftovers.keys() | new.leftovers.keys()
    changed = {file: new.leftovers.get(file, {}) | old.leftovers.get(file, {}) for file in files}
    seconds = old.seconds + _total_seconds(tests.values()) - _total_seconds(old.tests.values())
    return Record(
        tree=new.tree, seconds=seconds, tests=tests, usage=usage, leftovers=changed, libraries={}
    )


def _mover(edits: Sequence[ParsedEdit]) -> Callable[[Unit], Unit | None]:
    """Return a function that updates a unit's line number for the edits.

    That function returns None for a unit whose code the edits change or remove.
    """
    new_lines: dict[str, dict[int, int]] = {}
    for edit in edits:
        if edit.path.endswith(".py"):
            kept = compare_modules(edit.old_tree, edit.new_tree).kept
            # A function is looked up by the part that it is in, so the part's first line will do.
            new_lines[edit.path] = {
                line: new.lines.start for old, new in kept for line in old.lines
            }

    def move(unit: Unit) -> Unit | None:
        if unit.file not in new_lines or unit.line == 0 or unit.name == MODULE:
            return unit
        line = new_lines[unit.file].get(unit.line)
        return None if line is None else unit._replace(line=line)

    return move


def _total_seconds(tests: Iterable[RecordedTest]) -> float:
    """Return how long these tests take together."""
    return sum(test.seconds for test in tests)
