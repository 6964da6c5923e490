"""Finding the places in a patch's source that tests should be seen to reach.

Each such place is a numbered *mark*: a changed statement, the start of a changed or affected
function, or a changed data file. In a test run, a call is inserted at each mark to report that it
was reached. The constants in the changed lines are collected too, as values to try as inputs.
"""

import ast
import difflib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from failfirst.languages.python.behaviour.functions import PatchedSource, SourceFunction
from failfirst.languages.python.behaviour.outline import Outline, OutlineEntry, outline
from failfirst.languages.python.edits import ParsedEdit
from failfirst.languages.python.files import PythonFiles
from failfirst.languages.python.syntax import Function, called_name

_FEW_CONSTANTS = 12
_MAX_CONSTANT_LENGTH = 40
_LOOKS_LIKE_A_PATTERN = re.compile(r"\\[bdsw]|\(\?|\w\|\w")
_MAX_OTHER_FILES = 20
_MAX_NAMES_TO_SEARCH = 30
_ASK_ABOUT_A_TYPE = ("isinstance", "hasattr", "type")


@dataclass(frozen=True)
class Mark:
    """One place in the patched source, at which a test run reports that it has been reached."""

    file: str
    line: int
    place: Literal["statement", "entry", "file"]
    """Before a statement, at the start of a function, or on opening a file that is not code."""
    function: str = ""
    """The function that it is in. Empty for code that runs on import."""
    is_change: bool = True
    """False where code only may be affected by a change, or is a branch of a changed `if`."""
    cause: tuple[str, int] | None = None
    """The file and line of the change that may affect it."""
    place_in_line: int = 0
    """How many statements start on the same line before this one."""
    readers: frozenset[tuple[str, str]] = frozenset()
    """For an assignment that runs on import: the file and name of each function that uses it."""

    @property
    def runs_on_import(self) -> bool:
        """Whether the mark is at a statement outside any function."""
        return self.place == "statement" and not self.function


@dataclass(frozen=True)
class ChangedCode:
    """What the behaviour comparison needs to know about a patch's changes."""

    marks: Sequence[Mark]
    """A mark's number is its position here."""
    constants: Sequence[object]
    """The numbers and strings in the changed statements, old and new."""
    nearby_constants: Sequence[object]
    """The numbers and strings in the rest of the changed functions."""
    names_of_many_types: frozenset[str]
    """The variables whose type a changed function asks about, as with `isinstance(axis, tuple)`.
    A parameter of such a name is meant to take more than one type."""


@dataclass(frozen=True)
class _ScopeChange:
    """One changed function, class or module: its statements before and after, and which differ."""

    file: str
    scope: str
    old: list[OutlineEntry]
    new: list[OutlineEntry]
    removed: list[OutlineEntry]
    added: list[OutlineEntry]
    """The new statements, and any old one that now runs where removed ones did."""

    @property
    def is_function(self) -> bool:
        """Whether the scope is a function, as opposed to a class or the module."""
        return bool(self.scope) and isinstance((self.new or self.old)[0].node, Function)


def changed_code(
    edits: Sequence[ParsedEdit], source: PatchedSource, files: PythonFiles
) -> ChangedCode:
    """Return the marks and the constants of a patch's edits."""
    marks = [Mark(edit.path, 0, "file") for edit in edits if _is_opaque(edit)]
    changes = [
        change
        for edit in edits
        if edit.new_tree or edit.new is None
        for change in _scope_changes(edit.path, outline(edit.old_tree), outline(edit.new_tree))
    ]
    removed_bodies = [each.old[1:] for each in changes if each.is_function and not each.new]
    for change in changes:
        if change.is_function and change.new:
            has_only_moved = not change.old and change.new[1:] in removed_bodies
            marks += _function_marks(change, has_only_moved)
        elif not change.is_function:
            affected = list(_affected_marks(change, source, files))
            marks += [
                _with_readers(each, change, affected)
                for each in _statement_marks(change, change.added)
            ]
            marks += affected
    # A function has room for one mark at its start, and a statement for one before it.
    unique: dict[tuple[str, object], Mark] = {}
    for mark in sorted(marks, key=lambda mark: (not mark.is_change, mark.cause is not None)):
        place = mark.function if mark.place == "entry" else (mark.line, mark.place_in_line)
        unique.setdefault((mark.file, place), mark)

    old = _constants([entry for each in changes for entry in each.removed])
    new = _constants([entry for each in changes for entry in each.added])
    nearby = _constants([entry for each in changes if each.is_function for entry in each.new])
    constants = old | new
    if len(constants) > _FEW_CONSTANTS and old.keys() != new.keys():  # as in a large table
        nearby |= constants
        constants = {
            text: each for text, each in constants.items() if (text in old) != (text in new)
        }
    return ChangedCode(
        list(unique.values()),
        list(constants.values()),
        list(nearby.values()),
        _names_of_many_types(
            [e for each in changes if each.is_function for e in each.old + each.new]
        ),
    )


