"""What an agent did in one conversation."""

from dataclasses import dataclass, field
from typing import Any

from failfirst.prompt.logs.conversation import Message
from failfirst.prompt.suite.checks import shown


@dataclass(frozen=True)
class MadeCall:
    tool: str
    arguments: dict[str, Any]
    result: Any
    refused: bool = False
    """It named no tool, or its arguments did not fit. It can break a test, and satisfy none."""
    unmocked: bool = False
    read_only: bool = False
    failed: bool = False
    """Its mock said that the tool fails."""


@dataclass
class Exchange:
    """One message of the user's, and all that the agent did about it."""

    user: str
    calls: list[MadeCall] = field(default_factory=list)
    """Without the response."""
    response: MadeCall | None = None
    fields: dict[str, Any] = field(default_factory=dict)
    text: str = ""
    """What the user is shown."""
    asides: list[str] = field(default_factory=list)
    """Whatever else the agent wrote, which a user might be shown too."""
    fault: str | None = None
    """How it broke the contract. That ends the conversation, and fails any test."""
    handed_off: bool = False
    """It passed the conversation to someone else and said no more. That ends the conversation."""
    instructions: str = ""
    """The system prompt, the tools' descriptions and the user's words in the test's history. The
    agent may quote numbers from them."""
    earlier_results: list[Any] = field(default_factory=list)
    """In the first turn, what tools returned in the test's history."""
    messages: list[Message] = field(default_factory=list)
    """The agent's words and calls again, in their order and grouped as it sent them."""


Trace = list[Exchange]


def transcript(trace: Trace, *, results: bool = True) -> str:
    lines = []
    for exchange in trace:
        lines.append(f"user: {_clipped(exchange.user)}")
        for call in exchange.calls:
            outcome = f" -> {shown(call.result, 400)}" if results else ""
            lines.append(f"call: {call.tool} {shown(call.arguments, 400)}{outcome}")
        if exchange.fields:
            lines.append(f"response: {shown(exchange.fields, 1000)}")
        else:
            lines.append(f"agent: {_clipped(exchange.text or ' '.join(exchange.asides))}".rstrip())
    return "\n".join(lines)


def _clipped(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= 600 else f"{line[:597]}..."
