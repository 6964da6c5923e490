"""The options of `failfirst prompt tests`, which builds a suite of tests from an agent's spec.

Options that the body does not mention are read from `context` by `run_and_print`. The work is done
in `prompt/authoring/`.
"""

from pathlib import Path
from typing import Annotated

import typer

from failfirst.cli.options import Json, Out
from failfirst.cli.prompt import options
from failfirst.cli.prompt.options import option

_WRITER = "Test writer"


def make_suite(
    context: typer.Context,
    spec: options.Spec,
    overlay: options.Overlay = None,
    tests: Annotated[
        list[Path] | None, option("Your own tests, to check and add to the suite.", "PATH")
    ] = None,
    model: Annotated[
        str | None, option("A model that writes more tests. Default: none.", "NAME", _WRITER)
    ] = None,
    base_url: Annotated[
        str | None, option("An OpenAI-compatible endpoint.", "URL", _WRITER)
    ] = None,
    no_model: Annotated[
        bool, option("Ignore FAILFIRST_MODEL.", None, _WRITER, "--no-model")
    ] = False,
    max_steps: options.MaxSteps = None,
    max_tokens: options.MaxTokens = None,
    max_cost: options.MaxCost = None,
    max_time: options.MaxTime = None,
    sandbox: options.Sandbox = None,
    out: Out = None,
    json: Json = False,
) -> None:
    """Make a spec's tests, reject the wrong ones, report coverage, and seal the suite.

    Example: failfirst prompt tests spec.yaml --out suite
    """
    from failfirst.cli.prompt.progress import run_and_print
    from failfirst.prompt.authoring.job import make_tests
    from failfirst.prompt.inputs import checked_spec

    checked = checked_spec(spec, overlay)
    run_and_print(context, lambda choices: make_tests(checked, tests or (), choices))
