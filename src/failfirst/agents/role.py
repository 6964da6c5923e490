"""A model that has been given a job, and the meter that it spends from."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from pydantic import StringConstraints

from failfirst.agents.budget import Meter
from failfirst.runs.events import Emit

if TYPE_CHECKING:
    from pydantic_ai.models import Model

    from failfirst.agents.conversation import Conversation

NonEmptyText = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


@dataclass(frozen=True)
class Role:
    model: "Model"
    meter: Meter
    steps: int
    """For one conversation."""

    def converse(self, system: str, emit: Emit) -> "Conversation":
        """In a fresh context."""
        from failfirst.agents.conversation import Conversation  # takes seconds to import

        return Conversation(self.model, self.meter, system, emit)

    def steps_left(self, conversation: "Conversation") -> int | None:
        """None where the meter's own limit comes first, since that one says how to raise it."""
        is_all = self.steps >= self.meter.budget.max_steps
        return None if is_all else max(1, self.steps - conversation.steps)
