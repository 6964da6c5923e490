"""`failfirst repro`, which writes a failing test. The work is done in `jobs/repro.py`.

The command's docstring is the text of --help. Options that its body does not mention, and those
that `with_options` adds, are read from `context`.
"""

from pathlib import Path
from typing import Annotated

import typer

from failfirst.cli import options
from failfirst.cli.option_groups import (
    ModelAndBudgetOptions,
    ProjectOptions,
    SandboxOptions,
    WritingOptions,
    with_options,
)


@with_options(ProjectOptions, ModelAndBudgetOptions, WritingOptions, SandboxOptions)
def repro(
    context: typer.Context,
    report: Annotated[
        str,
        typer.Argument(
            help="The bug report: a file, a GitHub issue's URL, or - for standard input."
        ),
    ],
    repo: options.Repo = Path(),
    junit_report: options.JunitReport = None,
    out: options.Out = None,
    form: options.Format = options.OutputFormat.TEXT,
    json: options.Json = False,
) -> None:
    """Turn a bug report into a test that fails as the report says.

    Example: failfirst repro issue.md --repo ../project
    """
    from failfirst.cli.progress import RunProgress
    from failfirst.cli.show import print_run
    from failfirst.jobs.repro import run_repro

    text = options.read_report(report)
    with RunProgress() as progress:
        record = run_repro(text, repo, options.given_settings(context), out, progress)
    print_run(record, json=json, whole=False, form=form)
    raise typer.Exit(record.exit_code or 0)
