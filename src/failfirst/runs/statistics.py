"""95% confidence intervals and a significance test, for benchmarks and for prompt tests.

The `estimate_*` functions take one value for each benchmark task, and return the mean with its
interval. A share is a value between 0 and 1, such as 1 for a solved task and 0 for another.
"""

import functools
import math
import random
from collections.abc import Sequence
from statistics import NormalDist, fmean

from failfirst.runs.bench_record import Estimate
from failfirst.runs.prompt_record import Proportion

_TAIL = 0.025
"""The probability on each side of a 95% interval."""
_Z = NormalDist().inv_cdf(1 - _TAIL)
_RESAMPLES = 1000
_BISECTION_STEPS = 30


def estimate_share(values: Sequence[float]) -> Estimate:
    """Return the mean of the shares, with Wilson's interval.

    That interval is meant for values of 0 and 1. Values in between vary less, so it holds for them.
    """
    low, high = _wilson_interval(fmean(values), len(values))
    return _estimate(values, low, high)


def estimate_pooled_share(tasks: Sequence[Sequence[bool]]) -> Estimate:
    """Return the share of True among the values of all tasks together.

    One task's values are not independent of each other. So the interval is Wilson's for a smaller
    count (Kish's effective sample size), which assumes that a task's values all move together.
    """
    values = [value for task in tasks for value in task]
    effective_count = len(values) ** 2 / sum(len(task) ** 2 for task in tasks)
    low, high = _wilson_interval(fmean(values), effective_count)
    return _estimate(values, low, high).model_copy(update={"tasks": len(tasks)})


def estimate_mean_of_two(one: Estimate, other: Estimate, tasks: int) -> Estimate:
    """Average two estimates. Their margins are added as independent errors (Newcombe's method)."""
    mean = (one.mean + other.mean) / 2
    low = mean - math.hypot(one.mean - one.low, other.mean - other.low) / 2
    high = mean + math.hypot(one.high - one.mean, other.high - other.mean) / 2
    return Estimate(mean=round(mean, 6), low=round(low, 6), high=round(high, 6), tasks=tasks)


def estimate_share_difference(values: Sequence[float]) -> Estimate:
    """Return the mean difference between two runs. Each value is one task's, from -1 to 1.

    The interval is Agresti and Min's for pairs. It adds half an imaginary task for each of the four
    ways in which two runs can pass or fail, so that it holds for few tasks too.
    """
    count = len(values) + 2
    mean = sum(values) / count
    variance = (sum(value**2 for value in values) + 1) / count - mean**2
    margin = _Z * math.sqrt(variance / count)
    return _estimate(values, max(-1, mean - margin), min(1, mean + margin))


def estimate_amount(values: Sequence[float]) -> Estimate:
    """Return the mean of amounts such as costs, with a bootstrap interval from a fixed seed.

    A few tasks cost far more than the rest, so an interval from the normal curve would not fit.
    """
    generator = random.Random(0)
    means = sorted(fmean(generator.choices(values, k=len(values))) for _ in range(_RESAMPLES))
    left_out = round(_RESAMPLES * _TAIL)
    return _estimate(values, means[left_out], means[-1 - left_out])


@functools.cache
def exact_proportion(count: int, total: int) -> Proportion | None:
    """Return `count` out of `total` with its Clopper-Pearson interval, or None if `total` is 0.

    This interval still holds when sampling stops as soon as a test's outcome is certain.
    """
    if not total:
        return None
    low, high = _lower_bound(count, total), 1 - _lower_bound(total - count, total)
    low, high = math.floor(low * 1e4) / 1e4, math.ceil(high * 1e4) / 1e4
    return Proportion(count=count, total=total, rate=count / total, low=low, high=high)


def sign_test(one: int, other: int) -> float:
    """Return the two-sided p-value of McNemar's exact test.

    `one` counts the cases that only the first run passed, and `other` those of the second.
    """
    return min(1.0, 2 * _chance_of_at_least(max(one, other), one + other, 0.5))


def _wilson_interval(share: float, count: float) -> tuple[float, float]:
    """Return the ends of Wilson's interval for a share that was measured on `count` values."""
    correction = _Z**2 / count
    centre = share + correction / 2
    margin = math.sqrt(correction * share * (1 - share) + correction**2 / 4)
    low = (centre - margin) / (1 + correction)
    high = (centre + margin) / (1 + correction)
    return max(0, low), min(1, high)


def _estimate(values: Sequence[float], low: float, high: float) -> Estimate:
    """Round the mean and the interval, and make sure that the interval contains the mean."""
    mean, low, high = (round(each, 6) for each in (fmean(values), low, high))
    return Estimate(mean=mean, low=min(low, mean), high=max(high, mean), tasks=len(values))


def _lower_bound(count: int, total: int) -> float:
    """Find, by bisection, the lowest success rate at which `count` successes are still likely."""
    if count == 0:
        return 0.0
    low, high = 0.0, 1.0
    for _ in range(_BISECTION_STEPS):
        middle = (low + high) / 2
        if _chance_of_at_least(count, total, middle) < _TAIL:
            low = middle
        else:
            high = middle
    return low


def _chance_of_at_least(count: int, total: int, rate: float) -> float:
    """Return the probability of `count` or more successes in `total` tries, at a success rate."""
    chance = 0.0
    for successes in range(count, total + 1):
        failures = total - successes
        # Logarithms keep the number of combinations from overflowing.
        log_ways = math.lgamma(total + 1) - math.lgamma(successes + 1) - math.lgamma(failures + 1)
        chance += math.exp(log_ways + successes * math.log(rate) + failures * math.log1p(-rate))
    return chance
