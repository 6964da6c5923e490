"""The options of `failfirst prompt mutate`, which plants faults in a prompt to test its tests.

`run_and_print` reads the shared options, and any others that the body does not mention, from
`context`. The work is done in `prompt/mutating/`.

A spec is a YAML file that says what an agent must do. A fault that no test catches shows a gap in
the tests.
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
def mutate(
    context: typer.Context,
    spec: options.Spec,
    prompt: options.Prompt,
    tests: options.SealedTests = None,
    mutations: Annotated[
        Path | None, option("The faults. Default: mutations.yaml beside the spec.", "FILE")
    ] = None,
    only: Annotated[list[str] | None, option("Plant only these faults.", "ID")] = None,
    tools: options.Tools = None,
    overlay: options.Overlay = None,
    out: Out = None,
    json: Json = False,
) -> None:
    """Plant faults in a prompt, and find those that the visible tests miss.

    Example: failfirst prompt mutate spec.yaml --prompt compiled --tests suite --model openai:NAME
    """
    from failfirst.cli.prompt.progress import run_and_print
    from failfirst.prompt.inputs import checked_spec
    from failfirst.prompt.mutating.job import run_mutate
    from failfirst.prompt.mutating.pack import load_pack
    from failfirst.prompt.running.versions import read_version
    from failfirst.prompt.suite.reading import suite_of_run

    checked, version = checked_spec(spec, overlay), read_version(prompt, tools)
    tests = tests or suite_of_run(prompt)
    pack = load_pack(mutations or spec.with_name("mutations.yaml"))
    run_and_print(
        context, lambda choices: run_mutate(checked, tests, version, pack, only or (), choices)
    )
