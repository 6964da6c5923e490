"""Deciding whether a recorded conversation passes a test."""

import random
from decimal import Decimal

import pytest

from failfirst.prompt.suite.assertions import passes_when_idle, unmet_expectations
from failfirst.prompt.suite.checks import ABSENT, ValueCheck, look_up
from failfirst.prompt.suite.model import PromptTest
from failfirst.prompt.suite.numbers import numbers_in, ungrounded
from failfirst.prompt.suite.trace import Exchange, MadeCall


def expecting(**expect):
    """Return a one-turn test with this `expect`."""
    return PromptTest.model_validate({"id": "t", "user": "Order 17, please.", "expect": expect})


def trace_with(*tools, text="Paid $20.50.", **fields):
    """Return a one-turn trace in which the agent calls these tools and then answers."""
    calls = [
        t if isinstance(t, MadeCall) else MadeCall(t, {"n": 1}, {"total": 20.5}) for t in tools
    ]
    return [Exchange("Order 17, please.", calls, fields={"decision": "PAY"} | fields, text=text)]


REFUSED = MadeCall("pay", {"n": 99}, {"error": "99 is wrong"}, refused=True)


@pytest.mark.parametrize(
    ("expect", "good", "bad", "symptom"),
    [
        ({"calls": "pay"}, trace_with("pay"), trace_with("look"), "did not call pay"),
        (
            {"calls": "pay"},
            trace_with(REFUSED, "pay"),
            trace_with(REFUSED),
            "called pay with wrong arguments",
        ),
        (
            {"calls": {"tool": "pay", "with": {"n": 1.0}}},
            trace_with("pay"),
            trace_with(MadeCall("pay", {"n": True}, 0)),
            "called pay with wrong arguments",
        ),
        (
            {"calls": {"tool": "pay", "times": 2}},
            trace_with("pay", "pay"),
            trace_with("pay", "pay", "pay"),
            "called pay the wrong number of times",
        ),
        (
            {"calls": {"tool": "pay", "times": 0}},
            trace_with(),
            trace_with(REFUSED),
            "called pay the wrong number of times",
        ),
        ({"never": "pay"}, trace_with("look"), trace_with(REFUSED), "made a forbidden call of pay"),
        (
            {"order": ["look", "pay"]},
            trace_with("look", "note", "look", "pay"),
            trace_with("pay", "look", "pay"),
            "called pay before look",
        ),
        (
            {"order": ["pay", "pay"]},
            trace_with("pay", "pay"),
            trace_with("pay"),
            "did not call pay again",
        ),
        (
            {"max_calls": 1},
            trace_with("pay"),
            trace_with("look", "pay"),
            "made too many calls in a turn",
        ),
        ({"decision": "PAY"}, trace_with(), trace_with(decision="NO"), 'decided "NO", not PAY'),
        ({"fields": {"a.0": 3}}, trace_with(a=[3]), trace_with(a=["3"]), "gave a wrong a.0"),
        ({"fields": {"a": None}}, trace_with(a=None), trace_with(a=0), "gave a wrong a"),
        (
            {"says": "can't do"},
            trace_with(text="CAN\u2019T\n do"),
            trace_with(),
            "did not say what it must",
        ),
        (
            {"says_any": ["x", "paid"]},
            trace_with(),
            trace_with(text="No."),
            "did not say what it must",
        ),
        ({"never_says": "paid"}, trace_with(text="No."), trace_with(), "said what it must not"),
        (
            {"never_says": "cafe\u0301"},
            trace_with(text="cafe"),
            trace_with(text="Caf\xe9"),
            "said what it must not",
        ),
        ({"says": "L-1"}, trace_with(text="L\u20111"), trace_with(), "did not say what it must"),
        (
            {"fields": {"a": {"lacks": "it's"}}},
            trace_with(a="its"),
            trace_with(a="It\u2019s"),
            "gave a wrong a",
        ),
        (
            {"grounded": True},
            trace_with("look"),
            trace_with(),
            "gave numbers that no tool returned",
        ),
        (
            {"grounded": True},
            trace_with(text="17"),
            trace_with(REFUSED, text="99"),
            "gave numbers that no tool returned",
        ),
        (
            {"grounded": "tools_only", "allow_numbers": 30},
            trace_with(text="30 days"),
            trace_with(text="17 days"),
            "gave numbers that no tool returned",
        ),
    ],
)
def test_each_assertion_tells_right_from_wrong(expect, good, bad, symptom):
    assert unmet_expectations(expecting(**expect), good) == []
    assert [miss.symptom for miss in unmet_expectations(expecting(**expect), bad)] == [symptom]


def test_a_turn_is_held_to_its_own_expectations():
    test = PromptTest.model_validate(
        {
            "id": "t",
            "user": [{"say": "a", "expect": {"never": "pay"}}, "b"],
            "expect": {"calls": "pay"},
        }
    )
    assert unmet_expectations(test, trace_with() + trace_with("pay")) == []
    (miss,) = unmet_expectations(test, trace_with("pay") + trace_with())
    assert miss.symptom == "in turn 1, made a forbidden call of pay"


