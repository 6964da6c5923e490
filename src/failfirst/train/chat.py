"""Rebuilds a run's conversations from its events, as messages in OpenAI's form."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

Message = dict[str, Any]


@dataclass
class Chat:
    """A reply's `weight` is 1 if it is to be learnt, and 0 if it is only context."""

    messages: list[Message] = field(default_factory=list)
    tools: list[Message] = field(default_factory=list)


class Recorder:
    """Takes one conversation's events. Each phase has its own tools, so it gets its own `Chat`."""

    def __init__(self) -> None:
        self.phases: list[str] = []
        self.chats: list[Chat] = []
        self._reply: Message = {}

    def __call__(self, kind: str, /, **fields: Any) -> None:
        """Add one event to the conversation. Events of other kinds are ignored."""
        if kind == "phase":
            earlier = self.chats[-1].messages if self.chats else []
            history = [each | {"weight": 0} if "weight" in each else each for each in earlier]
            tools = [{"type": "function", "function": each} for each in fields.get("tools", ())]
            self.chats.append(Chat(history, tools))
            self.phases.append(fields["name"])
        elif kind == "message":
            self.chats[-1].messages.append({"role": fields["role"], "content": fields["text"]})
        elif kind == "reply":
            self._reply = {"role": "assistant", "content": fields["text"], "weight": 0}
            if fields["calls"]:
                self._reply["tool_calls"] = list(map(_openai_call, fields["calls"]))
            if fields["calls"] or fields["text"].strip():
                self.chats[-1].messages.append(self._reply)
        elif kind == "tool":
            if not fields["refused"]:  # a reply whose every call was refused is not learnt
                self._reply["weight"] = 1
            result = {"role": "tool", "tool_call_id": fields["id"], "content": fields["result"]}
            self.chats[-1].messages.append(result)


def conversations(events: Iterable[Mapping[str, Any]]) -> Iterator[tuple[str | None, Recorder]]:
    """Yield each conversation, after the name of its candidate if the run compared several."""
    current: dict[str | None, Recorder] = {}
    phases: dict[str | None, Mapping[str, Any]] = {}
    for event in events:
        by = event.get("by")
        if event["kind"] == "phase":
            phases[by] = event
        elif event["kind"] in ("message", "reply", "tool"):
            if phase := phases.pop(by, None):
                if event.get("role") == "system" and by in current:  # a new conversation begins
                    yield by, current.pop(by)
                current.setdefault(by, Recorder())("phase", **phase)
            if by in current:
                current[by](event["kind"], **event)
    yield from current.items()


def _openai_call(call: Mapping[str, Any]) -> Message:
    function = {"name": call["name"], "arguments": call["arguments"]}
    return {"id": call["id"], "type": "function", "function": function}
