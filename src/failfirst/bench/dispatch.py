"""Sending one request to a benchmark worker, within the spending cap and with retries.

A fault is a failure of the machine, the model's service or the input, as opposed to a wrong answer.
Faults are retried, except those of the input.

A worker is a process that does one piece of a benchmark's work, such as writing the test for one
bug. The executor starts workers, on this machine or on a cluster. The cap is --max-cost, which all
the workers share.
"""

import contextlib
import time
from collections.abc import Callable

from failfirst.agents.budget import BudgetSpent
from failfirst.bench.executor import Executor, WorkerLost
from failfirst.bench.folder import TaskFolder
from failfirst.bench.messages import REPLY, Fault, Request, Response, Score, TryPatches
from failfirst.bench.spending_cap import CapReached, SpendingCap
from failfirst.runs.events import Emit
from failfirst.runs.folder import RECORD
from failfirst.runs.record import Spend


class Dispatcher:
    """Sends requests through an executor. Threads may share it."""

    def __init__(
        self, executor: Executor, cap: SpendingCap, max_cost: float, retries: int, emit: Emit
    ) -> None:
        """`max_cost` is the most, in dollars, that one request may spend."""
        self._executor, self._cap, self._emit = executor, cap, emit
        self._max_cost, self._retries = max_cost, retries

    def send(self, request: Request, folder: TaskFolder) -> Response:
        """Return the response, which holds a fault if no attempt succeeded. Raises CapReached.

        A wrong or missing patch is a result, and is never retried. The logs of failed attempts are
        kept in `folder`.
        """
        for attempt in range(self._retries + 1):
            response = self._send_within_cap(request, folder)
            if response.fault is None:
                break
            folder.set_aside(response.run)
            if response.fault.source == "input" or attempt == self._retries:
                break
            cause = f"{request.task.instance_id}: {response.fault.text.splitlines()[0]}"
            self._emit("retry", cause=cause, wait=attempt)
            time.sleep(attempt)
        return response

    def _send_within_cap(self, request: Request, folder: TaskFolder) -> Response:
        """Send a request once, first reserving money for it if it may call a model. Raises
        CapReached."""
        if isinstance(request, Score | TryPatches):
            # These requests call no model, so there is no spending to pass on.
            return self._send_once(request, lambda _: None)
        with self._cap.allow(self._max_cost) as allowance:
            settings = request.settings | {"max_cost": allowance.dollars}
            response = self._send_once(
                request.model_copy(update={"settings": settings}),
                lambda spend: self._cap.charge(allowance, spend),
            )
        ran_out_of_money = BudgetSpent.heading("cost").encode() in response.run.get(RECORD, b"")
        if ran_out_of_money and allowance.dollars < self._max_cost:
            # It had less than the other tasks, so its answer would not be comparable.
            folder.set_aside(response.run)
            raise CapReached
        return response

    def _send_once(self, request: Request, on_spend: Callable[[Spend], None]) -> Response:
        """Run one worker, and pass on its reports of spending. A worker that dies gives a fault."""
        problem = "The worker sent no result."
        try:
            with contextlib.closing(
                self._executor.replies(request.model_dump_json().encode())
            ) as lines:
                for reply in map(REPLY.validate_json, lines):
                    if isinstance(reply, Response):
                        return reply
                    on_spend(reply.spend)
        except WorkerLost as error:
            problem = str(error)
        return Response(fault=Fault(source="machine", text=problem))
