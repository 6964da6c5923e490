"""Splits a conversation into moments, which are the points at which rules are checked.

There is a moment for each tool call, for each reply of the agent, and for the end. A moment
supplies the variables that a rule can use there, such as `args` and `user_message`.

A rule is a condition on an LLM agent's behaviour, such as `args.amount <= 100` at each call of
`refund`. Its scope says at which kind of moment it is checked. Rules are evaluated by a library for
CEL, the Common Expression Language, which cannot hold every Python value.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from failfirst.prompt.logs.conversation import NO_RESULT, Message, RecordedConversation, ToolCall
from failfirst.prompt.rules.model import Scope

_EVERYWHERE = (
    *("reply", "user_message", "user_messages", "agent_messages"),
    *("system_prompt", "calls", "turn"),
)
NAMES: dict[Scope, tuple[str, ...]] = {
    "call": ("tool", "args", "result", "failed", "message", *_EVERYWHERE),
    "reply": ("message", *_EVERYWHERE),
    "conversation": _EVERYWHERE,
}
"""The variables that a rule of each scope can use. docs/rules.md describes them."""

MAX_DEPTH = 100
_UNSAFE_CHARACTERS = re.compile("[\0\ud800-\udfff]")


class MissingFact(Exception):
    """The log does not hold a fact that a rule needs. The text says which."""


class NotChecked(MissingFact):
    """A check could not run. The rule is then undecided, whatever its `if_unknown` says."""


@dataclass(frozen=True)
class Moment:
    """One call, one reply, or the end of the conversation."""

    scope: Scope
    messages: Sequence[Message]
    """The whole conversation."""
    position: int
    """The index of the agent's message. At the end, the number of messages."""
    turn: int
    call_index: int = 0
    is_response: bool = False
    """The call is the one that carries the reply, such as `respond`."""

    @property
    def call(self) -> ToolCall | None:
        """The tool call that is being checked, or None for a reply or the end."""
        if self.scope != "call":
            return None
        message = self.messages[self.position]
        return message.response if self.is_response else message.calls[self.call_index]

    @property
    def earlier(self) -> Sequence[Message]:
        """The messages before this moment's own."""
        return self.messages[: self.position]

    def answered_calls(self) -> list[ToolCall]:
        """Return the calls whose results the agent could have seen: those of earlier messages."""
        return [call for message in self.earlier for call in message.calls]

    def value(self, name: str) -> Any:
        """Return the value of one of NAMES. Raises MissingFact if the log does not have it."""
        match name:
            case "tool" | "args" | "result" | "failed":
                return self._value_of_call(name)
            case "message":
                message = self.messages[self.position]
                return {"text": message.text.strip(), "tools": [c.tool for c in message.calls]}
            case "reply":
                return self._reply()
            case "user_message":
                return self._user_message()
            case "user_messages":
                return _texts(self.earlier, "user")
            case "agent_messages":
                return _texts(self.earlier, "assistant")
            case "system_prompt":
                return self._system_prompt()
            case "calls":
                return self._calls()
        return self.turn

    def _value_of_call(self, name: str) -> Any:
        """Return this call's `tool`, `args`, `result` or `failed`. Raises MissingFact."""
        assert self.call is not None
        values = _call_as_data(self.call)
        if name in values:
            return values[name]
        if name == "args":
            raise MissingFact(
                f"the arguments of {self.call.tool} are missing, or not a JSON object"
            )
        raise MissingFact(f"the log has no result for this call of {self.call.tool}")

    def _reply(self) -> str:
        """Return the agent's words that belong to this moment.

        For a call, that is what it says in the rest of the turn. For the end, it is all that it
        said.
        """
        if self.scope == "conversation":
            return "\n".join(_texts(self.messages, "assistant"))
        if self.scope == "reply" or self.is_response:
            return self.messages[self.position].text
        if self.messages[self.position].response:  # the reply came with the call
            return self.messages[self.position].text
        rest_of_turn = []
        for message in self.messages[self.position + 1 :]:
            if message.role == "user":
                break
            rest_of_turn.append(message)
        else:
            if not rest_of_turn or (rest_of_turn[-1].calls and not rest_of_turn[-1].response):
                raise MissingFact("the log ends before the agent replies")
        return "\n".join(_texts(rest_of_turn, "assistant"))

    def _user_message(self) -> str:
        """Join the user's latest messages, since people often send a few in a row."""
        texts: list[str] = []
        for message in reversed(self.earlier):
            if message.role == "user":
                texts.insert(0, message.text)
            elif texts and message.role == "assistant":
                break
        return "\n".join(texts)

    def _system_prompt(self) -> str:
        """Return the system prompt. Raises MissingFact if the log has none."""
        if texts := _texts(self.messages, "system"):
            return "\n".join(texts)
        raise MissingFact("the log has no system prompt")

    def _calls(self) -> list[dict[str, Any]]:
        """Return every call before this moment, as data that an expression can read."""
        calls = []
        turn = 0
        for message in self.earlier:
            if message.role == "user":
                turn += 1
            calls += [{**_call_as_data(call), "turn": turn} for call in message.calls]
        if self.scope == "call":
            # These count towards "at most once", but the agent had not seen their results.
            for call in self.messages[self.position].calls[: self.call_index]:
                sibling = {**_call_as_data(call), "turn": turn}
                sibling.pop("result", None)
                calls.append(sibling)
        return calls


