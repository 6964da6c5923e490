"""`failfirst review`."""

from pathlib import Path
from typing import Annotated

import typer

from failfirst.cli import options
from failfirst.cli.check import Challenge, read_question


def review(
    context: typer.Context,
    patch: Annotated[
        str | None,
        typer.Option(help="The change, as a patch; - for standard input.", metavar="FILE"),
    ] = None,
    base: Annotated[
        str | None,
        typer.Option(help="Review the work done since it left this branch.", metavar="REF"),
    ] = None,
    tests: Annotated[
        list[str] | None,
        typer.Option(help="A test patch, a sealed run, or a test's id.", metavar="TESTS"),
    ] = None,
    report: Annotated[
        str | None,
        typer.Option(
            help="First write a test from this file or issue's URL, blind to the fix.",
            metavar="REPORT",
        ),
    ] = None,
    challenge: Challenge = False,
    accept_changed: options.AcceptChanged = False,
    all_tests: options.AllTests = False,
    jobs: options.Jobs = None,
    record_dir: options.RecordDir = None,
    regression_time: options.RegressionTime = None,
    strength_time: options.StrengthTime = None,
    compare_time: options.CompareTime = None,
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
    """Show what a change does that no test noticed. With no options, the uncommitted work.

    Example: failfirst review --base main
    """
    from failfirst.cli.progress import Progress
    from failfirst.cli.show import print_run
    from failfirst.jobs.check import run_review

    question = read_question(patch, base, tests, report, challenge=challenge)
    with Progress() as progress:
        record = run_review(question, repo, options.given_settings(context), out, progress)
    print_run(record, json=json, whole=False, form=form)
    raise typer.Exit(record.exit_code or 0)
