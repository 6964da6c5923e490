"""Adding groups of options to a command."""

from typing import Annotated

import typer

from failfirst.cli.option_groups import SandboxOptions, with_options
from failfirst.cli.options import given_settings


def test_a_command_gets_its_own_arguments_and_reads_its_groups_from_the_context():
    app, calls = typer.Typer(), []

    @app.command()
    @with_options(SandboxOptions)
    def command(context: typer.Context, name: str, timeout: Annotated[int, typer.Option()] = 7):
        calls.append((name, timeout, given_settings(context)))

    app(["first", "--max-memory", "64", "--allow-network"], standalone_mode=False)
    assert calls == [("first", 7, {"timeout": 7, "max_memory": 64, "allow_network": True})]
