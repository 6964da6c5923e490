"""Whoever takes the steps of a role's phases: a model's `Role`, or an MCP client."""

from typing import Any, Protocol, TypeVar

from failfirst.agents.budget import Meter
from failfirst.agents.phase import Phase
from failfirst.runs.events import Emit

H = TypeVar("H")


class PhaseDriver(Protocol):
    """One conversation."""

    steps: int

    def run(self, phase: Phase[H]) -> H: ...


class ModelOrClient(Protocol):
    @property
    def meter(self) -> Meter: ...

    @property
    def steps(self) -> int: ...

    def converse(self, system: str, emit: Emit) -> PhaseDriver: ...

    def steps_left(self, conversation: Any) -> int | None:
        """For a conversation of its own."""
