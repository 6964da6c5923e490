"""Looking up units in a record: which are at a place in the code, and which mention a name.

The *record* lists the *units* that each test uses. A unit is a function, the import of a module,
the reading of a file or the listing of a folder. A function's unit also has the global and
attribute names that its code mentions.
"""

from collections import defaultdict
from collections.abc import Collection

from failfirst.judge.recording import LISTED, READ, Usage, unpack
from failfirst.languages.python.syntax import module_name

MODULE = "<module>"
# A function that uses one of these can reach a module's values without naming them.
_REFLECTION = ("getattr", "hasattr", "vars", "dir", "getmembers", "__dict__", "attrgetter")
# A function that uses one of these can notice how code is written, without running or naming it.
_READS_SOURCE = ("getsource", "getsourcelines", "findsource", "linecache")
_READS_DEFINITIONS = (
    *("__doc__", "getdoc", "pydoc", "doctest", "__annotations__", "get_annotations"),
    *("get_type_hints", "signature", "getfullargspec", "autospec", "create_autospec"),
    *("__subclasses__", "dir", "getmembers", "iter_modules", "walk_packages"),
)


class UnitIndex:
    """Finds units. Each is given as its position in `usage.units`."""

    def __init__(self, usage: Usage) -> None:
        self._usage = usage
        self._units = usage.units
        self._by_file: defaultdict[str, list[int]] = defaultdict(list)
        self._by_global: defaultdict[str, list[int]] = defaultdict(list)
        self._by_attribute: defaultdict[str, list[int]] = defaultdict(list)
        self._start_up = [usage.units[position] for position in unpack(usage.start_up)]
        for position, unit in enumerate(usage.units):
            self._by_file[unit.file].append(position)
            # A module's top-level code is not indexed by the names that it uses. Its effects are
            # found in another way: by comparing the modules' values after tests are collected.
            if unit.name != MODULE:
                for name in unit.globals.split():
                    self._by_global[name].append(position)
                for name in unit.attributes.split():
                    self._by_attribute[name].append(position)

    def functions_at(self, file: str, lines: Collection[int]) -> set[int]:
        """The functions of a file that start on one of these lines."""
        found = (
            position for position in self._by_file[file] if self._units[position].line in lines
        )
        return {position for position in found if self._units[position].name != MODULE}

    def functions_named(self, name: str) -> set[int]:
        """The project's own functions and fixtures of this name."""
        units = ((each, self._units[each]) for each in self._by_attribute[name])
        return {each for each, unit in units if unit.name == name and unit.file[0] not in "/<"}

    def files_naming_on_import(self, name: str) -> set[str]:
        """The files that name something outside their functions, as `@patch("shop.send")` does."""
        return {unit.file for unit in self._start_up if name in unit.attributes.split()}

    def any_test_uses(self, units: set[int]) -> bool:
        """Return True if some test uses one of these units."""
        return any(not units.isdisjoint(unpack(each)) for each in self._usage.by_function.values())

    def import_of(self, file: str) -> set[int]:
        """The unit for running a module's top-level code, if that was recorded."""
        return self._named(file, MODULE)

    def reading_of(self, file: str) -> set[int]:
        """The unit for opening a file, if that was recorded."""
        return self._named(file, READ)

    def listing_of(self, folder: str) -> set[int]:
        """The unit for listing a folder, if that was recorded."""
        return self._named(folder, LISTED)

    def using_global(self, name: str, file: str | None = None) -> set[int]:
        """The functions of `file`, or of any file, that use a global of this name."""
        return {each for each in self._by_global[name] if file in (None, self._units[each].file)}

    def using_attribute(self, name: str) -> set[int]:
        """The functions that have this name, or use it as an attribute or in a string."""
        return set(self._by_attribute[name])

    def inspecting_module(self, file: str) -> set[int]:
        """The functions that may go through all of a module's values, or pick one by a variable."""
        naming = self._mentioning([module_name(file)]) & self._mentioning(_REFLECTION)
        inside = self.using_global("globals", file)
        inside |= self.using_global("__name__", file) & self.using_attribute("modules")
        return naming | inside

    def naming_module(self, file: str) -> set[int]:
        """The functions that hold a module, which they may hand to a template or a helper."""
        return self.using_global(module_name(file))

    def reading_source(self) -> set[int]:
        """The functions that read source code as text, as with `inspect.getsource`."""
        return self._mentioning(_READS_SOURCE)

    def reading_definitions(self) -> set[int]:
        """The functions that look at docstrings, signatures, or what a module or class has."""
        return self._mentioning(_READS_DEFINITIONS)

    def _mentioning(self, names: Collection[str]) -> set[int]:
        """The functions that use one of these names, as a global or as an attribute."""
        return {
            each for name in names for each in (*self._by_global[name], *self._by_attribute[name])
        }

    def _named(self, file: str, name: str) -> set[int]:
        """The units of a file that have this name."""
        return {each for each in self._by_file[file] if self._units[each].name == name}
