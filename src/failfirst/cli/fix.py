"""`failfirst fix`, which starts or resumes a repair. The work is done in `jobs/fix.py`.

A repair writes a failing test for a bug report, and then has a model or a command-line agent write
a fix that passes it. A run is the folder in which it saves its progress. The command's docstring is
the text of --help. Options that its body does not mention, and those that `with_options` adds, are
read from `context`.
"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from failfirst.cli import options
from failfirst.cli.option_groups import (
    ModelAndBudgetOptions,
    ModelPerRoleOptions,
    ProjectOptions,
    SandboxOptions,
    VerdictOptions,
    WritingOptions,
    with_options,
)
from failfirst.errors import InputError

if TYPE_CHECKING:
    from failfirst.jobs.fix_inputs import StartingPatch
    from failfirst.repro.reading.report import Report


@with_options(
    VerdictOptions,
    ProjectOptions,
    ModelAndBudgetOptions,
    ModelPerRoleOptions,
    WritingOptions,
    SandboxOptions,
)
def fix(
    context: typer.Context,
    report: Annotated[
        str | None,
        typer.Argument(
            help="The bug report: a file, an issue's URL, or - for standard input. With --resume, "
            "the run's folder.",
            show_default=False,
        ),
    ] = None,
    tests: Annotated[
        list[str] | None,
        typer.Option(
            help="Use this failing test, and write none: a patch of tests, the folder of a `repro` "
            "run, or a test's id.",
            metavar="TESTS",
        ),
    ] = None,
    from_patch: Annotated[
        str | None,
        typer.Option(
            "--from",
            help="Start from this patch, which does not work yet. - is standard input.",
            metavar="PATCH",
        ),
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Continue a run that stopped, by default the latest.")
    ] = False,
    agent: Annotated[
        str | None,
        typer.Option(
            help="Have this command, such as a coding agent, write the fix. It gets its task on "
            "standard input.",
            metavar="COMMAND",
        ),
    ] = None,
    agent_timeout: Annotated[
        float | None,
        typer.Option(
            help="The time limit for one run of --agent. Default: 1800.", metavar="SECONDS"
        ),
    ] = None,
    repo: options.Repo = Path(),
    junit_report: options.JunitReport = None,
    install_from_patch: options.InstallFromPatch = False,
    rounds: options.Rounds = None,
    out: options.Out = None,
    form: options.Format = options.OutputFormat.TEXT,
    json: options.Json = False,
) -> None:
    """Write a failing test for a bug report, have a model fix the bug, and judge the fix.

    Example: failfirst fix issue.md --model anthropic:claude-sonnet-5-6
    """
    from failfirst.cli.progress import RunProgress
    from failfirst.cli.show import print_run
    from failfirst.jobs.fix import resume_fix, run_fix
    from failfirst.repair.agent import Agent

    given, repairer = options.given_settings(context), Agent.of(agent, agent_timeout)
    if from_patch == report == "-":
        raise InputError("--from and the report both read standard input.", "Save one to a file.")
    start = None if from_patch is None else _starting_patch(from_patch)
    if resume:
        folder = _stopped_run(report, out, repo)
        with RunProgress() as progress:
            record = resume_fix(folder, given, progress, start=start, agent=repairer)
    else:
        text = _report_stored_with(tests or []) if report is None else options.read_report(report)
        with RunProgress() as progress:
            record = run_fix(
                text, tests or (), repo, given, out, progress, start=start, agent=repairer
            )
    print_run(record, json=json, whole=False, form=form)
    raise typer.Exit(record.exit_code or 0)


def _starting_patch(argument: str) -> "StartingPatch":
    """Read the patch that --from names."""
    from failfirst.jobs.fix_inputs import StartingPatch
    from failfirst.workspace.patches import Patch

    if argument == "-":
        return StartingPatch(Patch.from_stream(sys.stdin.buffer, "The patch"))
    return StartingPatch.from_file(Path(argument))


def _report_stored_with(tests: list[str]) -> "Report":
    """Return the bug report of the `repro` run that --tests names. Raises InputError if none."""
    from failfirst.jobs.given_tests import GivenTests

    if report := GivenTests.read(tests).report:
        return report
    raise InputError("`fix` needs a bug report.", "Give its file, or - to read standard input.")


def _stopped_run(argument: str | None, out: Path | None, repo: Path) -> Path:
    """Return the folder of the run to resume.

    The user may name that folder, or type the first command again with --resume added. So
    `argument` is either a folder or the report.
    """
    from failfirst.cli.show import find_run

    if argument is not None and Path(argument).is_dir():
        return Path(argument)
    record = find_run(out, repo, lambda record: record.command == "fix")
    if argument is not None and options.read_report(argument).text != record.report:
        raise InputError(
            f"The run in {record.out} is for a different bug report.",
            "Give the right run's folder, or leave --resume out to start a new one.",
        )
    return Path(record.out)
