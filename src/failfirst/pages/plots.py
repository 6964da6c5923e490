"""Works out where to draw the points of a benchmark's plots and of a training run's curves.

In a training run, a rollout is one try by the model at one task. It is valid if it gave a usable
test or patch, and right if that also agrees with the real fix or the real tests.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from failfirst.bench.comparison import MetricDifference, RunComparison
from failfirst.bench.metrics import metrics_of
from failfirst.runs.bench_record import Bench, Estimate
from failfirst.runs.train_record import Step

_MAX_POINTS = 500


@dataclass(frozen=True)
class Axis:
    """The range of values that a plot covers."""

    low: float
    high: float

    def at(self, value: float) -> float:
        """Return a value's place, from 0 at the low end to 1 at the high end."""
        return (value - self.low) / (self.high - self.low)


@dataclass(frozen=True)
class Measure:
    """One score of a benchmark, with its 95% interval."""

    name: str
    label: str
    unit: str
    estimate: Estimate


@dataclass(frozen=True)
class ChangePlot:
    """The changes between two benchmarks that have one unit, on an axis with 0 in its middle."""

    unit: str
    axis: Axis
    differences: list[MetricDifference]


@dataclass(frozen=True)
class Curve:
    """One value of a training run, such as its loss, step by step."""

    label: str
    is_share: bool
    axis: Axis
    steps: tuple[int, int]
    """The numbers of the first and the last step."""
    last: float
    """The value at the last step."""
    points: list[tuple[float, float]]
    """The x and y of each point, from 0 to 1 and measured from the bottom left."""


def measures(bench: Bench) -> list[Measure]:
    """Return the scores that a benchmark has, in the order in which they are shown."""
    known = (each for each in metrics_of(bench) if each.name in bench.metrics)
    return [Measure(each.name, each.label, each.unit, bench.metrics[each.name]) for each in known]


def change_plots(comparison: RunComparison) -> list[ChangePlot]:
    """Return one plot for each unit: shares, cost, tokens and time."""
    by_unit: dict[str, list[MetricDifference]] = {}
    for difference in comparison.metrics.values():
        by_unit.setdefault(difference.unit, []).append(difference)
    return [ChangePlot(unit, _axis_around_zero(found), found) for unit, found in by_unit.items()]


def curves(steps: Sequence[Step]) -> list[Curve]:
    """Return the curves of a training run: its rewards if it has any, and otherwise its loss."""
    labels = {"loss": "Loss"}
    if any(step.reward is not None for step in steps):
        labels = {"reward": "Mean reward", "valid": "Share valid", "right": "Share right"}
    found = []
    for name, label in labels.items():
        values = []
        for step in steps:
            value = getattr(step, name)
            # A step whose rollouts were all aborted has no value, and a loss may become infinite.
            if value is not None and math.isfinite(value):
                values.append((step.number, value))
        if values:
            found.append(_curve(label, values, is_share=name in ("valid", "right")))
    return found


def _curve(label: str, values: Sequence[tuple[int, float]], *, is_share: bool) -> Curve:
    """Make a curve from pairs of a step's number and its value. Long runs are averaged down."""
    steps_per_point = math.ceil(len(values) / _MAX_POINTS)
    means = []
    for start in range(0, len(values), steps_per_point):
        group = values[start : start + steps_per_point]
        means.append((fmean(step for step, _ in group), fmean(value for _, value in group)))
    x_axis = _axis_spanning(step for step, _ in values)
    y_axis = Axis(0, 1) if is_share else _axis_spanning([0, *(value for _, value in means)])
    points = [(x_axis.at(step), y_axis.at(value)) for step, value in means]
    (first_step, _), (last_step, last_value) = values[0], values[-1]
    return Curve(label, is_share, y_axis, (first_step, last_step), last_value, points)


def _axis_spanning(values: Iterable[float]) -> Axis:
    """Return the shortest axis that holds the values. It is never of length 0."""
    ordered = sorted(values)
    return Axis(ordered[0], ordered[-1] if ordered[-1] > ordered[0] else ordered[0] + 1)


def _axis_around_zero(differences: Sequence[MetricDifference]) -> Axis:
    """Return an axis with round ends and 0 in its middle, which holds every interval."""
    reach = max(abs(end) for each in differences for end in (each.change.low, each.change.high))
    if not reach:
        return Axis(-1, 1)
    power = 10.0 ** math.floor(math.log10(reach))
    end = math.ceil(reach / power) * power
    return Axis(-end, end)
