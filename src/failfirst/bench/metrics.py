"""The figures that a benchmark reports, such as the share of bugs that were resolved.

A fix is resolved if the bug's real tests pass with it. Round 0 is the first fix, made before any
feedback from the sealed test. `scoring/tests.py` defines the measures of tests. A result that
failed or is pending counts as a miss, and stays in the denominator.

A task is one bug, and a result is one try (repeat) at it. The sealed test is the one that failfirst
wrote for the bug. A decider, in `bench patches`, is either that test alone or a whole `check`.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from failfirst.bench.scoring.patches import DECIDERS, MEASURES, deciders_of, measure_patches
from failfirst.runs.bench_record import Bench, Estimate, TaskResult
from failfirst.runs.statistics import estimate_amount, estimate_share


@dataclass(frozen=True)
class Metric:
    """One figure. `name` is its key in JSON, and `label` is what a person sees."""

    name: str
    label: str
    value: Callable[[TaskResult], float | None]
    """Returns the metric's value for one result, or None to leave that result out."""
    unit: str = "%"

    def by_task(self, results: Iterable[TaskResult]) -> dict[str, float]:
        """Return each task's mean over its repeats. Repeats are not independent, so statistics are
        computed over tasks."""
        values = defaultdict(list)
        for result in results:
            if (value := self.value(result)) is not None:
                values[result.instance_id].append(value)
        return {instance_id: fmean(each) for instance_id, each in values.items()}


def _round_0_resolved(result: TaskResult) -> bool:
    """Return True if the fix from before any feedback resolves the bug."""
    return bool(result.round_0 and result.round_0.resolved)


def _fix_resolved(result: TaskResult) -> bool:
    """Return True if the final fix resolves the bug."""
    return bool(result.fix and result.fix.resolved)


def _wrongly_proven(result: TaskResult) -> bool | None:
    """Return whether a fix that was called proven is in fact wrong. None for any other verdict."""
    return not _fix_resolved(result) if result.verdict == "proven" else None


HELPED = Metric(
    "helped", "Feedback helped", lambda r: _fix_resolved(r) and not _round_0_resolved(r)
)
HARMED = Metric(
    "harmed", "Feedback harmed", lambda r: _round_0_resolved(r) and not _fix_resolved(r)
)
WRONGLY_PROVEN = Metric("wrongly_proven", "Wrong, of those proven", _wrongly_proven)
_TEST_METRICS = (
    Metric("applicability", "Tests apply", lambda r: bool(r.test and r.test.applies)),
    Metric("swt_success", "SWT success", lambda r: bool(r.test and r.test.success)),
    Metric("change_coverage", "Change coverage", lambda r: r.test.coverage if r.test else 0),
    Metric("base_to_gold", "Base-to-Gold", lambda r: bool(r.test and r.test.base_to_gold)),
)
_RESOLVED = Metric("resolved", "Resolved", _fix_resolved)
_REPAIR_METRICS = (
    Metric("resolved_round_0", "Resolved in Round 0", _round_0_resolved),
    HELPED,
    HARMED,
    Metric("proven", "Proven", lambda r: r.verdict == "proven"),
    WRONGLY_PROVEN,
)
_GENERAL_METRICS = (
    Metric("infrastructure_failures", "Infrastructure failures", lambda r: r.status == "failed"),
    Metric("cost", "Cost of a task", lambda r: r.usage.cost if r.usage else None, "$"),
    Metric("tokens", "Tokens of a task", lambda r: r.usage.tokens if r.usage else None, "tokens"),
    Metric("seconds", "Time of a task", lambda r: r.usage.seconds if r.usage else None, "s"),
)


def metrics_of(bench: Bench) -> list[Metric]:
    """Return the metrics that apply to this run, in the order that they are shown."""
    # These are of patches and not of tasks, so `measure_patches` gives their values.
    metrics = [
        Metric(f"{decider}_{name}", f"{DECIDERS[decider]}: {label.lower()}", lambda _: None)
        for decider in deciders_of(bench)
        for name, label in MEASURES.items()
    ]
    if "tests" in bench.subjects:
        metrics += _TEST_METRICS
    if "fixes" in bench.subjects:
        metrics.append(_RESOLVED)
    if any(result.round_0 for result in bench.results):
        metrics += _REPAIR_METRICS
    return [*metrics, *_GENERAL_METRICS]


def measure(bench: Bench) -> dict[str, Estimate]:
    """Return each metric that has a value in this run, by name, with its confidence interval."""
    found = measure_patches(bench)
    for metric in metrics_of(bench):
        values: Sequence[float] = list(metric.by_task(bench.results).values())
        if values:
            found[metric.name] = (
                estimate_share(values) if metric.unit == "%" else estimate_amount(values)
            )
    return found
