"""What failfirst's agents need to know about a Python project.

There is one class for each user: the prompts, the tester (the agent that writes a failing test) and
the repairer (the agent that fixes the code). The protocols in `languages/project.py` describe each
method. A *report* is the text of a bug report.
"""

import functools
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from failfirst.errors import SetupError
from failfirst.judge.outcomes import Failure, Frame
from failfirst.judge.quotes import ReportText
from failfirst.languages.python.anonymous import anonymous_test
from failfirst.languages.python.databases import databases_in_tests
from failfirst.languages.python.definitions import find_function
from failfirst.languages.python.environment import python_environment
from failfirst.languages.python.gate import failures
from failfirst.languages.python.gate.additions import check_only_updates
from failfirst.languages.python.gate.scope import check_path
from failfirst.languages.python.related import RelatedTests
from failfirst.languages.python.syntax import first_line, parse
from failfirst.languages.python.usage.related import describe_related_tests
from failfirst.protocols import TestRunner
from failfirst.workspace.environment import Environment
from failfirst.workspace.files import File

if TYPE_CHECKING:
    from failfirst.languages.python.project import PythonProject

# How many of the project's packages a prompt lists.
_NAMED_PACKAGES = 8


class PythonPromptFacts:
    """Implements `project.PromptFacts`."""

    notes_for_test_writers = ""

    def __init__(self, project: "PythonProject") -> None:
        self._project = project
        # Ranking reads every test file, and several prompts ask about the same report.
        self._ranked = functools.cache(RelatedTests(project).to_report)

    @property
    def summary(self) -> str:
        project = self._project
        packages = ", ".join(list(project.packages.names)[:_NAMED_PACKAGES])
        where = "" if project.folder == "." else f" (in {project.folder}/)"
        return f"Packages: {packages}{where}, on Python {project.version}"

    def example_test_file(self, report: str) -> str:
        """Return the test file that is most related to the report, or a usual path if there is
        none."""
        ranked = self._ranked(report)
        return ranked[0] if ranked else str(PurePosixPath(self._project.folder, "tests/test_x.py"))

    def related_tests(self, report: str) -> str:
        return describe_related_tests(self._project, report, self._ranked(report))

    def databases(self, report: str) -> list[str]:
        return databases_in_tests(self._project, beside=self.example_test_file(report))


@dataclass(frozen=True)
class PythonTesterSupport:
    """Implements `project.TesterSupport`."""

    project: "PythonProject"

    @property
    def runner(self) -> TestRunner:
        """The project's runner, set to show the values in a failed `assert`."""
        return replace(self.project.runner, shows_assert_values=True)

    def require_working(self, report: str) -> None:
        """Raise SetupError if the main package does not import, unless the report quotes that very
        error, in which case it is the bug."""
        project, failure = self.project, self.project.import_failure
        if failure is None or not {"ImportError", "SyntaxError"} & set(failure.types):
            return
        if failure.message.partition(" (")[0] not in report:
            raise SetupError(
                f"`{next(iter(project.packages.names))}` does not import with "
                f"{project.program}: {failure.headline}",
                "Give the interpreter that has the project's dependencies as --python, or add "
                "--install to have failfirst install them. For compiled or generated modules, "
                "build them in the checkout, or give --build.",
            )

    def test_files(self) -> list[str]:
        return RelatedTests(self.project).files

    def check_write(self, path: str, file: File) -> None:
        check_path(self.project, path, file)

    def project_frames(self, failure: Failure) -> list[Frame]:
        return failures.project_frames(self.project, failure)

    def is_crash(self, failure: Failure) -> bool:
        return failures.is_crash(self.project, failure)

    def code_of_test(self, test: str, file: File | None) -> str:
        """Return the text of a test's function with its decorators. Empty if it is not found."""
        module = parse(file.data) if file else None
        function = find_function(test.partition("::")[2], module) if module else None
        if file is None or function is None:
            return ""
        first = first_line(function)
        lines = file.data.splitlines()[first - 1 : function.end_lineno]
        return b"\n".join(lines).decode(errors="replace")

    def check_only_updates(self, path: str, old: File, new: File, names: Sequence[str]) -> None:
        check_only_updates(path, old.data, new.data, names)

    def anonymous_test(
        self, path: str, code: str, name: str, report: ReportText
    ) -> tuple[str, str]:
        return anonymous_test(code, name, report)


@dataclass(frozen=True)
class PythonRepairerSupport:
    """Implements `project.RepairerSupport`."""

    project: "PythonProject"

    def can_change(self, path: str) -> bool:
        """Return False for a file that needs compiling when the user gave no --build."""
        return bool(self.project.settings.build) or not self.project.binaries.depend_on(path)

    def is_module(self, path: str) -> bool:
        return self.project.packages.module(path) is not None

    def is_in_package(self, path: str) -> bool:
        return any(
            PurePosixPath(path).is_relative_to(PurePosixPath(root, name))
            for name, root in self.project.packages.names.items()
        )

    @property
    def environment(self) -> Environment:
        return python_environment(self.project.interpreter, self.project.settings)

    def variables(self, root: Path) -> dict[str, str]:
        """Return the variables with which Python imports the project from a copy of it at
        `root`."""
        variables = self.project.settings.env
        roots = [str(root / folder) for folder in self.project.packages.roots]
        path = os.pathsep.join(filter(None, [*roots, variables.get("PYTHONPATH")]))
        return variables | {"PYTHONPATH": path, "PYTHONDONTWRITEBYTECODE": "1"}
