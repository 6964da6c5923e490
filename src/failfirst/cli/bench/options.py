"""Options that the `bench` commands share.

Each option is an annotated type, which a command uses for a parameter. The classes at the end are
groups of options, for `with_options`. A task, or instance, is one bug of the benchmark.
"""

from enum import StrEnum
from typing import Annotated

from typer import Argument

from failfirst.cli.option_groups import ModelAndBudgetOptions, WritingOptions
from failfirst.cli.options import MODEL, flag, in_panel


class ExecutorValue(StrEnum):
    """The values of --executor."""

    LOCAL = "local"
    RAY = "ray"


class PatchKindValue(StrEnum):
    """The values of --as."""

    TESTS = "tests"
    FIXES = "fixes"


class Ablation(StrEnum):
    """The values of --without."""

    DIVIDE = "divide"
    PROTOCOL = "protocol"
    ISOLATE = "isolate"


Instances = Annotated[
    str,
    Argument(
        help="The tasks: a .json, .jsonl or .parquet file, or a Hugging Face dataset.",
        show_default=False,
    ),
]
_TASKS, _WORKERS = "Tasks", "Workers"
Instance = Annotated[
    list[str] | None,
    in_panel(_TASKS, "Do only the tasks with this id. * matches anything. May be repeated.", "ID"),
]
Split = Annotated[
    str, in_panel(_TASKS, "The split of a Hugging Face dataset. Default: test.", "NAME")
]
Repeats = Annotated[
    int, in_panel(_TASKS, "How often to do each task. Default: 1.", "N", min=1, max=100)
]
ExecutorChoice = Annotated[
    ExecutorValue,
    in_panel(_WORKERS, "Where tasks run: local (the default), or ray for a cluster.", "NAME"),
]
Workers = Annotated[
    int | None,
    in_panel(_WORKERS, "How many tasks run at once. Default: one for each processor.", "N", min=1),
]
Retries = Annotated[
    int,
    in_panel(
        _WORKERS, "How often to retry a task whose set-up or worker failed. Default: 2.", "N", min=0
    ),
]
Resume = Annotated[
    bool,
    flag(
        _WORKERS,
        "--resume",
        "Continue an earlier run of this same command, with its unfinished and failed tasks.",
    ),
]
Without = Annotated[
    list[Ablation] | None,
    in_panel(
        MODEL,
        "Turn off part of the method, to measure its effect: divide (two phases), protocol (a "
        "structured diagnosis) or isolate (separate tools for each phase).",
        "PART",
    ),
]
MaxCost = Annotated[
    float | None,
    in_panel(MODEL, "The most to spend on all tasks together. Default: no limit.", "USD"),
]
MaxTaskCost = Annotated[
    float | None, in_panel(MODEL, "The most to spend on one test or one fix. Default: 5.", "USD")
]


class WorkerOptions:
    """Where a benchmark's tasks run, and what happens to those that fail."""

    executor: ExecutorChoice = ExecutorValue.LOCAL
    workers: Workers = None
    retries: Retries = 2
    resume: Resume = False


class BenchModelOptions(WritingOptions, ModelAndBudgetOptions):
    """The usual options of a model, except that --max-cost is for the whole benchmark."""

    max_cost: MaxCost = None
    max_task_cost: MaxTaskCost = None
    without: Without = None