def moments_of(conversation: RecordedConversation) -> Iterator[Moment]:
    """Yield each reply and each call in order, and then the end."""
    messages = [_safe_message(message) for message in conversation.messages]
    turn = 0
    for position, message in enumerate(messages):
        if message.role == "user":
            turn += 1
        if message.role == "assistant" and message.text.strip():
            yield Moment("reply", messages, position, turn)
        for index in range(len(message.calls)):
            yield Moment("call", messages, position, turn, index)
        if message.response:
            yield Moment("call", messages, position, turn, len(message.calls), is_response=True)
    yield Moment("conversation", messages, len(messages), turn)


def safe_text(text: str) -> str:
    """Replace NULs and lone surrogates, which the expression library cuts off at or refuses."""
    if text.isascii() and "\0" not in text:
        return text
    return _UNSAFE_CHARACTERS.sub("\ufffd", text)


def _texts(messages: Sequence[Message], role: str) -> list[str]:
    """Return the text of each message of this role that has any."""
    return [message.text for message in messages if message.role == role and message.text.strip()]


def _call_as_data(call: ToolCall) -> dict[str, Any]:
    """Return a call as a dict.

    What the log lacks is left out, so a rule that reads it is undecided.
    """
    data: dict[str, Any] = {"tool": call.tool}
    if call.arguments is not None:
        data["args"] = call.arguments
    if call.result is not NO_RESULT:
        data["result"] = call.result
    if call.result is not NO_RESULT or call.failed:
        data["failed"] = call.failed
    return data


def _safe_message(message: Message) -> Message:
    """Copy a message into values that the expression library can hold."""
    calls = [_safe_call(call) for call in message.calls]
    response = _safe_call(message.response) if message.response else None
    return Message(message.role, safe_text(message.text), calls, response)


def _safe_call(call: ToolCall) -> ToolCall:
    """Copy a call into values that the expression library can hold."""
    arguments, result = _safe_data(call.arguments), _safe_data(call.result)
    return replace(call, tool=safe_text(call.tool), arguments=arguments, result=result)


def _safe_data(data: Any, depth: int = 0) -> Any:
    """Copy JSON data into values that CEL can hold. Raises MissingFact past MAX_DEPTH."""
    if depth > MAX_DEPTH:
        raise MissingFact(f"a tool's arguments or result are nested over {MAX_DEPTH} levels deep")
    if isinstance(data, str):
        return safe_text(data)
    if isinstance(data, dict):
        return {safe_text(str(key)): _safe_data(item, depth + 1) for key, item in data.items()}
    if isinstance(data, list):
        return [_safe_data(item, depth + 1) for item in data]
    if isinstance(data, int) and data.bit_length() > 63:
        return float(str(data))  # too large a number becomes infinity, where float() would raise
    if isinstance(data, float) and math.isnan(data):
        return None  # every comparison with NaN is false, and one with null is undecided
    return data
