"""Facts about a project, for the models that write its tests and fixes. This file serves every
language but Python.

A test writer (tester) is the model that writes a failing test from a bug report, and a repairer is
the model that writes the fix. The base is the code before any fix. The gate checks a new test
before it is accepted.
"""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from failfirst.errors import SetupError
from failfirst.judge.bundle import Rejection
from failfirst.judge.outcomes import Failure, Frame, file_of
from failfirst.judge.quotes import ReportText
from failfirst.languages.common.anonymous import anonymous_test
from failfirst.languages.common.syntax import tokens
from failfirst.languages.related import code_words, describe_guess, rank_by_words
from failfirst.protocols import Kind, TestRunner
from failfirst.workspace.environment import Environment
from failfirst.workspace.files import File

if TYPE_CHECKING:
    from failfirst.languages.common.project import CommonProject

_SAMPLES = re.compile(r"(^|/)(testdata|_*fixtures_*|examples?|vendor)/")


class CommonPromptFacts:
    """Implements `project.PromptFacts`."""

    def __init__(self, project: "CommonProject") -> None:
        self._project = project
        self.notes_for_test_writers = project.toolchain.notes_for_test_writers
        # Ranking reads every test file, and several prompts ask about the same report.
        self._ranked = functools.cache(self._rank)

    @property
    def summary(self) -> str:
        project = self._project
        where = "" if project.folder == "." else f" (in {project.folder}/)"
        program = Path(project.program).name
        source = project.layout.modules(Kind.SOURCE)
        own = [path for path in source if PurePosixPath(path).is_relative_to(project.folder)]
        language = project.toolchain.rules.name_for(own)
        return f"It is a {language} project{where}, on {program} {project.version}"

    def example_test_file(self, report: str) -> str:
        ranked = self._ranked(report)
        return ranked[0] if ranked else "TEST_FILE"

    def related_tests(self, report: str) -> str:
        return describe_guess(self._ranked(report))

    def databases(self, report: str) -> list[str]:
        """Return nothing: only in Python can failfirst tell which databases the tests use."""
        return []

    def _rank(self, report: str) -> list[str]:
        files = self._project.for_testers.test_files()
        return rank_by_words(self._project.base, files, " ".join(code_words(report)) or report)


@dataclass(frozen=True)
class CommonTesterSupport:
    """Implements `project.TesterSupport`."""

    project: "CommonProject"

    @property
    def runner(self) -> TestRunner:
        return self.project.runner

    def require_working(self, report: str) -> None:
        """Raise SetupError if the test file closest to the report needs a library that is not
        installed, unless the report is about that library."""
        project, tests = self.project, self.project.language.tests
        example = project.for_prompts.example_test_file(report)
        if example not in project.base.paths:
            return
        with project.workspaces.open() as workspace:
            results = project.runner.collect(workspace, [example])
        for error in results.errors:
            library = tests.missing_dependency(error.message, {})
            if library and library not in report:
                raise SetupError(
                    f"{example} does not load with {project.program}. {results.trouble()}",
                    tests.set_up_advice(error.message),
                )

    def test_files(self) -> list[str]:
        """Source files count if they hold tests, as Rust's may."""
        project = self.project
        paths = [*project.layout.modules(Kind.TEST), *project.layout.modules(Kind.SOURCE)]
        return [
            path
            for path in sorted(paths)
            if PurePosixPath(path).is_relative_to(project.folder)
            and not _SAMPLES.search(path.removeprefix(project.folder))
            and self._has_tests(path)
        ]

    def check_write(self, path: str, file: File) -> None:
        self.project.language.gate.check_path(path, file)

    def project_frames(self, failure: Failure) -> list[Frame]:
        return self.project.language.gate.project_frames(failure)

    def is_crash(self, failure: Failure) -> bool:
        return not failure.is_assertion

    def code_of_test(self, test: str, file: File | None) -> str:
        if not self.project.symbols.is_code(file_of(test)):
            return ""
        found = self.project.language.tests.definitions(file_of(test), file, [test])
        return found[test].text if found else ""

    def check_only_updates(self, path: str, old: File, new: File, names: Sequence[str]) -> None:
        if self._code_outside(path, old, names) != self._code_outside(path, new, names):
            raise Rejection(
                "harms_tests",
                f"The patch changes more of {path} than {', '.join(names)}. Edit only those tests.",
            )

    def anonymous_test(
        self, path: str, code: str, name: str, report: ReportText
    ) -> tuple[str, str]:
        """Return a test file's code without its comments, and the neutral name that its test gets.
        A model that reviews the test must not learn its author's opinion from those."""
        return anonymous_test(self.project.toolchain.rules, path, code, name)

    def _has_tests(self, path: str) -> bool:
        """Return True for a test file, and for a source file that changes if tests are taken
        out."""
        rules, file = self.project.toolchain.rules, self.project.base.read(path)
        if self.project.layout.kind(path) is Kind.TEST:
            return True
        return rules.mix(path, code_from=file, tests_from=None) != file

    def _code_outside(self, path: str, file: File, names: Sequence[str]) -> list[str]:
        """Return the tokens of a file that are in none of the named tests. Raises Rejection if the
        file lacks one of them."""
        rules = self.project.toolchain.rules
        root, tests = rules.parse(path, file), rules.find_tests(path, file.data)
        inside: set[int] = set()
        for name in names:
            nodes = rules.find_test(name, tests)
            if not nodes:
                raise Rejection("harms_tests", f"{path}::{name} is gone. Keep it, under that name.")
            inside.update(token.start_byte for node in nodes for token in tokens(node))
        outside = [t for t in tokens(root) if t.start_byte not in inside] if root else []
        return [text for token in outside for text in rules.code_of(token)]


@dataclass(frozen=True)
class CommonRepairerSupport:
    """Implements `project.RepairerSupport`."""

    project: "CommonProject"

    def can_change(self, path: str) -> bool:
        """Return True, since a change to any source file reaches the tests: these runners compile
        what they need in each run."""
        return True

    def is_module(self, path: str) -> bool:
        return self.project.symbols.is_code(path) and self.is_in_package(path)

    def is_in_package(self, path: str) -> bool:
        """Return True if a new file would be in a folder that holds the project's source.

        The top folder counts only if it already has source of the same kind, which is usual in Go.
        Otherwise a new file there is probably a scratch script.
        """
        new = PurePosixPath(path)
        sources = map(PurePosixPath, self.project.layout.modules(Kind.SOURCE))
        if new.parent == PurePosixPath(self.project.folder):
            return any(each.parent == new.parent and each.suffix == new.suffix for each in sources)
        folders = {each.parent for each in sources} - {PurePosixPath(self.project.folder)}
        return not folders.isdisjoint(new.parents)

    @property
    def environment(self) -> Environment:
        return self.project.toolchain.environment

    def variables(self, root: Path) -> dict[str, str]:
        return {**self.environment.defaults, **self.environment.overrides}
