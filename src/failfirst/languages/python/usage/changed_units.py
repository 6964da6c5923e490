"""Working out which recorded functions and files a patch's edits touch.

A *record* of the base (the project before the patch) lists the *units* that each test uses:
functions, files and folders. A test that uses a touched unit has to run. A *part* is one function
or statement of a module. Raising CannotSelect means that the whole suite has to run.
"""

import ast
import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, field

from failfirst.judge.edits import is_prose
from failfirst.judge.recording import Usage, unpack
from failfirst.languages.python.affected import files_affected_by
from failfirst.languages.python.configuration import kind_of
from failfirst.languages.python.edits import ParsedEdit
from failfirst.languages.python.files import PythonFiles
from failfirst.languages.python.names import Import
from failfirst.languages.python.usage.index import UnitIndex
from failfirst.languages.python.usage.parts import ModuleDiff, Part, compare_modules
from failfirst.protocols import CannotSelect, Kind
from failfirst.workspace.files import REGULAR, folders_above


@dataclass
class ChangedUnits:
    """What one or more edits touch. Units are positions in the record's list of them."""

    code: set[int] = field(default_factory=set)
    """The functions that are changed, or whose code mentions a changed name."""
    files: set[int] = field(default_factory=set)
    """The units that open or import a changed file, list its folder, or inspect its source."""
    new_names: set[tuple[str, str]] = field(default_factory=set)
    """The file and the name of each definition that is new."""
    helper_methods: set[str] = field(default_factory=set)
    """The names of a test class's new tests, and of the new methods that they call."""
    test_files: set[str] = field(default_factory=set)
    """Files in which any old test can be affected."""

    def update(self, other: "ChangedUnits") -> None:
        """Add all that `other` holds to this."""
        self.code |= other.code
        self.files |= other.files
        self.new_names |= other.new_names
        self.helper_methods |= other.helper_methods
        self.test_files |= other.test_files


def changed_units(
    files: PythonFiles, edits: Sequence[ParsedEdit], usage: Usage, index: UnitIndex
) -> ChangedUnits:
    """Return what the edits touch. Raises CannotSelect if the record cannot show their effects."""
    diffs = {
        edit.path: compare_modules(edit.old_tree, edit.new_tree)
        for edit in edits
        if edit.path.endswith(".py")
    }
    added_parts = [part for diff in diffs.values() for part in diff.added]
    # An override that calls super() mentions its own name, which shows no use of it.
    used_by_change = {name for part in added_parts for name in part.mentions - part.names}
    found = ChangedUnits()
    for edit in edits:
        kind = kind_of(files, edit)
        is_in_new_test_folder = _is_in_new_test_folder(files, edit)
        _require_ordinary_file(edit, kind, is_in_new_test_folder)
        found.files |= index.reading_of(edit.path)
        if edit.old is None or edit.new is None:
            for folder in (".", *folders_above(edit.path)):
                found.files |= index.listing_of(folder)
        if is_in_new_test_folder and edit.path not in diffs:
            continue
        if edit.path not in diffs:
            found.update(_data_file(edit, usage, index))
            continue
        found.update(_module(edit.path, diffs[edit.path], used_by_change, index, kind))
        if kind is Kind.SOURCE:
            found.test_files |= _naming_on_import(files, diffs[edit.path], index)
        else:
            affected = files_affected_by(files, [edit])
            if affected is None:
                raise CannotSelect(f"the change to {edit.path} can affect any test")
            found.test_files |= affected
    return found


def _is_in_new_test_folder(files: PythonFiles, edit: ParsedEdit) -> bool:
    """Return True for a file of the tests, in a new folder whose name is nowhere in the base.

    An old test can find such a file only by listing a folder above it.
    """
    if edit.old or not files.layout.is_in_tests_folder(edit.path):
        return False
    old_folders = {folder for path in files.base.paths for folder in folders_above(path)}
    new_folders = set(folders_above(edit.path)) - old_folders
    if not new_folders:
        return False
    name = posixpath.basename(min(new_folders, key=len))
    return not files.base.grep({}, ["-F", "-w", f"-e{name}"], ["*"])


def _require_ordinary_file(edit: ParsedEdit, kind: Kind, is_in_new_test_folder: bool) -> None:
    """Raise CannotSelect for runner configuration, a link, a change of permissions, code that does
    not parse, and most new or deleted files."""
    path, versions = edit.path, [file for file in (edit.old, edit.new) if file]
    if kind is Kind.CONFIG:
        raise CannotSelect(f"{path} configures the test runner")
    if len(versions) == 1:
        # Nothing records that a test looked for a file and found none.
        is_new_test = edit.old is None and kind is Kind.TEST and path.endswith(".py")
        is_new_prose = edit.old is None and is_prose(path)
        is_harmless = is_new_test or is_in_new_test_folder or is_new_prose
        if not is_harmless or versions[0].mode != REGULAR:
            raise CannotSelect(f"{path} is {'new' if edit.new else 'deleted'}")
    elif versions[0].mode != versions[1].mode or not versions[0].mode.startswith(REGULAR[:3]):
        raise CannotSelect(f"{path} is a link, or its permissions change")
    trees = [tree for tree in (edit.old_tree, edit.new_tree) if tree]
    if path.endswith(".py") and len(trees) < len(versions):
        raise CannotSelect(f"{path} does not parse")


