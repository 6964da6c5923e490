"""95% intervals for a mean over tasks."""

import math
import random
from collections.abc import Sequence
from statistics import NormalDist, fmean

from failfirst.runs.bench_record import Estimate

_Z = NormalDist().inv_cdf(0.975)
_RESAMPLES = 1000


def of_shares(values: Sequence[float]) -> Estimate:
    """Wilson's. Values between 0 and 1 vary less than yes and no do, so it holds for them too."""
    return _estimate(values, *_wilson(fmean(values), len(values)))


def of_pooled_shares(tasks: Sequence[Sequence[bool]]) -> Estimate:
    """The share of True among all tasks' values together.

    One task's values may all rise and fall together. The interval is Wilson's for the number of
    independent values that they would then be worth (Kish's effective sample size).
    """
    values = [value for task in tasks for value in task]
    effective_count = len(values) ** 2 / sum(len(task) ** 2 for task in tasks)
    estimate = _estimate(values, *_wilson(fmean(values), effective_count))
    return estimate.model_copy(update={"tasks": len(tasks)})


def of_mean_of_two(one: Estimate, other: Estimate, tasks: int) -> Estimate:
    """Newcombe's: on each side, the two margins are added as independent errors are."""
    mean = (one.mean + other.mean) / 2
    low = mean - math.hypot(one.mean - one.low, other.mean - other.low) / 2
    high = mean + math.hypot(one.high - one.mean, other.high - other.mean) / 2
    return Estimate(mean=round(mean, 6), low=round(low, 6), high=round(high, 6), tasks=tasks)


def of_share_differences(values: Sequence[float]) -> Estimate:
    """Agresti and Min's, for pairs: half a pair is added for each way that two runs can fall."""
    count = len(values) + 2
    mean = sum(values) / count
    half = _Z * math.sqrt(((sum(value**2 for value in values) + 1) / count - mean**2) / count)
    return _estimate(values, max(-1, mean - half), min(1, mean + half))


def of_amounts(values: Sequence[float]) -> Estimate:
    """By resampling, since costs have a long tail. The seed is fixed."""
    draw = random.Random(0).choices
    means = sorted(fmean(draw(values, k=len(values))) for _ in range(_RESAMPLES))
    tail = _RESAMPLES // 40
    return _estimate(values, means[tail], means[-1 - tail])


def _wilson(share: float, count: float) -> tuple[float, float]:
    prior = _Z**2 / count
    half = math.sqrt(prior * share * (1 - share) + prior**2 / 4)
    low, high = ((share + prior / 2 + side) / (1 + prior) for side in (-half, half))
    return max(0, low), min(1, high)


def _estimate(values: Sequence[float], low: float, high: float) -> Estimate:
    mean, low, high = (round(each, 6) for each in (fmean(values), low, high))
    return Estimate(mean=mean, low=min(low, mean), high=max(high, mean), tasks=len(values))
