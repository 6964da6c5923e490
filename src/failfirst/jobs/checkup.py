"""Whether a project and this machine are ready for `repro`. Each check does the real thing."""

import contextlib
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from failfirst.agents.budget import Budget, Meter
from failfirst.errors import FailfirstError, SetupError
from failfirst.judge.outcomes import Status
from failfirst.languages.opening import find_checkout, open_project
from failfirst.languages.python.environment import choose_python_sandbox
from failfirst.languages.python.project import PythonProject
from failfirst.languages.python.related import RelatedTests
from failfirst.languages.python.running.advice import advice
from failfirst.languages.python.running.messages import last_error
from failfirst.protocols import Kind
from failfirst.repro.transcribe.trial import check_runner
from failfirst.settings import Settings, load_settings
from failfirst.workspace.checkout import Checkout
from failfirst.workspace.git import git, line
from failfirst.workspace.scratch import scratch_folder

_SAMPLED_FILES = 3
_SECONDS_FOR_TESTS = 15


@dataclass(frozen=True)
class Check:
    name: str
    detail: str
    next_step: str | None = None
    exit_code: int = 0


@dataclass
class Checkup:
    checks: list[Check] = field(default_factory=list)
    kinds: dict[str, str] = field(default_factory=dict)
    """Each path that is not source, with what it is."""

    def passed(self, name: str, detail: str) -> None:
        self.checks.append(Check(name, detail))

    @contextlib.contextmanager
    def checking(self, name: str) -> Iterator[None]:
        try:
            yield
        except FailfirstError as error:
            self.checks.append(Check(name, error.cause, error.next_step, error.exit_code))


def examine(repo: Path, given: Mapping[str, Any]) -> Checkup:
    checkup = Checkup()
    checkup.passed("git", line(git(Path(), "--version")))
    checkout = find_checkout(repo)
    settings, notes = load_settings(checkout.project, given)
    for note in notes:
        checkup.passed("settings", note)
    with checkup.checking("sandbox"), scratch_folder() as scratch:
        sandbox = choose_python_sandbox(settings, scratch)
        checkup.passed("sandbox", "\n".join([sandbox.description, *sandbox.limitations]))
        with checkup.checking("project"):
            _examine_project(checkup, checkout, settings)
    with checkup.checking("model"):
        _examine_model(checkup, settings, may_ask=bool(given.get("model")))
    return checkup


def _examine_project(checkup: Checkup, checkout: Checkout, settings: Settings) -> None:
    def note(kind: str, /, **fields: object) -> None:
        if kind == "note":
            checkup.passed("note", str(fields["text"]))

    with open_project(checkout, settings, emit=note) as project:
        if not isinstance(project, PythonProject):
            checkup.passed(
                "toolchain", f"{project.language_name} {project.version} at {project.program}"
            )
            _examine_layout(checkup, project)
            checkup.passed("runner", f"{project.runner.name}: {project.runner.command([])}")
            with checkup.checking("tests"):
                _examine_tests(checkup, project)
            return
        python = project.interpreter
        where = f" in the image, with the view at {python.checkout}" if settings.image else ""
        checkup.passed("python", f"{python.release} at {python.executable}{where}")
        _examine_layout(checkup, project)
        project.for_testers.require_working("")
        packages = ", ".join(project.imports.names[:6])
        checkup.passed("imports", f"{packages} from the workspace's view of {checkout.project}")
        with checkup.checking("runner"):
            check_runner(project)
            checkup.passed(
                "runner", f"{project.runner.name} ran a test: {project.runner.command([])}"
            )
            with checkup.checking("tests"):
                _examine_tests(checkup, project)
        if extensions := sorted(project.binaries.extensions):
            how = "--build is set" if settings.build else "a change to their source needs --build"
            checkup.passed("binaries", f"{len(extensions)}, such as {extensions[0]}; {how}")


def _examine_tests(checkup: Checkup, project: PythonProject) -> None:
    """An empty test also runs under the wrong runner, or without the project's settings."""
    files = sorted(RelatedTests(project).files, key=lambda path: len(project.base.text(path)))
    files = files[max(0, len(files) // 2 - 1) :][:_SAMPLED_FILES]  # the smallest are not typical
    if not files:
        return
    with project.workspaces.open() as workspace:
        results = project.runner.run(workspace, files, seconds=_SECONDS_FOR_TESTS)
    outcomes = results.outcomes.values()
    counts = Counter(outcome.status for outcome in outcomes)
    failed = [(o.phase, o.failure) for o in outcomes if o.failure and o.status is Status.FAILED]
    unready = [failure.headline for phase, failure in failed if phase == "setup"]
    trouble = results.trouble() if results.errors or not unready else unready[0]
    if not any(o.phase == "call" for o in outcomes) and (results.errors or unready):
        raise SetupError(
            f"None of the tests in {', '.join(files)} gets as far as its body:\n{trouble}",
            advice(trouble, "Check --python, --runner, --env and --test-command."),
        )
    detail = f"{counts[Status.PASSED]} of {len(outcomes)} pass in {', '.join(files)}"
    if counts[Status.SKIPPED]:
        detail += f"; {counts[Status.SKIPPED]} skipped"
    if results.errors or unready:
        detail += f"; some cannot start: {last_error(trouble)} {advice(trouble, '')}".rstrip()
    elif failed:
        detail += f"; {len(failed)} fail, the first with {failed[0][1].headline}"
    elif results.process.stopped:
        detail += f"; the rest did not finish in {_SECONDS_FOR_TESTS} s"
    checkup.passed("tests", detail)


def _examine_layout(checkup: Checkup, project: PythonProject) -> None:
    kinds = {path: project.layout.kind(path) for path in sorted(project.base.paths)}
    checkup.kinds = {path: kind.value for path, kind in kinds.items() if kind is not Kind.SOURCE}
    counts = Counter(kinds.values())
    split = ", ".join(f"{counts[kind]} {kind}" for kind in Kind)
    checkup.passed("layout", f"{split} (--layout lists them)")


def _examine_model(checkup: Checkup, settings: Settings, *, may_ask: bool) -> None:
    if settings.model is None or (settings.no_model and not may_ask):
        checkup.passed("model", "none configured: only a report's own code will be tried")
        return
    from failfirst.agents.fitness import Fitness  # takes seconds to import
    from failfirst.agents.model import connect

    model = connect(settings.model, settings.base_url)
    if not may_ask:
        checkup.passed("model", f"{settings.model} is configured; name it as --model to test it")
        return
    checkup.passed("model", f"{settings.model} is configured")
    meter = Meter(Budget.of(settings))
    fitness = Fitness(model, meter)
    with checkup.checking("tools"):
        checkup.passed("tools", fitness.tool_calls())
    if meter.steps:  # or the same fault would be told twice
        with checkup.checking("context"):
            checkup.passed("context", fitness.context())
