"""Registers each command of the `failfirst prompt` group, in the order that --help lists them."""

import typer

from failfirst.cli.prompt.compile import compile_
from failfirst.cli.prompt.evolve import evolve
from failfirst.cli.prompt.grade import grade
from failfirst.cli.prompt.init import init
from failfirst.cli.prompt.lint import lint
from failfirst.cli.prompt.mutate import mutate
from failfirst.cli.prompt.pin import pin
from failfirst.cli.prompt.run import run
from failfirst.cli.prompt.schema import schema
from failfirst.cli.prompt.tests import make_suite

_HELP = """Lint, test and compile an agent's prompt.

Example: failfirst prompt init my-agent
"""
app = typer.Typer(no_args_is_help=True, help=_HELP)
app.command()(init)
app.command()(lint)
app.command()(grade)
app.command()(pin)
app.command("tests")(make_suite)
app.command()(run)
app.command("compile")(compile_)
app.command()(mutate)
app.command()(evolve)
app.command()(schema)
