"""Handles agents that reply to the user by calling a tool, such as `respond(message=...)`.

Such a call is named a response here. Rules and tests treat it as a reply, and not as an action.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from failfirst.prompt.logs.conversation import Message

_TEXT_FIELDS = ("user_message", "message", "text", "answer", "reply")


def text_field_among(fields: Collection[str]) -> str:
    """Return the field of a response that the user is shown, going by its name."""
    return next((name for name in _TEXT_FIELDS if name in fields), _TEXT_FIELDS[0])


def response_text(fields: Mapping[str, Any], text_field: str) -> str:
    """Return what a response says: its text field or, if it has none, all its strings."""
    if fields.get(text_field) is not None:
        return str(fields[text_field])
    return "\n".join(value for value in fields.values() if isinstance(value, str))


def with_response_as_text(message: Message, tool: str, text_field: str) -> Message:
    """Move the message's calls of `tool` out of `calls`, and add what they say to its text."""
    responses = [call for call in message.calls if call.tool == tool]
    if not responses:
        return message
    said = [response_text(call.arguments or {}, text_field) for call in responses]
    return replace(
        message,
        text="\n".join(filter(None, [message.text, *said])),
        calls=[call for call in message.calls if call.tool != tool],
        response=responses[-1],
    )
