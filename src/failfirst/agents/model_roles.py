"""Which model plays which role in one run of a command.

`jobs/participants.py` fills in the roles for the commands that work on code, and
`prompt/roles.py` fills them in for the `prompt` commands.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic_ai.models import Model


@dataclass(frozen=True)
class NamedModel:
    """A model that is ready for requests, with the name that the user gave for it."""

    name: str
    model: "Model"


@dataclass(frozen=True)
class OwnCode:
    """The user's own agent: a function, or an HTTP endpoint that is called like one."""

    name: str
    function: Callable[..., object]


@dataclass(frozen=True)
class ModelRoles:
    """The model for each role. A role that the command does not need is None."""

    tester: NamedModel | None = None
    """Writes tests for a bug report."""
    repairer: NamedModel | None = None
    """Writes fixes."""
    agent: NamedModel | OwnCode | None = None
    """The agent that a `prompt` command tests."""
    baseline: NamedModel | None = None
    """The model that `prompt run --against-model` compares the agent with."""
    author: NamedModel | None = None
    """Writes prompts, and tests of prompts."""


def connect_model(name: str, base_url: str | None) -> NamedModel:
    """Set up a client for a model. Sends no request. Raises FailfirstError for bad settings."""
    from failfirst.agents.model import connect  # takes seconds to import

    return NamedModel(name, connect(name, base_url))
