"""Who takes part in a run: the agent under test, and the model that writes. Sends nothing."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from failfirst.agents.model_roles import ModelRoles, NamedModel, OwnCode, connect_model
from failfirst.errors import InputError
from failfirst.prompt.running.callable_agent import count_arguments, load_function
from failfirst.runs.events import Emit, discard
from failfirst.settings import Settings


@dataclass(frozen=True)
class Choices:
    """The options that the commands share. docs/prompts.md describes each."""

    settings: Mapping[str, Any] = field(default_factory=dict)
    agent: str | Callable[..., object] | None = None
    """A function, its name, or an endpoint's URL. It is no setting, so no checkout can give it."""
    author_model: str | None = None
    author_base_url: str | None = None
    user_model: str | None = None
    user_base_url: str | None = None
    allow_python: bool = False
    against_model: str | None = None
    against_base_url: str | None = None
    concurrency: int | None = None
    rate: float | None = None
    reruns: int | None = None
    temperature: float | None = None
    max_reply_tokens: int | None = None
    out: Path | None = None
    emit: Emit = discard


def choose_roles(command: str, choices: Choices, settings: Settings) -> ModelRoles:
    """Return the models that `prompt COMMAND` needs. Raises InputError if one is not named."""
    model = None if settings.no_model else settings.model
    if command == "tests":
        return ModelRoles(author=connect_model(model, settings.base_url) if model else None)
    if command == "pin" and not choices.agent and not model:
        return ModelRoles()
    agent = _agent(choices, model, settings.base_url)
    if command == "pin":
        return ModelRoles(agent=agent)
    if command != "run":
        author = _helper("author", choices.author_model, choices.author_base_url, settings)
        return ModelRoles(agent=agent, author=author)
    if choices.against_model:
        base_url = choices.against_base_url or settings.base_url
        return ModelRoles(agent=agent, baseline=connect_model(choices.against_model, base_url))
    if choices.against_base_url:
        raise InputError("--against-base-url is given, but no model.", "Give --against-model.")
    return ModelRoles(agent=agent)


def user_endpoint(choices: Choices, settings: Settings) -> NamedModel:
    """Return the model that plays a test's user. Raises InputError if none is named."""
    return _helper("user", choices.user_model, choices.user_base_url, settings)


def _agent(choices: Choices, model: str | None, base_url: str | None) -> NamedModel | OwnCode:
    if choices.agent:
        return _own_agent(choices.agent, choices.settings.get("sandbox"))
    if not model:
        raise InputError(
            "There is no agent to test.",
            "Give --model (with --base-url for a local server), or your own code as --agent.",
        )
    return connect_model(model, base_url)


def _own_agent(agent: str | Callable[..., object], sandbox: object) -> OwnCode:
    if isinstance(agent, str) and "://" in agent:
        from failfirst.prompt.running.http_agent import connect_agent

        return OwnCode(agent, connect_agent(agent))
    if sandbox not in (None, "auto", "none"):
        raise InputError("--agent runs in this process, unsandboxed.", "Leave out --sandbox.")
    if isinstance(agent, str):
        own = OwnCode(agent, load_function(agent))
    else:
        own = OwnCode(getattr(agent, "__name__", type(agent).__name__), agent)
    count_arguments(own.name, own.function)  # so that a wrong function is refused before the run
    return own


def _helper(role: str, name: str | None, own_url: str | None, settings: Settings) -> NamedModel:
    """Connect to the author or the user: the model that its options name, or else --model."""
    if name is None:
        if settings.no_model or not settings.model:
            job = "writes" if role == "author" else "plays the user"
            raise InputError(f"This command needs a model that {job}.", f"Give --{role}-model.")
        return connect_model(settings.model, own_url or settings.base_url)
    if own_url is None and ":" not in name:
        raise InputError(
            f"--{role}-model {name} names no provider, and does not use --base-url.",
            f"Write it as PROVIDER:NAME, or give its server as --{role}-base-url.",
        )
    return connect_model(name, own_url)
