"""`failfirst train sft`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from failfirst.cli import options
from failfirst.cli.train import options as train
from failfirst.cli.train.running import read_request, run_and_report
from failfirst.errors import InputError


def sft(
    context: typer.Context,
    runs: Annotated[list[Path], typer.Argument(help="Folders of earlier runs to learn from.")],
    role: train.Role,
    out: train.Out,
    model: train.Model = "",
    export_only: Annotated[
        bool, typer.Option("--export-only", help="Write chats.jsonl, and train nothing.")
    ] = False,
    config: train.Config = None,
    steps: train.Steps = None,
    epochs: train.Epochs = None,
    learning_rate: train.Rate = None,
    lora: train.Lora = None,
    batch: train.Batch = None,
    validation: train.Validation = None,
    context_tokens: train.ContextTokens = None,
    save_every: train.SaveEvery = None,
    seed: train.Seed = None,
    resume: train.Resume = False,
    json: options.Json = False,
) -> None:
    """Fine-tune a model to imitate earlier runs that succeeded.

    Example: failfirst train sft taught --role tester --model Qwen/Qwen3-1.7B --out sft
    """
    from failfirst.train.commands import run_sft

    if not model and not export_only:
        raise InputError("`train sft` needs a model to train.", "Name one with --model.")
    run_and_report(partial(run_sft, read_request(context), runs, export_only), json=json)
