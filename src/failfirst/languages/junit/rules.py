"""Sorting the files of a project in a language that failfirst cannot parse, by their names.

This is for `--runner junit`. `common/rules.py` documents the methods. The base is the project's
code without the patch, and "the report" is the JUnit XML that the test command writes.
"""

import posixpath
import re
import statistics
from collections.abc import Collection, Iterator, Mapping, Sequence

from tree_sitter import Node

from failfirst.judge.edits import Edit, is_prose
from failfirst.judge.outcomes import file_of, function_name
from failfirst.languages.common.rules import LanguageRules, NodeTypes
from failfirst.protocols import Kind
from failfirst.runs.check_record import Tampering
from failfirst.workspace.base import Base
from failfirst.workspace.files import Changes

_TEST_FOLDER = re.compile(r"(^|/)([Tt]ests?|specs?|t|__tests__|testdata|[\w.]*[a-z.]Tests?)/")
_TEST_FILE = re.compile(
    r"(^|/)(test_[^/]*|Test[A-Z][^/]*|[^/]*([._-](tests?|spec)|[a-z0-9](Tests?|Spec|IT)))\.\w+$"
    r"|\.(bats|t|feature)$"
)
_SETTINGS_FILE = re.compile(
    r"(^|/)(pom\.xml|[^/]*\.gradle(\.kts)?|gradle\.properties|gradlew|mvnw|build\.(xml|sbt)"
    r"|(GNU)?[Mm]akefile|[Jj]ustfile|CMakeLists\.txt|meson\.build|Rakefile|\.rspec|\.proverc"
    r"|phpunit\.xml(\.dist)?|(composer|package)\.json|\.mocharc[^/]*|[^/]*\.(csproj|runsettings)"
    r"|junit-platform\.properties|testng\.xml|conftest\.py|pytest\.ini|\.mvn/.*)$"
)
# Test names that source is unlikely to contain, such as `testMedian` or "adds two numbers". A plain
# name such as `median` would match the source too.
_TELLING_NAME = re.compile(r"(?i)(test|should|check).{3,}|.*\w \w.*")
_REPORT_MARKUP = re.compile(rb"<test(case|suite)")
_LANGUAGE_NAMES = {
    ".java": "Java",
    ".kt": "Kotlin",
    ".scala": "Scala",
    ".c": "C",
    ".cpp": "C++",
    ".cc": "C++",
    ".cs": "C#",
    ".rb": "Ruby",
    ".php": "PHP",
    ".pm": "Perl",
    ".sh": "shell",
    ".bash": "shell",
    ".swift": "Swift",
    ".ex": "Elixir",
}


def is_named_as_a_test(path: str) -> bool:
    """Return True for a file whose name, or whose folder's name, is usual for tests."""
    return _TEST_FILE.search(path) is not None or _in_test_folder(path)


def _in_test_folder(path: str) -> bool:
    """Under Maven's src/main, a folder called `test` or `spec` is an ordinary package."""
    return _TEST_FOLDER.search(path.partition("src/main/")[0]) is not None


class UnparsedRules(LanguageRules):
    """With no grammar, an edit to a test file counts as an edit to each of its tests."""

    node_types = NodeTypes()

    def __init__(self, base: Base, folder: str, command: str) -> None:
        self.name = _language_name(base.paths)
        self._base = base
        words = re.findall(r"[\w./-]+", command)
        self._named_in_command = {posixpath.normpath(f"{folder}/{word}") for word in words}

    def grammar(self, path: str) -> None:
        return None

    def kind(self, path: str, text: str) -> Kind:
        if _TEST_FILE.search(path) and "src/main/" not in path:
            return Kind.TEST
        if _SETTINGS_FILE.search(path) or self._is_script_of_command(path):
            return Kind.CONFIG
        return Kind.SUPPORT if _in_test_folder(path) else Kind.SOURCE

    def _is_script_of_command(self, path: str) -> bool:
        """The command may name source too, as `cc median.c` does, so only a script counts."""
        is_script = path.endswith((".sh", ".bash")) or self._base.text(path).startswith("#!")
        return path in self._named_in_command and is_script

    def holds_tests(self, edit: Edit, collected: Collection[str]) -> bool:
        """A file holds tests if the report says so, or if it has the name of a test for which the
        report gives no file."""
        files = set(map(file_of, collected))
        if edit.path in files:
            return True
        if is_prose(edit.path):
            return False
        unplaced = (test for test in collected if file_of(test) not in self._base.paths)
        unplaced = (test for test in unplaced if not is_named_as_a_test(file_of(test)))
        names = filter(_TELLING_NAME.fullmatch, map(function_name, unplaced))
        text = b"".join([*edit.old_lines, *edit.new_lines]).decode(errors="replace")
        return any(name in text for name in names)

    def find_tests(self, path: str, data: bytes) -> Mapping[str, Sequence[Node]]:
        return {}

    def has_assertions(self, test: Node) -> bool:
        return True

    def tampering(self, edits: Sequence[Edit], patch: Changes) -> Iterator[Tampering]:
        """Find code that starts to write JUnit XML, in a project whose source never did."""
        for edit in edits:
            if is_prose(edit.path) or edit.path.endswith(".xml"):
                continue
            lines = [n for n in edit.added if _REPORT_MARKUP.search(edit.new_lines[n - 1])]
            if lines and not self._source_deals_with_reports():
                reason = (
                    f"Line {min(lines)} has JUnit XML, which only the test runner should write."
                )
                yield Tampering(file=edit.path, reason=reason)

    def _source_deals_with_reports(self) -> bool:
        matches = self._base.grep({}, ["-F", "-e", "<testcase", "-e", "<testsuite"])
        code = (path for path, _, _ in matches if not path.endswith(".xml") and not is_prose(path))
        return any(self.kind(path, "") is Kind.SOURCE for path in code)

    def can_skip_tests(self, edit: Edit) -> bool:
        return False

    def canary(self, beside: str, file: object) -> None:
        return None

    def missing_name(self, message: str) -> None:
        return None

    def missing_library(self, message: str) -> None:
        return None


def _language_name(paths: Collection[str]) -> str:
    """Return the language with the most files, for messages and prompts."""
    suffixes = (posixpath.splitext(path)[1] for path in sorted(paths))
    names = [_LANGUAGE_NAMES[suffix] for suffix in suffixes if suffix in _LANGUAGE_NAMES]
    return statistics.mode(names) if names else "other-language"
