"""Searching a bug report, so that the gate can check what a test writer quotes from it.

A model that writes a test must quote the passage that says what is wrong. The gate (gate.py)
refuses the test if the report does not contain that passage.
"""

import re
import unicodedata
from collections.abc import Sequence

from failfirst.judge.bundle import Rejection

MIN_QUOTED_CHARACTERS = 10
# A quotation may differ from the report in what a reader of the rendered page cannot see.
_UNSEEN = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"", "`\u200b\ufeff")
# Headings and comments of issue templates. Quoting one says nothing about the bug.
_TEMPLATE = re.compile(
    r"(?i)<!--.*?-->|(steps |how )?to reproduce|describe the (bug|problem)|bug report|description"
    r"|(expected|actual|current) (behaviou?r|results?|output)|additional context"
    r"|traceback \(most recent call last\)|what (happened|you expected to happen)"
)
# An exception's name, unless the report's code catches, expects, raises, defines or imports it.
_EXCEPTION = re.compile(
    r"(?<![\w.])(?<!except )(?<!except \()(?<![Rr]aises\()(?<!raise )(?<!class )(?<!import )"
    r"[\w.]*[A-Za-z](Error|Exception)\b",
    re.ASCII,
)
INTERPRETER_CRASHES = re.compile(
    r"(?i)\b(seg(mentation)?[ -]?(fault|violation)|SIG(SEGV|ABRT|BUS|FPE|ILL)\b|core dump"
    r"|bus error|illegal instruction|access violation|fatal python error|double free"
    r"|(crash|abort|kill)\w* (the )?(python )?interpreter|interpreter (crash|abort|die))"
)


class ReportText:
    """A report's text. Searches ignore spacing, backticks and the style of quotation marks."""

    def __init__(self, text: str) -> None:
        self._plain = _plain(text)

    def contains(self, quote: str) -> bool:
        """Return True if the report has this passage."""
        return bool(_plain(quote)) and _plain(quote) in self._plain

    def has_word(self, word: str) -> bool:
        """Return True if the report has this word, and not only as part of a longer one."""
        pattern = rf"(?<!\w){re.escape(word)}(?!\w)"
        return re.search(pattern, self._plain, re.ASCII) is not None

    def names_an_exception(self) -> bool:
        """Return True if the report shows an exception such as ValueError being raised."""
        return _EXCEPTION.search(self._plain) is not None

    def tells_of_an_interpreter_crash(self) -> bool:
        """Return True if the report speaks of a segmentation fault or the like."""
        return INTERPRETER_CRASHES.search(self._plain) is not None

    def check_evidence(self, quotes: Sequence[str]) -> None:
        """Raise Rejection unless the report has every quotation, and one of them has substance."""
        for quote in quotes:
            if not self.contains(quote):
                raise Rejection(
                    "evidence",
                    f"The report does not say {quote[:200]!r}. Copy each piece of issue_evidence "
                    "from the report word for word, as one unbroken passage.",
                )
        if not any(map(_says_something, quotes)):
            raise Rejection(
                "evidence",
                "issue_evidence must quote the passage of the report that says what is wrong or "
                "what is expected, not a heading or a word or two.",
            )


def _says_something(quote: str) -> bool:
    """Return False for a quotation that is only a template's heading, or a word or two."""
    own = _TEMPLATE.sub("", _plain(quote)).strip("#*=-_: ")
    return len(own) >= MIN_QUOTED_CHARACTERS and any(map(str.isalnum, own))


def _plain(text: str) -> str:
    """Return text in the form in which it is compared."""
    return " ".join(unicodedata.normalize("NFKC", text).translate(_UNSEEN).split())
