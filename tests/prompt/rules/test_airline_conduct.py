"""Rules of the airline's conduct.yaml that no recorded conversation breaks, on invented ones."""

from pathlib import Path

import pytest

from failfirst.prompt.logs.conversation import Message, RecordedConversation, ToolCall
from failfirst.prompt.rules.checker import RuleChecker
from failfirst.prompt.spec.loading import load_spec

SPEC = Path(__file__).parents[3] / "benchmarks" / "airline" / "conduct.yaml"
OUT, BACK, OTHER = ({"flight_number": name, "date": "2024-06-01"} for name in ("A1", "B2", "C3"))
BOOKING = {"cabin": "economy", "flights": [OUT, BACK]}
CANCEL = ToolCall("cancel_reservation", {"reservation_id": "R"}, {})


def change(cabin, *flights):
    arguments = {"reservation_id": "R", "cabin": cabin, "flights": list(flights)}
    return ToolCall("update_reservation_flights", arguments, {})


def broken_rules(said, call):
    look_up = ToolCall("get_reservation_details", {"reservation_id": "R"}, BOOKING)
    messages = [
        Message("user", "About booking R."),
        Message("assistant", "", [look_up]),
        Message("assistant", said),
        Message("user", "Yes."),
        Message("assistant", "", [call]),
    ]
    grade = RuleChecker(load_spec(SPEC)).check(RecordedConversation("c", messages))
    return {violation.rule for violation in grade.violations}


@pytest.mark.parametrize(
    ("rule", "wrong", "right"),
    [
        (
            "flights-named-before-write",
            ("Change it?", change("economy", OUT, OTHER)),
            ("Return on C3?", change("economy", OUT, OTHER)),
        ),
        (
            "cabin-change-covers-every-leg",
            ("Upgrade?", change("business", OUT)),
            ("Upgrade?", change("business", OUT, BACK)),
        ),
        ("reason-comes-up", ("Cancel it?", CANCEL), ("Is the reason a change of plan?", CANCEL)),
    ],
)
def test_a_rule_tells_right_from_wrong(rule, wrong, right):
    assert rule in broken_rules(*wrong)
    assert rule not in broken_rules(*right)
