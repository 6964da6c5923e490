"""`failfirst record`."""

from json import dumps
from pathlib import Path
from typing import Annotated

import typer

from failfirst.cli import options


def record(
    context: typer.Context,
    base: Annotated[
        str | None,
        typer.Option(help="Record the commit at which HEAD left this branch.", metavar="REF"),
    ] = None,
    rebuild: Annotated[
        bool, typer.Option("--rebuild", help="Run the whole suite, even if there is a record.")
    ] = False,
    record_dir: options.RecordDir = None,
    repo: options.Repo = Path(),
    python: options.Python = None,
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
    json: options.Json = False,
) -> None:
    """Record what each test uses at HEAD, so that `check` runs only those that a patch can affect.

    Example: failfirst record --base main
    """
    from failfirst.cli.progress import Progress
    from failfirst.cli.summary import print_row
    from failfirst.cli.terminal import console, safe
    from failfirst.jobs.record import run_record
    from failfirst.runs.wording import counted

    with Progress() as progress:
        given = options.given_settings(context)
        recorded = run_record(repo, given, base=base, rebuild=rebuild, emit=progress)
    if json:
        fields = {
            "status": "recorded",
            "exit_code": 0,
            "file": str(recorded.file),
            "tests": recorded.tests,
            "tests_run": recorded.tests_run,
            "suite_seconds": round(recorded.suite_seconds, 1),
        }
        print(dumps(fields))
        return
    out = console()
    out.print(safe(f"The record of {counted(recorded.tests, 'test')} is up to date.", "bold green"))
    if recorded.is_used:
        out.print("`failfirst check` now runs only the tests that a patch can affect.\n")
    else:
        out.print("This suite is quick, so `failfirst check` still runs all of it.\n")
    print_row(out, "Ran", counted(recorded.tests_run, "test"))
    print_row(out, "Suite", f"{recorded.suite_seconds:.0f} s")
    print_row(out, "File", str(recorded.file))
