"""`failfirst show`, and the finding and printing of runs that other commands share with it.

A run is one use of a command, and the folder in which it saved its record (`run.json`) and its
patches. The record holds hashes of the test and the fix, so that later edits are noticed.
"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from failfirst.cli import options
from failfirst.errors import InputError

if TYPE_CHECKING:
    from failfirst.runs.record import RunRecord

Html = Annotated[
    bool, typer.Option("--html", help="Print the result as one self-contained web page.")
]


def show(
    run: options.Run = None,
    repo: options.Repo = Path(),
    json: options.Json = False,
    form: options.Format = options.OutputFormat.TEXT,
    html: Html = False,
) -> None:
    """Print everything about an earlier run, after checking that its files were not edited.

    Example: failfirst show --html > report.html
    """
    from failfirst.jobs.seals import require_intact

    record = find_run(run, repo)
    is_page = html and not json
    try:
        require_intact(record)
    except InputError:
        if is_page:  # the shell has made the file, and whoever opens it must learn why
            from failfirst.pages.page import broken_seal_page

            print_page(broken_seal_page(record))
        raise
    if is_page:
        from failfirst.pages.page import run_page

        print_page(run_page(record))
    else:
        print_run(record, json=json, whole=True, form=form)


def find_run(
    run: Path | None, repo: Path, wanted: Callable[["RunRecord"], bool] = bool
) -> "RunRecord":
    """Read the run in the folder `run`, or else the latest `wanted` one of the checkout `repo`."""
    from failfirst.languages.opening import find_checkout
    from failfirst.runs.folder import latest_run, read_run
    from failfirst.runs.record import ProjectRecord

    if run is not None:
        return read_run(run.parent if run.is_file() else run)
    root = str(find_checkout(repo).root)

    def is_match(record: "RunRecord") -> bool:
        project = record.project if isinstance(record, ProjectRecord) else None
        return project is not None and project.root == root and wanted(record)

    record = latest_run(is_match)
    if record is None:
        raise InputError(
            f"No earlier run was found for {root}.",
            "Give the run's folder. `failfirst runs` lists them.",
        )
    return record


def print_run(
    record: "RunRecord",
    *,
    json: bool,
    whole: bool,
    form: options.OutputFormat = options.OutputFormat.TEXT,
) -> None:
    """Print a run as JSON if `json` is set, and otherwise in the format `form`.

    With `whole`, a terminal's screen leaves nothing out.
    """
    from failfirst.cli.screen import print_screen
    from failfirst.cli.terminal import console
    from failfirst.judge.sealed import judged_fix, sealed_patch
    from failfirst.runs.folder import as_json
    from failfirst.runs.record import BenchRecord, CodeRecord, PromptRunRecord

    if isinstance(record, BenchRecord):
        from failfirst.bench.summary import up_to_date

        record = up_to_date(record)
    patch = sealed_patch(record) if isinstance(record, CodeRecord) and record.test else b""
    fix = judged_fix(record)
    is_markdown = form is options.OutputFormat.MARKDOWN
    if json:
        sys.stdout.write(as_json(record))
    elif is_markdown and isinstance(record, PromptRunRecord) and record.command == "prompt run":
        from failfirst.cli.prompt.markdown import prompt_run_markdown

        sys.stdout.write(prompt_run_markdown(record))
    elif is_markdown:
        from failfirst.cli.markdown import as_markdown

        sys.stdout.write(as_markdown(record, patch, fix))
    elif form is options.OutputFormat.GITHUB:
        from failfirst.cli.annotations import as_annotations

        sys.stdout.write(as_annotations(record))
    else:
        print_screen(console(), record, patch, fix, whole=whole)


def print_page(page: str) -> None:
    """Write a web page to stdout. Raises InputError if that is a terminal."""
    if sys.stdout.isatty():
        raise InputError(
            "--html prints a web page, and this is a terminal.",
            "Add `> report.html`, and open that file.",
        )
    sys.stdout.buffer.write(page.encode())  # the page says UTF-8, whatever the locale is
