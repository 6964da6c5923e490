"""Which lines of a patch count as changed code."""

import textwrap
from types import SimpleNamespace

import pytest

from failfirst.languages.python import syntax
from failfirst.languages.python.behaviour.changed_code import changed_code
from failfirst.languages.python.behaviour.functions import functions_in
from failfirst.languages.python.edits import ParsedEdit
from failfirst.workspace.files import File

OLD = """\
LIMIT = 10


class Box:
    def __eq__(self, other):
        return True

    def size(self):
        return 1


def clip(value, low=0):
    if value is None:
        raise ValueError("no value")
    value = max(value, low)
    return min(value, LIMIT)


def _double(value):
    return 2 * value
"""


def changes(new, old=OLD, path="box.py"):
    edit = ParsedEdit(path, File(old.encode()), File(textwrap.dedent(new).encode()))
    tree = syntax.parse(edit.new.data)
    source = SimpleNamespace(functions=lambda path: list(functions_in(path, tree)))
    files = SimpleNamespace(base=SimpleNamespace(grep=lambda *arguments: []))
    return changed_code([edit], source, files)


def changed_lines(new, old=OLD):
    return sorted(mark.line for mark in changes(new, old).marks if mark.is_change)


def affected_functions(new):
    return {mark.function for mark in changes(new).marks if mark.place == "entry"}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"no value"', "u'no value'"),
        ("max(value, low)", "max(\n        value,\n        low,\n    )"),
        ("def clip(value, low=0):", 'def clip(value: int, low: int = 0) -> int:\n    """Clip."""'),
        ("    value = max", "    value: int = max"),
        ("LIMIT = 10", "LIMIT = 10\nif TYPE_CHECKING:\n    from typing import Any"),
        ("def clip(", "@overload\ndef clip(value: None): ...\ndef clip("),
    ],
)
def test_layout_and_typing_change_no_code(old, new):
    assert changes(OLD.replace(old, new)).marks == []


def test_a_changed_statement_is_marked_and_gives_its_constants():
    new = OLD.replace('"no value"', '"missing"')
    assert changed_lines(new) == [14]
    assert set(changes(new).constants) == {"no value", "missing"}


def test_a_deleted_statement_marks_the_one_that_takes_its_place():
    assert changed_lines(OLD.replace("    value = max(value, low)\n", "")) == [15]


def test_a_statement_that_moves_into_a_block_has_changed():
    assert 15 in changed_lines(OLD.replace("    value = max", "        value = max"))


def test_the_branch_of_a_changed_condition_is_marked_but_need_not_be_reached():
    marks = changes(OLD.replace("value is None", "not value")).marks
    statements = {mark.line: mark.is_change for mark in marks if mark.place == "statement"}
    assert statements == {13: True, 14: False}


def test_a_changed_default_changes_its_function():
    assert changed_lines(OLD.replace("low=0", "low=1")) == [12]


def test_a_renamed_function_need_not_be_reached():
    assert changed_lines(OLD.replace("_double", "_twice")) == []


def test_a_changed_constant_affects_the_functions_that_read_it():
    new = OLD.replace("LIMIT = 10", "LIMIT = 11")
    assert affected_functions(new) == {"clip"}
    assert {mark.cause for mark in changes(new).marks if mark.cause} == {("box.py", 1)}


def test_a_deleted_method_affects_the_rest_of_its_class():
    new = OLD.replace("    def __eq__(self, other):\n        return True\n\n", "")
    assert affected_functions(new) == {"Box.size"}


def test_a_data_file_is_one_mark():
    [mark] = changes("b", old="a", path="words.txt").marks
    assert (mark.place, mark.line) == ("file", 0)
