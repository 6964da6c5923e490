"""`failfirst show`."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from failfirst.cli import options
from failfirst.errors import InputError

if TYPE_CHECKING:
    from failfirst.runs.record import RunRecord

Html = Annotated[bool, typer.Option("--html", help="Print one self-contained web page.")]


def show(
    run: options.Run = None,
    repo: options.Repo = Path(),
    json: options.Json = False,
    form: options.Format = options.Form.TEXT,
    html: Html = False,
) -> None:
    """Print a run: its test, verdict, diagnosis and cost. Checks the seal.

    Example: failfirst show --html > report.html
    """
    from failfirst.jobs.seals import require_intact

    record, is_page = find_run(run, repo), html and not json
    try:
        require_intact(record)
    except InputError:
        if is_page:  # the shell has made the file, and whoever opens it must learn why
            from failfirst.pages.page import void_page

            print_page(void_page(record))
        raise
    if is_page:
        from failfirst.pages.page import run_page

        print_page(run_page(record))
    else:
        print_run(record, json=json, whole=True, form=form)


def find_run(
    run: Path | None, repo: Path, wanted: Callable[["RunRecord"], bool] = bool
) -> "RunRecord":
    from failfirst.languages.opening import find_checkout
    from failfirst.runs.folder import latest_run, read_run

    if run is not None:
        return read_run(run.parent if run.is_file() else run)
    root = str(find_checkout(repo).root)
    record = latest_run(lambda r: r.project is not None and r.project.root == root and wanted(r))
    if record is None:
        raise InputError(
            f"Your data folder has no run for {root}.",
            "Give the run's folder, which is its --out if it had one.",
        )
    return record


def print_run(
    record: "RunRecord", *, json: bool, whole: bool, form: options.Form = options.Form.TEXT
) -> None:
    """`json` outranks `form`: it always gives one object."""
    from failfirst.cli.screen import print_screen
    from failfirst.cli.terminal import console
    from failfirst.judge.sealed import judged_fix, sealed_patch
    from failfirst.runs.folder import as_json

    if record.bench:
        from failfirst.bench.summary import up_to_date

        record = up_to_date(record)
    patch = sealed_patch(record) if record.test else b""
    fix = judged_fix(record)
    if json:
        sys.stdout.write(as_json(record))
    elif form is options.Form.MARKDOWN and record.command == "prompt run":
        from failfirst.cli.prompt.markdown import prompt_run_markdown

        sys.stdout.write(prompt_run_markdown(record))
    elif form is options.Form.MARKDOWN:
        from failfirst.cli.markdown import as_markdown

        sys.stdout.write(as_markdown(record, patch, fix))
    elif form is options.Form.GITHUB:
        from failfirst.cli.annotations import as_annotations

        sys.stdout.write(as_annotations(record))
    else:
        print_screen(console(), record, patch, fix, whole=whole)


def print_page(page: str) -> None:
    if sys.stdout.isatty():
        raise InputError(
            "--html prints a web page, and this is a terminal.",
            "Add `> report.html`, and open that file.",
        )
    sys.stdout.buffer.write(page.encode())  # the page says UTF-8, whatever the locale is
