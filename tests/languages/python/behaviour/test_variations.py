"""Varying, writing and shrinking values."""

import ast
import random

import pytest

from failfirst.languages.python.behaviour.mismatches import is_nearly_equal
from failfirst.languages.python.behaviour.variations import (
    Variation,
    smaller,
    variations_of_literal,
)
from failfirst.languages.python.running.probe.behaviour.literals import literal

LEAVES = [None, True, 0, -7, 10**40, 2.5, 1e308, "", "a'b\"c\n", "\ud800", "12:30", b"\xff\0"]


def random_value(chance, depth=0):
    kind = chance.choice(["leaf"] if depth > 2 else ["leaf", "leaf", list, tuple, dict, set])
    if kind == "leaf":
        return chance.choice(LEAVES)
    keys = chance.sample(LEAVES, chance.randrange(4))
    if kind is dict:
        return {key: random_value(chance, depth + 1) for key in keys}
    return set(keys) if kind is set else kind(random_value(chance, depth + 1) for _ in keys)


@pytest.mark.parametrize("seed", range(5))
def test_literals_read_back_and_every_variation_is_another_value(seed):
    chance = random.Random(seed)
    for _ in range(20):
        value = random_value(chance)
        source = literal(value)
        assert ast.literal_eval(source) == value
        for variation in variations_of_literal(source, [3, "x", 0.5], ["y"]):
            assert variation.source != source
            if variation.new_type is None:
                assert type(eval(variation.source)) is type(value)
        for shorter in smaller(source):
            assert len(shorter) < len(source)
            assert type(ast.literal_eval(shorter)) is type(value)


def test_what_is_not_plain_data_has_no_literal():
    class Text(str):
        pass

    endless = []
    endless.append(endless)
    assert [literal(each) for each in ([Text("a")], object(), endless)] == [None] * 3


def test_a_number_is_tried_around_the_constants_of_the_diff():
    sources = {each.source for each in variations_of_literal("5", [1024], [])}
    assert {"0", "-1", "1023", "1024", "1025", "None", "5.0"} <= sources


@pytest.mark.parametrize(
    ("new_type", "annotation", "suits"),
    [
        ("NoneType", "", True),
        ("NoneType", "str", False),
        ("NoneType", "str | None", True),
        ("NoneType", "t.Optional[str]", True),
        ("NoneType", "list[str | None]", False),
        ("NoneType", "t.Any", True),
        ("int", "float", True),
        ("float", "int", False),
        ("tuple", "Sequence[int]", True),
        ("iter", "Sequence[int]", False),
        ("str", "list[str]", False),
        (None, "Literal['a', 'b']", False),
    ],
)
def test_an_annotation_rules_out_other_types(new_type, annotation, suits):
    assert Variation("'x'", new_type).suits(annotation) is suits


@pytest.mark.parametrize(
    ("before", "after", "is_close"),
    [
        ("0.30000000000000004", "0.3", True),
        ("{'a': 1, 'b': 2}", "{'b': 2, 'a': 1}", True),
        ("1", "1.0", False),
        ("[1, 2]", "[2, 1]", False),
        ("<Point>", "<Line>", False),
    ],
)
def test_rounding_and_the_order_of_a_dict_are_minor(before, after, is_close):
    assert is_nearly_equal(before, after) is is_close
