"""One spending cap over all workers. A worker holds its whole allowance while it runs."""

import contextlib
import math
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field

from failfirst.runs.events import Emit
from failfirst.runs.record import Spend
from failfirst.workspace.parallel import check_cancelled


class CapReached(Exception):
    """What is left cannot pay for another task."""


@dataclass(eq=False)
class Allowance:
    dollars: float
    spent: Spend = field(default_factory=Spend)

    @property
    def unspent(self) -> float:
        return max(0, self.dollars - (self.spent.cost or 0))


class SpendingCap:
    def __init__(self, cap: float | None, earlier: Spend, emit: Emit) -> None:
        self._cap, self._total, self._emit = math.inf if cap is None else cap, earlier, emit
        self._held: list[Allowance] = []
        self._lock = threading.Condition()

    @contextlib.contextmanager
    def allow(self, wanted: float) -> Iterator[Allowance]:
        """Less than is wanted only when no other request can give any back."""
        with self._lock:
            while self._held and self._free < wanted:
                check_cancelled()
                self._lock.wait(0.25)
            if self._free <= 0:
                raise CapReached
            self._held.append(allowance := Allowance(min(wanted, self._free)))
        try:
            yield allowance
        finally:
            with self._lock:
                self._held.remove(allowance)
                self._lock.notify_all()

    def charge(self, allowance: Allowance, spent: Spend) -> None:
        """`spent` is all that this request has spent so far."""
        with self._lock:
            total, before, allowance.spent = self._total, allowance.spent, spent
            more = None if spent.cost is None else spent.cost - (before.cost or 0)
            self._total = Spend(
                steps=total.steps + spent.steps - before.steps,
                input_tokens=total.input_tokens + spent.input_tokens - before.input_tokens,
                output_tokens=total.output_tokens + spent.output_tokens - before.output_tokens,
                cost=total.cost if more is None else (total.cost or 0) + more,
            )
            self._emit("spend", **self._total.model_dump())

    @property
    def _free(self) -> float:
        return self._cap - (self._total.cost or 0) - sum(each.unspent for each in self._held)
