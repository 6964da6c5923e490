"""`doctor`: whether this machine, a project and a model are ready for the other commands.

Each check does the real thing: it starts the sandbox, runs some tests, or asks the model.
"""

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
from failfirst.languages.project import PYTHON, Project
from failfirst.languages.python.environment import choose_python_sandbox
from failfirst.languages.python.project import PythonProject
from failfirst.languages.python.running.advice import advice
from failfirst.languages.python.running.messages import last_error
from failfirst.protocols import Kind
from failfirst.repro.transcribe.trial import check_runner
from failfirst.settings import Settings, load_settings
from failfirst.workspace.checkout import Checkout
from failfirst.workspace.git import git, line
from failfirst.workspace.scratch import scratch_folder

# How many of the project's test files are tried, and the time limit for all of them together.
# Languages other than Python get the longer limit.
_SAMPLED_FILES = 3
_SECONDS_FOR_TESTS = 15
_SECONDS_WITH_COMPILING = 90
_PYTHON_ONLY = (
    "Only Python has `record`, `pin`, the comparison of behaviour in `review`, and `repro` with no "
    "model."
)


@dataclass(frozen=True)
class DoctorCheck:
    """One row of the report. It has failed if `exit_code` is not 0."""

    name: str
    detail: str
    next_step: str | None = None
    exit_code: int = 0


@dataclass
class DoctorReport:
    """The checks that have been made so far."""

    checks: list[DoctorCheck] = field(default_factory=list)
    kinds: dict[str, str] = field(default_factory=dict)
    """Each path that is not source, with what it is."""

    def passed(self, name: str, detail: str) -> None:
        """Add a row for a check that passed."""
        self.checks.append(DoctorCheck(name, detail))

    @contextlib.contextmanager
    def checking(self, name: str) -> Iterator[None]:
        """Add a failed row under this name if the block raises a FailfirstError, and carry on."""
        try:
            yield
        except FailfirstError as error:
            self.checks.append(DoctorCheck(name, error.cause, error.next_step, error.exit_code))


def run_doctor(repo: Path, given: Mapping[str, Any]) -> DoctorReport:
    """Check git, the sandbox, the project and the model, and return a row for each check.

    The project is skipped if the sandbox does not work. `given` holds the settings that the user
    passed explicitly.
    """
    report = DoctorReport()
    report.passed("git", line(git(Path(), "--version")))
    checkout = find_checkout(repo)
    settings, notes = load_settings(checkout.project, given)
    for note in notes:
        report.passed("settings", note)
    with report.checking("sandbox"), scratch_folder() as scratch:
        sandbox = choose_python_sandbox(settings, scratch)
        report.passed("sandbox", "\n".join([sandbox.description, *sandbox.limitations]))
        with report.checking("project"):
            _examine_project(report, checkout, settings)
    with report.checking("model"):
        _examine_model(report, settings, may_ask=bool(given.get("model")))
    return report


def _examine_project(report: DoctorReport, checkout: Checkout, settings: Settings) -> None:
    """Open the project, and check each thing that its tests need."""

    def show_notes(kind: str, /, **fields: object) -> None:
        if kind == "note":
            report.passed("note", str(fields["text"]))

    with open_project(checkout, settings, emit=show_notes) as project:
        if isinstance(project, PythonProject):
            _examine_python(report, project)
            return
        language = f"{project.language_name}, in {checkout.root / project.folder}"
        report.passed("language", language)
        report.passed("toolchain", f"{project.version} at {project.program}")
        _examine_layout(report, project)
        report.passed("runner", f"{project.runner.name}: {project.runner.command([])}")
        with report.checking("tests"):
            _examine_tests(report, project)
        report.passed("limits", _PYTHON_ONLY)


def _examine_python(report: DoctorReport, project: PythonProject) -> None:
    """Check the interpreter, where the packages are imported from, the runner and the tests."""
    python, settings = project.interpreter, project.settings
    where = f" in the image, with the view at {python.checkout}" if settings.image else ""
    report.passed("python", f"{python.release} at {python.executable}{where}")
    _examine_layout(report, project)
    project.for_testers.require_working("")
    packages, folder = ", ".join(project.imports.names[:6]), project.base.checkout.project
    report.passed("imports", f"{packages}, from failfirst's throwaway copy of {folder}")
    with report.checking("runner"):
        check_runner(project)
        report.passed("runner", f"{project.runner.name} ran a test: {project.runner.command([])}")
        with report.checking("tests"):
            _examine_tests(report, project)
    if extensions := sorted(project.binaries.extensions):
        how = "--build is set" if settings.build else "a change to their source needs --build"
        report.passed("binaries", f"{len(extensions)}, such as {extensions[0]}; {how}")


