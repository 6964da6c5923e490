"""`failfirst mcp`."""

import importlib.util
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from failfirst.cli import options
from failfirst.errors import InputError, SetupError

if TYPE_CHECKING:
    from failfirst.runs.record import RunRecord


def mcp(
    context: typer.Context,
    patience: Annotated[
        float,
        typer.Option(
            help="A call that takes longer tells the client to ask again.", metavar="SECONDS"
        ),
    ] = 45,
    rounds: options.Rounds = None,
    all_tests: options.AllTests = False,
    jobs: options.Jobs = None,
    record_dir: options.RecordDir = None,
    regression_time: options.RegressionTime = None,
    strength_time: options.StrengthTime = None,
    compare_time: options.CompareTime = None,
    min_strength: options.MinStrength = None,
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
    sandbox: options.SandboxChoice = None,
    image: options.Image = None,
    allow_network: options.AllowNetwork = False,
    timeout: options.Timeout = None,
    max_memory: options.MaxMemory = None,
) -> None:
    """Serve repro, fix, check and review to a coding agent, over MCP. Needs no model or key.

    Example: failfirst mcp --repo ../project
    """
    if not patience > 0:
        raise InputError(f"Bad value {patience:g} for --patience.", "Give a time above 0.")
    if importlib.util.find_spec("mcp") is None:
        raise SetupError(
            "`failfirst mcp` needs an extra.", "Install it: pip install 'failfirst[mcp]'"
        )
    from failfirst.mcp.run_tools import ServerOptions
    from failfirst.mcp.server import serve

    served = ServerOptions(repo.expanduser(), options.given_settings(context), _summary)
    if sys.stdin.isatty():
        print("Waiting for an MCP client, which should start this command.", file=sys.stderr)
    serve(served, patience)


def _summary(record: "RunRecord") -> str:
    from failfirst.cli.summary import print_summary
    from failfirst.cli.terminal import printed
    from failfirst.cli.verdict import print_verdict

    if record.verdict:
        return printed(lambda out: print_verdict(out, record, b"", b"", whole=False))
    return printed(lambda out: print_summary(out, record, b""))
