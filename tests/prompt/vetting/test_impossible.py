"""A test that no agent could pass is not sealed."""

import pytest
from specs import make_spec, node, validate_tests

from failfirst.prompt.suite.model import PromptTest
from failfirst.prompt.vetting.derive import derive_tests

PAY = {"properties": {"amount": {"type": "number"}, "to": {}}, "required": ["to"]}


def spec_with(**overlay):
    return make_spec(
        node("PAY", {"otherwise": "END_PAID"}, ["pay"]),
        tools=[{"name": "pay", "input_schema": PAY}, {"name": "close"}],
        policies=[{"id": "P", "text": "It arrives in 7 days."}],
        overlay={"opening": "Pay.", "examples": {"pay": {"output": {"paid": 20}}}, **overlay},
    )


def reasons(user="Pay 35.", mocks=None, **expect):
    """Return why a test with this `expect` is rejected, or "" if it is accepted."""
    data = {"id": "t", "user": user, "mocks": mocks or {}, "expect": {"calls": "pay", **expect}}
    return " ".join(
        each.reason for each in validate_tests(spec_with(), [PromptTest.model_validate(data)])[1]
    )


def paying(**checks):
    """Return an `expect` that requires a call of `pay` with these argument checks."""
    return {"calls": {"tool": "pay", "with": checks}}


@pytest.mark.parametrize(
    ("test", "reason"),
    [
        ({"mentions": "$99", "grounded": True}, "nothing gives the agent 99"),
        ({"says_any": ["98", "99"], "grounded": True}, "nothing gives the agent 98"),
        ({"says": "7 days", "grounded": "tools_only"}, "nothing gives the agent 7"),
        ({"says": "20", "grounded": True, "mocks": {"pay": {"fails": "x"}}}, "the agent 20"),
        (paying(amount="20"), "which `pay` refuses"),
        (paying(amount={"at_least": 5, "at_most": 4}), "no value is"),
        (paying(to=None), "which `pay` requires"),
        ({"calls": {"tool": "pay", "before": "close"}, "order": ["close", "pay"]}, "and after it"),
        ({"mentions": "vouchers", "never_mentions": "voucher"}, "is said, and is not"),
        (
            {"user": {"say": "Go.", "expect": {"calls": "close"}}, "no_other_calls": True},
            "`close` is called, and is not",
        ),
    ],
)
def test_an_impossible_demand_is_rejected(test, reason):
    assert reason in reasons(**test)


@pytest.mark.parametrize(
    "test",
    [
        {"mentions": ["20", "35", "7 days"], "grounded": True},
        {"mentions": "99", "grounded": True, "allow_numbers": 99},
        {"says_any": ["99", "20"], "grounded": True},
        {"mentions": "150", "never_mentions": "50"},
        paying(amount={"one_of": ["20", 20]}),
    ],
)
def test_a_demand_that_can_be_met_stands(test):
    assert reasons(**test) == ""


def test_an_overlay_that_demands_an_ungrounded_number_gives_no_test():
    ending = {"mentions": "99", "grounded": True}
    derivation = derive_tests(spec_with(leaves={"END_PAID": ending}))
    assert derivation.tests == []
    assert "Add that to `allow_numbers`" in derivation.skipped["branch:PAY#1"]
    assert derive_tests(spec_with(leaves={"END_PAID": ending | {"allow_numbers": [99]}})).tests