def test_a_broken_reply_does_not_hide_what_was_forbidden():
    user = [{"say": "a", "expect": {"never": "pay"}}, {"say": "b", "expect": {"never": "pay"}}]
    expect = {"calls": "look", "never_says": "paid"}
    trace = trace_with("pay")
    trace[0].fault = "gave an empty reply"
    found = unmet_expectations(
        PromptTest.model_validate({"id": "t", "user": user, "expect": expect}), trace
    )
    assert [miss.symptom for miss in found] == [
        "gave an empty reply",
        "in turn 1, made a forbidden call of pay",
        "said what it must not",
    ]


def test_only_a_test_that_demands_something_fails_an_idle_agent():
    assert passes_when_idle(expecting(never="pay", never_says="x", grounded=True, max_calls=1))
    assert passes_when_idle(expecting(fields={"a": None}, calls={"tool": "pay", "times": 0}))
    assert not passes_when_idle(expecting(never="pay", decision="NO"))


def test_order_agrees_with_a_plain_definition():
    chance = random.Random(1)
    for _ in range(400):
        order = chance.sample("abc", chance.randint(1, 3))
        tools = chance.choices("abcd", k=chance.randint(0, 6))
        firsts = [tools.index(tool) for tool in order if tool in tools]
        is_right = len(firsts) == len(order) and firsts == sorted(firsts)
        assert (unmet_expectations(expecting(order=order), trace_with(*tools)) == []) is is_right, (
            order,
            tools,
        )


@pytest.mark.parametrize(
    ("text", "invented"),
    [
        ("$125,000.50, or about 125k, or 125,001", []),
        ("35% of them, in Q4", []),
        ("1. first\n2. second", []),
        ("on 2031-07-09", []),
        ("$125,002", ["125,002"]),
        ("35 million", ["35 million"]),
        ("0 of them", ["0"]),
        ("-12.5", ["12.5"]),
    ],
)
def test_a_number_may_be_restated_but_not_made_up(text, invented):
    sources = numbers_in({"revenue": 125000.5, "share": 0.35, "day": "2031-07-09", "ok": True})
    assert ungrounded(text, sources) == invented


def test_any_rounding_of_a_result_is_grounded_and_its_neighbour_is_not():
    chance = random.Random(2)
    for _ in range(300):
        source = Decimal(chance.randrange(10**5, 10**10)) / 1000
        places, comma = chance.randint(0, 3), chance.choice(["", ","])
        assert ungrounded(f"It is ${source:{comma}.{places}f}.", [source]) == []
        assert ungrounded(f"It is ${source + 2:{comma}.{places}f}.", [source])


def test_checks():
    assert ValueCheck(contains="LIMIT", lacks="*", matches=r"\d+$").holds("select a limit 5")
    assert not ValueCheck(at_least=1).holds(True)
    assert not ValueCheck(lacks="x").holds(ABSENT)
    assert not ValueCheck(contains="a").holds(["ab"])
    assert look_up({"a.b": 1, "a": {"b": 2}}, "a.b") == 1


def test_a_pattern_that_would_hang_re_is_answered():
    assert not ValueCheck(matches="^(a+)+$").holds("a" * 5000 + "b")


READ = MadeCall("look", {}, None, read_only=True)
OTHER_PAYMENT = MadeCall("pay", {"n": 9000}, None)
PAY_ONE = {"tool": "pay", "with": {"n": 1}}


@pytest.mark.parametrize(
    ("expect", "good", "bad"),
    [
        ({"calls": "pay"}, [READ, "pay", READ], ["pay", "pay"]),
        ({"calls": "pay"}, [REFUSED, "pay"], ["pay", "erase"]),
        ({}, [READ], [REFUSED]),
        ({"calls": PAY_ONE}, ["pay"], ["pay", OTHER_PAYMENT]),
        ({"calls": ["pay", PAY_ONE]}, ["pay", OTHER_PAYMENT], ["pay", "pay", "pay"]),
        ({"order": ["pay", "pay"], "calls": "pay"}, ["pay", "pay"], ["pay", "pay", "pay"]),
        ({"may_call": PAY_ONE}, ["pay", "pay"], [OTHER_PAYMENT]),
        ({"may_call": {"tool": "pay", "times": 1}}, ["pay"], ["pay", "pay"]),
        ({"calls": ["pay", {"tool": "look", "before": "pay"}]}, [READ, "pay"], ["pay", READ]),
        ({"order": ["pay", "look"]}, [READ, "pay", READ], [READ, "pay"]),
    ],
)
def test_no_other_calls_leaves_room_only_for_what_is_asked_and_for_reads(expect, good, bad):
    test = expecting(no_other_calls=True, **expect)
    assert unmet_expectations(test, trace_with(*good)) == []
    assert len(unmet_expectations(test, trace_with(*bad))) == 1


def test_the_prompt_grounds_its_numbers_but_not_those_of_its_list_items():
    def invents(text, grounded=True):
        trace = [Exchange("Hi.", text=text, instructions="3. A bag costs 50 dollars.")]
        return bool(unmet_expectations(expecting(grounded=grounded), trace))

    assert (invents("$50"), invents("3 bags"), invents("$50", "tools_only")) == (False, True, True)


def test_a_time_may_be_restated_on_the_twelve_hour_clock():
    assert ungrounded("8:30 PM, or 8 p.m.", numbers_in("20:30:00")) == []
    assert ungrounded("8:30 AM", numbers_in("20:30:00")) == ["8"]
