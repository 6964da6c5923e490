"""Passing calls from the thread that speaks MCP to the thread that does the work, and answers
back.

The client is a coding agent that calls tools over the Model Context Protocol (MCP). The work is a
run, such as one whole `fix`. A run goes through phases, and each phase allows only some tools.
"""

import queue
from collections.abc import Collection, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field

# The names of two tools: one asks for a late answer or the current task, and one stops the run.
STATUS, ABANDON = "status", "abandon"


@dataclass(frozen=True)
class ToolAnswer:
    """The text that the client gets for one call."""

    text: str
    is_error: bool = False


@dataclass(frozen=True)
class ClientCall:
    """One call from the client. The working thread sets `answer`."""

    name: str
    arguments: Mapping[str, object]
    client: str
    answer: Future[ToolAnswer] = field(default_factory=Future)


class CallQueue:
    """The calls that are waiting, and the answer that is being put together for the current one.

    A call is answered only when the work asks for the next one, with all the text that was added
    meanwhile. So the answer to a call that ends a phase holds the next phase's goal, or the
    verdict.
    """

    def __init__(self) -> None:
        self.calls: queue.SimpleQueue[ClientCall] = queue.SimpleQueue()
        self.stage = ""
        """What the current call is busy with, for progress messages."""
        self.ended = ""
        """The folder of the run that ended during the current call, if one did."""
        self._call: ClientCall | None = None
        self._answer_parts: list[ToolAnswer] = []

    def say(self, text: str, *, is_error: bool = False) -> None:
        """Add text to the answer to the current call."""
        self._answer_parts.append(ToolAnswer(text, is_error))

    def emit(self, kind: str, /, **fields: object) -> None:
        """Receive a run's events. Its notes go into the answer."""
        if kind == "stage":
            self.stage = str(fields["name"])
        elif kind == "end":
            self.ended = str(fields["out"])
        elif kind == "note":
            self.say(f"Note: {fields['text']}")

    def next_call(self, allowed: Collection[str], status_text: str, advice: str) -> ClientCall:
        """Answer the current call, and wait for one whose name is `allowed`.

        Meanwhile `status` is answered with `status_text`, and any other call is refused with
        `advice`.
        """
        while True:
            if self._call:
                text = "\n\n".join(each.text for each in self._answer_parts)
                is_error = any(each.is_error for each in self._answer_parts)
                self._call.answer.set_result(ToolAnswer(text, is_error))
            self._call, self._answer_parts, self.ended = self.calls.get(), [], ""
            self.stage = name = self._call.name
            if name in allowed:
                return self._call
            if name == STATUS:
                self.say(status_text)
            else:
                self.say(f"Refused: `{name[:80]}` is not a tool now. {advice}", is_error=True)
