"""The record of what an agent did in one test conversation, called a trace.

A trace is a list with one Exchange for each message of the user. `assertions` compares it with what
the test expects.
"""

from dataclasses import dataclass, field
from typing import Any

from failfirst.prompt.logs.conversation import Message
from failfirst.prompt.suite.checks import short_json


@dataclass(frozen=True)
class MadeCall:
    """A tool call that the agent made, with the result that it was given."""

    tool: str
    arguments: dict[str, Any]
    result: Any
    refused: bool = False
    """The tool does not exist, or the arguments did not fit its schema. Such a call still counts as
    a forbidden call, but never as a required one.
    """
    unmocked: bool = False
    """The test had no mock for this call."""
    read_only: bool = False
    failed: bool = False
    """Its mock said that the tool fails."""


@dataclass
class Exchange:
    """One turn: a message from the user, and everything that the agent did in reply."""

    user: str
    calls: list[MadeCall] = field(default_factory=list)
    """The tool calls, not counting the call of the response tool."""
    response: MadeCall | None = None
    """The call of the tool that carries the answer, usually `respond`, if there was one."""
    fields: dict[str, Any] = field(default_factory=dict)
    """The fields of a structured answer, such as `decision`."""
    text: str = ""
    """What the user is shown."""
    asides: list[str] = field(default_factory=list)
    """Whatever else the agent wrote, which a user might be shown too."""
    fault: str | None = None
    """Why the answer is not in the required form. That ends the conversation and fails the test."""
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
    """Format a trace as text, a line for each message and call. `results` adds tool results."""
    lines = []
    for exchange in trace:
        lines.append(f"user: {_clipped(exchange.user)}")
        for call in exchange.calls:
            outcome = f" -> {short_json(call.result, 400)}" if results else ""
            lines.append(f"call: {call.tool} {short_json(call.arguments, 400)}{outcome}")
        if exchange.fields:
            lines.append(f"response: {short_json(exchange.fields, 1000)}")
        else:
            lines.append(f"agent: {_clipped(exchange.text or ' '.join(exchange.asides))}".rstrip())
    return "\n".join(lines)


def _clipped(text: str) -> str:
    """Put the text on one line of at most 600 characters."""
    line = " ".join(text.split())
    return line if len(line) <= 600 else f"{line[:597]}..."
