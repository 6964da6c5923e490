"""`failfirst repro`."""

from pathlib import Path
from typing import Annotated

import typer

from failfirst.cli import options


def repro(
    context: typer.Context,
    report: Annotated[
        str, typer.Argument(help="A file, a GitHub issue's URL, or - for standard input.")
    ],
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
    no_model: options.NoModel = False,
    base_url: options.BaseUrl = None,
    candidates: options.Candidates = None,
    surrogates: options.Surrogates = None,
    compact: options.Compact = False,
    max_steps: options.MaxSteps = None,
    max_tokens: options.MaxTokens = None,
    max_cost: options.MaxCost = None,
    max_time: options.MaxTime = None,
    sandbox: options.SandboxChoice = None,
    image: options.Image = None,
    allow_network: options.AllowNetwork = False,
    timeout: options.Timeout = None,
    max_memory: options.MaxMemory = None,
    out: options.Out = None,
    form: options.Format = options.Form.TEXT,
    json: options.Json = False,
) -> None:
    """Turn a bug report into a sealed test that fails as reported.

    Example: failfirst repro issue.md --repo ../project --python ../project/.venv/bin/python
    """
    from failfirst.cli.progress import Progress
    from failfirst.cli.show import print_run
    from failfirst.jobs.repro import run_repro

    text = options.read_report(report)
    with Progress() as progress:
        record = run_repro(text, repo, options.given_settings(context), out, progress)
    print_run(record, json=json, whole=False, form=form)
    raise typer.Exit(record.exit_code or 0)
