"""Running the report's code inside the project's own runner, to see what it really does."""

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
from failfirst.repro.reading.pieces import Statement
from failfirst.repro.transcribe import scopes
from failfirst.repro.transcribe.author import Author, Draft
from failfirst.repro.transcribe.catalogue import Catalogue
from failfirst.repro.transcribe.script import Script

_SECONDS = 45
_REPLAY = Path(__file__).with_name("replay.py")


class TrialFailed(Exception):
    """The trial test did not reach the report's code. The message says why."""


class ShownValue(BaseModel):
    """A value, as far as it can be told across processes."""

    type: str
    package: str
    shown: dict[str, str]
    """By `str` and by `repr`."""
    broken: str | None = None
    """The one of those that raised."""
    comparable: bool = False
    equal: bool | None = None
    """Of an expected value: whether the real one equals it, if `==` gives a plain answer."""


class Observation(BaseModel):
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
class Names:
    lines: dict[str, str] = field(default_factory=dict)
    """The import line that gives each name."""
    errors: set[str] = field(default_factory=set)
    """The names that are exception classes."""
    failures: dict[str, tuple[str, Failure]] = field(default_factory=dict)
    """The report's own imports that failed: the line, and how."""


class Trial:
    def __init__(self, project: PythonProject, author: Author, catalogue: Catalogue) -> None:
        self._project, self._author, self._catalogue = project, author, catalogue

    def resolve(self, script: Script, extra: Sequence[ast.AST], errors: Collection[str]) -> Names:
        """Find an import for each name that the script, or `extra`, leaves undefined."""
        nodes = [*(statement.node for statement in script.statements), *extra]
        options = {}
        for name in sorted((scopes.free(nodes) | {*errors, *script.imports}) - {"self"}):
            given = script.imports.get(name, [])
            attributes = scopes.attributes_used(nodes, name)
            # A guess must never replace a library that the report names and this machine lacks.
            may_guess = not hasattr(builtins, name) and all(map(self._may_be_misplaced, given))
            guesses = self._catalogue.guesses(name, attributes) if may_guess else []
            if all(line.startswith("import ") for line in given):
                given = ["\n".join(given)] if given else []  # `import a.b`, then `import a.c`
            options[name] = [
                *({"line": line, "attributes": [], "given": True} for line in given),
                *({"line": line, "attributes": attributes, "given": False} for line in guesses),
            ]
        plan = {"stars": script.stars, "names": options, "errors": list(errors), "steps": []}
        names = Names()
        for finding in self._run_without_the_report(plan):
            name, line = str(finding.get("name")), str(finding.get("line"))
            # Only lines that we proposed, or their like for a starred module, reach the test.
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
                names.errors |= {name} if finding.get("is_error") else set()
        return names

    def replay(
        self, draft: Draft, steps: Sequence[Statement], *, expected: str | None = None
    ) -> dict[Statement, Observation]:
        """`draft` gives the imports and models. `expected` is compared with the last value."""
        described = [_step(step) for step in steps]
        described[-1] |= {"expected": expected}
        for step in described[-40:]:
            step["trace"] = True
        plan = {"stars": [], "names": {}, "steps": described, "awaits": draft.is_async}
        seen: dict[Statement, Observation] = {}
        for finding in self._run(plan, draft):
            if finding.get("fatal") and len(seen) < len(steps):
                seen[steps[len(seen)]] = Observation(failure=finding.get("failure"))
            elif finding.get("step") in range(len(steps)):
                try:
                    seen[steps[finding["step"]]] = self._observation(finding)
                except (ValidationError, AttributeError, TypeError):
                    break  # the report's code wrote to the channel
        last = seen.get(steps[-1])
        if expected and last and last.failure and last.failure.is_fatal:
            # The process did not live to evaluate the expected value.
            idle = replace(steps[-1], source="pass", node=ast.Pass())
            again = self.replay(draft, [*steps[:-1], idle], expected=expected).get(idle)
            last.expected = again.expected if again else None
        return seen

    def _run_without_the_report(self, plan: Mapping[str, Any]) -> list[dict[str, Any]]:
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

    def _observation(self, finding: Mapping[str, Any]) -> Observation:
        fields = dict(finding)
        for key in ("value", "expected"):
            if picture := fields.get(key):
                shown = {how: picture[how] for how in ("str", "repr") if how in picture}
                fields[key] = {**picture, "shown": shown}
        fields["files"] = [file for file in fields["files"] if self._project.layout.is_source(file)]
        return Observation.model_validate(fields)

    def _may_be_misplaced(self, line: str) -> bool:
        """`from myapp.models import User` may mean a name that the project has."""
        return line.startswith("from ") and line.split()[1].partition(".")[0] not in (
            *("numpy", "pandas", "scipy", "matplotlib"),
        )

    def _run(self, plan: Mapping[str, Any], draft: Draft) -> list[dict[str, Any]]:
        while True:
            with self._project.workspaces.open() as workspace:
                _, script = workspace.hand_over("failfirst_replay.py", _REPLAY.read_bytes())
                _, file = workspace.hand_over("failfirst_plan.json", json.dumps(plan).encode())
                call = (
                    f"__import__('runpy').run_path({str(script)!r})"
                    f"['main']({str(file)!r}, globals(), locals())"
                )
                changes, nodes = self._author.trial(draft, call)
                workspace.apply(changes)
                results = self._project.runner.run(workspace, nodes, seconds=_SECONDS)
            outcome = next(iter(results.outcomes.values()), None)
            failure = outcome.failure if outcome else None
            if results.findings:
                test = Frame(file_of(nodes[0]), 0, "")
                fatal = (
                    [{"fatal": True, "failure": failure}] if failure and failure.is_fatal else []
                )
                return [*(_called_from(test, finding) for finding in results.findings), *fatal]
            if draft.models or not self._author.try_elsewhere():
                raise TrialFailed(failure.headline if failure else results.trouble())


def check_runner(project: PythonProject) -> None:
    """Run an empty test. Raises SetupError, which is cheaper before a model is paid than after."""
    catalogue = Catalogue(project, project.installed)
    Trial(project, Author(project, "", ""), catalogue).resolve(Script(), [], [])


def _called_from(test: Frame, finding: Mapping[str, Any]) -> dict[str, Any]:
    """The replay catches each exception, so its traceback lacks the test's own frame."""
    if failure := finding.get("failure"):
        return {**finding, "failure": replace(failure, frames=(test, *failure.frames))}
    return dict(finding)


def _step(statement: Statement) -> dict[str, Any]:
    subject = statement.subject
    is_expression = isinstance(statement.node, ast.Expr)
    return {
        "run": "" if is_expression else statement.source,
        "subject": subject and ast.unparse(subject),
        "needs": sorted(scopes.needed(statement.node)),
        "binds": sorted(scopes.bound(statement.node)),
        "expected": None,
        "trace": False,
    }
