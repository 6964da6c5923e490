"""`failfirst doctor`, which prints whether the sandbox, the project and the model work.

The command's docstring is the text of --help. Options that its body does not mention, and those
that `with_options` adds, are read from `context`.
"""

from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from failfirst.cli import options
from failfirst.cli.option_groups import ProjectOptions, SandboxOptions, with_options

if TYPE_CHECKING:
    from failfirst.jobs.doctor import DoctorReport

_NAME_WIDTH = 10


@with_options(ProjectOptions, SandboxOptions)
def doctor(
    context: typer.Context,
    repo: options.Repo = Path(),
    junit_report: options.JunitReport = None,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    layout: Annotated[
        bool, typer.Option("--layout", help="Also list each file that is not source code.")
    ] = False,
    json: options.Json = False,
) -> None:
    """Check that failfirst can run this project's tests. With --model, try the model too.

    Example: failfirst doctor --repo ../project
    """
    from failfirst.jobs.doctor import run_doctor

    report = run_doctor(repo, options.given_settings(context))
    exit_code = max((check.exit_code for check in report.checks), default=0)
    if json:
        print(dumps(_as_json(report, exit_code, with_layout=layout)))
    else:
        _print_report(report, with_layout=layout)
    raise typer.Exit(exit_code)


def _as_json(report: "DoctorReport", exit_code: int, *, with_layout: bool) -> dict[str, object]:
    """Return what --json prints."""
    checks = [
        {
            "name": check.name,
            "ok": not check.exit_code,
            "detail": check.detail,
            "next_step": check.next_step,
        }
        for check in report.checks
    ]
    status = "error" if exit_code else "ready"
    result: dict[str, object] = {"status": status, "exit_code": exit_code, "checks": checks}
    if with_layout:
        result["layout"] = report.kinds
    return result


def _print_report(report: "DoctorReport", *, with_layout: bool) -> None:
    """Print whether all is ready, and then a line for each check."""
    from failfirst.cli.terminal import console, safe

    out = console()
    if failed := [check.name for check in report.checks if check.exit_code]:
        out.print(
            safe(f"Not ready: there is a problem with the {' and the '.join(failed)}.", "bold red")
        )
        out.print("Next: Follow the advice under each FAIL below, then run this again.\n")
    else:
        out.print(safe("Ready: failfirst found no problem with its set-up.", "bold green"))
        out.print("Next: Try `failfirst review --base main` on a branch with changes.\n")
    for check in report.checks:
        mark = safe("FAIL ", "bold red") if check.exit_code else safe("ok   ", "green")
        start = mark + safe(check.name.ljust(_NAME_WIDTH), "cyan")
        text = f"{check.detail}\n{check.next_step}" if check.next_step else check.detail
        out.print(start + safe(text.replace("\n", "\n" + " " * len(start))))
    if with_layout:
        for path, kind in report.kinds.items():
            out.print(safe(f"{kind:<22}{path}"))
