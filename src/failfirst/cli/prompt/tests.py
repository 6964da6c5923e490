"""The options of `failfirst prompt tests`, which builds a suite of tests from an agent's spec.

`run_and_print` reads the shared options, and any others that the body does not mention, from
`context`. The work is done in `prompt/authoring/`.

A spec is a YAML file that says what an agent must do. The suite is sealed: stored with a hash, so
that edits are noticed.
"""

from pathlib import Path
from typing import Annotated

import typer

from failfirst.cli.option_groups import with_options
from failfirst.cli.options import Json, Out
from failfirst.cli.prompt import options
from failfirst.cli.prompt.options import option

_WRITER = "Test writer"


@with_options(options.CommonOptions)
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
