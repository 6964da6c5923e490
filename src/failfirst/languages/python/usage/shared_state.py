"""Finding the tests that must run because they share state with code that a patch touches.

A test can pass by itself, and fail after another test has left something behind. The *record* of an
earlier run of the suite knows which functions (*units*) each test uses, and which module-level
values the suite leaves changed (its *leftovers*). The record does not know which test changes which
value, so all tests that use such a value run together. A *place* is one such value, given as its
file and its name.
"""

import ast
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from failfirst.judge.recording import PROCESS, Snapshot, unpack
from failfirst.languages.python.edits import ParsedEdit
from failfirst.languages.python.usage.index import UnitIndex
from failfirst.languages.python.usage.parts import compare_modules
from failfirst.languages.python.usage.record import Record
from failfirst.languages.python.usage.snapshots import ValueKey
from failfirst.languages.python.usage.value_readers import ValueReaders

# A value that more tests than this use is taken for a framework's working state, such as a cache.
_MOST_SHARERS = 50
_is_mutating_method = re.compile(
    r"(?:add|append|clear|discard|extend|insert|pop|(?:un)?register|remove|reset|setdefault|update)"
).fullmatch


def sharing_state_with_new_code(edit: ParsedEdit, readers: ValueReaders) -> set[str]:
    """Return the tests that could be disturbed by global values which an edit starts to use.

    Suppose that an edit adds `REGISTRY.append(x)`. The record was made before the edit, so it does
    not tie the edited code to REGISTRY. This finds the tests that use REGISTRY, in three ways: the
    new code writes to the value, mentions it, or calls a function that reaches it. Only values that
    the suite leaves changed count. A value that very many tests use counts only in the first way.
    """
    diff = compare_modules(edit.old_tree, edit.new_tree)
    names = {name for part in diff.added for name in part.mentions}
    written = names & {name for part in diff.added for name in _names_written_to(part.node)}
    names -= {name for part in diff.removed for name in part.mentions}
    record, index = readers.record, readers.index
    directly = (_places_of(name, edit.path, record.leftovers) for name in written)
    found = readers.of(set().union(*directly))

    places_of_each = (_changed_values_behind(name, edit.path, readers) for name in names)
    found |= _users_if_few([readers.units_that_read(places) for places in places_of_each], record)
    # The new code may call a function or fixture that reaches a value indirectly. The existing
    # tests that run that function show which values it can reach.
    called = [{unit} for name in names for unit in index.functions_named(name)]
    return found | sharing_state_with(_users_if_few(called, record), record, index)


def sharing_leftovers(places: Collection[ValueKey], readers: ValueReaders) -> set[str]:
    """Return the tests that use any of these values. A library's values are skipped, and so is a
    value that very many tests use."""
    own = [(file, name) for file, name in places if _is_projects_own(file)]
    return _users_if_few([readers.units_that_read([place]) for place in own], readers.record)


def _is_projects_own(file: str) -> bool:
    """Return False for a library's file, and for the name that stands for process settings."""
    return not file.startswith((PROCESS, "/"))


def _names_written_to(statement: ast.stmt) -> Iterator[str]:
    """Yield `a` and `b` for each of `a.b = 1`, `a.b[0] = 1`, `del a.b` and `a.b.append(1)`."""
    for node in ast.walk(statement):
        if isinstance(node, ast.Global):
            yield from node.names
        elif isinstance(node, ast.Attribute | ast.Subscript):
            is_changing_method = isinstance(node, ast.Attribute) and _is_mutating_method(node.attr)
            if is_changing_method or not isinstance(node.ctx, ast.Load):
                yield from re.findall(r"\w+", ast.unparse(node))


def _changed_values_behind(name: str, file: str, readers: ValueReaders) -> set[ValueKey]:
    """Return the values that the suite changes, and that code reaches by using `name`."""
    record = readers.record
    places = _places_of(name, file, record.leftovers)
    # The name may be that of a function, which uses the value.
    for position in readers.index.using_attribute(name):
        unit = record.usage.units[position]
        if unit.name == name:
            for used in record.leftovers.get(unit.file, {}).keys() & unit.globals.split():
                places |= _places_of(used, unit.file, record.leftovers)
    return places


def sharing_state_with(functions: Collection[str], record: Record, index: UnitIndex) -> set[str]:
    """Return the test functions that use a changed value which one of `functions` uses too."""
    if not functions:
        return set()
    usage = record.usage
    used = {unit for function in functions for unit in unpack(usage.by_function[function])}
    readers_of_each = []
    for file, names in record.leftovers.items():
        for name in names if _is_projects_own(file) else ():
            reading_units = index.using_global(name, file) | index.using_attribute(name)
            if not used.isdisjoint(reading_units):
                readers_of_each.append(reading_units)
    return _users_if_few(readers_of_each, record)


def _users_if_few(readers_of_each: Sequence[set[int]], record: Record) -> set[str]:
    """Return the test functions that use the units in each set, skipping any set that more than
    _MOST_SHARERS tests use. Each set usually holds the functions that read one value."""
    wanted = set().union(*readers_of_each)
    users_by_unit: defaultdict[int, list[str]] = defaultdict(list)
    for function in record.tests if wanted else ():
        for unit in wanted.intersection(unpack(record.usage.by_function[function])):
            if len(users_by_unit[unit]) <= _MOST_SHARERS:
                users_by_unit[unit].append(function)
    found: set[str] = set()
    for reading_units in readers_of_each:
        sharers = {function for unit in reading_units for function in users_by_unit[unit]}
        if len(sharers) <= _MOST_SHARERS:
            found |= sharers
    return found


def _places_of(name: str, file: str, changed: Snapshot) -> set[ValueKey]:
    """Return the value that `file` has under this name, in each module that has imported it.

    If the file has none, return every changed value of this name.
    """
    places = {
        (other, name)
        for other in changed
        if name in changed[other] and not other.startswith(PROCESS)
    }
    if (file, name) not in places:
        return places
    return {(other, name) for other, _ in places if changed[other][name] == changed[file][name]}
