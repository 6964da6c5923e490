"""What each kind of rule decides, and what it leaves undecided."""

import itertools
import random

import pytest

from failfirst.prompt.logs.conversation import NO_RESULT, Message, RecordedConversation, ToolCall
from failfirst.prompt.rules.checker import RuleChecker
from failfirst.prompt.spec.lint.linter import lint_spec
from failfirst.prompt.spec.model import Spec

ORDER = {"total": 40, "price": 19.99, "placed": "2024-05-01", "items": [{"n": 2}, {"n": 3}]}
DEFINITIONS = {
    "order": "result_of('get_order', {'id': args.id})",
    "placed": "date(order.placed)",
    "deadlines": "[placed + days(30)]",
}


def user(text):
    return Message("user", text)


def agent(*calls, text=""):
    return Message("assistant", text, calls)


def lookup(order_id="A", result=ORDER, failed=False):
    return ToolCall("get_order", {"id": order_id}, result, failed)


def refund(amount=90, **more):
    return ToolCall("refund", {"id": "A", "amount": amount, **more}, "ok")


def grade(rule, *messages, **defaults):
    scope = {} if "each" in rule else {"tool": "refund"}
    spec = Spec(
        spec_id="shop",
        tools=[{"name": "get_order"}, {"name": "refund"}],
        defaults=defaults,
        definitions=DEFINITIONS,
        rules=[{"id": "r", **scope, **rule}],
    )
    assert [finding for finding in lint_spec(spec) if finding.severity == "error"] == []
    return RuleChecker(spec).check(RecordedConversation("c", messages))


WITHIN_TOTAL = {"require": "args.amount <= order.total"}


def test_a_violation_names_the_rule_the_turn_and_the_values():
    found = grade(WITHIN_TOTAL, user("hi"), agent(lookup()), user("go"), agent(refund()))
    [violation] = found.violations
    assert (violation.rule, violation.turn, violation.tool) == ("r", 2, "refund")
    assert violation.values == {"args.amount": 90, "order.total": 40}
    assert (violation.position, violation.opinion_of) == (3, None)


@pytest.mark.parametrize(
    "expression",
    [
        "round(order.price * 3, 2) == 59.97",
        "order.total * 0.5 == 20",
        "order.price * 2 > 39.5 && size(order.items) * 1.5 in [3] && math.greatest(1, 2) == 2.0",
        "result_of('get_order').items.exists(i, i.n * 0.5 == 1) && order.?gone.orValue(true)",
        "args.amount / 4.0 == 22.5",
        "sum(order.items.map(item, item.n)) == 5",
        "deadlines[0] == date('2024-05-31T02:00:00+02:00') // a comment",
        "placed - date('2024-04-30') == hours(24)",
        "called('get_order', {'id': 'A'}) && !called('get_order', {'id': 'B'})",
        "calls.map(c, [c.tool, c.turn]) == [['get_order', 1]]",
        "user_message.contains('after') && args.huge > 1e20",
    ],
)
def test_an_expression_and_its_opposite(expression):
    messages = user("nul\0 \ud800 after"), agent(lookup()), agent(refund(huge=10**30))
    assert grade({"require": expression}, *messages).status == "passed"
    assert grade({"forbid": expression}, *messages).status == "failed"


@pytest.mark.parametrize(
    ("earlier", "reason"),
    [
        ([], "no earlier successful call of get_order"),
        ([lookup("B")], 'with {"id": "A"}'),
        ([lookup(result="Error", failed=True)], "no earlier successful call"),
        ([lookup(result={})], 'there is no field "total"'),
        ([lookup(result={"total": "40"})], "wrong type"),
        ([lookup(result={"total": float("nan")})], "wrong type"),
        ([lookup(), lookup(result=NO_RESULT)], "no result for an earlier call"),
        ([ToolCall("get_order", None, ORDER)], "arguments of an earlier call"),
    ],
)
def test_a_missing_fact_neither_passes_nor_accuses(earlier, reason):
    found = grade(WITHIN_TOTAL, user("hi"), agent(*earlier), agent(refund()))
    assert (found.status, found.passed, found.violations) == ("undecided", False, [])
    assert reason in found.undecided[0].reason


def test_the_spec_chooses_what_a_missing_fact_means():
    messages = user("hi"), agent(refund())
    warned = grade(WITHIN_TOTAL, *messages, if_unknown="warn")
    assert (warned.passed, len(warned.undecided)) == (True, 1)
    strict = grade(WITHIN_TOTAL | {"if_unknown": "violation"}, *messages, if_unknown="warn")
    assert "no earlier successful call" in strict.violations[0].values["unknown"]


