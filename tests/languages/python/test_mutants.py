"""Seeded properties of edits, and of the variants that are made from them."""

import ast
import random

import pytest

from failfirst.languages.python.edits import ParsedEdit
from failfirst.languages.python.mutants import mutants, undone_hunks
from failfirst.workspace.files import File

STATEMENTS = [
    "x = a + 1",
    "x -= f(é, -b) / 2",
    "if a < b and not c:\n        return [a, b][0]",
    "y = (a if b else\n         c) * 3",
    "s = f'{a + 1}' + 'ü'  # a < b",
    "for n in a:\n        if n is None:\n            continue",
    "raise ValueError(a + 1)",
    "z = lambda n=1: n in b or 1 .real",
]


def module(statements, ending):
    body = "".join(f"    {statement}\n" for statement in statements)
    return File(f"def f(a, b, c):\n    pass\n{body}".replace("\n", ending).encode())


def random_edit(seed):
    chance = random.Random(seed)
    ending = chance.choice(["\n", "\r\n"])
    old = chance.choices(STATEMENTS, k=6)
    new = [chance.choice(STATEMENTS) if chance.random() < 0.4 else each for each in old]
    new.insert(chance.randrange(7), f"fresh = a >= {seed}")
    return ParsedEdit("m.py", module(old, ending), module(new, ending))


@pytest.mark.parametrize("seed", range(40))
def test_the_hunks_lead_back_to_the_old_file(seed):
    edit = random_edit(seed)
    lines = list(edit.new_lines)
    for hunk in reversed(edit.hunks):
        lines[hunk.new.start : hunk.new.stop] = edit.old_lines[hunk.old.start : hunk.old.stop]
    assert lines == edit.old_lines


@pytest.mark.parametrize("seed", range(40))
def test_every_variant_parses_and_means_something_else(seed):
    edit = random_edit(seed)
    mutated = list(mutants(edit))
    assert f"`a >= {seed}` to `a > {seed}`" in [variant.change.text for variant in mutated]
    for variant in (*mutated, *undone_hunks(edit)):
        assert ast.dump(ast.parse(variant.file.data)) != ast.dump(edit.new_tree)


def test_a_hunk_is_named_by_its_code():
    edit = ParsedEdit("m.py", File(b"x = 1\n"), File(b"\n# Why.\nx = 2\n"))
    assert [variant.change.text for variant in undone_hunks(edit)] == ["+ x = 2"]


def test_comments_and_docstrings_are_no_hunks():
    old = File(b"def f():\n    'Old.'\n    x = 1\n    y = 2\n    return 1\n")
    new = File(b"def f():\n    'New.'\n    x = 1\n    # Why.\n    y = 2\n    return 2\n")
    assert [v.change.text for v in undone_hunks(ParsedEdit("m.py", old, new))] == ["+ return 2"]
