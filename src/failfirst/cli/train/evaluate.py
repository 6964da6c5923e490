"""`failfirst train eval`."""

from functools import partial
from typing import Annotated

import typer

from failfirst.cli import options
from failfirst.cli.bench import options as bench
from failfirst.cli.train import options as train
from failfirst.cli.train.running import read_request, read_tasks, run_and_report


def evaluate(
    context: typer.Context,
    tasks: train.Tasks,
    role: train.Role,
    model: Annotated[
        str, typer.Option(help="A checkpoint, a Hub name, or a served model.", metavar="NAME")
    ],
    out: train.Out,
    base_url: options.BaseUrl = None,
    max_cost: bench.MaxTaskCost = None,
    config: train.Config = None,
    temperature: train.Temperature = None,
    reply_tokens: train.ReplyTokens = None,
    context_tokens: train.ContextTokens = None,
    seed: train.Seed = None,
    instance: bench.Instance = None,
    split: bench.Split = "test",
    runs: train.Runs = None,
    no_fallback: train.NoFallback = False,
    patches: train.Patches = None,
    compact: options.Compact = False,
    rounds: options.Rounds = None,
    max_steps: options.MaxSteps = None,
    max_tokens: options.MaxTokens = None,
    regression_time: options.RegressionTime = None,
    env: options.Env = None,
    sandbox: options.SandboxChoice = None,
    timeout: options.Timeout = None,
    max_memory: options.MaxMemory = None,
    resume: train.Resume = False,
    json: options.Json = False,
) -> None:
    """Score a model on tasks. `train sft` can learn from its successes.

    Example: failfirst train eval tasks/test.jsonl --role tester --model rl/model --out scores
    """
    from failfirst.train.commands import run_eval

    run_and_report(partial(run_eval, read_request(context), *read_tasks(context)), json=json)
