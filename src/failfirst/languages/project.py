"""What the commands need from an open project, whatever its language.

The judge, which gives the verdict on a patch, needs only `protocols.ProjectUnderTest`. The commands
that have a model write a test (the tester) or a fix (the repairer) need more, which is here.
`python/` and `common/` each implement all of it. The base is the project's code without the patch.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from failfirst.judge.edits import Edit
from failfirst.judge.outcomes import Failure, Frame, Results
from failfirst.judge.quotes import ReportText
from failfirst.protocols import Kind, Language, ProjectUnderTest, TestRunner
from failfirst.workspace.environment import Environment
from failfirst.workspace.files import Changes, File

PYTHON = "Python"


class Project(ProjectUnderTest, Protocol):
    """A project that is ready for test runs. `opening.open_project` makes one."""

    @property
    def folder(self) -> str:
        """Where tests are run from, relative to the checkout's root. "." outside a monorepo."""

    @property
    def language_name(self) -> str:
        """As people write it, such as "Go"."""

    @property
    def program(self) -> str:
        """The path of the interpreter or compiler."""

    @property
    def version(self) -> str:
        """That program's version."""

    @property
    def layout(self) -> "FileLayout": ...
    @property
    def language(self) -> "EditableLanguage": ...
    @property
    def symbols(self) -> "SymbolFinder": ...
    @property
    def for_prompts(self) -> "PromptFacts": ...
    @property
    def for_testers(self) -> "TesterSupport": ...
    @property
    def for_repairers(self) -> "RepairerSupport": ...


class FileLayout(Protocol):
    """Says what each file of a project is for."""

    def kind(self, path: str, new_text: str = "") -> Kind:
        """`new_text` is the content of a file that the base lacks."""

    def is_source(self, path: str) -> bool:
        """Return True if the base has this file, and it is the project's own code."""

    def modules(self, kind: Kind) -> list[str]:
        """Return the base's code files of one kind, sorted."""


class EditableLanguage(Language, Protocol):
    """A language that can also sort a single edit, as an edit tool needs."""

    def kind_of(self, edit: Edit) -> Kind:
        """Say what an edit changes, going by the file's name and content alone."""


@dataclass(frozen=True)
class SymbolDefinition:
    """Where a file defines a function, class, type or constant."""

    name: str
    """With the names around it, as in `Parser.parse`."""
    lines: range
    heading: int
    """The line that has its name. Decorators may come before it."""
    short_lines: Sequence[int] = ()
    """The lines to show if it is too long to show whole. Empty to show its beginning."""
    shortened_how: str = ""
    """What `short_lines` are, such as "outline"."""


class SymbolFinder(Protocol):
    """Finds names in code, for the search tools. A file that does not parse may give nothing."""

    def is_code(self, path: str) -> bool: ...

    def definition_pattern(self, name: str) -> str:
        """Return a pattern for `git grep -E` that matches in every file that defines `name`."""

    def definitions(self, path: str, file: File) -> Iterable[SymbolDefinition]: ...

    def references(self, path: str, file: File, name: str) -> Iterable[tuple[int, str]]:
        """Yield the line of each use of `name`, with the name of the definition that it is in."""


class PromptFacts(Protocol):
    """What a prompt says about the project."""

    @property
    def summary(self) -> str:
        """Its packages or language, its folder and its version, as a sentence with no full stop."""

    @property
    def notes_for_test_writers(self) -> str:
        """Where a new test goes, what it looks like, and its id. May be empty."""

    def example_test_file(self, report: str) -> str:
        """Return the path of the test file that is closest to a report, or else a made-up one."""

    def related_tests(self, report: str) -> str:
        """Return a sentence that names a few test files near the report's bug. May be empty."""

    def databases(self, report: str) -> list[str]:
        """Return the kinds of database that the tests use, where that can be found out."""


class TesterSupport(Protocol):
    """What is needed to write, run and update tests. A `check_` method may raise Rejection."""

    @property
    def runner(self) -> TestRunner:
        """The project's runner, set to say as much as it can about each failure."""

    def require_working(self, report: str) -> None:
        """Raise SetupError if no test could run, unless that is the reported bug."""

    def test_files(self) -> list[str]:
        """Return the project's own files of tests, without those of samples and fixtures."""

    def check_write(self, path: str, file: File) -> None:
        """Check that a test writer may write this file."""

    def project_frames(self, failure: Failure) -> list[Frame]:
        """Return the frames of a failure that are in the project's source, outermost first."""

    def is_crash(self, failure: Failure) -> bool:
        """Return False if the failure is a check of the test's own that failed."""

    def code_of_test(self, test: str, file: File | None) -> str:
        """Return a test function's code, or an empty string if the file does not define it."""

    def check_only_updates(self, path: str, old: File, new: File, names: Sequence[str]) -> None:
        """Check that two versions of a file differ only in these tests, named without the path."""

    def anonymous_test(
        self, path: str, code: str, name: str, report: ReportText
    ) -> tuple[str, str]:
        """Return the code of the test `name` without its author's comments and wording, and the
        test's new name. Raises Rejection."""


class RepairerSupport(Protocol):
    """What is needed to write a fix."""

    def can_change(self, path: str) -> bool:
        """Return False for source that tests would not see a change to, as it is not rebuilt."""

    def is_module(self, path: str) -> bool:
        """Return True if a new file at this path would be part of the project's code."""

    def is_in_package(self, path: str) -> bool:
        """Return True if the path is in a folder of the project's code, whatever the file is."""

    @property
    def environment(self) -> Environment:
        """Its `readable` paths are the toolchain and dependencies that a verdict rests on."""

    def variables(self, root: Path) -> Mapping[str, str]:
        """Return the variables with which the project's program works on a copy at `root`."""


def run_tests(project: ProjectUnderTest, changes: Changes, targets: Sequence[str]) -> Results:
    """Run some tests in a new workspace that holds the base plus `changes`."""
    with project.workspaces.open(changes) as workspace:
        return project.runner.run(workspace, targets)