def _names_of_many_types(entries: Sequence[OutlineEntry]) -> frozenset[str]:
    """Return the variables that these statements pass to `isinstance`, `hasattr` or `type`."""
    names: set[str] = set()
    for node in (node for entry in entries for node in ast.walk(entry.heading)):
        if isinstance(node, ast.Call) and called_name(node) in _ASK_ABOUT_A_TYPE:
            names.update(each.id for each in node.args[:1] if isinstance(each, ast.Name))
    return frozenset(names)


def _is_opaque(edit: ParsedEdit) -> bool:
    """Return True for data, for compiled code, and for Python that does not parse."""
    return not edit.path.endswith(".py") or (edit.new is not None and edit.new_tree is None)


def _scope_changes(file: str, old: Outline, new: Outline) -> Iterator[_ScopeChange]:
    """Yield each function, class or module whose statements differ between two versions."""
    for scope in {**new, **old}:
        before, after = old.get(scope, []), new.get(scope, [])
        in_before, in_after = set(before), set(after)
        removed = [each for each in before if each.is_declaration and each not in in_after]
        added = [each for each in after if each.is_declaration and each not in in_before]
        old_rest = [each for each in before if not each.is_declaration]
        new_rest = [each for each in after if not each.is_declaration]
        matcher = difflib.SequenceMatcher(None, old_rest, new_rest, autojunk=len(old_rest) > 1000)
        for tag, old_start, old_end, start, end in matcher.get_opcodes():
            if tag == "delete":
                added += _successor_of(old_rest[old_start], new_rest, start)
            if tag != "equal":
                removed += old_rest[old_start:old_end]
                added += new_rest[start:end]
        if removed or added:
            yield _ScopeChange(file, scope, before, after, removed, added)


def _successor_of(
    removed: OutlineEntry, remaining: list[OutlineEntry], position: int
) -> list[OutlineEntry]:
    """Return the statement that now runs where a removed one did: the next in the same block, or
    else the one before."""
    following = remaining[position : position + 1]
    if following and following[0].block == removed.block:
        return following
    return remaining[max(0, position - 1) : position] or following


def _function_marks(change: _ScopeChange, has_only_moved: bool) -> Iterator[Mark]:
    """Yield the marks of a changed function: at its start, at each changed statement, and in each
    branch of a changed condition. `has_only_moved` says that its body was elsewhere before."""
    statements = [] if has_only_moved else list(_statement_marks(change, change.added))
    is_change = not statements and not has_only_moved and bool(change.old or change.new[1:])
    line = change.new[0].line
    yield Mark(change.file, line, "entry", change.scope, is_change)
    yield from statements
    branches = _statement_marks(change, _branches_of_changed_conditions(change))
    yield from (replace(mark, is_change=False) for mark in branches if statements)


def _branches_of_changed_conditions(change: _ScopeChange) -> list[OutlineEntry]:
    """Return the first statement of each block under a changed `if`, loop or `try`. Marks there
    tell apart the inputs that go one way from those that go the other."""
    blocks = (getattr(each.node, name, []) for each in change.added for name in ("body", "orelse"))
    firsts = {block[0] for block in blocks if block}
    return [entry for entry in change.new if entry.node in firsts]


