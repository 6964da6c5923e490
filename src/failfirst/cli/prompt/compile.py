"""The options of `failfirst prompt compile`, which has a model revise a prompt until tests pass.

Options that the body does not mention are read from `context` by `run_and_print`. The work is done
in `prompt/compiling/`.
"""

from pathlib import Path
from typing import Annotated

import typer

from failfirst.cli.options import Json, Out
from failfirst.cli.prompt import options
from failfirst.cli.prompt.options import option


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
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    agent: options.Agent = None,
    concurrency: options.Concurrency = None,
    rate: options.Rate = None,
    reruns: options.Reruns = None,
    temperature: options.Temperature = None,
    max_reply_tokens: options.MaxReplyTokens = None,
    user_model: options.UserModel = None,
    user_base_url: options.UserBaseUrl = None,
    allow_python: options.AllowPython = False,
    author_model: options.AuthorModel = None,
    author_base_url: options.AuthorBaseUrl = None,
    allow_dropping: options.AllowDropping = False,
    rounds: options.Rounds = None,
    inner_rounds: options.InnerRounds = None,
    max_size: options.MaxSize = None,
    max_steps: options.MaxSteps = None,
    max_tokens: options.MaxTokens = None,
    max_cost: options.MaxCost = None,
    max_time: options.MaxTime = None,
    sandbox: options.Sandbox = None,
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
