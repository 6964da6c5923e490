"""The main loop of a model at work: ask for a reply, run its tool calls, and repeat until it calls
a hand-off, which ends the phase.

A phase is one stretch of work, with a goal and its own tools. A hand-off is a tool such as
`submit`, and `H` is the type that it returns. The meter counts requests and cost against the
budget.
"""

import itertools
import time
from collections.abc import Callable
from typing import TypeVar, cast

from pydantic_ai.messages import ToolCallPart
from pydantic_ai.models import Model
from pydantic_ai.tools import ToolDefinition

from failfirst.agents.budget import BudgetSpent, Meter
from failfirst.agents.dialect import Dialect
from failfirst.agents.failure import describe_model
from failfirst.agents.history import MessageHistory
from failfirst.agents.model_names import is_claude
from failfirst.agents.phase import CallResult, Phase
from failfirst.agents.requester import Requester
from failfirst.agents.tool_list import ToolList
from failfirst.errors import UnusableReplies
from failfirst.runs.events import Emit

H = TypeVar("H")

# Give up on a model after this many unusable replies in a row, or this many identical calls.
MAX_WASTED_REPLIES = 5
MAX_REPEATS = 8
# If the first replies have no tool call, try describing the tools in text instead.
_SILENT_REPLIES = 2
_REPEATS_TO_WARN = 4

CUT_OFF = "Your reply was cut off at the length limit, so nothing was run. Send a shorter one."
REPEATING = "You keep making the same call, and its result will not change. Do something else."
NO_CALL = "Only tool calls have any effect. Call a tool, or end this phase with {handoffs}."
TOOLS_OF_PHASE = "In this phase you can call only these tools: {names}. The others are refused."


class Conversation:
    """The messages exchanged with one model. Each call of `run` adds a phase to them. `sleep` is
    called to wait before a retry."""

    def __init__(
        self,
        model: Model,
        meter: Meter,
        system: str,
        emit: Emit,
        *,
        sleep: Callable[[float], object] = time.sleep,
    ) -> None:
        self._model = model
        self._meter = meter
        self._system = system
        self._emit = emit
        self.steps = 0
        """This conversation's own replies. The meter may count others' too."""
        signs_reasoning = is_claude(model.model_name)
        self._history = MessageHistory(emit, signs_reasoning=signs_reasoning)
        self._tool_list = ToolList(is_fixed=signs_reasoning)
        self._tools: list[ToolDefinition] = []
        self._has_called = False
        self.requester = Requester(model, meter, emit, sleep)

    def run(self, phase: Phase[H]) -> H:
        """Work on a phase until it ends, and return what its hand-off returned. Raises
        `BudgetSpent` or `ModelError`."""
        self._start(phase)
        wasted = repeats = 0
        last: object = None
        for _ in itertools.islice(itertools.count(), phase.max_steps):
            reply = self.requester.ask(self._history, self._tools)
            self.steps += 1
            calls = self._history.add_reply(reply)
            self.requester.report_spend()
            self._has_called |= bool(calls)
            if reply.finish_reason == "length":
                # Arguments that were cut short may still parse, and write half a file.
                self._skip(calls, "Not run: the reply was cut off.")
                self._history.add_user(CUT_OFF)
                fault = "was cut off at the length limit"
            elif not calls:
                handoffs = " or ".join(f"`{handoff.__name__}`" for handoff in phase.handoffs)
                self._history.add_user(NO_CALL.format(handoffs=handoffs))
                fault = "had no tool call"
            else:
                steps = self._take(phase, calls)
                if steps[-1].done:
                    return cast(H, steps[-1].value)
                if not all(step.malformed for step in steps):
                    seen = [
                        (c.tool_name, c.args, s.result) for c, s in zip(calls, steps, strict=True)
                    ]
                    repeats = repeats + 1 if seen == last else 1
                    wasted, last = 0, seen
                    self._break_a_loop(repeats, calls[0].tool_name)
                    continue
                fault = f"had a malformed tool call ({steps[-1].result[:200]})"
            wasted += 1
            self._help_or_stop(wasted, fault)
        raise BudgetSpent("phase", f"{phase.name} took {phase.max_steps} and did not finish")

    def _start(self, phase: Phase[H]) -> None:
        """Choose the tools to list, and tell the model the phase's goal."""
        self._emit("phase", name=phase.name, tools=[s.offer for s in phase.signatures.values()])
        tools = self._tool_list.start(phase)
        if tools != self._tools:
            self._history.drop_signed_reasoning("the tools changed")
        self._tools = tools
        if self._system and not self._history.messages:
            self._history.add_system(self._system)
        goal = phase.goal
        if len(tools) > len(phase.signatures):
            goal += "\n\n" + TOOLS_OF_PHASE.format(names=", ".join(phase.signatures))
        self._history.add_user(goal)

    def _help_or_stop(self, wasted: int, fault: str) -> None:
        """React to `wasted` unusable replies in a row: try another way of offering tools, or raise
        UnusableReplies. `fault` says what was wrong with the last one."""
        name = describe_model(self._model)
        if wasted == MAX_WASTED_REPLIES:
            raise UnusableReplies(
                f"{name} sent {wasted} unusable replies in a row. The last {fault}.",
                "Choose a model that is better at tool calls. `doctor --model` tests one.",
            )
        # Some servers ignore the list of tools, and report no error.
        if wasted == _SILENT_REPLIES and not self._has_called:
            if self.requester.dialect is Dialect.NATIVE:
                self.requester.fall_back(f"{name} made no tool call in {wasted} replies")

    def _break_a_loop(self, repeats: int, tool: str) -> None:
        """Warn a model that keeps making the same call, and raise UnusableReplies if it goes on."""
        if repeats == _REPEATS_TO_WARN:
            self._history.add_user(REPEATING)
        if repeats == MAX_REPEATS:
            raise UnusableReplies(
                f"{describe_model(self._model)} made the same call of `{tool}` {repeats} times in "
                "a row, with the same result.",
                "Choose a more capable model.",
            )

    def _take(self, phase: Phase[H], calls: list[ToolCallPart]) -> list[CallResult[H]]:
        """Run a reply's calls in order, and stop after a hand-off. Calls that are not run get a
        result too, because providers reject a history in which one has none."""
        steps: list[CallResult[H]] = []
        try:
            for call in calls:
                self._meter.check_time()
                step = phase.step(call.tool_name, call.args or {})
                steps.append(step)
                self._history.add_result(call, step.result, refused=step.refused)
                if step.done:
                    break
        except BaseException:
            self._skip(calls[len(steps) :], "No result: the phase was stopped.")
            raise
        self._skip(calls[len(steps) :], "Not run: an earlier call ended the phase.")
        return steps

    def _skip(self, calls: list[ToolCallPart], reason: str) -> None:
        """Answer each of these calls with the reason why it was not run."""
        for call in calls:
            self._history.add_result(call, reason, refused=True)
