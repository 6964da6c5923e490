"""The command line of `failfirst pin`. The work is done in `jobs/pin.py`.

`failfirst review` lists numbered differences: calls whose result a patch changed, although no test
asked for that. If one is a bug, `pin` writes a test that expects the old result, and that therefore
fails until the bug is fixed. A run is the folder in which an earlier command saved its results.
"""

from pathlib import Path
from typing import Annotated

import typer

from failfirst.cli import options
from failfirst.cli.option_groups import ProjectOptions, SandboxOptions, with_options


# The decorator adds the shared options. `given_settings` reads those, and `python`, from `context`.
# The docstring is the text of --help, and the imports are inside so that --help starts quickly.
@with_options(ProjectOptions, SandboxOptions)
def pin(
    context: typer.Context,
    run: Annotated[
        Path | None,
        typer.Argument(
            help="The folder of a `review` or `check` run. Default: this checkout's latest.",
            show_default=False,
        ),
    ] = None,
    number: Annotated[int, typer.Argument(help="The number that the run gave the difference.")] = 1,
    repo: Annotated[
        Path | None,
        options.in_panel("Project", "The checkout with the change. Default: the run's.", "DIR"),
    ] = None,
    python: Annotated[
        str | None,
        options.in_panel("Project", "The project's interpreter. Default: the run's.", "EXE"),
    ] = None,
    out: options.Out = None,
    form: options.Format = options.OutputFormat.TEXT,
    json: options.Json = False,
) -> None:
    """Turn a difference that `review` found into a failing test, for `fix` to work on.

    Example: failfirst pin review-run 2
    """
    from failfirst.cli.progress import RunProgress
    from failfirst.cli.show import find_run, print_run
    from failfirst.jobs.pin import run_pin

    # In `failfirst pin 2`, the first argument is the difference's number, and the run is left out.
    if run is not None and str(run).isdecimal() and not run.exists():
        run, number = None, int(str(run))
    reviewed = find_run(run, repo or Path(), lambda found: found.command in ("check", "review"))
    with RunProgress() as progress:
        record = run_pin(reviewed, number, repo, options.given_settings(context), out, progress)
    print_run(record, json=json, whole=False, form=form)
    raise typer.Exit(record.exit_code or 0)
