"""`failfirst train tasks`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from failfirst.cli import options
from failfirst.cli.bench import options as bench
from failfirst.cli.train.running import run_and_report


def tasks(
    context: typer.Context,
    instances: Annotated[
        str | None,
        typer.Argument(
            help="A benchmark's tasks: only split these, and plant no bugs.", show_default=False
        ),
    ] = None,
    count: Annotated[int, typer.Option(help="How many bugs to plant.", metavar="N", min=1)] = 100,
    per_function: Annotated[
        int, typer.Option(help="The most bugs in one function.", metavar="N", min=1)
    ] = 1,
    held_out: Annotated[
        float, typer.Option(help="Keep this share for test.jsonl.", metavar="SHARE", min=0, max=0.9)
    ] = 0.2,
    seed: Annotated[int, typer.Option(metavar="N", help="Decides the bugs and the split.")] = 0,
    split: bench.Split = "test",
    repo: options.Repo = Path(),
    python: options.Python = None,
    runner: options.RunnerChoice = None,
    test_command: options.TestCommand = None,
    env: options.Env = None,
    build: options.Build = None,
    source_paths: options.SourcePaths = None,
    test_paths: options.TestPaths = None,
    sandbox: options.SandboxChoice = None,
    image: options.Image = None,
    timeout: options.Timeout = None,
    max_memory: options.MaxMemory = None,
    out: options.Out = None,
    json: options.Json = False,
) -> None:
    """Make tasks by planting bugs that a project's tests catch.

    Example: failfirst train tasks --repo ../project --count 200 --out tasks
    """
    from failfirst.bench.instances import read_instances
    from failfirst.train.tasks.job import TaskOptions, plant_tasks, split_tasks

    chosen = TaskOptions(count, per_function, held_out, seed)
    if instances is None:
        job = partial(plant_tasks, repo, options.given_settings(context), chosen, out)
    else:
        job = partial(split_tasks, read_instances(instances, split), chosen, out)
    run_and_report(job, json=json)
