"""The languages other than Python. To add one, add its `LanguageSupport` here."""

from collections.abc import Sequence

from failfirst.languages.go.support import GoSupport
from failfirst.languages.javascript.support import JavaScriptSupport
from failfirst.languages.rust.support import RustSupport
from failfirst.languages.toolchain import LanguageSupport

LANGUAGES: Sequence[LanguageSupport] = (
    # One line for each language.
    GoSupport(),
    JavaScriptSupport(),
    RustSupport(),
)
