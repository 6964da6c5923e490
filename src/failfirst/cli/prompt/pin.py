"""The options of `failfirst prompt pin`, which turns a recorded conversation into a test.

`run_and_print` reads the shared options, and any others that the body does not mention, from
`context`. The work is done in `prompt/pinning/`.

A spec is a YAML file that says what an agent must do. Its rules are conditions that every
conversation must meet. Sealed tests are stored with a hash, so that edits are noticed.
"""

from pathlib import Path
from typing import Annotated

import typer

from failfirst.cli.option_groups import with_options
from failfirst.cli.options import Json, Out
from failfirst.cli.prompt import options
from failfirst.cli.prompt.options import option


@with_options(options.AgentOptions, options.CommonOptions)
def pin(
    context: typer.Context,
    logs: Annotated[
        list[Path], typer.Argument(help="JSON or JSON Lines files, folders of them, or -.")
    ],
    spec: Annotated[Path, option("The spec that has the rules.", "FILE")],
    conversation: Annotated[
        list[str] | None, option("A conversation that breaks a rule. May be repeated.", "ID")
    ] = None,
    rule: Annotated[str | None, option("The rule to pin. Default: the first broken.", "ID")] = None,
    guard: Annotated[
        list[str] | None,
        option("A good conversation, to make a test that must keep passing.", "ID"),
    ] = None,
    tests: Annotated[Path | None, option("A sealed suite to add to.", "PATH")] = None,
    tools: Annotated[Path | None, option("The agent's tools, with their schemas.", "FILE")] = None,
    prompt: Annotated[Path | None, option("The system prompt. Default: the log's.", "PATH")] = None,
    out: Out = None,
    json: Json = False,
) -> None:
    """Turn a recorded conversation that breaks a rule into a sealed failing test.

    Example: failfirst prompt pin logs.jsonl --spec spec.yaml --conversation chat-17 --out suite
    """
    from failfirst.cli.prompt.progress import run_and_print
    from failfirst.prompt.inputs import checked_rules
    from failfirst.prompt.pinning.job import PinRequest, run_pin

    request = PinRequest(
        logs, checked_rules(spec), conversation or (), guard or (), rule, tests, prompt, tools
    )
    run_and_print(context, lambda choices: run_pin(request, choices))
