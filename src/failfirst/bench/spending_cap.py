"""Keeping a benchmark's parallel workers within one total cost.

Before a worker starts, the most that it may spend is reserved for it: its allowance. What it does
not spend is freed when it ends.
"""

import contextlib
import math
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field

from failfirst.runs.events import Emit
from failfirst.runs.record import Spend
from failfirst.workspace.parallel import check_cancelled


class CapReached(Exception):
    """The money that is left cannot pay for another task."""


@dataclass(eq=False)
class Allowance:
    """The dollars reserved for one request, and what it has spent so far."""

    dollars: float
    spent: Spend = field(default_factory=Spend)

    @property
    def unspent(self) -> float:
        """The dollars that the request may still spend."""
        return max(0, self.dollars - (self.spent.cost or 0))


class SpendingCap:
    """Shares `cap` dollars (None for no limit) among threads. `earlier` is what the run spent
    before it was resumed."""

    def __init__(self, cap: float | None, earlier: Spend, emit: Emit) -> None:
        self._cap = math.inf if cap is None else cap
        self._total, self._emit = earlier, emit
        self._reserved: list[Allowance] = []
        self._lock = threading.Condition()

    @contextlib.contextmanager
    def allow(self, wanted: float) -> Iterator[Allowance]:
        """Reserve `wanted` dollars until the block ends, waiting for other requests to free some.

        If none is running, the allowance is whatever is left. Raises CapReached if that is nothing.
        """
        with self._lock:
            while self._reserved and self._free < wanted:
                check_cancelled()
                self._lock.wait(0.25)
            if self._free <= 0:
                raise CapReached
            allowance = Allowance(min(wanted, self._free))
            self._reserved.append(allowance)
        try:
            yield allowance
        finally:
            with self._lock:
                self._reserved.remove(allowance)
                self._lock.notify_all()

    def charge(self, allowance: Allowance, spent: Spend) -> None:
        """Update the total. `spent` is all that this request has spent so far, not an increment."""
        with self._lock:
            total, before = self._total, allowance.spent
            allowance.spent = spent
            added_cost = None if spent.cost is None else spent.cost - (before.cost or 0)
            self._total = Spend(
                steps=total.steps + spent.steps - before.steps,
                input_tokens=total.input_tokens + spent.input_tokens - before.input_tokens,
                output_tokens=total.output_tokens + spent.output_tokens - before.output_tokens,
                cost=total.cost if added_cost is None else (total.cost or 0) + added_cost,
            )
            self._emit("spend", **self._total.model_dump())

    @property
    def _free(self) -> float:
        """The dollars that are neither spent nor reserved."""
        return self._cap - (self._total.cost or 0) - sum(each.unspent for each in self._reserved)