def _examine_tests(report: DoctorReport, project: Project) -> None:
    """Run a few of the project's test files, and say how they end. Raises SetupError if none of
    their tests can start, as under the wrong runner or without the project's settings."""
    files = sorted(project.for_testers.test_files(), key=lambda path: len(project.base.text(path)))
    files = files[max(0, len(files) // 2 - 1) :][:_SAMPLED_FILES]  # the smallest are not typical
    if not files:
        return
    seconds = _SECONDS_FOR_TESTS if project.language_name == PYTHON else _SECONDS_WITH_COMPILING
    with project.workspaces.open() as workspace:
        results = project.runner.run(workspace, files, seconds=seconds)
    outcomes = results.outcomes.values()
    counts = Counter(outcome.status for outcome in outcomes)
    failed = [(o.phase, o.failure) for o in outcomes if o.failure and o.status is Status.FAILED]
    unready = [failure.headline for phase, failure in failed if phase == "setup"]
    trouble = results.trouble() if results.errors or not unready else unready[0]
    has_crashed = not outcomes and not results.collection_ended and not results.process.stopped
    if not any(o.phase == "call" for o in outcomes) and (results.errors or unready or has_crashed):
        flags = "--python, " if project.language_name == PYTHON else ""
        raise SetupError(
            f"None of the tests in {', '.join(files)} gets as far as its body:\n{trouble}",
            _advice(project, trouble, f"Check {flags}--runner, --env and --test-command."),
        )
    detail = f"{counts[Status.PASSED]} of {len(outcomes)} pass in {', '.join(files)}"
    if counts[Status.SKIPPED]:
        detail += f"; {counts[Status.SKIPPED]} skipped"
    if results.errors or unready:
        next_step = _advice(project, trouble, "")
        detail += f"; some cannot start: {last_error(trouble)} {next_step}".rstrip()
    elif failed:
        detail += f"; {len(failed)} fail, the first with {failed[0][1].headline}"
    elif results.process.stopped:
        detail += f"; the rest did not finish in {seconds} s"
    report.passed("tests", detail)


def _advice(project: Project, trouble: str, otherwise: str) -> str:
    """Say what to try about an error that keeps tests from starting."""
    if project.language_name == PYTHON:
        return advice(trouble, otherwise)
    tests = project.language.tests
    return tests.set_up_advice(trouble) if tests.missing_dependency(trouble, {}) else otherwise


def _examine_layout(report: DoctorReport, project: Project) -> None:
    """Count the files of each kind: source, tests, their helpers, and the runner's settings."""
    kinds = {path: project.layout.kind(path) for path in sorted(project.base.paths)}
    report.kinds = {path: kind.value for path, kind in kinds.items() if kind is not Kind.SOURCE}
    counts = Counter(kinds.values())
    split = ", ".join(f"{counts[kind]} {kind}" for kind in Kind)
    report.passed("layout", f"files: {split} (--layout lists them)")


def _examine_model(report: DoctorReport, settings: Settings, *, may_ask: bool) -> None:
    """Check the model's settings. Requests cost money, so it is only tested if `may_ask`."""
    if settings.model is None or (settings.no_model and not may_ask):
        report.passed(
            "model", "none configured. `check` and `review` need none; `fix` needs --model"
        )
        return
    from failfirst.agents.model import connect
    from failfirst.agents.model_check import ModelCheck  # takes seconds to import

    model = connect(settings.model, settings.base_url)
    if not may_ask:
        report.passed("model", f"{settings.model} is configured; name it as --model to test it")
        return
    report.passed("model", f"{settings.model} is configured")
    meter = Meter(Budget.of(settings))
    fitness = ModelCheck(model, meter)
    with report.checking("tools"):
        report.passed("tools", fitness.tool_calls())
    if meter.steps:  # a model that never answered would only fail again
        with report.checking("context"):
            report.passed("context", fitness.context())
