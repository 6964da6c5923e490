"""Seeded properties of the parts from which test selection is made."""

import ast
import copy
import functools
import json
import random
import sys
from collections import OrderedDict
from decimal import Decimal

import pytest

from failfirst.judge.recording import unpack
from failfirst.judge.running.split import split_files
from failfirst.languages.python.running.probe.digests import Digester
from failfirst.languages.python.usage.parts import compare_modules
from failfirst.languages.python.usage.reader import read_usage

SEEDS = range(40)


class Box:
    def __init__(self, content):
        self.content = content


class Slotted:
    __slots__ = ("content",)

    def __init__(self, content):
        self.content = content


WRAPPERS = [
    lambda value: [0, value],
    lambda value: (value, "x"),
    lambda value: {"key": value},
    lambda value: OrderedDict(key=value),
    lambda value: lambda: value,
    Box,
    Slotted,
]
LEAVES = [0, 1, -1, -2, 1.0, True, None, "1", b"1", "", Decimal("1.5"), Decimal("2.5"), {1}, {2}]
LEAVES += [min, max, str.upper, str.lower, "a".join, "b".join, range(1), range(2), int, float]


def digest(value):
    return Digester(lambda module: False, str, set()).digest(value)


def wrapped(leaf, wrappers):
    """Return the leaf inside each wrapper in turn, in a list that also holds itself."""
    for wrap in wrappers:
        leaf = wrap(leaf)
    circle = [leaf]
    circle.append(circle)
    return circle


@pytest.mark.parametrize("seed", SEEDS)
def test_a_digest_changes_exactly_when_something_inside_does(seed):
    chance = random.Random(seed)
    wrappers = chance.choices(WRAPPERS, k=chance.randint(0, 5))
    one, other = chance.sample(LEAVES, 2)
    assert digest(wrapped(one, wrappers)) == digest(wrapped(copy.copy(one), wrappers))
    assert digest(wrapped(one, wrappers)) != digest(wrapped(other, wrappers))


def test_a_registry_by_address_is_the_same_however_addresses_were_used_again():
    senders = [Box(0), Box(0)]
    once = [((id(senders[0]), "uid"), print)]
    twice = [((id(sender), "uid"), print) for sender in senders]
    assert digest(once) == digest(twice)
    assert digest(once) != digest([((id(senders[0]), "uid"), len)])


@pytest.mark.parametrize("size", [None, 10])
def test_a_cache_counts_for_its_entries_and_not_for_their_order(size):
    def cache_of(**results):
        cached = functools.lru_cache(size)(lambda key: results.pop(key))
        for key in list(results):
            cached(key)
        return digest(cached)

    assert cache_of(a={"x": 1}, b=2) == cache_of(b=2, a={"x": 1})
    assert cache_of(a={"x": 1}, b=2) != cache_of(a={"x": 2}, b=2)
    assert cache_of(a=1, b=2) != cache_of(a=2, b=1)
    assert cache_of(a=1) != cache_of()


def test_what_holds_sys_modules_does_not_change_with_each_import(monkeypatch):
    before = digest(Box(sys.modules))
    monkeypatch.setitem(sys.modules, "imported_later", json)
    assert digest(Box(sys.modules)) == before


def test_no_two_of_the_sample_values_share_a_digest():
    assert len(set(map(digest, LEAVES))) == len(LEAVES)


def test_a_digest_needs_no_recursion():
    deep = [Box] * 5000
    assert digest(wrapped(1, deep)) != digest(wrapped(2, deep))


STATEMENTS = [
    "RATE = {}",
    "def total(price):\n    return price + {}",
    "def scaled(price, by={}):\n    return price * by",
    "class Tax:\n    rate = {}",
    "class Shop:\n    class Till:\n        def open(self):\n            return {}",
    "@cached({})\ndef lookup():\n    pass",
    "if DEBUG:\n    LEVEL = {}",
]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_modules_difference_is_the_changed_statement_and_no_comment(seed):
    chance = random.Random(seed)
    templates = chance.sample(STATEMENTS, chance.randint(1, len(STATEMENTS)))
    changed = chance.choice(templates)
    old = "\n".join(each.format(111 if each is changed else 0) for each in templates)
    new = "\n# a comment\n\n".join(each.format(222 if each is changed else 0) for each in templates)
    diff = compare_modules(ast.parse(old), ast.parse(new))
    [removed], [added] = diff.removed, diff.added
    assert any("111" in old.splitlines()[line - 1] for line in removed.lines)
    assert any("222" in new.splitlines()[line - 1] for line in added.lines)


@pytest.mark.parametrize("seed", SEEDS)
def test_jobs_get_every_file_once_and_in_order(seed):
    chance = random.Random(seed)
    files = [f"test_{number}.py" for number in range(chance.randint(1, 12))]
    tests = [f"{file}::test_{n}" for file in files for n in range(chance.randint(1, 30))]
    jobs = chance.randint(1, 8)
    parts = split_files(tests, jobs)
    assert [file for part in parts for file in part] == files
    assert len(parts) <= jobs


def span(name, *functions, first=0):
    units = [["a.py", first + n, function, "", ""] for n, function in enumerate(functions)]
    used = list(range(first, first + len(units)))
    fields = {"name": name, "new_units": units, "used": used, "needs": [], "is_whole": True}
    return {"event": "span", "pid": 1, **fields}


def usage_of(*messages):
    return read_usage([json.dumps(each).encode() for each in messages], str)


def names_used(usage, test):
    return {usage.units[position].name for position in unpack(usage.by_function[test])}


BEGAN = {"event": "child_began", "pid": 2}
ENDED = {
    "event": "child_ended",
    "pid": 2,
    "units": [["b.py", 1, "serve", "", ""]],
    "is_whole": True,
}


def test_a_child_counts_for_the_test_that_started_it():
    usage = usage_of(BEGAN, ENDED, span("t::a", "one"), span("t::b", "two", first=1))
    assert (names_used(usage, "t::a"), names_used(usage, "t::b")) == ({"one", "serve"}, {"two"})


def test_a_child_that_outlives_its_test_counts_for_every_test():
    usage = usage_of(BEGAN, span("t::a", "one"), span("t::b", "two", first=1), ENDED)
    assert names_used(usage, "t::b") == {"two", "serve"}


def test_a_child_that_never_reports_leaves_its_test_unseen():
    assert usage_of(BEGAN, span("t::a"), span("t::b")).unseen == {"t::a"}


@pytest.mark.parametrize("garbled", [[], {"event": "span"}, span("t::a", "one", first=7)])
def test_a_garbled_recording_is_no_recording(garbled):
    assert usage_of(span("t::b", "two"), garbled) is None
