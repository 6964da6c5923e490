"""A model in one role, with the limits that it works under.

The tester's role is to write a test, and the repairer's is to write a fix. All the roles of a run
share one meter, which counts steps (requests), tokens and cost against the run's budget.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from pydantic import StringConstraints

from failfirst.agents.budget import Meter
from failfirst.runs.events import Emit

if TYPE_CHECKING:
    from pydantic_ai.models import Model

    from failfirst.agents.conversation import Conversation

NonEmptyText = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
"""The type of a tool's argument that the model must not leave blank."""


@dataclass(frozen=True)
class Role:
    """Implements `phase_driver.ModelOrClient` for a model."""

    model: "Model"
    meter: Meter
    steps: int
    """The most replies that one conversation may have."""

    def converse(self, system: str, emit: Emit) -> "Conversation":
        """Start a new conversation, which knows nothing of any earlier one."""
        from failfirst.agents.conversation import Conversation  # takes seconds to import

        return Conversation(self.model, self.meter, system, emit)

    def steps_left(self, conversation: "Conversation") -> int | None:
        """Return how many more replies the conversation may have.

        Returns None if this role's limit is no lower than the whole run's. The run's limit should
        then be the one that stops it, because that error tells the user to raise --max-steps.
        """
        is_all = self.steps >= self.meter.budget.max_steps
        return None if is_all else max(1, self.steps - conversation.steps)
