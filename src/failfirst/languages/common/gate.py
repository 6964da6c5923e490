"""Checks a newly written JavaScript, Go or Rust test: may it be added, and does it show the bug?

The gate (judge/gate.py) accepts a model's test only if the test harms no other, and fails on the
unfixed code for the reported reason. It calls these methods, which `protocols.GateRules` documents.
A `Rejection` carries a short code, and a message that tells the model what to change.
"""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from failfirst.judge.bundle import Rejection
from failfirst.judge.edits import Edit
from failfirst.judge.outcomes import Failure, Frame, LoadError, file_of, without_case
from failfirst.judge.quotes import ReportText
from failfirst.languages.common.layout import RulesLayout
from failfirst.languages.common.read_tests import CommonTestReader
from failfirst.languages.common.rules import LanguageRules
from failfirst.protocols import Kind
from failfirst.workspace.base import Base
from failfirst.workspace.files import LINK, Changes, File

_NO_NETWORK = re.compile(
    r"(?i)network is unreachable|connection refused|no such host|failure in name resolution"
    r"|failed to lookup address|\b(ENETUNREACH|ECONNREFUSED|ENOTFOUND|EAI_AGAIN)\b"
)


@dataclass(frozen=True)
class CommonGateRules:
    """Implements `protocols.GateRules`."""

    base: Base
    rules: LanguageRules
    layout: RulesLayout
    tests: CommonTestReader
    allow_network: bool

    def check_path(self, path: str, file: File | None) -> Kind:
        """Return what a file is for, or raise Rejection if a test writer may not write it."""
        kind = self.layout.kind(path, file.data.decode(errors="replace") if file else "")
        if kind is Kind.CONFIG:
            raise Rejection(
                "not_a_test",
                f"{path} configures the test runner, and can change any test's outcome. Define "
                "what the test needs in the test's own file.",
            )
        if kind is Kind.SOURCE:
            raise Rejection(
                "not_a_test",
                f"{path} is not a test file. Put the test in a file that holds only tests.",
            )
        if file is None and path in self.base.paths:
            raise Rejection(
                "harms_tests", f"The patch deletes {path}. Leave existing files in place."
            )
        if file is not None and file.mode == LINK:
            raise Rejection("not_a_test", f"{path} is a symbolic link. Use a real file.")
        return kind

    def check_scope(self, changes: Changes, nodes: Sequence[str]) -> list[str]:
        if not changes:
            raise Rejection("empty", "Nothing was changed. Write the test first.")
        kinds = {path: self.check_path(path, file) for path, file in changes.items()}
        test_files = [path for path, kind in kinds.items() if kind is Kind.TEST]
        for node in nodes:
            if file_of(node) not in test_files or "::" not in node:
                raise Rejection(
                    "unknown_test",
                    f"{node} is not a test in a test file that the patch changes. Name each as "
                    f"path::name. Changed test files: {', '.join(test_files) or 'none'}.",
                )
        for path, file in changes.items():
            edit = Edit(path, self.base.read(path), file)
            self._check_only_adds(edit)
            self.rules.check_new_tests(edit)
        return test_files

    def _check_only_adds(self, edit: Edit) -> None:
        """Raise Rejection unless the file keeps all its old code, and each old test as it was."""
        if edit.old is None or edit.new is None:
            return
        old_root, new_root = (self.rules.parse(edit.path, file) for file in (edit.old, edit.new))
        if old_root is None or new_root is None:
            keeps_everything = _is_subsequence(edit.old.data.split(), edit.new.data.split())
        else:
            old_code, new_code = self.rules.code_of(old_root), self.rules.code_of(new_root)
            keeps_everything = _is_subsequence(old_code, new_code)
        if not keeps_everything:
            raise Rejection(
                "harms_tests",
                f"The patch changes or removes code in {edit.path}, which other tests may rely "
                "on. Only add to that file, or make a new one.",
            )
        names = self.rules.find_tests(edit.path, edit.old.data)
        old_tests = [f"{edit.path}::{name}" for name in names]
        after = self.tests.definitions(edit.path, edit.new, old_tests)
        for test, before in self.tests.definitions(edit.path, edit.old, old_tests).items():
            if test not in after or after[test].code != before.code:
                raise Rejection(
                    "harms_tests",
                    f"The patch changes {test}. Leave it as it was, and add a new test.",
                )

    def is_crash_only(self, report: ReportText, test: str, file: File, failure: Failure) -> bool:
        self._check_environment(test, failure)
        function = without_case(test)
        definition = self.tests.definitions(file_of(test), file, [function]).get(function)
        is_parsed = self.rules.grammar(file_of(test)) is not None
        if is_parsed and definition is not None and not definition.calls:
            raise Rejection(
                "unconditional",
                f"{test} calls none of the project's code, so no fix could make it pass.",
            )
        if failure.is_assertion:
            return False
        first_line = failure.message.strip().partition("\n")[0]
        is_reported = bool(first_line) and report.contains(first_line)
        missing_name = self.rules.missing_name(failure.message)
        is_asked_for = missing_name is not None and report.has_word(missing_name)
        if not (self.project_frames(failure) or is_reported or is_asked_for):
            raise Rejection(
                "test_error",
                f"{test} fails with {failure.headline}, which comes from the test and not from the "
                "project's code. Correct the test, or state the expectation in an assertion.",
            )
        return self.tests.oracle(test, file, failure) == "crash_only"

    def _check_environment(self, test: str, failure: Failure) -> None:
        """Raise Rejection for a failure that the sandbox causes, and not the code."""
        start = f"{test} fails with {failure.headline}."
        if failure.is_time_limit:
            raise Rejection("timeout", f"{start} A timeout is no reproduction.")
        if _NO_NETWORK.search(failure.message) and not self.allow_network:
            raise Rejection(
                "environment", f"{start} Tests have no network here. Trigger the bug without it."
            )
        if self.rules.missing_library(failure.message):
            raise Rejection(
                "missing_dependency", f"{start} That library is not available. Do without it."
            )

    def project_frames(self, failure: Failure) -> list[Frame]:
        """Return the frames of a failure that are in the project's source, outermost first."""
        return [frame for frame in failure.frames if self.layout.is_source(frame.file)]

    def signature(self, failure: Failure) -> Hashable:
        """The message is left out, because it may hold an address or a time."""
        return failure.type, tuple(frame for frame in failure.frames if frame.in_checkout)[-1:]

    def origin(self, test: str, failure: Failure) -> Frame:
        """Show a crash where it is in the project, and a failed check where it is in the test."""
        in_project = self.project_frames(failure)
        if in_project and not failure.is_assertion:
            return in_project[-1]
        in_test = [frame for frame in failure.frames if frame.file == file_of(test)]
        return in_test[-1] if in_test else Frame(file_of(test), 1, "")

    def explain(self, failure: Failure) -> str:
        return failure.headline

    def is_import_error(self, error: LoadError) -> bool:
        return self.rules.missing_library(error.message) is not None


def _is_subsequence(part: Sequence[object], whole: Sequence[object]) -> bool:
    """Return True if `whole` has all of `part` in order, perhaps with more between."""
    remaining = iter(whole)
    return all(item in remaining for item in part)
