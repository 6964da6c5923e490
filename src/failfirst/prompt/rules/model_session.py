"""The connection to the model that `prompt grade` and `prompt init` may use.

`grade` has it judge rubrics (rules in plain words), and `init` has it draft rules.

A `Phase[H]` is one task for the model: its instructions and its tools. `H` is the type of the
answer with which the model ends the task. `emit` reports progress to the user.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from failfirst.agents.budget import Budget, Meter
from failfirst.agents.phase import Phase
from failfirst.prompt.templates import render
from failfirst.runs.events import Emit
from failfirst.settings import load_settings

if TYPE_CHECKING:
    from pydantic_ai.models import Model

H = TypeVar("H")


@dataclass(frozen=True)
class ModelSession:
    """A model, with the one budget (`meter`) that all its conversations in a command share."""

    name: str
    model: "Model"
    meter: Meter
    emit: Emit

    def run(self, phase: Phase[H]) -> H:
        """Run one task in a new conversation, and return the model's answer.

        Raises BudgetSpent or ModelError.
        """
        from failfirst.agents.conversation import Conversation

        return Conversation(self.model, self.meter, render("system.md"), self.emit).run(phase)


def open_session(given: Mapping[str, Any], emit: Emit) -> ModelSession | None:
    """Connect to the model that the flags in `given` or the settings name, or return None."""
    settings, notes = load_settings(Path.cwd(), given)
    for note in notes:
        emit("note", text=note)
    if settings.no_model or not settings.model:
        return None
    from failfirst.agents.model import connect  # takes seconds to import

    model = connect(settings.model, settings.base_url)
    return ModelSession(settings.model, model, Meter(Budget.of(settings)), emit)
