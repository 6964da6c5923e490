"""The papers' measures. A result that failed or is pending counts as a miss, never as absent."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from failfirst.bench.scoring.patches import DECIDERS, MEASURES, deciders_of, measure_patches
from failfirst.runs.bench_record import Bench, Estimate, Result
from failfirst.runs.statistics import estimate_amount, estimate_share


@dataclass(frozen=True)
class Metric:
    name: str
    label: str
    value: Callable[[Result], float | None]
    """None leaves the result out."""
    unit: str = "%"

    def by_task(self, results: Iterable[Result]) -> dict[str, float]:
        """Repeats of one task are not independent, so the task is the unit."""
        values = defaultdict(list)
        for result in results:
            if (value := self.value(result)) is not None:
                values[result.instance_id].append(value)
        return {instance_id: fmean(each) for instance_id, each in values.items()}


def _first(result: Result) -> bool:
    return bool(result.round_0 and result.round_0.resolved)


def _final(result: Result) -> bool:
    return bool(result.fix and result.fix.resolved)


def _wrongly_proven(result: Result) -> bool | None:
    return not _final(result) if result.verdict == "proven" else None


HELPED = Metric("helped", "Feedback helped", lambda r: _final(r) and not _first(r))
HARMED = Metric("harmed", "Feedback harmed", lambda r: _first(r) and not _final(r))
WRONGLY_PROVEN = Metric("wrongly_proven", "Wrong, of those proven", _wrongly_proven)
_OF_TESTS = (
    Metric("applicability", "Tests apply", lambda r: bool(r.test and r.test.applies)),
    Metric("swt_success", "SWT success", lambda r: bool(r.test and r.test.success)),
    Metric("change_coverage", "Change coverage", lambda r: r.test.coverage if r.test else 0),
    Metric("base_to_gold", "Base-to-Gold", lambda r: bool(r.test and r.test.base_to_gold)),
)
_RESOLVED = Metric("resolved", "Resolved", _final)
_OF_REPAIRS = (
    Metric("resolved_round_0", "Resolved in Round 0", _first),
    HELPED,
    HARMED,
    Metric("proven", "Proven", lambda r: r.verdict == "proven"),
    WRONGLY_PROVEN,
)
_OF_ALL = (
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
        metrics += _OF_TESTS
    if "fixes" in bench.subjects:
        metrics.append(_RESOLVED)
    if any(result.round_0 for result in bench.results):
        metrics += _OF_REPAIRS
    return [*metrics, *_OF_ALL]


def measure(bench: Bench) -> dict[str, Estimate]:
    found = measure_patches(bench)
    for metric in metrics_of(bench):
        values: Sequence[float] = list(metric.by_task(bench.results).values())
        if values:
            found[metric.name] = (
                estimate_share(values) if metric.unit == "%" else estimate_amount(values)
            )
    return found
