"""Parsing the condition of a decision tree's branch."""

import pytest

from failfirst.prompt.spec.conditions import ConditionError, parse_condition
from failfirst.prompt.spec.evaluation import evaluate

VALUES = {"ok": True, "n": 3, "tier": "gold", "loan.cap": 5, "zip": "007", "note": None}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ok", True),
        ("!ok || n = 3 && n ≥ 4", False),
        ("NOT ok OR n == 3.0", True),
        ("ok is True and note is not null", False),
        ("ok == 1", False),
        ("1 < n <= 3", True),
        ("4 <= n", False),
        ("n < loan.cap", True),
        ("tier == gold and tier != 'iron'", True),
        ("tier == “gold”", True),
        ('tier not in [iron, "gold"]', False),
        ("zip == 007", True),
        ("n > -1e2", True),
        ("always", True),
        ("ok or unknown", True),
        ("ok and unknown", None),
        ("not (n > 5 and unknown)", True),
    ],
)
def test_a_condition_means_what_it_says(text, expected):
    assert evaluate(parse_condition(text), VALUES) is expected


@pytest.mark.parametrize(
    "text",
    [
        "",
        "the user is angry today",
        "__import__('os').getcwd()",
        "n + 1 > 2",
        "n >",
        "(ok",
        "tier == 'gold",
        "tier > 'gold'",
        "1 == 1",
        "(" * 500 + "ok" + ")" * 500,
    ],
    ids=lambda text: text[:30],
)
def test_anything_else_is_refused(text):
    with pytest.raises(ConditionError):
        parse_condition(text)
