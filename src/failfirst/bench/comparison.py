"""Two runs on the same tasks, compared task by task."""

from pathlib import Path

from pydantic import BaseModel

from failfirst.bench.metrics import Metric, metrics_of
from failfirst.bench.summary import up_to_date
from failfirst.errors import InputError
from failfirst.runs.bench_record import Bench, Estimate
from failfirst.runs.folder import read_run
from failfirst.runs.record import BenchRecord
from failfirst.runs.statistics import estimate_amount, estimate_share_difference, sign_test


class Difference(BaseModel, frozen=True):
    label: str
    unit: str
    first: float
    second: float
    change: Estimate
    """The second less the first."""
    higher: list[str]
    """The tasks on which the second is."""
    lower: list[str]
    p: float
    """Of the exact two-sided sign test, which with one repeat is McNemar's."""


class Comparison(BaseModel, frozen=True):
    first: str
    second: str
    tasks: int
    unpaired: list[str]
    """In one run only, and left out."""
    metrics: dict[str, Difference]


def compare(first: Path, second: Path) -> Comparison:
    one, other = _finished(first), _finished(second)
    shared = one.repeats.keys() & other.repeats.keys()
    if not shared:
        raise InputError("The two runs have no task in common.", "Run both on the same instances.")
    pairs = {m.name: _difference(m, one, other) for m in metrics_of(one) if m in metrics_of(other)}
    return Comparison(
        first=str(first),
        second=str(second),
        tasks=len(shared),
        unpaired=sorted(one.repeats.keys() ^ other.repeats.keys()),
        metrics={name: difference for name, difference in pairs.items() if difference},
    )


def _finished(folder: Path) -> Bench:
    record = read_run(folder)
    bench = up_to_date(record).bench if isinstance(record, BenchRecord) else None
    if bench is None:
        raise InputError(f"{folder} is not a benchmark's run.", "Give the --out of `bench`.")
    if any(result.status == "pending" for result in bench.results):
        raise InputError(f"{folder} has tasks still to do.", "Finish it first, with --resume.")
    return bench


def _difference(metric: Metric, one: Bench, other: Bench) -> Difference | None:
    before, after = metric.by_task(one.results), metric.by_task(other.results)
    changes = {task: after[task] - before[task] for task in before if task in after}
    if not changes:
        return None
    higher = [task for task, change in changes.items() if change > 0]
    lower = [task for task, change in changes.items() if change < 0]
    interval = estimate_share_difference if metric.unit == "%" else estimate_amount
    return Difference(
        label=metric.label,
        unit=metric.unit,
        first=sum(before[task] for task in changes) / len(changes),
        second=sum(after[task] for task in changes) / len(changes),
        change=interval(list(changes.values())),
        higher=higher,
        lower=lower,
        p=sign_test(len(higher), len(lower)),
    )
