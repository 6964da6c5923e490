"""The languages other than Python. To add one, add its `LanguageSupport` here."""

from collections.abc import Sequence

from failfirst.languages.toolchain import LanguageSupport

LANGUAGES: Sequence[LanguageSupport] = (
    # One line for each language.
)