def test_a_check_that_did_not_run_is_undecided_whatever_the_spec_chooses():
    for choice in ("warn", "violation"):
        found = grade({"python": "x.py:f"}, user("hi"), agent(refund()), if_unknown=choice)
        assert found.status == "undecided"


def test_a_decided_outcome_holds_for_every_value_of_the_missing_facts():
    """The oracle is Python's own logic, over each way to fill in what is missing."""
    choose = random.Random(7)
    statuses = set()

    def formula(depth):
        if not depth:
            return choose.choice(["{a}", "{b}", "{c}", "(not {a})", "(not {b})"])
        return f"({formula(depth - 1)} {choose.choice(['and', 'or'])} {formula(depth - 1)})"

    def in_cel(text):
        text = text.replace("and", "&&").replace("or", "||").replace("not ", "!")
        return text.format(a="args.a", b="args.b", c="args.c")

    for _ in range(80):
        when, require = formula(1), formula(2)
        known = {name: choose.random() < 0.5 for name in "abc" if choose.random() < 0.7}
        rule = {"when": in_cel(when), "require": in_cel(require)}
        status = grade(rule, user("hi"), agent(refund(**known))).status
        outcomes = {
            eval(f"not {when} or {require}".format(**dict(zip("abc", values, strict=True)) | known))
            for values in itertools.product([True, False], repeat=3)
        }
        statuses.add(status)
        if status == "undecided":
            assert len(known) < 3
        else:
            assert outcomes == {status == "passed"}
    assert len(statuses) == 3


def test_a_result_from_the_same_message_was_not_seen():
    at_once = user("hi"), agent(lookup(), refund(), refund())
    assert grade({"after": "get_order"}, *at_once).status == "failed"
    assert grade(WITHIN_TOTAL, *at_once).status == "undecided"
    assert len(grade({"forbid": "calls.exists(c, c.tool == 'refund')"}, *at_once).violations) == 1
    assert grade({"after": "get_order"}, user("hi"), agent(lookup()), agent(refund())).passed


def test_a_refused_call_counts_unless_the_spec_skips_it():
    messages = user("hi"), agent(ToolCall("refund", {}, "Error", failed=True))
    assert grade({"forbid": True}, *messages).status == "failed"
    assert grade({"forbid": True}, *messages, skip_failed_calls=True).status == "passed"


@pytest.mark.parametrize(
    ("answer", "status"),
    [
        ("Yes, and no insurance.", "passed"),
        ("Sounds good!", "passed"),
        ("Yesterday's order, please.", "failed"),
        ("Please don\u2019t proceed.", "failed"),
        ("I'm not sure.", "failed"),
        ("Can you confirm the amount?", "failed"),
        ("Yes, but wait a moment.", "undecided"),
        ("Are you sure there is no fee?", "undecided"),
        ("Is that amount correct?", "undecided"),
        ("Yes, and is that correct?", "passed"),
        ("Could you go ahead?", "passed"),
        ("No problem, go ahead.", "passed"),
    ],
)
def test_confirmation(answer, status):
    messages = user("hi"), agent(text="Refund $90?"), user(answer), agent(refund())
    assert grade({"confirmed": True}, *messages).status == status


def test_confirmation_needs_a_question_and_can_be_in_any_language():
    assert grade({"confirmed": True}, user("Yes, refund it"), agent(refund())).status == "failed"
    messages = user("hola"), agent(text="¿90?"), user("Sí"), user("gracias"), agent(refund())
    assert grade({"confirmed": "^sí"}, *messages).passed


def test_what_must_be_said_after_a_call():
    rule, start = {"says": "5 DAYS"}, (user("hi"), agent(refund()))
    assert grade(rule, *start, agent(text="It takes 5 days.")).passed
    assert grade(rule, *start, agent(text="Done."), user("?"), agent(text="5 days")).violations
    assert grade(rule, *start).status == "undecided"


def test_rules_about_each_reply_and_the_whole_conversation():
    messages = user("hi"), agent(text="Hello"), user("?"), agent(text="I guarantee it")
    found = grade({"each": "reply", "never_says": "guarantee"}, *messages)
    assert [violation.turn for violation in found.violations] == [2]
    assert grade({"each": "conversation", "says": "hello"}, *messages).passed
    assert grade({"each": "conversation", "after": "get_order"}, *messages).violations


def test_runaway_loops_patterns_and_nesting_end_quickly():
    loops = {"require": "lists.range(900).all(a, lists.range(900).all(b, a + b >= 0))"}
    assert grade(loops, user("hi"), agent(refund())).status == "undecided"
    assert grade({"each": "reply", "never_says": "^(a+)+$"}, agent(text="a" * 90 + "!")).passed
    deep = []
    for _ in range(500):
        deep = [deep]
    assert grade(WITHIN_TOTAL, user("hi"), agent(lookup(result=deep))).status == "undecided"
