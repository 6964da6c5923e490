"""The options of `failfirst prompt compile`, which has a model revise a prompt until tests pass.

`run_and_print` reads the shared options, and any others that the body does not mention, from
`context`. The work is done in `prompt/compiling/`.

A spec is a YAML file that says what an agent must do. Sealed tests are stored with a hash, so that
edits are noticed. The model sees the visible tests, and never the hidden ones.
"""

from pathlib import Path
from typing import Annotated

import typer

from failfirst.cli.option_groups import with_options
from failfirst.cli.options import Json, Out
from failfirst.cli.prompt import options
from failfirst.cli.prompt.options import option


@with_options(
    options.AgentOptions, options.UserOptions, options.AuthorOptions, options.CommonOptions
)
def compile_(
    context: typer.Context,
    spec: Annotated[
        Path | None,
        typer.Argument(help="The agent's spec. Without one, give --tests.", show_default=False),
    ] = None,
    prompt: Annotated[
        Path | None, option("The prompt to start from. Default: an empty one.", "PATH")
    ] = None,
    tests: options.SealedTests = None,
    tools: options.Tools = None,
    overlay: options.Overlay = None,
    allow_dropping: options.AllowDropping = False,
    rounds: options.Rounds = None,
    inner_rounds: options.InnerRounds = None,
    max_size: options.MaxSize = None,
    out: Out = None,
    json: Json = False,
) -> None:
    """Rewrite a prompt and its tools' descriptions until the visible tests pass.

    Example: failfirst prompt compile spec.yaml --prompt seed.md --tests suite --model openai:NAME
    """
    from failfirst.cli.prompt.progress import run_and_print
    from failfirst.prompt.compiling.job import CompileRequest, run_compile
    from failfirst.prompt.inputs import checked_spec

    checked = checked_spec(spec, overlay) if spec else None
    request = CompileRequest(
        checked, tests, prompt, tools, rounds, inner_rounds, max_size, allow_dropping
    )
    run_and_print(context, lambda choices: run_compile(request, choices))
