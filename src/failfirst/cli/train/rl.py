"""`failfirst train rl`."""

from functools import partial

import typer

from failfirst.cli import options
from failfirst.cli.bench import options as bench
from failfirst.cli.train import options as train
from failfirst.cli.train.running import read_request, read_tasks, run_and_report


def rl(
    context: typer.Context,
    tasks: train.Tasks,
    role: train.Role,
    model: train.Model,
    out: train.Out,
    config: train.Config = None,
    steps: train.Steps = None,
    epochs: train.Epochs = None,
    learning_rate: train.Rate = None,
    lora: train.Lora = None,
    tasks_per_step: train.TasksPerStep = None,
    samples: train.Samples = None,
    temperature: train.Temperature = None,
    reply_tokens: train.ReplyTokens = None,
    context_tokens: train.ContextTokens = None,
    save_every: train.SaveEvery = None,
    seed: train.Seed = None,
    instance: bench.Instance = None,
    split: train.TrainingSplit = "train",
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
    """Improve a model by rewarding its better attempts at each task (GRPO).

    Example: failfirst train rl tasks/train.jsonl --role tester --model sft/model --out rl
    """
    from failfirst.train.commands import run_rl

    run_and_report(partial(run_rl, read_request(context), *read_tasks(context)), json=json)
