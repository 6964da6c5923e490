"""Look for a phrase in an agent's answer, for a test's `says` and `mentions` checks.

`says` finds the phrase anywhere, even inside a word. `mentions` finds only whole words and whole
numbers.
"""

import re
from decimal import Decimal

from failfirst.prompt.suite.checks import normalise_text

# Thai, Japanese and Chinese have no spaces, and Korean joins particles to its words. So in these
# scripts each character counts as a word.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_LETTER = f"[^\\W_{_UNSPACED}]"
_TOKEN = re.compile(
    rf"""
      (?P<number>(?>(?:[1-9]\d{{0,2}}(?:,\d{{3}})+(?!\d)|[1-9]\d*|0)(?:\.\d+)?))(?!_?{_LETTER})
    | \d++\.\d{_LETTER}*                    # a number with letters after it, such as 2.5k
    | {_LETTER}+(?:_{_LETTER}+)*(?:'t\b)?   # a word or an id; "can't" does not mention "can"
    | [^\s*_`]                              # any other sign, except Markdown's emphasis
    """,
    re.VERBOSE,
)

_Token = str | Decimal


def says(text: str, phrase: str) -> bool:
    """Return True if the phrase is anywhere in the text, even inside a word.

    Case, line breaks and typography are ignored.
    """
    return " ".join(normalise_text(phrase).split()) in " ".join(normalise_text(text).split())


def mentions(text: str, phrase: str, *, any_ending: bool = False) -> bool:
    """Return True if the text has the phrase as whole words and whole numbers.

    "200" is mentioned by "$200.00", and not by "12000" or "200.5". With `any_ending`, the last word
    may go on, so that "voucher" is found in "vouchers".
    """
    if not (wanted := _tokens(phrase)):
        return says(text, phrase)
    *first_words, last_word = wanted
    tokens = _tokens(text)
    for end in range(len(first_words), len(tokens)):
        is_last = tokens[end] == last_word or (any_ending and _starts(tokens[end], last_word))
        if is_last and tokens[end - len(first_words) : end] == first_words:
            return True
    return False


def _starts(token: _Token, word: _Token) -> bool:
    """Return True if `word` is a word, not a number or a sign, and the token starts with it."""
    is_word = isinstance(word, str) and word[-1].isalpha()
    return is_word and str(token).startswith(str(word))


def _tokens(text: str) -> list[_Token]:
    """Split a text into words, signs and numbers. A number is given by its value."""
    return [
        Decimal(match["number"].replace(",", "")) if match["number"] else match[0]
        for match in _TOKEN.finditer(normalise_text(text))
    ]
