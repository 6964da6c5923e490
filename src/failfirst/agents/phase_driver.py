"""The two protocols that let either a model or an MCP client do a tester's or a repairer's work.

`Role` and `Conversation` implement them for a model, and `mcp/driver.py` does for a client.

The tester writes a test for a bug, and the repairer writes the fix. An MCP client is a coding agent
that calls failfirst's tools. Work is done in phases: each has a goal, some tools, and hand-offs,
which are the tools that end it. `H` is the type that a hand-off returns.
"""

from typing import Any, Protocol, TypeVar

from failfirst.agents.budget import Meter
from failfirst.agents.phase import Phase
from failfirst.runs.events import Emit

H = TypeVar("H")


class PhaseDriver(Protocol):
    """One conversation, which may go through several phases."""

    steps: int
    """The replies that it has had so far."""

    def run(self, phase: Phase[H]) -> H:
        """Get tool calls and run them until the phase ends. Returns its hand-off's result."""


class ModelOrClient(Protocol):
    """Whoever makes the tool calls for one role."""

    @property
    def meter(self) -> Meter:
        """Counts what the whole run has spent."""

    @property
    def steps(self) -> int:
        """The most replies that one conversation may have."""

    def converse(self, system: str, emit: Emit) -> PhaseDriver:
        """Start a new conversation with this system prompt."""

    def steps_left(self, conversation: Any) -> int | None:
        """Return how many more replies a conversation from `converse` may have. None for no limit
        of its own."""
