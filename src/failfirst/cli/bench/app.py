"""Registers the commands of `failfirst bench`. Their work is done in `failfirst.bench`."""

import typer

from failfirst.cli.bench.compare import compare
from failfirst.cli.bench.fix import fix
from failfirst.cli.bench.patches import patches
from failfirst.cli.bench.repro import repro
from failfirst.cli.bench.score import score

_HELP = """Run and score SWE-bench and SWT-Bench tasks.

Example: failfirst bench repro instances.jsonl --no-model
"""
app = typer.Typer(no_args_is_help=True, help=_HELP)
for command in (repro, fix, patches, score, compare):
    app.command()(command)
