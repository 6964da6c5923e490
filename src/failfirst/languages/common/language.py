"""Taking a patch apart into source, tests and runner settings.

failfirst runs a patch's tests without its source changes, to see whether they fail first, so it
needs the parts separately. A file with both code and tests, as is usual in Rust, goes into both
parts. `base` is the project's code without the patch.
"""

from collections.abc import Collection
from dataclasses import dataclass

from failfirst.judge.edits import Edit, edits_of
from failfirst.judge.outcomes import file_of
from failfirst.languages.common.gate import CommonGateRules
from failfirst.languages.common.layout import RulesLayout
from failfirst.languages.common.read_source import CommonSourceReader
from failfirst.languages.common.read_tests import CommonTestReader
from failfirst.languages.common.rules import LanguageRules
from failfirst.protocols import Kind, SplitPatch
from failfirst.workspace.base import Base
from failfirst.workspace.files import Changes, File


class NoSeparateBuild:
    """Implements `protocols.Builder` for test runners that compile what they need themselves."""

    def build(self, changes: Changes) -> Changes:
        return {}

    def needs_build(self, path: str) -> bool:
        return False

    def require_current(self, changed: Collection[str]) -> None:
        pass


@dataclass(frozen=True)
class CommonLanguage:
    """Implements `protocols.Language` from a language's rules."""

    base: Base
    rules: LanguageRules
    layout: RulesLayout
    tests: CommonTestReader
    source: CommonSourceReader
    builder: NoSeparateBuild
    gate: CommonGateRules

    def kind_of(self, edit: Edit) -> Kind:
        """Say what an edit changes, going by the file's name and content alone."""
        if self.layout.is_forced_source(edit.path):
            return Kind.SOURCE
        new_text = edit.new.data.decode(errors="replace") if edit.new else ""
        return self.rules.kind_of_edit(edit) or self.layout.kind(edit.path, new_text)

    def split(self, patch: Changes, collected: Collection[str] = ()) -> SplitPatch:
        files_with_tests = set(map(file_of, collected))
        source: dict[str, File | None] = {}
        tests: dict[str, File | None] = {}
        settings: dict[str, File | None] = {}
        test_files = []
        kinds_in_patch = self.rules.kinds_in_patch(patch)
        for edit in edits_of(self.base, patch):
            path, kind = edit.path, self.kind_of(edit)
            if not self.layout.is_named_by_user(path):
                kind = kinds_in_patch.get(path, kind)
                if kind is Kind.SOURCE and self.rules.holds_tests(edit, collected):
                    kind = Kind.TEST
            if kind is Kind.SOURCE:
                new_code = self.rules.mix(path, code_from=edit.new, tests_from=edit.old)
                new_tests = self.rules.mix(path, code_from=edit.old, tests_from=edit.new)
                if new_code != edit.old or new_tests == edit.old:
                    source[path] = new_code
                if new_tests != edit.old:
                    tests[path] = new_tests
            elif kind is Kind.CONFIG:
                settings[path] = edit.new
            else:
                tests[path] = edit.new
                if edit.new and (kind is Kind.TEST or path in files_with_tests):
                    test_files.append(path)
        in_both = source.keys() & tests.keys()
        return SplitPatch(source, tests, settings, test_files=test_files, with_helpers=in_both)

    def combine(self, source: Changes, tests: Changes) -> Changes:
        combined = {**source, **tests}
        for path in source.keys() & tests.keys():
            combined[path] = self.rules.mix(path, code_from=source[path], tests_from=tests[path])
        return combined
