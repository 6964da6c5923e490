"""Where the test of a difference goes, and how it is laid out."""

import pytest

from failfirst.judge.bundle import Rejection
from failfirst.languages.python.pinning import place_beside
from failfirst.runs.review_record import DifferenceTest
from failfirst.workspace.files import LINK, File

FUNCTION = "def test_new():\n    if x:\n        y()\n"
METHOD = "def test_new(self):\n    y()\n"


def placed(data, beside="test_a", code=FUNCTION):
    reproduction = DifferenceTest(beside=f"t.py::{beside}", name="test_new", code=code)
    return place_beside(data if isinstance(data, File | None) else File(data), reproduction)


def test_a_function_follows_its_neighbour_and_that_ones_comments():
    first, rest = b"def test_a():\n    a()\n    # b()\n", b"\n\n# Other\ndef test_b(): ...\n"
    test = placed(first + rest, "test_a[x::1]")
    assert test.file.data == first + b"\n\n" + FUNCTION.encode() + rest
    assert test.node == "t.py::test_new"


def test_tabs_line_endings_and_a_missing_last_newline():
    old = b"class T:\r\n\tdef test_a(self):\r\n\t\ta()"
    added = b"\r\n\r\n\tdef test_new(self):\r\n\t\ty()\r\n"
    assert placed(old, "T::test_a", METHOD).file.data == old + added


def test_strings_keep_their_value():
    old = b"# coding: latin-1\nclass T:\n  def test_a(self):\n    a()\n"
    code = 'def test_new(self):\n    y("""\xe9\n    \u20ac""")\n'
    added = b'\n  def test_new(self):\n    y("""\xe9\n    \\u20ac""")\n'
    assert placed(old, "T::test_a", code).file.data == old + added


def test_an_inherited_neighbour():
    base = b"class B:\n    def test_a(self): ...\n"
    added = b"\n    def test_new(self):\n        y()\n"
    roomy, cramped = b"class T(B):\n    x = 1\n", b"class T(B): pass\n"
    assert placed(base + roomy, "T::test_a", METHOD).file.data == base + roomy + added
    assert placed(base + cramped, "T::test_a", METHOD).file.data == base + added + cramped


def test_a_name_that_is_taken_gets_a_number():
    test = placed(b"def test_a(): ...\ndef test_new(): ...\n")
    assert test.node == "t.py::test_new_2"
    assert b"def test_new_2():" in test.file.data


@pytest.mark.parametrize(
    ("data", "code"),
    [
        (None, FUNCTION),
        (File(b"other.py", LINK), FUNCTION),
        (b"def test_b(): ...", FUNCTION),
        (b"def test_a(:", FUNCTION),
        (b"def test_a(): ...", f"import os\n{FUNCTION}"),
        (b"def test_a(): ...", "def test_other(): ..."),
    ],
)
def test_what_cannot_be_placed_is_refused(data, code):
    with pytest.raises(Rejection):
        placed(data, code=code)
