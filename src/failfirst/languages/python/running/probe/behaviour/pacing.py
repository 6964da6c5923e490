"""Sharing the time among trials, so that the first tests do not use it all."""

from typing import Any, Dict, Iterator, List, Optional

from .steps import clock

Trial = Dict[str, Any]
_MAX_HANGS_AT_A_PLACE = 3


class Pacer:
    def __init__(self, trials: Dict[str, List[Trial]], seconds: Optional[float]) -> None:
        """With None for `seconds`, every trial is made."""
        self._seconds_left = float("inf") if seconds is None else seconds
        self._estimate_left = sum(each["estimate"] for some in trials.values() for each in some)

    def paced(self, trials: List[Trial]) -> Iterator[Trial]:
        """Yield the trials of one place, the best first, until they have had their share of the
        time that is left."""
        estimate = sum(each["estimate"] for each in trials)
        if not estimate:
            return
        share = self._seconds_left * estimate / max(estimate, self._estimate_left)
        started, hangs = clock(), 0
        for trial in trials:
            trial_started = clock()
            yield trial
            hangs += clock() - trial_started >= trial["limit"]
            if clock() - started > share or hangs >= _MAX_HANGS_AT_A_PLACE:
                break
        self._seconds_left -= clock() - started
        self._estimate_left -= estimate
