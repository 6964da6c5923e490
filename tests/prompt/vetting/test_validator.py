"""Rejecting a test that contradicts itself, the decision tree or an earlier test."""

import pytest
from specs import make_spec, node, validate_tests

from failfirst.prompt import example
from failfirst.prompt.spec.loading import load_spec
from failfirst.prompt.suite.model import PromptTest

DESK = load_spec(example.SPEC)
LATE = {"get_loan": {"returns": {"title": "Emma", "days_late": 40, "reserved": False}}}
# No overlay: nothing says what the variables or the leaves mean.
BARE = make_spec(
    node("ROUTE", {"urgent == true": "PAGE", "urgent == false": "END_NOTE"}),
    node("PAGE", {"sent == false and tries == 0": "PAGE", "otherwise": "END_PAGED"}, ["page"]),
    tools=[{"name": "page"}, {"name": "log"}],
    decisions=["PAGED", "NOTED"],
    policies=[{"id": "P", "text": "Be brief."}],
)


def written(name="t", user="Renew L-1.", **parts):
    return PromptTest.model_validate({"id": name, "user": user, **parts})


def with_id(expect, **parts):
    """Return a test in which the user has given the loan's id."""
    return written(given={"gave_id": True}, expect=expect, **parts)


def reasons(spec, *tests):
    """Return every reason for rejecting one of these tests, joined into one text."""
    return " ".join(rejection.reason for rejection in validate_tests(spec, tests)[1])


@pytest.mark.parametrize(
    ("test", "reason"),
    [
        (written(expect={"never": "renew_loan"}), "does nothing"),
        (written(expect={"grounded": True, "max_calls": 1}), "does nothing"),
        (written(expect={"calls": "renew_lone"}), "Did you mean `renew_loan`?"),
        (written(cites="policy:LATTE", expect={"says": "a"}), "Did you mean `policy:LATE`?"),
        (written(varies="gone", expect={"says": "a"}), "not an accepted test"),
        (written(mocks={"get_loan": {"fails": "fire"}}, expect={"says": "a"}), "`fire` is not"),
        (written(given={"gave": True}, expect={"says": "a"}), "which no condition reads"),
        (written(given={"gave_id": "yes"}, expect={"says": "a"}), "not one of its values"),
        (written(expect={"calls": "get_loan", "never": "get_loan"}), "contradicts itself"),
        (written(expect={"says": "It is renewed", "never_says": "RENEWED"}), "contradicts itself"),
        (with_id({"decision": "RENEWED"}, mocks=LATE), "ends at END_LATE: REFUSE_LATE"),
        (with_id({"calls": "renew_loan"}, mocks=LATE), "It expects `renew_loan`, but its scene"),
        (with_id({"never": "get_loan", "says": "a"}), "which LOOK_UP must call"),
        (with_id({"order": ["renew_loan", "get_loan"]}), "calls `get_loan` first"),
        (with_id({"max_calls": 1, "says": "a"}), "its path needs 2"),
        (with_id({"calls": {"tool": "get_loan", "times": 4}}), "the limit is 3"),
        (with_id({"decision": "RENEWED", "never_says": "21"}), "whether to say"),
        (with_id({"says": "a"}, cites="branch:CHECK#2"), "It cites branch:CHECK#2"),
        (written(given={"gave_id": False}, expect={"decision": "RENEWED"}), "ends at ASK"),
        (written(given={"reserved": True}, expect={"decision": "RENEWED"}), "cannot reach"),
        (
            written(given={"gave_id": True, "days_late": 40}, expect={"says": "a"}),
            "the mock of `get_loan` makes it 2",
        ),
        (
            written(
                user=[{"say": "Renew.", "expect": {"decision": "RENEWED"}}, "L-1"],
                given={"gave_id": False, "found_id": True},
            ),
            "ends at ASK",
        ),
    ],
)
def test_a_wrong_test_is_rejected(test, reason):
    assert reason in reasons(DESK, test)


