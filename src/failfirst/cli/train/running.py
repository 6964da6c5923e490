"""Turns a `train` command's options into a job's arguments, and runs the job."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from failfirst.cli.options import given_settings

if TYPE_CHECKING:
    from failfirst.bench.instances import Instance
    from failfirst.runs.events import Emit
    from failfirst.runs.record import RunRecord
    from failfirst.train.request import TrainRequest
    from failfirst.train.rollouts.task import RolloutOptions


def read_request(context: typer.Context) -> "TrainRequest":
    from failfirst.train.recipe import Recipe
    from failfirst.train.request import TrainRequest

    flags = context.params
    recipe = Recipe.load(flags["config"] and Path(flags["config"]), flags)
    out = Path(flags["out"]).expanduser().resolve()
    return TrainRequest(flags["role"], flags["model"], recipe, out, flags["resume"])


def read_tasks(context: typer.Context) -> tuple[list["Instance"], "RolloutOptions"]:
    """Return the tasks of `train rl` or `train eval`, and how to run them."""
    from failfirst.bench.instances import chosen, read_instances
    from failfirst.bench.labelled_patches import LabelledPatches, read_labelled_patches
    from failfirst.settings import load_settings
    from failfirst.train.earlier_runs import find_runs
    from failfirst.train.rollouts.task import RolloutOptions

    flags, given = context.params, given_settings(context)
    instances = chosen(read_instances(flags["tasks"], flags["split"]), flags["instance"] or ())
    runs = list(find_runs([Path(folder) for folder in flags["runs"] or ()]))
    patches = LabelledPatches()
    if flags["patches"]:
        ids = {each.id for each in instances}
        patches = read_labelled_patches(flags["patches"], ids, as_submitted=True)
    settings = load_settings(Path(), given, pyproject=b"")[0]
    return instances, RolloutOptions(given, settings, runs, patches, flags["no_fallback"])


def run_and_report(job: Callable[["Emit"], "RunRecord"], *, json: bool) -> None:
    """Run a job with progress bars, print its result, and exit with its code."""
    from failfirst.cli.show import print_run
    from failfirst.cli.train.progress import Bars

    with Bars() as bars:
        record = job(bars)
    if not int(os.environ.get("RANK", 0)):  # under Accelerate, only the first process prints
        print_run(record, json=json, whole=False)
    raise typer.Exit(record.exit_code or 0)
