"""`failfirst record`, which notes the code that each test uses. See `jobs/record.py`.

The command's docstring is the text of --help. Options that its body does not mention, and those
that `with_options` adds, are read from `context`.
"""

from json import dumps
from pathlib import Path
from typing import Annotated

import typer

from failfirst.cli import options
from failfirst.cli.option_groups import ProjectOptions, SandboxOptions, with_options


@with_options(ProjectOptions, SandboxOptions)
def record(
    context: typer.Context,
    base: Annotated[
        str | None,
        typer.Option(help="Record the commit where your work left this branch.", metavar="REF"),
    ] = None,
    rebuild: Annotated[
        bool, typer.Option("--rebuild", help="Run every test again, and reuse nothing.")
    ] = False,
    record_dir: options.RecordDir = None,
    repo: options.Repo = Path(),
    json: options.Json = False,
) -> None:
    """Note which code each test uses, so that `check` can skip tests that a patch cannot affect.

    Example: failfirst record --base main
    """
    from failfirst.cli.progress import RunProgress
    from failfirst.cli.summary import print_row
    from failfirst.cli.terminal import console, safe
    from failfirst.jobs.record import run_record
    from failfirst.runs.wording import counted

    with RunProgress() as progress:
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
    out.print(safe(f"Recorded the code used by {counted(recorded.tests, 'test')}.", "bold green"))
    if recorded.is_used:
        out.print("`failfirst check` now runs only the tests that a patch can affect.\n")
    else:
        out.print("This suite is quick, so `failfirst check` still runs all of it.\n")
    print_row(out, "Ran just now", counted(recorded.tests_run, "test"))
    print_row(out, "Whole suite", f"takes {recorded.suite_seconds:.0f} s")
    print_row(out, "Saved in", str(recorded.file))
