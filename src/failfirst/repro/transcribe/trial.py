"""Running a bug report's code inside the project's test runner, to see what it really does.

A trial is a throwaway test that calls `replay.py` with a plan: imports to try, and statements to
run. It sends back one finding (a dictionary) for each. Going through the runner gives the code the
same settings and database that a real test would have.
"""

import ast
import builtins
import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from failfirst.errors import SetupError
from failfirst.judge.outcomes import Failure, Frame, file_of
from failfirst.languages.python.project import PythonProject
from failfirst.languages.python.running.advice import advice
from failfirst.repro.reading.pieces import ReportStatement
from failfirst.repro.transcribe import scopes
from failfirst.repro.transcribe.file_writer import Draft, TestFileWriter
from failfirst.repro.transcribe.name_index import NameIndex
from failfirst.repro.transcribe.script import Script

# The time limit for one trial.
_SECONDS = 45
_REPLAY = Path(__file__).with_name("replay.py")


class TrialFailed(Exception):
    """The trial test did not reach the report's code. The message says why."""


class ShownValue(BaseModel):
    """A description of a value in the test's process: its type, that type's package, and its
    text."""

    type: str
    package: str
    shown: dict[str, str]
    """The value's text, under the keys "str" and "repr"."""
    broken: str | None = None
    """Is "str" or "repr" if calling that on the value raised an exception, and otherwise None."""
    # For an expected value: whether evaluating it twice gives two equal objects.
    comparable: bool = False
    equal: bool | None = None
    """For an expected value: whether the real value equals it. None unless `==` gave a bool."""


class StatementResult(BaseModel):
    """What one statement did. `expected` describes the value that the report expects. `consumes`
    says that it uses an iterator, and `files` are the project's source files that it entered."""

    failure: Failure | None = None
    value: ShownValue | None = None
    expected: ShownValue | None = None
    changes: bool = True
    """Whether it changed an object made earlier, or the database."""
    consumes: bool = False
    files: list[str] = []

    @property
    def prints(self) -> bool:
        """Whether `value` is what the statement wrote to standard output."""
        return self.value is not None and self.value.type == "<stdout>"


@dataclass
class ResolvedImports:
    """The result of looking for imports for the report's code."""

    lines: dict[str, str] = field(default_factory=dict)
    """The import line that gives each name."""
    errors: set[str] = field(default_factory=set)
    """The names that are exception classes."""
    failures: dict[str, tuple[str, Failure]] = field(default_factory=dict)
    """The report's own imports that failed: the line, and how."""


