"""`failfirst pin`."""

from pathlib import Path
from typing import Annotated

import typer

from failfirst.cli import options


def pin(
    context: typer.Context,
    run: Annotated[
        Path | None,
        typer.Argument(
            help="A run of `review` or `check`. Default: this checkout's latest.",
            show_default=False,
        ),
    ] = None,
    number: Annotated[int, typer.Argument(help="Which of its differences, from 1.")] = 1,
    repo: Annotated[
        Path | None,
        options.in_panel("Project", "The checkout with the change. Default: the run's.", "DIR"),
    ] = None,
    python: Annotated[
        str | None, options.in_panel("Project", "Its interpreter. Default: the run's.", "EXE")
    ] = None,
    runner: options.RunnerChoice = None,
    test_command: options.TestCommand = None,
    env: options.Env = None,
    build: options.Build = None,
    install: options.Install = False,
    source_paths: options.SourcePaths = None,
    test_paths: options.TestPaths = None,
    sandbox: options.SandboxChoice = None,
    image: options.Image = None,
    allow_network: options.AllowNetwork = False,
    timeout: options.Timeout = None,
    max_memory: options.MaxMemory = None,
    out: options.Out = None,
    form: options.Format = options.Form.TEXT,
    json: options.Json = False,
) -> None:
    """Turn a difference from `review` into a sealed test that `fix` can repair.

    Example: failfirst pin review-run 2
    """
    from failfirst.cli.progress import Progress
    from failfirst.cli.show import find_run, print_run
    from failfirst.jobs.pin import run_pin

    if run is not None and str(run).isdecimal() and not run.exists():  # `failfirst pin 2`
        run, number = None, int(str(run))
    reviewed = find_run(run, repo or Path(), lambda found: found.command in ("check", "review"))
    with Progress() as progress:
        record = run_pin(reviewed, number, repo, options.given_settings(context), out, progress)
    print_run(record, json=json, whole=False, form=form)
    raise typer.Exit(record.exit_code or 0)