@pytest.mark.parametrize(
    "test",
    [
        with_id({"decision": "REFUSE_LATE", "never": "renew_loan"}, mocks=LATE),
        written(cites="branch:START#1", mocks=LATE, expect={"decision": "REFUSE_LATE"}),
        written(expect={"decision": "ASK_LOAN_ID"}),
        written(user=["Hello.", "Renew L-1."], given={"gave_id": True}, expect={"says": "a"}),
        with_id(
            {"decision": "RENEWED", "calls": {"tool": "get_loan", "times": 2}},
            mocks={
                "get_loan": [
                    {"fails": "timeout"},
                    {"returns": DESK.overlay.examples["get_loan"].output},
                ]
            },
        ),
        with_id(
            {"decision": "REFUSE_LATE"},
            mocks={
                "get_loan": [{"when": {"loan_id": "L-2"}, "fails": "not_found"}, LATE["get_loan"]]
            },
        ),
    ],
)
def test_a_test_that_may_be_right_stands(test):
    assert validate_tests(DESK, [test]) == ([test], [])


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"decision": "PAGED"}, {"decision": "NOTED"}),
        ({"calls": {"tool": "log", "with": {"n": 5}}}, {"says": "a", "never": "log"}),
        (
            {"calls": {"tool": "log", "with": {"n": 5}}},
            {"says": "a", "never": {"tool": "log", "with": {"n": {"at_least": 2}}}},
        ),
        ({"order": ["log", "page"]}, {"order": ["page", "log"]}),
        ({"calls": {"tool": "log", "times": 1}}, {"order": ["log", "log"]}),
        ({"fields": {"n": 1}}, {"fields": {"n": {"at_least": 2}}}),
        ({"says": "paged"}, {"says": "a", "never_says": "page"}),
        ({"calls": ["log", "page"]}, {"says": "a", "max_calls": 1}),
    ],
)
def test_of_two_that_clash_on_the_same_words_the_earlier_stays(first, second):
    for pair in ((first, second), (second, first)):
        one, other = (
            written("one", "Help  me", expect=pair[0]),
            written("other", "help me", expect=pair[1]),
        )
        kept, (rejection,) = validate_tests(BARE, [one, other])
        assert (kept, rejection.test, rejection.other) == ([one], "other", "one")
        assert reasons(BARE, one, written("other", "Other words", expect=pair[1])) == ""


def test_mocks_tell_tests_apart_only_if_they_may_be_called():
    one = written("one", mocks={"log": {"returns": 1}}, expect={"decision": "PAGED"})
    for never, is_rejected in (([], False), (["log"], True)):
        other = written("other", expect={"decision": "NOTED", "never": never})
        assert bool(reasons(BARE, one, other)) == is_rejected


def test_a_first_turn_cannot_depend_on_the_second():
    short = written("short", "Hi", expect={"decision": "NOTED"})
    wanted = {"decision": "PAGED"}
    assert reasons(BARE, short, written("long", ["Hi", "Page"], expect=wanted)) == ""
    early = written("long", [{"say": "Hi", "expect": wanted}, "Page"])
    assert "contradicts `short`" in reasons(BARE, short, early)


def test_a_variant_keeps_or_changes_its_bases_outcome_as_its_kind_says():
    base = written("base", expect={"decision": "PAGED"})

    def variant(kind, decision):
        return written("v", "Else", kind=kind, varies="base", expect={"decision": decision})

    assert "only rewords" in reasons(BARE, base, variant("inv", "NOTED"))
    assert "something other" in reasons(BARE, base, variant("dir", "PAGED"))
    assert reasons(BARE, base, variant("inv", "PAGED")) == ""
    assert reasons(BARE, base, variant("dir", "NOTED")) == ""


def test_with_no_overlay_given_values_still_bind_a_test():
    calm = {"urgent": False}
    assert "It expects `page`" in reasons(BARE, written(given=calm, expect={"calls": "page"}))
    noted = written("one", given=calm, expect={"decision": "NOTED", "calls": "log"})
    paged = written("other", "Else", given=calm, expect={"decision": "PAGED"})
    assert "on the same path" in reasons(BARE, noted, paged)
    assert reasons(BARE, noted, paged.model_copy(update={"cites": ["policy:P"]})) == ""


@pytest.mark.parametrize(("sent", "tries"), [(False, 0), (False, 1), ([False, True], [0, 1])])
def test_any_pass_of_a_loop_may_be_given(sent, tries):
    given = {"urgent": True, "sent": sent, "tries": tries}
    cites = ["branch:PAGE#1", "branch:PAGE#2"]
    assert reasons(BARE, written(given=given, cites=cites, expect={"calls": "page"})) == ""
