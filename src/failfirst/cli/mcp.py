"""`failfirst mcp`, which starts the server in `failfirst.mcp` for a coding agent to call.

MCP is the Model Context Protocol, by which such an agent calls tools. The command's docstring is
the text of --help. Options that its body does not mention, and those that `with_options` adds, are
read from `context`.
"""

import importlib.util
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from failfirst.cli import options
from failfirst.cli.option_groups import ProjectOptions, SandboxOptions, VerdictOptions, with_options
from failfirst.errors import InputError, SetupError

if TYPE_CHECKING:
    from failfirst.runs.record import RunRecord


@with_options(VerdictOptions, ProjectOptions, SandboxOptions)
def mcp(
    context: typer.Context,
    patience: Annotated[
        float,
        typer.Option(
            help="If a call takes longer than this, tell the agent to ask for its result later.",
            metavar="SECONDS",
        ),
    ] = 45,
    rounds: options.Rounds = None,
    compare_time: options.CompareTime = None,
    repo: options.Repo = Path(),
    junit_report: options.JunitReport = None,
) -> None:
    """Serve repro, fix, check and review to a coding agent, over MCP. Needs no model or key.

    Example: failfirst mcp --repo ../project
    """
    if not patience > 0:
        raise InputError(f"Bad value {patience:g} for --patience.", "Give a time above 0.")
    if importlib.util.find_spec("mcp") is None:
        raise SetupError(
            "`failfirst mcp` needs the `mcp` package, which is not installed.",
            "Install it: pip install 'failfirst[mcp]'",
        )
    from failfirst.mcp.run_tools import ServerOptions
    from failfirst.mcp.server import serve

    served = ServerOptions(repo.expanduser(), options.given_settings(context), _summary)
    if sys.stdin.isatty():
        print("Waiting for an MCP client, which should start this command.", file=sys.stderr)
    serve(served, patience)


def _summary(record: "RunRecord") -> str:
    """Return a run's screen as text for the agent. It leaves the patches out, to hide the test."""
    from failfirst.cli.summary import print_summary
    from failfirst.cli.terminal import printed
    from failfirst.cli.verdict import print_verdict
    from failfirst.runs.record import VerdictRecord

    if isinstance(record, VerdictRecord) and record.verdict:
        return printed(lambda out: print_verdict(out, record, b"", b"", whole=False))
    return printed(lambda out: print_summary(out, record, b""))
