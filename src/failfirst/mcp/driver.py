"""Letting an MCP client work through a phase in place of a model. Each of its calls is one step.

An MCP client is a coding agent that calls failfirst's tools. A phase is one stretch of work, such
as writing a test: it has a goal, some tools, and hand-offs, which are the tools that end it. `H` is
the type that a phase's hand-offs return. With a model, failfirst asks for each tool call. With a
client, it waits for the next call to arrive in a `CallQueue`.
"""

import itertools
import secrets
from dataclasses import dataclass
from typing import TypeVar, cast

from failfirst.agents.budget import BudgetSpent, Meter
from failfirst.agents.phase import CallResult, Phase
from failfirst.agents.signature import ToolSignature
from failfirst.agents.templates import renderer
from failfirst.mcp.call_queue import ABANDON, CallQueue, ClientCall
from failfirst.repair.repairer import Repairer
from failfirst.repro.tester import WritePhase
from failfirst.runs.events import Emit

H = TypeVar("H")

render = renderer("failfirst.mcp")
# The test's writer and the fix's writer each have a tool called `submit`. A client gets one list of
# all the tools, so the two need different names.
_RENAMED = {
    WritePhase.submit.__qualname__: "submit_test",
    Repairer.submit.__qualname__: "submit_fix",
}


class Abandoned(BaseException):
    """Raised when the client calls `abandon`. It ends the run as Ctrl-C does."""


def served_name(signature: ToolSignature[object]) -> str:
    """Return the name by which the client knows a tool."""
    return _RENAMED.get(signature.function.__qualname__, signature.name)


@dataclass(frozen=True)
class ClientRole:
    """Implements `phase_driver.ModelOrClient` for an MCP client."""

    queue: CallQueue
    meter: Meter
    steps: int

    def converse(self, system: str, emit: Emit) -> "ClientDriver":
        return ClientDriver(self.queue, self.meter, system, emit)

    def steps_left(self, conversation: "ClientDriver") -> int:
        return max(1, self.steps - conversation.steps)


class ClientDriver:
    """Implements `phase_driver.PhaseDriver`. It emits the same events as a model's conversation
    does, so that a run's log reads the same."""

    def __init__(self, queue: CallQueue, meter: Meter, system: str, emit: Emit) -> None:
        self._queue, self._meter, self._system, self._emit = queue, meter, system, emit
        self.steps = 0

    def run(self, phase: Phase[H]) -> H:
        """Give the client the phase's goal, and run its calls until one ends the phase."""
        self._emit("phase", name=phase.name, tools=[s.offer for s in phase.signatures.values()])
        if not self.steps:
            self._emit("message", role="system", text=self._system)
            self._queue.say(render("role", system=self._system))
        self._emit("message", role="user", text=phase.goal)
        # Maps the name that the client calls to the tool's name in the phase.
        own = {served_name(signature): name for name, signature in phase.signatures.items()}
        served, first_ending = list(own), len(phase.tools)
        advice = render(
            "tools",
            phase=phase.name,
            tools=served[:first_ending],
            endings=served[first_ending:],
            own=own,
        )
        self._queue.say(opening := f"{phase.goal.strip()}\n\n{advice}")
        for _ in itertools.islice(itertools.count(), phase.max_steps):
            call = self._queue.next_call([*own, ABANDON], opening, advice)
            if call.name == ABANDON:
                raise Abandoned
            self._meter.check_time()
            if (step := self._run_call(phase, own[call.name], call)).done:
                return cast(H, step.value)
        self._queue.say(f"That was the last step of the {phase.name} phase.")
        raise BudgetSpent("phase", f"{phase.name} took {phase.max_steps} steps and did not finish")

    def _run_call(self, phase: Phase[H], name: str, call: ClientCall) -> CallResult[H]:
        """Run one call as the phase's tool `name`, log it, and add its result to the client's
        answer."""
        named = {"id": f"call_{secrets.token_hex(4)}", "name": name}
        self.steps += 1
        self._meter.count_step(0)
        self._emit("reply", text="", calls=[{**named, "arguments": call.arguments}])
        self._emit("spend", steps=self._meter.steps)
        step = phase.step(name, call.arguments)
        self._emit("tool", **named, result=step.result, refused=step.refused)
        # A hand-off's own result starts with "Accepted", which the client could mistake for a
        # verdict. The next goal or the real verdict is added to this same answer later.
        said = f"The {phase.name} phase is over." if step.done else step.result
        self._queue.say(said, is_error=step.refused)
        return step