def _statement_marks(change: _ScopeChange, entries: Sequence[OutlineEntry]) -> Iterator[Mark]:
    """Yield a mark for each of these statements, other than definitions."""
    function = change.scope if change.is_function else ""
    starts = {(each.line, each.column) for each in change.new if each.is_plain_statement}
    for entry in entries:
        node = entry.node
        if isinstance(node, ast.ExceptHandler | ast.match_case):
            node = node.body[0]  # nothing can stand before an `except` or a `case`
        if isinstance(node, ast.stmt) and not isinstance(node, Function | ast.ClassDef):
            earlier = sum(line == node.lineno and at < node.col_offset for line, at in starts)
            yield Mark(change.file, node.lineno, "statement", function, place_in_line=earlier)


def _with_readers(mark: Mark, change: _ScopeChange, affected: Sequence[Mark]) -> Mark:
    """Return the mark of a top-level assignment with the functions that use its value.

    An import's mark is returned as it is: that the import runs shows well enough that it works.
    """
    if any(entry.line == mark.line and entry.is_declaration for entry in change.added):
        return mark
    users = (each for each in affected if each.cause == (mark.file, mark.line))
    return replace(mark, readers=frozenset((each.file, each.function) for each in users))


def _affected_marks(
    change: _ScopeChange, source: PatchedSource, files: PythonFiles
) -> Iterator[Mark]:
    """Mark the functions that a change to a module's or a class's own statements may affect: those
    that mention a changed name, and all the methods of a class that changes."""
    first_line = change.new[0].line if change.new else 1
    lines = {name: first_line for entry in change.removed for name in entry.defined_names}
    for entry in change.added:
        lines |= dict.fromkeys(entry.defined_names, entry.line)
    assigned = [entry for entry in change.added if not entry.is_declaration]
    constants = {name for entry in assigned for name in entry.defined_names}
    for path in [change.file, *_other_files(constants, change.file, source, files)]:
        names = lines.keys() if path == change.file else constants
        for function in source.functions(path):
            mentioned = sorted(mentioned_names(function) & names)
            is_method = path == change.file and function.name.startswith(f"{change.scope}.")
            if mentioned or is_method:
                cause = change.file, lines[mentioned[0]] if mentioned else first_line
                yield Mark(path, function.node.lineno, "entry", function.name, False, cause)


def _other_files(
    names: set[str], file: str, source: PatchedSource, files: PythonFiles
) -> list[str]:
    """Return a few source modules, other than `file`, that contain one of these names."""
    patterns = [f"-e{name}" for name in sorted(names) if not name.startswith("__")]
    if not patterns:
        return []
    found = files.base.grep({}, ["-wF", *patterns[:_MAX_NAMES_TO_SEARCH]], ["*.py"])
    paths = {path for path, _, _ in found if path != file and source.is_module(path)}
    return sorted(paths)[:_MAX_OTHER_FILES]


def mentioned_names(function: SourceFunction) -> set[str]:
    """Return every variable and attribute name in a function's body and defaults."""
    node = function.node
    parts = [*node.body, *node.args.defaults, *filter(None, node.args.kw_defaults)]
    names = set()
    for each in (inner for part in parts for inner in ast.walk(part)):
        if isinstance(each, ast.Name):
            names.add(each.id)
        elif isinstance(each, ast.Attribute):
            names.add(each.attr)
    return names


def _constants(entries: Sequence[OutlineEntry]) -> dict[str, object]:
    """Return the numbers and short strings in some statements, by their `repr`. A pattern also
    gives its words, since those are what an input has to contain."""
    nodes = (node for entry in entries for node in ast.walk(entry.heading))
    values: list[object] = []
    for value in (node.value for node in nodes if isinstance(node, ast.Constant)):
        if isinstance(value, str) and _LOOKS_LIKE_A_PATTERN.search(value):
            values += re.findall(r"(?<![\\\w])[A-Za-z]{2,}", value)[:_FEW_CONSTANTS]
        elif _is_worth_trying(value):
            values.append(value)
    return {repr(value): value for value in values}


def _is_worth_trying(value: object) -> bool:
    """Return True for a constant that could be an input: a short string or an ordinary number."""
    if isinstance(value, str):
        return len(value) <= _MAX_CONSTANT_LENGTH
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e30
