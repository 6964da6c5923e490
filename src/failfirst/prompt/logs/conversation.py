"""One conversation as plain data, whatever format it was recorded in."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any, Literal


class _Missing(Enum):
    NO_RESULT = "no result"


NO_RESULT = _Missing.NO_RESULT
"""The result of a call that the log does not answer. None would be JSON's null."""


@dataclass(frozen=True)
class ToolCall:
    """A call that the agent made, with what came back."""

    tool: str
    arguments: dict[str, Any] | None
    """None if they were not recorded, or were not a JSON object."""
    result: Any = NO_RESULT
    """JSON data. A result that was sent as JSON text has been parsed."""
    failed: bool = False
    """The tool answered with an error."""
    unmocked: bool = False
    """In a test, no mock answered it. The error is failfirst's: the real tool might have acted."""


@dataclass(frozen=True)
class Message:
    """What one side said. The agent sees the results of `calls` only in its later messages."""

    role: Literal["system", "user", "assistant"]
    text: str = ""
    calls: Sequence[ToolCall] = ()
    response: ToolCall | None = None
    """The call of `respond` that carried `text`, if the agent answers through such a tool."""


@dataclass(frozen=True)
class RecordedConversation:
    """Messages in order. Turn N starts at the user's Nth message, and turn 0 is what precedes."""

    id: str
    messages: Sequence[Message]
