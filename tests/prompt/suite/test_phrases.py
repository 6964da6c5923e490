"""`mentions` finds a phrase only as whole words and whole numbers."""

import random

import pytest

from failfirst.prompt.suite.phrases import mentions


@pytest.mark.parametrize(
    ("phrase", "found_in", "not_in"),
    [
        ("200", ["$200.", "200.00", "**200**", "(200)", "退款200元"], ["12000", "1,200", "200.5"]),
        ("200", ["100-200", "_200_"], ["0.200", "200,000", "A200", "200k", "card_200", "200.5k"]),
        ("1200", ["$1,200.00"], ["11,200", "120"]),
        ("$200", ["$ 200"], ["200", "$2000"]),
        ("5 to 7 days", ["5 to\n7 **Days**"], ["15 to 7 days", "5 to 7 daysx"]),
        ("can", ["I CAN."], ["cancel", "can\u2019t", "scan"]),
        ("L-4471", ["l\u20114471's"], ["L-44710", "XL-4471"]),
        ("007", ["agent 007"], ["7"]),
        ("*", ["SELECT *"], ["SELECT a"]),
    ],
)
def test_only_whole_words_and_numbers_are_mentions(phrase, found_in, not_in):
    assert [text for text in found_in if not mentions(text, phrase)] == []
    assert [text for text in not_in if mentions(text, phrase)] == []


def test_a_forbidden_word_may_have_any_ending_but_a_number_may_not():
    assert mentions("two vouchers", "voucher", any_ending=True)
    assert not mentions("coffee", "fee", any_ending=True)
    assert not mentions("500 or 50k", "50", any_ending=True)


def test_a_number_is_mentioned_by_its_own_value_and_by_no_other():
    chance = random.Random(3)
    for _ in range(300):
        wanted = chance.randrange(1, 3000)
        said = chance.choice([wanted, wanted * 10, wanted + 1000, wanted + 0.5, wanted / 1000])
        text = f"It is ${said:{chance.choice(['', ',', ',.3f'])}}, in all."
        assert mentions(text, str(wanted)) == (said == wanted), text
