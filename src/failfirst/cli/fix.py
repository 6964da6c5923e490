"""`failfirst fix`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from failfirst.cli import options
from failfirst.errors import InputError

if TYPE_CHECKING:
    from failfirst.jobs.fix_inputs import StartingPatch
    from failfirst.repro.reading.report import Report


def fix(
    context: typer.Context,
    report: Annotated[
        str | None,
        typer.Argument(
            help="A file, an issue's URL, or - for standard input. With --resume, a run's folder.",
            show_default=False,
        ),
    ] = None,
    tests: Annotated[
        list[str] | None,
        typer.Option(
            help="Your own failing test: a patch, a sealed run or an id.", metavar="TESTS"
        ),
    ] = None,
    from_patch: Annotated[
        str | None,
        typer.Option(
            "--from", help="Repair this failing patch; - for standard input.", metavar="PATCH"
        ),
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on with a run that stopped. Default: the latest.")
    ] = False,
    agent: Annotated[
        str | None,
        typer.Option(
            help="A command-line agent writes the fix. Its task is on standard input.",
            metavar="COMMAND",
        ),
    ] = None,
    agent_timeout: Annotated[
        float | None,
        typer.Option(help="For one round of that agent. Default: 1800.", metavar="SECONDS"),
    ] = None,
    all_tests: options.AllTests = False,
    jobs: options.Jobs = None,
    record_dir: options.RecordDir = None,
    regression_time: options.RegressionTime = None,
    strength_time: options.StrengthTime = None,
    min_strength: options.MinStrength = None,
    repo: options.Repo = Path(),
    python: options.Python = None,
    runner: options.RunnerChoice = None,
    test_command: options.TestCommand = None,
    junit_report: options.JunitReport = None,
    env: options.Env = None,
    build: options.Build = None,
    install: options.Install = False,
    install_from_patch: options.InstallFromPatch = False,
    source_paths: options.SourcePaths = None,
    test_paths: options.TestPaths = None,
    model: options.Model = None,
    no_model: options.NoModel = False,
    base_url: options.BaseUrl = None,
    tester_model: options.TesterModel = None,
    tester_base_url: options.TesterBaseUrl = None,
    repairer_model: options.RepairerModel = None,
    repairer_base_url: options.RepairerBaseUrl = None,
    candidates: options.Candidates = None,
    surrogates: options.Surrogates = None,
    rounds: options.Rounds = None,
    compact: options.Compact = False,
    max_steps: options.MaxSteps = None,
    max_tokens: options.MaxTokens = None,
    max_cost: options.MaxCost = None,
    max_time: options.MaxTime = None,
    sandbox: options.SandboxChoice = None,
    image: options.Image = None,
    allow_network: options.AllowNetwork = False,
    timeout: options.Timeout = None,
    max_memory: options.MaxMemory = None,
    out: options.Out = None,
    form: options.Format = options.Form.TEXT,
    json: options.Json = False,
) -> None:
    """Reproduce a bug, fix it against the sealed test, and judge it.

    Example: failfirst fix issue.md --model anthropic:claude-sonnet-5-6
    """
    from failfirst.cli.progress import Progress
    from failfirst.cli.show import print_run
    from failfirst.jobs.fix import resume_fix, run_fix
    from failfirst.repair.agent import Agent

    given, repairer = options.given_settings(context), Agent.of(agent, agent_timeout)
    if from_patch == report == "-":
        raise InputError("--from and the report both read standard input.", "Save one to a file.")
    start = None if from_patch is None else _starting_patch(from_patch)
    if resume:
        folder = _stopped_run(report, out, repo)
        with Progress() as progress:
            record = resume_fix(folder, given, progress, start=start, agent=repairer)
    else:
        text = _report_of(tests or []) if report is None else options.read_report(report)
        with Progress() as progress:
            record = run_fix(
                text, tests or (), repo, given, out, progress, start=start, agent=repairer
            )
    print_run(record, json=json, whole=False, form=form)
    raise typer.Exit(record.exit_code or 0)


def _starting_patch(argument: str) -> "StartingPatch":
    from failfirst.jobs.fix_inputs import StartingPatch
    from failfirst.workspace.patches import Patch

    if argument == "-":
        return StartingPatch(Patch.from_stream(sys.stdin.buffer, "The patch"))
    return StartingPatch.from_file(Path(argument))


def _report_of(tests: list[str]) -> "Report":
    from failfirst.jobs.given_tests import GivenTests

    if report := GivenTests.read(tests).report:
        return report
    raise InputError("`fix` needs a report.", "Give its file, or - to read standard input.")


def _stopped_run(argument: str | None, out: Path | None, repo: Path) -> Path:
    """The folder may be named, or the first command typed again with --resume added."""
    from failfirst.cli.show import find_run

    if argument is not None and Path(argument).is_dir():
        return Path(argument)
    record = find_run(out, repo, lambda record: record.command == "fix")
    if argument is not None and options.read_report(argument).text != record.report:
        raise InputError(
            f"The run in {record.out} is about another report.",
            "Give the right run's folder, or leave --resume out to start a new one.",
        )
    return Path(record.out)
