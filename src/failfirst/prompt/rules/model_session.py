"""The model that judges rubrics and drafts rules, with one budget for the whole command."""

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
    name: str
    model: "Model"
    meter: Meter
    emit: Emit

    def run(self, phase: Phase[H]) -> H:
        """Run a phase in a fresh context. Raises BudgetSpent or ModelError."""
        from failfirst.agents.conversation import Conversation

        return Conversation(self.model, self.meter, render("system.md"), self.emit).run(phase)


def open_session(given: Mapping[str, Any], emit: Emit) -> ModelSession | None:
    """Connect to the model that the flags in `given` or the settings name. None if none does."""
    settings, notes = load_settings(Path.cwd(), given)
    for note in notes:
        emit("note", text=note)
    if settings.no_model or not settings.model:
        return None
    from failfirst.agents.model import connect  # takes seconds to import

    model = connect(settings.model, settings.base_url)
    return ModelSession(settings.model, model, Meter(Budget.of(settings)), emit)
