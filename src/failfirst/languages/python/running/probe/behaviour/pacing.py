"""Leaving out the least promising trials when there is no time for all of them.

A *trial* is a test with some inputs changed, and its *place* is where in the test the first of them
is. Trials are made in the order in which the tests come to them, and not best first. So each trial
has a `rank` from 0 (the best) to 1: the share of the planned time that the better ones take. If
only a third of the plan fits in the time, the trials with a rank under a third are made.
"""

from typing import Any, Dict, Iterator, List, Optional

from .steps import clock

Trial = Dict[str, Any]
_MAX_HANGS_AT_A_PLACE = 3
# Until about this much time has been measured, the estimates are mostly trusted.
_SECONDS_TO_LEARN_THE_SPEED = 0.1


class Pacer:
    """Measures how long trials really take, and decides which of the rest still fit."""

    def __init__(self, trials: Dict[str, List[Trial]], seconds: Optional[float]) -> None:
        """With None for `seconds`, every trial is made."""
        self._seconds_left = float("inf") if seconds is None else seconds
        self._estimate_left = sum(each["estimate"] for some in trials.values() for each in some)
        self._estimated = self._measured = _SECONDS_TO_LEARN_THE_SPEED

    def paced(self, trials: List[Trial]) -> Iterator[Trial]:
        """Yield those of one place's trials, given best first, that there is time for."""
        hangs, seconds_left = 0, self._seconds_left
        for trial in trials:
            fits = trial["rank"] < self._share_that_fits(seconds_left) and self._seconds_left > 0
            if not fits or hangs >= _MAX_HANGS_AT_A_PLACE:
                break
            started = clock()
            yield trial
            seconds = clock() - started
            self._seconds_left -= seconds
            if seconds >= trial["limit"]:
                hangs += 1  # which says nothing about the speed of the others
            else:
                self._estimated += trial["estimate"]
                self._measured += seconds
        self._estimate_left -= sum(each["estimate"] for each in trials)

    def _share_that_fits(self, seconds: float) -> float:
        """Return how much of the plan for this place and the later ones fits in `seconds`."""
        needed = self._estimate_left * self._measured / self._estimated
        return seconds / needed if needed > 0 else 1.0
