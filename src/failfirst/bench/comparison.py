"""Comparing two benchmark runs on the tasks that they share, for `failfirst bench compare`.

A task is one bug, and may be tried several times (its repeats). A metric is a figure such as the
share of bugs that were fixed, or the cost of a task.
"""

from pathlib import Path

from pydantic import BaseModel

from failfirst.bench.metrics import Metric, metrics_of
from failfirst.bench.summary import up_to_date
from failfirst.errors import InputError
from failfirst.runs.bench_record import Bench, Estimate
from failfirst.runs.folder import read_run
from failfirst.runs.record import BenchRecord
from failfirst.runs.statistics import estimate_amount, estimate_share_difference, sign_test


class MetricDifference(BaseModel, frozen=True):
    """How one metric differs. `first` and `second` are its means in the two runs."""

    label: str
    unit: str
    first: float
    second: float
    change: Estimate
    """The second mean minus the first, with a confidence interval."""
    higher: list[str]
    """The ids of the tasks on which the second run's value is higher."""
    lower: list[str]
    p: float
    """The p-value of the exact two-sided sign test. With one repeat, that is McNemar's test."""


class RunComparison(BaseModel, frozen=True):
    """Each metric's difference between the runs in the folders `first` and `second`. `tasks` counts
    the tasks that they share."""

    first: str
    second: str
    tasks: int
    unpaired: list[str]
    """The ids of the tasks that only one run has. They are left out."""
    metrics: dict[str, MetricDifference]


def compare(first: Path, second: Path) -> RunComparison:
    """Compare the runs in two folders. Raises InputError if one is unfinished, or they share no
    task."""
    one, other = _read_finished_run(first), _read_finished_run(second)
    shared = one.repeats.keys() & other.repeats.keys()
    if not shared:
        raise InputError("The two runs have no task in common.", "Run both on the same instances.")
    pairs = {m.name: _difference(m, one, other) for m in metrics_of(one) if m in metrics_of(other)}
    return RunComparison(
        first=str(first),
        second=str(second),
        tasks=len(shared),
        unpaired=sorted(one.repeats.keys() ^ other.repeats.keys()),
        metrics={name: difference for name, difference in pairs.items() if difference},
    )


def _read_finished_run(folder: Path) -> Bench:
    """Return the benchmark in a folder. Raises InputError if there is none, or it is unfinished."""
    record = read_run(folder)
    bench = up_to_date(record).bench if isinstance(record, BenchRecord) else None
    if bench is None:
        raise InputError(f"{folder} is not a benchmark's run.", "Give the --out of `bench`.")
    if any(result.status == "pending" for result in bench.results):
        raise InputError(f"{folder} has tasks still to do.", "Finish it first, with --resume.")
    return bench


def _difference(metric: Metric, one: Bench, other: Bench) -> MetricDifference | None:
    """Return the change in a metric. None if no task has a value for it in both runs."""
    before, after = metric.by_task(one.results), metric.by_task(other.results)
    changes = {task: after[task] - before[task] for task in before if task in after}
    if not changes:
        return None
    higher = [task for task, change in changes.items() if change > 0]
    lower = [task for task, change in changes.items() if change < 0]
    interval = estimate_share_difference if metric.unit == "%" else estimate_amount
    return MetricDifference(
        label=metric.label,
        unit=metric.unit,
        first=sum(before[task] for task in changes) / len(changes),
        second=sum(after[task] for task in changes) / len(changes),
        change=interval(list(changes.values())),
        higher=higher,
        lower=lower,
        p=sign_test(len(higher), len(lower)),
    )
