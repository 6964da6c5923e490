"""A conversation between a user and an agent, as plain data.

Every log format is read into these types, and tests record into them too. So the same rules can be
checked on both.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any, Literal


class _Missing(Enum):
    """The type of NO_RESULT."""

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
    """True in a test if no mock fitted the call. The real tool might have succeeded."""


@dataclass(frozen=True)
class Message:
    """What one side said. The agent sees the results of `calls` only in its later messages."""

    role: Literal["system", "user", "assistant"]
    text: str = ""
    calls: Sequence[ToolCall] = ()
    response: ToolCall | None = None
    """The call of a tool such as `respond`, if the agent gave `text` through one."""


@dataclass(frozen=True)
class RecordedConversation:
    """The messages of one conversation, in order.

    Turn N starts at the user's Nth message. Anything before the first is turn 0.
    """

    id: str
    messages: Sequence[Message]
