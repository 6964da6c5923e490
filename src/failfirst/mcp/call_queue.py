"""The line between the protocol's thread, which brings calls, and the one that does the work."""

import queue
from collections.abc import Collection, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field

STATUS, ABANDON = "status", "abandon"


@dataclass(frozen=True)
class ToolAnswer:
    text: str
    is_error: bool = False


@dataclass(frozen=True)
class ClientCall:
    name: str
    arguments: Mapping[str, object]
    client: str
    answer: Future[ToolAnswer] = field(default_factory=Future)


class CallQueue:
    """A call's answer is all that is said until the work needs another call. So a hand-off is
    answered with the next phase's goal, or with the verdict."""

    def __init__(self) -> None:
        self.calls: queue.SimpleQueue[ClientCall] = queue.SimpleQueue()
        self.stage = ""
        """What the call in hand is waiting for."""
        self.ended = ""
        """The folder of the run that has just ended, however it did."""
        self._call: ClientCall | None = None
        self._answer_parts: list[ToolAnswer] = []

    def say(self, text: str, *, is_error: bool = False) -> None:
        self._answer_parts.append(ToolAnswer(text, is_error))

    def emit(self, kind: str, /, **fields: object) -> None:
        if kind == "stage":
            self.stage = str(fields["name"])
        elif kind == "end":
            self.ended = str(fields["out"])
        elif kind == "note":
            self.say(f"Note: {fields['text']}")

    def next_call(self, allowed: Collection[str], status_text: str, advice: str) -> ClientCall:
        """`status` is answered with `standing`, and a call that is not allowed with `advice`."""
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