def _data_file(edit: ParsedEdit, usage: Usage, index: UnitIndex) -> ChangedUnits:
    """Return the functions that name a changed file which is not Python. Raises CannotSelect."""
    reading = index.reading_of(edit.path)
    if not reading.isdisjoint([*unpack(usage.start_up), *unpack(usage.set_up)]):
        raise CannotSelect(f"{edit.path} is read before the first test")
    if not reading and not is_prose(edit.path):
        raise CannotSelect(f"no test is seen to read {edit.path}, so it may be used in another way")
    # A library that is written in C can open a file unseen, but some Python code has to name it.
    stem, suffix = posixpath.splitext(posixpath.basename(edit.path))
    naming = index.using_attribute(stem)
    return ChangedUnits(files=naming & index.using_attribute(suffix[1:]) if suffix else naming)


def _module(
    path: str, diff: ModuleDiff, used_by_change: set[str], index: UnitIndex, kind: Kind
) -> ChangedUnits:
    """Return what the changes to one module touch.

    `used_by_change` has the names that the patch's new code mentions, in any file.
    """
    found = ChangedUnits()
    for part in diff.removed:
        found.code |= index.functions_at(path, part.lines)
    redefined = diff.redefined()
    if redefined:
        # A test that imports the module itself, or in a child process, runs its statements.
        found.files |= index.import_of(path)
    if kind is Kind.SOURCE:
        found.update(_inspecting(path, redefined, index))
    for part in redefined:
        if kind is Kind.SOURCE and not part.only_defines_names:
            raise CannotSelect(f"{path}:{part.lines.start} does something when it is imported")
        for name in part.names:
            if part.owner and name.startswith("__") and name.endswith("__"):
                continue  # no caller names it, but the class's snapshot shows the change
            if diff.is_new(part, name):
                found.update(_new_name(path, part, name, name in used_by_change, index, kind))
            else:
                found.code |= _readers_of_old_name(path, part, name, index, kind)
    return found


def _inspecting(path: str, redefined: Sequence[Part], index: UnitIndex) -> ChangedUnits:
    """Return the functions that can notice a change to a module without naming what changed."""
    found = ChangedUnits(files=index.reading_source())
    for part in redefined:
        if not isinstance(part.node, Import):
            found.files |= index.reading_definitions()
        if not part.owner:
            found.code |= index.inspecting_module(path)
            if _is_assignment(part):
                found.code |= index.naming_module(path)
    return found


def _naming_on_import(files: PythonFiles, diff: ModuleDiff, index: UnitIndex) -> set[str]:
    """Return the test files whose decorators or parameters name something that is redefined."""
    remaining = {name for part in diff.added for name in part.names}
    found = set()
    for name in {name for part in diff.redefined() if part in diff.removed for name in part.names}:
        if name.startswith("__"):
            continue
        for file in index.files_naming_on_import(name) & files.base.paths:
            kind = files.layout.kind(file)
            if kind is Kind.TEST:
                found.add(file)
            elif kind is not Kind.SOURCE and name not in remaining:
                raise CannotSelect(f"{file} names `{name}`, which is removed")
    return found


def _new_name(
    path: str, part: Part, name: str, is_used: bool, index: UnitIndex, kind: Kind
) -> ChangedUnits:
    """Return what defining a new name touches: code that already used a name like it.

    `is_used` says that the patch's own new code mentions it.
    """
    found = ChangedUnits(new_names={(path, f"{part.owner}.{name}".removeprefix("."))})
    found.code = index.using_global(name, path)  # it may hide a built-in name
    if not isinstance(part.node, Import) and kind is Kind.SOURCE:
        found.code |= index.using_attribute(name)  # it may override, or be looked for
        if _is_assignment(part) and not part.owner and not is_used:
            if not index.any_test_uses(found.code):
                raise CannotSelect(f"nothing is seen to use `{name}`, which is new in {path}")
    # A new method of the source may be called unnamed, by a base class or through getattr.
    if kind is Kind.TEST and part.owner and (is_used or name.startswith("test")):
        if not name.startswith("__"):
            found.helper_methods.add(name)
    return found


def _readers_of_old_name(
    path: str, part: Part, name: str, index: UnitIndex, kind: Kind
) -> set[int]:
    """Return the functions that may use a name which the patch redefines or removes."""
    if kind is not Kind.SOURCE:
        return index.using_global(name, path)  # `files_affected_by` finds the other files
    readers = index.using_attribute(name)
    if not part.owner:
        # Other modules import it under the same name. Any other name shows in the state.
        readers |= index.using_global(name, path if isinstance(part.node, Import) else None)
        if _is_assignment(part) and not name.startswith("__") and not index.any_test_uses(readers):
            raise CannotSelect(f"no test is seen to use `{name}` of {path}, so it may be a setting")
    return readers


def _is_assignment(part: Part) -> bool:
    """Return True if the part is an assignment of any kind."""
    return isinstance(part.node, ast.Assign | ast.AnnAssign | ast.AugAssign)
