"""Finding the tests that can read a given module-level value, or that run a given function.

The *record* lists the *units* (mostly functions) that each test uses, and the names that each
function mentions. A value is given as its file and its name. Raising CannotSelect means that the
whole suite has to run.
"""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from failfirst.judge.recording import PROCESS, unpack
from failfirst.languages.python.usage.index import UnitIndex
from failfirst.languages.python.usage.record import Record
from failfirst.languages.python.usage.snapshots import ValueKey
from failfirst.protocols import CannotSelect


@dataclass(frozen=True)
class ValueReaders:
    """Looks up tests in one record."""

    record: Record
    index: UnitIndex

    def of(self, places: Collection[ValueKey]) -> set[str]:
        """Return the test functions that can read these values. Raises CannotSelect if all can."""
        found = self.users_of(self.units_that_read(places))
        # The runner itself reads a test's marks and arguments, and makes an instance of its class.
        names_by_file = defaultdict(set)
        for file, name in places:
            names_by_file[file].add(name.partition(".")[0])
        for function in self.record.tests:
            file, _, name = function.partition("::")
            own_names = {f"::{name}", name.partition("::")[0], "pytestmark"}
            if not own_names.isdisjoint(names_by_file.get(file, ())):
                found.add(function)
        return found

    def users_of(self, units: set[int]) -> set[str]:
        """Return the recorded test functions that use any of these units."""
        return self.record.usage.users_of(units) & self.record.tests.keys()

    def units_that_read(self, places: Collection[ValueKey]) -> set[int]:
        """Return the functions that name these values, or that may look through their modules."""
        units: set[int] = set()
        for file, name in sorted(places):
            if file.startswith(PROCESS):
                raise CannotSelect(f"the change affects {name}, which all tests share")
            units |= self.index.using_global(name, file)
            units |= self.index.using_attribute(name.rpartition(".")[2])
        for file in {file for file, name in places if name.isidentifier()}:
            units |= self.index.inspecting_module(file)
        return units

    def require_unused_by_set_up(self, units: set[int]) -> None:
        """Raise CannotSelect if one of the units runs outside the tests, as to fill a database."""
        usage = self.record.usage
        if used := units.intersection(unpack(usage.set_up)):
            unit = usage.units[min(used)]
            raise CannotSelect(f"the runner's set-up uses `{unit.name}` of {unit.file}")
