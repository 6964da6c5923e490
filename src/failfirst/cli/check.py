"""`failfirst check` and `failfirst review`, which take the same options.

Both judge a patch. Where no test shows a fix, `check` answers "not proven", and `review` goes on to
say what the patch changes. The work is done in `jobs/check.py`.
"""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from failfirst.cli import options
from failfirst.cli.option_groups import (
    ModelAndBudgetOptions,
    ProjectOptions,
    SandboxOptions,
    VerdictOptions,
    with_options,
)
from failfirst.errors import InputError

if TYPE_CHECKING:
    from failfirst.jobs.check import CheckRequest

_PATCH = "What to judge"


class _PatchOptions:
    """The options that `check` and `review` have, beyond the shared groups."""

    patch: Annotated[
        str | None,
        options.in_panel(
            _PATCH, "A file with the patch, or - to read it from standard input.", "FILE"
        ),
    ] = None
    base: Annotated[
        str | None,
        options.in_panel(
            _PATCH, "Judge the work done since you branched from this, such as main.", "REF"
        ),
    ] = None
    tests: Annotated[
        list[str] | None,
        options.in_panel(
            _PATCH,
            "More tests to judge by: a patch of tests, the folder of a `repro` run, or a test's "
            "id. May be repeated.",
            "TESTS",
        ),
    ] = None
    report: Annotated[
        str | None,
        options.in_panel(
            _PATCH,
            "A bug report, as a file or an issue's URL. A test is first written from it, without "
            "seeing the patch.",
            "REPORT",
        ),
    ] = None
    challenge: Annotated[
        bool,
        options.flag(
            _PATCH,
            "--challenge",
            "Have a model look for a test that the patch fails. Needs a report.",
        ),
    ] = False
    accept_changed: options.AcceptChanged = False
    compare_time: options.CompareTime = None
    repo: options.Repo = Path()
    junit_report: options.JunitReport = None
    install_from_patch: options.InstallFromPatch = False
    out: options.Out = None
    form: options.Format = options.OutputFormat.TEXT
    json: options.Json = False


_GROUPS = (_PatchOptions, VerdictOptions, ProjectOptions, ModelAndBudgetOptions, SandboxOptions)


@with_options(*_GROUPS)
def check(context: typer.Context) -> None:
    """Say whether tests prove that a patch fixes a bug. By default, your uncommitted work.

    Example: failfirst check --base main --report issue.md
    """
    _judge_and_print(context, is_review=False)


@with_options(*_GROUPS)
def review(context: typer.Context) -> None:
    """Show what a change does that no test noticed. By default, your uncommitted work.

    Example: failfirst review --base main
    """
    _judge_and_print(context, is_review=True)


def _judge_and_print(context: typer.Context, *, is_review: bool) -> None:
    """Judge the patch that the options name, print the verdict, and exit with its code."""
    from failfirst.cli.progress import RunProgress
    from failfirst.cli.show import print_run
    from failfirst.jobs.check import run_check, run_review

    typed = context.params
    request = _read_request(typed)
    out = None if typed["out"] is None else Path(typed["out"])
    judge = run_review if is_review else run_check
    with RunProgress() as progress:
        record = judge(request, Path(typed["repo"]), options.given_settings(context), out, progress)
    print_run(record, json=typed["json"], whole=False, form=options.OutputFormat(typed["form"]))
    raise typer.Exit(record.exit_code or 0)


def _read_request(typed: Mapping[str, Any]) -> "CheckRequest":
    """Read the patch and the report that the options name."""
    from failfirst.jobs.check import CheckRequest
    from failfirst.workspace.patches import Patch

    patch_file, report_source = typed["patch"], typed["report"]
    if patch_file == report_source == "-":
        raise InputError("--patch and --report both read standard input.", "Save one to a file.")
    patch = None
    if patch_file == "-":
        patch = Patch.from_stream(sys.stdin.buffer, "The patch")
    elif patch_file is not None:
        patch = Patch.from_file(Path(patch_file))
    report = None if report_source is None else options.read_report(report_source)
    files = [Path(name) for name in (patch_file, report_source) if name]
    tests = typed["tests"] or ()
    return CheckRequest(patch, typed["base"], tests, report, files, challenge=typed["challenge"])
