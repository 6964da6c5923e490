"""The messages of one conversation. Each change is also emitted as an event, so that a run's log
holds the whole conversation."""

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
    """Return True for a reply with no text and no tool call."""
    return not reply.tool_calls and not (reply.text or "").strip()


class MessageHistory:
    """The messages to send with the next request.

    Set `signs_reasoning` for a model, such as Claude, that rejects its own earlier reasoning if
    anything before that has changed.
    """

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
        """Add a model's reply, and return its tool calls. Each needs `add_result` before the next
        request."""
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
        """Add what a tool answered to one call."""
        self._add(ToolReturnPart(call.tool_name, result, call.tool_call_id))
        self._emit(
            "tool", id=call.tool_call_id, name=call.tool_name, result=result, refused=refused
        )

    def elide_old_results(self) -> bool:
        """Make room by removing the older half, by size, of the tool results that the model has
        already read. Returns False if there are none left to remove."""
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
        """Add a part to the request that is being put together. Some providers want the results of
        all of a reply's calls in one message."""
        if self.messages and isinstance(last := self.messages[-1], ModelRequest):
            self.messages[-1] = replace(last, parts=[*last.parts, part])
        else:
            self.messages.append(ModelRequest([part]))

    def _made_valid(self, part: ModelResponsePart) -> ModelResponsePart:
        """Return a part of a reply in a form that can be sent back. A lone surrogate, a repeated
        call id or an ill-formed tool name would make every later request fail."""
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
    """Return the message with a placeholder for the results of these calls."""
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
    """Return a call's arguments as a dict, or as the text that was sent if that is no JSON
    object."""
    try:
        return parse_arguments(call.args or {})
    except BadArguments:
        return call.args


def _encodable(text: str) -> str:
    """Return the text with lone surrogates escaped, so that it can be encoded as UTF-8."""
    return text.encode(errors="backslashreplace").decode()
