"""The options of `failfirst prompt evolve`, which updates a prompt after its spec has changed.

`run_and_print` reads the shared options, and any others that the body does not mention, from
`context`. The work is done in `prompt/evolving/`.

A spec is a YAML file that says what an agent must do. To compile a prompt is to have a model revise
it until its tests pass. Sealed tests are stored with a hash, so that edits are noticed.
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
def evolve(
    context: typer.Context,
    spec: Annotated[Path, typer.Argument(help="The new spec.")],
    old_spec: Annotated[Path, option("The spec that the prompt was written for.", "FILE")],
    prompt: Annotated[Path, option("The old prompt: a file, or a run's folder.", "PATH")],
    tests: Annotated[
        Path | None, option("The new spec's sealed tests. Default: derived from it.", "PATH")
    ] = None,
    old_tests: Annotated[
        Path | None, option("The old spec's tests. Default: those in the --prompt folder.", "PATH")
    ] = None,
    tools: options.Tools = None,
    overlay: options.Overlay = None,
    old_overlay: Annotated[Path | None, option("Like --overlay, for the old spec.", "FILE")] = None,
    allow_dropping: options.AllowDropping = False,
    rounds: options.Rounds = None,
    inner_rounds: options.InnerRounds = None,
    max_size: options.MaxSize = None,
    out: Out = None,
    json: Json = False,
) -> None:
    """Compile an old prompt for a new spec, and check it on old tests that it never saw.

    Example: failfirst prompt evolve v2.yaml --old-spec v1.yaml --prompt v1 --model openai:NAME
    """
    from failfirst.cli.prompt.progress import run_and_print
    from failfirst.prompt.compiling.job import CompileRequest
    from failfirst.prompt.evolving.job import run_evolve
    from failfirst.prompt.inputs import checked_spec

    checked = checked_spec(spec, overlay)
    request = CompileRequest(
        checked, tests, prompt, tools, rounds, inner_rounds, max_size, allow_dropping
    )
    old = checked_spec(old_spec, old_overlay)
    run_and_print(context, lambda choices: run_evolve(request, old, old_tests, choices))
