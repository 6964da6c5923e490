"""Whether each file is source, a test, a test's helper, or settings of the runner.

Files are read from the base, which is the project's code without the patch.
"""

from failfirst.languages.common.rules import LanguageRules
from failfirst.languages.paths import matches_any, patterns_from
from failfirst.protocols import Kind
from failfirst.settings import Settings
from failfirst.workspace.base import Base


class RulesLayout:
    """Asks the language's rules, unless --source-paths or --test-paths names the file."""

    def __init__(self, base: Base, folder: str, rules: LanguageRules, settings: Settings) -> None:
        self._base = base
        self._rules = rules
        self._source_patterns = patterns_from(folder, settings.source_paths)
        self._test_patterns = patterns_from(folder, settings.test_paths)
        self._kinds: dict[str, Kind] = {}

    def kind(self, path: str, new_text: str = "") -> Kind:
        """Return what a file is for. `new_text` is the content of a file that the base lacks."""
        if path not in self._base.paths:
            return self._classify(path, new_text)
        if path not in self._kinds:
            is_code = self._rules.grammar(path) is not None
            self._kinds[path] = self._classify(path, self._base.text(path) if is_code else "")
        return self._kinds[path]

    def is_source(self, path: str) -> bool:
        """Return True if the base has this file, and it is the project's own code."""
        exists = path in self._base.paths or path in self._base.products
        return exists and self.kind(path) is Kind.SOURCE

    def is_forced_source(self, path: str) -> bool:
        """Return True if the user's --source-paths names the file."""
        return matches_any(path, self._source_patterns)

    def is_named_by_user(self, path: str) -> bool:
        """Return True if --source-paths or --test-paths names the file."""
        return self.is_forced_source(path) or matches_any(path, self._test_patterns)

    def modules(self, kind: Kind) -> list[str]:
        """Return the base's code files of one kind, sorted."""
        code = (path for path in self._base.paths if self._rules.grammar(path))
        return sorted(path for path in code if self.kind(path) is kind)

    def _classify(self, path: str, text: str) -> Kind:
        if self.is_forced_source(path):
            return Kind.SOURCE
        kind = self._rules.kind(path, text)
        if kind is Kind.SOURCE and matches_any(path, self._test_patterns):
            has_tests = bool(self._rules.find_tests(path, text.encode()))
            return Kind.TEST if has_tests else Kind.SUPPORT
        return kind
