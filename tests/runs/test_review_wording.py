import pytest
from reviews import RAISES

from failfirst.runs.review_wording import SHORT, contrast, describe

LONG_START = "x" * 5_000


def test_short_results_are_left_as_they_are():
    assert contrast("['café', 1]", "['café', 2]", SHORT) == ("['café', 1]", "['café', 2]")


def test_long_results_are_cut_around_the_first_place_where_they_differ():
    before, after = contrast(f"{LONG_START}old{LONG_START}", f"{LONG_START}new{LONG_START}", 30)
    assert before == "...xxxxxxxxxxoldxxxxxxxxxxxxxxxxx..."
    assert after == "...xxxxxxxxxxnewxxxxxxxxxxxxxxxxx..."


@pytest.mark.parametrize("start", ["", "x" * (SHORT - 1), "x" * SHORT, LONG_START], ids=len)
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", "a"),
        ("", "..."),
        ("a", "a "),
        ("a\n", "a\r\n"),
        ("\n", "\\n"),
        ("\x1b", "\x07"),
        ("\t", " "),
        ("a", "a\u200b"),
        ("a", "a\ufe0f"),
        ("a", "\u0430"),
        ("\u00e9", "e\u0301"),
        ("\udc80", "\udc81"),
    ],
    ids=ascii,
)
def test_results_that_differ_never_look_the_same(start, before, after):
    shown = contrast(start + before, start + after, SHORT)
    as_seen = {text.encode("ascii", "ignore").strip() for text in shown}
    assert len(as_seen) == 2
    assert all(text.isprintable() and len(text) <= SHORT + 6 for text in shown)


def test_results_that_print_alike_are_said_to():
    difference = RAISES.model_copy(update={"before": "<Point>", "after": "<Point>"})
    assert "print alike" in describe(difference, whole=False).remark


def test_a_long_set_up_keeps_its_end_and_the_call():
    set_up = [*(f"a{n} = {n}" for n in range(20)), "def f():\n\treturn 1"]
    code = describe(RAISES.model_copy(update={"set_up": set_up}), whole=False).code
    assert code[0] == "(12 earlier lines left out)"
    assert code[-3:] == [">>> def f():", "...     return 1", ">>> median(values)"]
