"""`failfirst doctor`."""

from json import dumps
from pathlib import Path
from typing import Annotated

import typer

from failfirst.cli import options


def doctor(
    context: typer.Context,
    repo: options.Repo = Path(),
    python: options.Python = None,
    runner: options.RunnerChoice = None,
    test_command: options.TestCommand = None,
    junit_report: options.JunitReport = None,
    env: options.Env = None,
    build: options.Build = None,
    install: options.Install = False,
    source_paths: options.SourcePaths = None,
    test_paths: options.TestPaths = None,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    sandbox: options.SandboxChoice = None,
    image: options.Image = None,
    allow_network: options.AllowNetwork = False,
    timeout: options.Timeout = None,
    max_memory: options.MaxMemory = None,
    layout: Annotated[
        bool, typer.Option("--layout", help="List every path that does not count as source.")
    ] = False,
    json: options.Json = False,
) -> None:
    """Check the sandbox and the project. With --model, test its tool calls and context size.

    Example: failfirst doctor --repo ../project
    """
    from failfirst.cli.summary import print_row
    from failfirst.cli.terminal import console, safe
    from failfirst.jobs.doctor import run_doctor

    report = run_doctor(repo, options.given_settings(context))
    exit_code = max((check.exit_code for check in report.checks), default=0)
    if json:
        checks = [
            {"name": c.name, "ok": not c.exit_code, "detail": c.detail, "next_step": c.next_step}
            for c in report.checks
        ]
        result = {"status": "error" if exit_code else "ready", "exit_code": exit_code}
        print(dumps({**result, "checks": checks, **({"layout": report.kinds} if layout else {})}))
    else:
        out = console()
        for check in report.checks:
            text = "\n".join(filter(None, (check.detail, check.next_step)))
            mark = "FAIL " if check.exit_code else "ok   "
            out.print(safe(mark, "bold red" if check.exit_code else "green"), end="")
            print_row(out, check.name, text.replace("\n", "\n     "))
        for path, kind in report.kinds.items() if layout else ():
            out.print(safe(f"{kind:<22}{path}"))
    raise typer.Exit(exit_code)
