"""The options of `failfirst prompt run`, which runs tests against a prompt or an agent.

`choices_of` reads the shared options, and any others that the body does not mention, from
`context`. The work is done in `prompt/running/`.

A spec is a YAML file that says what an agent must do.
"""

import sys
from pathlib import Path
from typing import Annotated

import typer

from failfirst.cli.option_groups import with_options
from failfirst.cli.options import Json, Out, OutputFormat
from failfirst.cli.prompt import options
from failfirst.cli.prompt.options import option
from failfirst.errors import InputError

_COMPARE = "Compare"


@with_options(options.AgentOptions, options.UserOptions, options.CommonOptions)
def run(
    context: typer.Context,
    spec: Annotated[
        Path | None,
        typer.Argument(help="The agent's spec, if the tests need its tools.", show_default=False),
    ] = None,
    prompt: Annotated[Path | None, option("The system prompt, or a run's folder.", "PATH")] = None,
    tests: Annotated[Path | None, option("The tests' YAML, or a run's folder.", "PATH")] = None,
    tools: options.Tools = None,
    overlay: options.Overlay = None,
    only: Annotated[list[str] | None, option("Run the tests with these ids.", "GLOB")] = None,
    only_failed: Annotated[
        Path | None, option("Run only the tests that did not pass in this run.", "RUN")
    ] = None,
    junit: Annotated[Path | None, option("Also write JUnit XML here.", "FILE")] = None,
    against: Annotated[
        Path | None, option("Compare with this finished run.", "RUN", _COMPARE)
    ] = None,
    against_prompt: Annotated[
        Path | None, option("Compare with this prompt.", "PATH", _COMPARE)
    ] = None,
    against_ref: Annotated[
        str | None, option("Compare with the same files at this git commit.", "REF", _COMPARE)
    ] = None,
    against_model: Annotated[
        str | None, option("Compare with this model.", "NAME", _COMPARE)
    ] = None,
    against_base_url: Annotated[
        str | None, option("The URL for --against-model. Default: --base-url.", "URL", _COMPARE)
    ] = None,
    allow_old_failures: Annotated[
        bool,
        option("Exit with 0 if no failure is new.", None, _COMPARE, "--allow-old-failures"),
    ] = False,
    out: Out = None,
    json: Json = False,
    form: Annotated[
        OutputFormat, option("text, or markdown for a comment.", "NAME", None, "--format")
    ] = OutputFormat.TEXT,
) -> None:
    """Test a prompt: a real conversation with the model, and mocked tools.

    Example: failfirst prompt run --prompt p.md --tests t.yaml --model anthropic:NAME
    """
    from failfirst.cli.prompt.progress import PromptProgress, run_and_print
    from failfirst.prompt.inputs import checked_spec
    from failfirst.prompt.running.job import run_tests
    from failfirst.prompt.running.request import PromptRunRequest

    if form is OutputFormat.GITHUB:
        raise InputError("`prompt run` makes no annotations.", "Give --format text or markdown.")
    checked = checked_spec(spec, overlay) if spec else None
    request = PromptRunRequest(
        tests=tests,
        prompt=prompt,
        tools=tools,
        spec=checked,
        overlay=overlay,
        only=only or (),
        only_failed=only_failed,
        against_run=against,
        against_prompt=against_prompt,
        against_ref=against_ref,
        allow_old_failures=allow_old_failures,
        junit=junit,
    )
    if form is OutputFormat.MARKDOWN and not json:
        from failfirst.cli.prompt.markdown import prompt_run_markdown

        with PromptProgress() as progress:
            record = run_tests(request, options.choices_of(context, progress))
        sys.stdout.write(prompt_run_markdown(record))
        raise typer.Exit(record.exit_code or 0)
    run_and_print(context, lambda choices: run_tests(request, choices))
