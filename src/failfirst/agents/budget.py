"""Limits on a run's steps, tokens, cost and time. They are checked before each request is sent."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from failfirst.settings import Settings

# A request is not worth its input if the reply cannot hold one tool call.
MIN_REPLY_TOKENS = 200
MAX_REPLY_TOKENS = 16_000
# The limit with --compact, which is for small models. One that writes more is rambling.
COMPACT_REPLY_TOKENS = 1_000

Limit = Literal["steps", "tokens", "cost", "time", "phase"]
"""Which limit was reached. `phase` is the limit on steps for one stretch of work, such as one
attempt at a fix. The others are for the whole run."""


@dataclass(frozen=True)
class Budget:
    """The most that one run may spend. A step is one answered request to a model."""

    max_steps: int
    """Model requests that were answered."""
    max_tokens: int
    """Input plus output, summed over all requests."""
    max_cost: float
    """US dollars."""
    max_seconds: float
    reply_tokens: int = MAX_REPLY_TOKENS
    request_seconds: float = 600

    @classmethod
    def of(cls, settings: Settings) -> "Budget":
        """Return the budget that the --max-* options set."""
        reply = COMPACT_REPLY_TOKENS if settings.compact else MAX_REPLY_TOKENS
        limits = settings.max_steps, settings.max_tokens, settings.max_cost, settings.max_time
        return cls(*limits, reply)


class BudgetSpent(Exception):
    """The work stopped at a limit. `limit` is "phase" for a phase's own `max_steps`."""

    def __init__(self, limit: Limit, figures: str) -> None:
        super().__init__(limit, figures)
        self.limit = limit
        self.figures = figures

    def __str__(self) -> str:
        if self.limit == "phase":
            return f"A phase's own limit on steps is spent: {self.figures}."
        return f"{self.heading(self.limit)}: {self.figures}. Raise it with --max-{self.limit}."

    @staticmethod
    def heading(limit: Limit) -> str:
        """Return the words with which a message about this limit begins."""
        return f"The budget for {limit} is spent"


@dataclass(frozen=True)
class RequestEstimate:
    """The most tokens and dollars that one request is expected to take."""

    input_tokens: int
    output_tokens: int
    input_cost: float = 0.0
    """The dollars for the whole input."""
    output_token_cost: float = 0.0
    """The dollars for each token of the reply."""

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def cost(self) -> float:
        return self.input_cost + self.output_tokens * self.output_token_cost


class Meter:
    """Counts what has been spent of a budget. Threads may share one. Its clock starts when it is
    made."""

    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self.steps = 0
        self.input_tokens = 0
        self.output_tokens = 0
        self.slowest_step = 0.0
        self._cost = 0.0
        self._priced = True
        self._started = time.monotonic()
        self._in_flight: list[RequestEstimate] = []
        self._lock = threading.Condition()

    @property
    def cost(self) -> float | None:
        """The dollars spent so far, or None once a model with no known price has been used."""
        return self._cost if self._priced else None

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    @property
    def seconds_left(self) -> float:
        return self.budget.max_seconds - self.seconds

    def mark_unpriced(self) -> bool:
        """Note that a model with no known price is in use. Returns True only the first time."""
        with self._lock:
            first, self._priced = self._priced, False
            return first

    def check_time(self) -> None:
        """Raise BudgetSpent if the time is up."""
        if self.seconds_left <= 0:
            raise BudgetSpent("time", f"{self.seconds:.0f} s used of {self.budget.max_seconds:g} s")

    @contextmanager
    def reserve(self, quote: RequestEstimate) -> Iterator[int]:
        """Set aside part of the budget while one request is under way. Gives the number of tokens
        that its reply may have, or raises BudgetSpent."""
        with self._lock:
            # Other requests may use less than they reserved, so wait for them before giving up.
            while self._in_flight and not self._fits_beside_others(quote):
                self.check_time()
                self._lock.wait(min(self.seconds_left, threading.TIMEOUT_MAX))
            allowed = self._allow(quote)
            self._in_flight.append(quote)
        try:
            yield allowed
        finally:
            with self._lock:
                self._in_flight.remove(quote)
                self._lock.notify_all()

    def charge(self, input_tokens: int, output_tokens: int, cost: float) -> None:
        """Add what one request used to the totals."""
        with self._lock:
            self.input_tokens += input_tokens
            self.output_tokens += output_tokens
            self._cost += cost

    def count_step(self, seconds: float) -> None:
        """Count one answered request, which took this long."""
        with self._lock:
            self.steps += 1
            self.slowest_step = max(self.slowest_step, seconds)

    def _fits_beside_others(self, quote: RequestEstimate) -> bool:
        """Return True if the budget covers this request and all that are under way."""
        held = [*self._in_flight, quote]
        tokens = self.input_tokens + self.output_tokens + sum(each.tokens for each in held)
        return (
            self.steps + len(held) <= self.budget.max_steps
            and tokens <= self.budget.max_tokens
            and self._cost + sum(each.cost for each in held) <= self.budget.max_cost
        )

    def _allow(self, quote: RequestEstimate) -> int:
        """Return how many tokens of reply the budget has room for. Raises BudgetSpent if too
        few."""
        budget, used = self.budget, self.input_tokens + self.output_tokens
        if self.steps >= budget.max_steps:
            raise BudgetSpent("steps", f"{self.steps} used of {budget.max_steps}")
        self.check_time()
        allowed = budget.max_tokens - used - quote.input_tokens
        if allowed < MIN_REPLY_TOKENS:
            raise BudgetSpent(
                "tokens",
                f"{used:,} used of {budget.max_tokens:,}, and the next request needs about "
                f"{quote.input_tokens + MIN_REPLY_TOKENS:,}",
            )
        least = quote.input_cost + MIN_REPLY_TOKENS * quote.output_token_cost
        if self._cost + least > budget.max_cost:
            raise BudgetSpent(
                "cost",
                f"${self._cost:.4f} used of ${budget.max_cost:g}, and the next request needs "
                f"about ${least:.4f}",
            )
        if self._cost + quote.cost > budget.max_cost:
            left = budget.max_cost - self._cost - quote.input_cost
            allowed = min(allowed, int(left / quote.output_token_cost))
        return min(allowed, quote.output_tokens)