class Trial:
    """Runs trials for one report, each in a fresh workspace."""

    def __init__(
        self, project: PythonProject, file_writer: TestFileWriter, name_index: NameIndex
    ) -> None:
        self._project, self._file_writer, self._name_index = project, file_writer, name_index

    def resolve(
        self, script: Script, extra: Sequence[ast.AST], errors: Collection[str]
    ) -> ResolvedImports:
        """Find a working import for each name that the script or `extra` leaves undefined, and for
        the exception names in `errors`. Raises SetupError if the runner does not work."""
        nodes = [*(statement.node for statement in script.statements), *extra]
        options = {}
        for name in sorted((scopes.names_undefined(nodes) | {*errors, *script.imports}) - {"self"}):
            given = script.imports.get(name, [])
            attributes = scopes.attributes_used(nodes, name)
            # A guess must never replace a library that the report names and this machine lacks.
            may_guess = not hasattr(builtins, name) and all(
                map(self._may_guess_another_import, given)
            )
            guesses = self._name_index.guesses(name, attributes) if may_guess else []
            if all(line.startswith("import ") for line in given):
                given = ["\n".join(given)] if given else []  # `import a.b`, then `import a.c`
            options[name] = [
                *({"line": line, "attributes": [], "given": True} for line in given),
                *({"line": line, "attributes": attributes, "given": False} for line in guesses),
            ]
        plan = {"stars": script.stars, "names": options, "errors": list(errors), "steps": []}
        names = ResolvedImports()
        for finding in self._run_in_empty_test(plan):
            name, line = str(finding.get("name")), str(finding.get("line"))
            # The report's code could forge a finding, so accept only lines from the plan.
            offered = [option["line"] for option in options.get(name, [])]
            if name not in options or line not in [
                *offered,
                *(f"from {m} import {name}" for m in script.stars),
            ]:
                continue
            if finding.get("failure"):
                names.failures[name] = (line, finding["failure"])
            else:
                names.lines[name] = line
                if finding.get("is_error"):
                    names.errors.add(name)
        return names

    def replay(
        self, draft: Draft, steps: Sequence[ReportStatement], *, expected: str | None = None
    ) -> dict[ReportStatement, StatementResult]:
        """Run the steps in order, and return the result of each that ran.

        `draft` gives the imports and models. `expected` is an expression to compare with the last
        step's value. Raises TrialFailed.
        """
        described = [_step(step) for step in steps]
        described[-1] |= {"expected": expected}
        for step in described[-40:]:
            step["trace"] = True
        plan = {"stars": [], "names": {}, "steps": described, "awaits": draft.is_async}
        observed: dict[ReportStatement, StatementResult] = {}
        for finding in self._run(plan, draft):
            if finding.get("fatal") and len(observed) < len(steps):
                observed[steps[len(observed)]] = StatementResult(failure=finding.get("failure"))
            elif finding.get("step") in range(len(steps)):
                try:
                    observed[steps[finding["step"]]] = self._result_from(finding)
                except (ValidationError, AttributeError, TypeError):
                    break  # the report's code wrote to the channel
        last = observed.get(steps[-1])
        if expected and last and last.failure and last.failure.is_fatal:
            # The process did not live to evaluate the expected value.
            idle = replace(steps[-1], source="pass", node=ast.Pass())
            again = self.replay(draft, [*steps[:-1], idle], expected=expected).get(idle)
            last.expected = again.expected if again else None
        return observed

    def _run_in_empty_test(self, plan: Mapping[str, Any]) -> list[dict[str, Any]]:
        """Run a plan in a test with none of the report's code. If even that does not start, the
        project's set-up is at fault, so raise SetupError."""
        try:
            return self._run(plan, Draft())
        except TrialFailed as failure:
            raise SetupError(
                f"The project's runner ({self._project.runner.name}) cannot run even an empty "
                f"test:\n{failure}",
                advice(
                    str(failure),
                    "Check that the tests run with this --python. If they need more, give --runner,"
                    " --test-command, --env or --build. `failfirst doctor` repeats this check.",
                ),
            ) from failure

    def _result_from(self, finding: Mapping[str, Any]) -> StatementResult:
        """Turn the finding for one statement into its result."""
        fields = dict(finding)
        for key in ("value", "expected"):
            if description := fields.get(key):
                shown = {how: description[how] for how in ("str", "repr") if how in description}
                fields[key] = {**description, "shown": shown}
        fields["files"] = [file for file in fields["files"] if self._project.layout.is_source(file)]
        return StatementResult.model_validate(fields)

    def _may_guess_another_import(self, line: str) -> bool:
        """Return True if the name could be sought elsewhere should this import fail. `from
        myapp.models import User` may mean a class that the project has."""
        if not line.startswith("from "):
            return False
        package = line.split()[1].partition(".")[0]
        return package not in ("numpy", "pandas", "scipy", "matplotlib")

    def _run(self, plan: Mapping[str, Any], draft: Draft) -> list[dict[str, Any]]:
        """Run a plan, and return its findings. If the test does not start, other places for it are
        tried, and then TrialFailed is raised."""
        while True:
            with self._project.workspaces.open() as workspace:
                _, script = workspace.hand_over("failfirst_replay.py", _REPLAY.read_bytes())
                _, file = workspace.hand_over("failfirst_plan.json", json.dumps(plan).encode())
                call = (
                    f"__import__('runpy').run_path({str(script)!r})"
                    f"['main']({str(file)!r}, globals(), locals())"
                )
                changes, nodes = self._file_writer.trial(draft, call)
                workspace.apply(changes)
                results = self._project.runner.run(workspace, nodes, seconds=_SECONDS)
            outcome = next(iter(results.outcomes.values()), None)
            failure = outcome.failure if outcome else None
            if results.findings:
                test = Frame(file_of(nodes[0]), 0, "")
                findings = [_with_test_frame(test, finding) for finding in results.findings]
                if failure and failure.is_fatal:
                    findings.append({"fatal": True, "failure": failure})
                return findings
            if draft.models or not self._file_writer.try_elsewhere():
                raise TrialFailed(failure.headline if failure else results.trouble())


def check_runner(project: PythonProject) -> None:
    """Run an empty test, and raise SetupError if that fails. Call this before paying for a
    model."""
    name_index = NameIndex(project, project.installed)
    Trial(project, TestFileWriter(project, "", ""), name_index).resolve(Script(), [], [])


def _with_test_frame(test: Frame, finding: Mapping[str, Any]) -> dict[str, Any]:
    """Add the test's own frame to a finding's traceback. `replay.py` catches each exception before
    it gets that far."""
    if failure := finding.get("failure"):
        return {**finding, "failure": replace(failure, frames=(test, *failure.frames))}
    return dict(finding)


def _step(statement: ReportStatement) -> dict[str, Any]:
    """Describe a statement for the plan that `replay.py` reads."""
    subject = statement.subject
    is_expression = isinstance(statement.node, ast.Expr)
    return {
        "run": "" if is_expression else statement.source,
        "subject": subject and ast.unparse(subject),
        "needs": sorted(scopes.names_read(statement.node)),
        "binds": sorted(scopes.names_defined(statement.node)),
        "expected": None,
        "trace": False,
    }
