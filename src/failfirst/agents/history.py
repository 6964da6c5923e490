"""A conversation's messages. Each change is also an event, so that the log can rebuild them."""

import re
from dataclasses import replace

from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    ModelResponsePart,
    SystemPromptPart,
    TextPart,
    ThinkingPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)

from failfirst.agents.signature import BadArguments, parse_arguments
from failfirst.runs.events import Emit

ELIDED = "[This result was removed to fit the context window. Call the tool again if you need it.]"


def is_blank(reply: ModelResponse) -> bool:
    return not reply.tool_calls and not (reply.text or "").strip()


class MessageHistory:
    """With `signs_reasoning`, the model rejects its reasoning if anything before it changes."""

    def __init__(self, emit: Emit, *, signs_reasoning: bool = False) -> None:
        self.messages: list[ModelMessage] = []
        self._emit = emit
        self._signs_reasoning = signs_reasoning
        self._call_ids: set[str] = set()

    def add_system(self, text: str) -> None:
        text = _encodable(text)
        self._add(SystemPromptPart(text))
        self._emit("message", role="system", text=text)

    def add_user(self, text: str) -> None:
        text = _encodable(text)
        self._add(UserPromptPart(text))
        self._emit("message", role="user", text=text)

    def add_reply(self, reply: ModelResponse) -> list[ToolCallPart]:
        """Returns its calls. Each needs `add_result` before the next request."""
        parts = [self._made_valid(part) for part in reply.parts]
        reply = replace(reply, parts=parts)
        if not is_blank(reply):  # providers reject an empty assistant message
            self.messages.append(reply)
        calls = [
            {"id": call.tool_call_id, "name": call.tool_name, "arguments": arguments_of(call)}
            for call in reply.tool_calls
        ]
        self._emit("reply", text=reply.text or "", calls=calls)
        return reply.tool_calls

    def add_result(self, call: ToolCallPart, result: str, *, refused: bool) -> None:
        self._add(ToolReturnPart(call.tool_name, result, call.tool_call_id))
        self._emit(
            "tool", id=call.tool_call_id, name=call.tool_name, result=result, refused=refused
        )

    def elide_old_results(self) -> bool:
        """Drop the older half, by size, of the results that the model has already read."""
        sizes = {
            part.tool_call_id: len(str(part.content))
            for message in self.messages[:-1]
            for part in message.parts
            if isinstance(part, ToolReturnPart) and len(str(part.content)) > len(ELIDED)
        }
        elided: list[str] = []
        excess = sum(sizes.values()) / 2
        for call_id, size in sizes.items():
            if excess > 0:
                elided.append(call_id)
                excess -= size
        if not elided:
            return False
        self.messages = [_without_results(message, elided) for message in self.messages]
        text = f"The context window is full: {len(elided)} old tool result(s) removed."
        self._emit("note", text=text, elided=elided)
        self.drop_signed_reasoning("old tool results were removed")
        return True

    def drop_signed_reasoning(self, why: str) -> None:
        """Remove the reasoning that a change to earlier messages or tools has made invalid."""
        if not self._signs_reasoning:
            return
        messages = [_without_reasoning(message) for message in self.messages]
        if messages != self.messages:
            self.messages = messages
            self._emit("note", text=f"The model goes on without its earlier reasoning: {why}.")

    def _add(self, part: ModelRequestPart) -> None:
        """Join the open request: some providers want all of a reply's results in one message."""
        if self.messages and isinstance(last := self.messages[-1], ModelRequest):
            self.messages[-1] = replace(last, parts=[*last.parts, part])
        else:
            self.messages.append(ModelRequest([part]))

    def _made_valid(self, part: ModelResponsePart) -> ModelResponsePart:
        """A lone surrogate, a repeated call id or an ill-formed name spoils all later requests."""
        if isinstance(part, TextPart | ThinkingPart):
            return replace(part, content=_encodable(part.content))
        if not isinstance(part, ToolCallPart):
            return part
        call: ToolCallPart = part
        call_id = call.tool_call_id
        while call_id in self._call_ids:
            call_id = f"{call_id}_{len(self._call_ids)}"
        self._call_ids.add(call_id)
        name = re.sub(r"[^A-Za-z0-9_-]", "_", call.tool_name)[:64] or "unnamed"
        args = _encodable(call.args) if isinstance(call.args, str) else call.args
        return replace(call, tool_call_id=call_id, tool_name=name, args=args)


def _without_results(message: ModelMessage, call_ids: list[str]) -> ModelMessage:
    if isinstance(message, ModelResponse):
        return message
    parts = [
        ToolReturnPart(part.tool_name, ELIDED, part.tool_call_id)
        if isinstance(part, ToolReturnPart) and part.tool_call_id in call_ids
        else part
        for part in message.parts
    ]
    return replace(message, parts=parts)


def _without_reasoning(message: ModelMessage) -> ModelMessage:
    if isinstance(message, ModelRequest):
        return message
    parts = [part for part in message.parts if not isinstance(part, ThinkingPart)]
    return replace(message, parts=parts)


def arguments_of(call: ToolCallPart) -> object:
    """An object, or the text as sent when it is not one."""
    try:
        return parse_arguments(call.args or {})
    except BadArguments:
        return call.args


def _encodable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()
