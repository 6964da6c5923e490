"""Reads test code and the tests' error messages, in any language but Python.

The judge, which decides whether a patch is proven, calls this to learn such things as whether a
patch edits an old test. `protocols.TestReader` documents the methods.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from tree_sitter import Node

from failfirst.judge.edits import Edit
from failfirst.judge.outcomes import Failure, LoadError, file_of, function_name, without_case
from failfirst.languages.common.layout import RulesLayout
from failfirst.languages.common.rules import LanguageRules
from failfirst.languages.common.syntax import text_of, tokens
from failfirst.protocols import Canary, Kind, TestDefinition
from failfirst.runs.check_record import Oracle
from failfirst.workspace.files import Changes, File

_QUOTES = "\"'`"


@dataclass(frozen=True)
class CommonTestReader:
    """Implements `protocols.TestReader`."""

    rules: LanguageRules
    layout: RulesLayout

    def definitions(
        self, path: str, file: File | None, functions: Collection[str]
    ) -> dict[str, TestDefinition]:
        if file is None:
            return {}
        if self.rules.grammar(path) is None:
            # With no way to find a test in the file, any edit to the file is an edit to each test.
            text = file.data.decode(errors="replace")
            return dict.fromkeys(functions, TestDefinition(text, text, has_assertions=True))
        tests = self.rules.find_tests(path, file.data)
        definitions = {}
        for function in functions:
            if nodes := self.rules.find_test(function.partition("::")[2], tests):
                definitions[function] = self._definition(function_name(function), nodes)
        return definitions

    def _definition(self, name: str, nodes: Sequence[Node]) -> TestDefinition:
        code = [token for node in nodes for token in self.rules.code_of(node)]
        # Without its name, a test that was only renamed is equal to what it was.
        own_name = next((token for token in code if token.strip(_QUOTES) == name), None)
        if own_name is not None:
            code.remove(own_name)
        return TestDefinition(
            code=" ".join(code),
            text="\n".join(map(text_of, nodes)),
            has_assertions=any(map(self.rules.has_assertions, nodes)),
            calls=frozenset().union(*map(self.rules.called_names, nodes)),
        )

    def files_affected_by(self, edits: Sequence[Edit]) -> set[str] | None:
        """An edit inside tests reaches only the tests of that file. Anything else may be a helper
        that any test uses."""
        if all(map(self._changes_only_tests, edits)):
            return {edit.path for edit in edits if edit.old}
        return None

    def _changes_only_tests(self, edit: Edit) -> bool:
        if self.rules.grammar(edit.path) is None:
            return False
        old_code, new_code = (self._outside_tests(edit.path, file) for file in (edit.old, edit.new))
        return old_code == new_code

    def _outside_tests(self, path: str, file: File | None) -> list[str]:
        """Return the tokens of a file that are in none of its tests."""
        root = self.rules.parse(path, file)
        if root is None or file is None:
            return []
        tests = self.rules.find_tests(path, file.data).values()
        inside = {token.start_byte for nodes in tests for node in nodes for token in tokens(node)}
        outside = (token for token in tokens(root) if token.start_byte not in inside)
        return [text for token in outside for text in self.rules.code_of(token) if text != ";"]

    def canary(self, beside: str, file: File | None) -> Canary | None:
        return self.rules.canary(beside, file)

    def oracle(self, test: str, file: File | None, failure: Failure) -> Oracle:
        function = without_case(test)
        definition = self.definitions(file_of(test), file, [function]).get(function)
        if failure.is_assertion or definition is None or definition.has_assertions:
            return "assertion"
        return "crash_only"

    def missing_name(self, message: str) -> str | None:
        return self.rules.missing_name(message)

    def missing_dependency(self, message: str, patch: Changes) -> str | None:
        return self.rules.missing_library(message)

    def comes_from_project(self, error: LoadError, patch: Changes) -> bool:
        if error.is_compile_error or self.rules.missing_name(error.message):
            return True
        changed = (path for path in patch if self.layout.kind(path) is Kind.SOURCE)
        sources = (*self.layout.modules(Kind.SOURCE), *changed)
        return any(PurePosixPath(path).name in error.message for path in sources)

    def set_up_advice(self, message: str) -> str:
        if advice := self.rules.set_up_advice(message):
            return advice
        if library := self.rules.missing_library(message):
            return f"Install `{library}`, or add --install to have failfirst install it."
        return "Run `failfirst doctor`, and check --runner, --env and --test-command."
