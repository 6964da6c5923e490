"""The probe's rewriting of `assert`, with plain Python as the oracle."""

import random
import textwrap

import pytest

from failfirst.languages.python.running.probe.assertions import compile_test_file, failed_statement

SPY = """
class Spy:
    def __init__(self, name, truth):
        log.append(("made", name))
        self.name, self.truth = name, truth
    def __bool__(self):
        log.append(("bool", self.name))
        return self.truth
    def __eq__(self, other):
        return Spy(self.name + " compared", self.truth)
    __lt__ = __gt__ = __contains__ = __eq__
    def __repr__(self):
        log.append(("repr", self.name))
        return self.name
"""


def run(code):
    """Return what `test()` did, and the values of the `assert` that failed, if one did."""
    namespace = {"log": []}
    exec(SPY, namespace)
    exec(code, namespace)
    try:
        namespace["test"]()
    except (AssertionError, TypeError) as error:
        values = failed_statement(error, None)
        return (namespace["log"], error.args), values
    return (namespace["log"], None), None


def expression(chance, depth):
    if depth == 0:
        return f"Spy('{chance.randrange(1000)}', {chance.random() < 0.6})"
    form = chance.choice(
        ["{}", "not {}", "{} == {}", "{} not in {}", "{} < {} < {}", "{} and {}", "{} or {}"]
    )
    return form.format(*(f"({expression(chance, chance.randrange(depth))})" for _ in range(3)))


def test_a_rewritten_assert_does_just_what_the_plain_one_does():
    chance = random.Random(0)
    for _ in range(100):
        source = f"def test():\n    assert {expression(chance, 3)}\n"
        assert run(compile_test_file(source, "t.py"))[0] == run(source)[0], source


@pytest.mark.parametrize(
    ("body", "shown"),
    [
        ("assert (\n    len('ab')\n    == 3\n)", "assert 2 == 3"),
        ("for n in [1]:\n    assert n and n not in [1]", "assert 1 not in [1]"),
        ("assert {}.get(1)", "assert None"),
        ("assert not list('a')", "assert not ['a']"),
        ("assert 1 == 2, 'own words'", ""),
        ("try:\n    assert 1 == 2\nexcept AssertionError:\n    pass\nassert 0 or 0", ""),
        (
            "class Bad:\n    __repr__ = None\nassert Bad() is None",
            "assert <Bad that cannot be printed> is None",
        ),
    ],
)
def test_the_values_that_are_shown(body, shown):
    source = "def test():\n" + textwrap.indent(body, "    ")
    assert run(compile_test_file(source, "t.py"))[1] == shown


def test_an_assert_that_passes_keeps_no_value_alive():
    source = "def test():\n    assert [] == []\n    assert not locals()"
    assert run(compile_test_file(source, "t.py"))[1] is None


CAUGHT_FAILURE = """
import contextlib, weakref
def test():
    spy = Spy("kept", False)
    alive = weakref.ref(spy)
    with contextlib.suppress(AssertionError):
        assert spy == 1
    del spy
    assert alive() is None
"""
READS_ITS_VARIABLES = "def test():\n    assert 0 == len(locals())"
# Python compiles text that is three times as deep as the deepest tree that it compiles.
LONG_SUM = f"def test():\n    assert {' + '.join(['1'] * 1500)} == 1500"


@pytest.mark.parametrize(
    "source", [CAUGHT_FAILURE, READS_ITS_VARIABLES, LONG_SUM], ids=["caught", "locals", "deep"]
)
def test_a_test_that_passes_as_written_passes_when_rewritten(source):
    assert run(source)[1] is None
    assert run(compile_test_file(source, "t.py"))[1] is None
