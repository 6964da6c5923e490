"""Turns the options of a `bench` command into a plan, runs it, and prints the results.

A plan lists the tasks (instances, each one bug) and the settings. In this file, `typed` holds all
of the command's options by name, and `given` only the settings that the user passed explicitly.
"""

import math
from typing import TYPE_CHECKING, Any, Literal

import typer

from failfirst.cli.options import given_settings
from failfirst.errors import InputError

if TYPE_CHECKING:
    from failfirst.bench.plan import Plan


def run_agents(command: Literal["repro", "fix"], context: typer.Context) -> None:
    """Run `bench repro` or `bench fix`, in which a model works on each task."""
    from failfirst.bench.instances import chosen, read_instances
    from failfirst.bench.plan import plan_agents

    typed, given = context.params, task_settings(context)
    instances = chosen(read_instances(typed["instances"], typed["split"]), typed["instance"] or ())
    run_plan(plan_agents(command, typed["instances"], instances, given, typed["repeats"]), typed)


def task_settings(context: typer.Context) -> dict[str, Any]:
    """Return the settings that were typed, as they apply to one task."""
    typed, given = context.params, given_settings(context)
    for name in ("max_cost", "max_task_cost"):
        if typed[name] is not None and not 0 < typed[name] < math.inf:
            flag = name.replace("_", "-")
            raise InputError(f"--{flag} is {typed[name]:g}.", "Give a number of dollars above 0.")
    given["max_cost"] = typed["max_task_cost"]  # in `Settings`, max_cost is for one task
    return given


def run_plan(plan: "Plan", typed: dict[str, Any]) -> None:
    """Run a benchmark, print its results, and exit. `typed` holds the command's options by name."""
    from pathlib import Path

    from failfirst.bench.job import RunOptions, run_bench
    from failfirst.cli.bench.progress import BenchProgress
    from failfirst.cli.show import print_run

    options = RunOptions(
        out=typed["out"] and Path(typed["out"]),
        resume=typed["resume"],
        executor=typed["executor"],
        workers=typed["workers"],
        retries=typed["retries"],
        max_cost=typed.get("max_cost"),
    )
    record = run_bench(plan, options, BenchProgress())
    print_run(record, json=typed["json"], whole=False)
    raise typer.Exit(record.exit_code or 0)
