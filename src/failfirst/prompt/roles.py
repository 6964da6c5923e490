"""Turn the options of a `prompt` command into the models and agents that it will call.

A command may need the agent under test, a baseline model to compare it with, an author (a model
that writes tests or prompts) and a model that plays the user. This module only builds the clients
and checks the options. It sends no request.
"""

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
class CommandOptions:
    """The options that all `prompt` commands share. docs/prompts.md describes each."""

    settings: Mapping[str, Any] = field(default_factory=dict)
    """Values that override the configuration, such as `model` and `max_cost`."""
    agent: str | Callable[..., object] | None = None
    """The user's own agent: a function, the name of one, or the URL of an HTTP endpoint.

    It is kept out of `settings` so that a repository's configuration file cannot name code to run.
    """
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


def choose_roles(command: str, options: CommandOptions, settings: Settings) -> ModelRoles:
    """Build the agent and the models that a command, such as "run" or "compile", needs.

    Raises InputError if the options leave out one that it cannot do without.
    """
    model = None if settings.no_model else settings.model
    if command == "tests":  # it runs no agent, so --model names the author
        return ModelRoles(author=connect_model(model, settings.base_url) if model else None)
    if command == "pin" and not options.agent and not model:
        return ModelRoles()  # it can make tests from logs without running them
    agent = _agent_under_test(options, model, settings.base_url)
    if command == "pin":
        return ModelRoles(agent=agent)
    if command != "run":
        author = _model_for_role("author", options.author_model, options.author_base_url, settings)
        return ModelRoles(agent=agent, author=author)
    if options.against_model:
        base_url = options.against_base_url or settings.base_url
        return ModelRoles(agent=agent, baseline=connect_model(options.against_model, base_url))
    if options.against_base_url:
        raise InputError("--against-base-url is given, but no model.", "Give --against-model.")
    return ModelRoles(agent=agent)


def user_endpoint(options: CommandOptions, settings: Settings) -> NamedModel:
    """Return the model that plays a test's user. Raises InputError if none is named."""
    return _model_for_role("user", options.user_model, options.user_base_url, settings)


def _agent_under_test(
    options: CommandOptions, model: str | None, base_url: str | None
) -> NamedModel | OwnCode:
    """Return the agent under test: the user's own if --agent is given, or else the model."""
    if options.agent:
        return _own_agent(options.agent, options.settings.get("sandbox"))
    if not model:
        raise InputError(
            "There is no agent to test.",
            "Give --model (with --base-url for a local server), or your own code as --agent.",
        )
    return connect_model(model, base_url)


def _own_agent(agent: str | Callable[..., object], sandbox: object) -> OwnCode:
    """Load the function, or make a client for the URL, that --agent names."""
    if isinstance(agent, str) and "://" in agent:
        from failfirst.prompt.running.http_agent import connect_agent

        return OwnCode(agent, connect_agent(agent))
    if sandbox not in (None, "auto", "none"):
        raise InputError(
            "--sandbox cannot apply to --agent, which runs unsandboxed in failfirst's own process.",
            "Leave out --sandbox.",
        )
    if isinstance(agent, str):
        own = OwnCode(agent, load_function(agent))
    else:
        own = OwnCode(getattr(agent, "__name__", type(agent).__name__), agent)
    count_arguments(own.name, own.function)  # so that a wrong function is refused before the run
    return own


def _model_for_role(
    role: str, name: str | None, role_url: str | None, settings: Settings
) -> NamedModel:
    """Return the model for the role "author" or "user".

    `name` and `role_url` come from the role's own options, such as --author-model. If `name` is
    None, --model is used. Raises InputError if there is no usable model.
    """
    if name is None:
        if settings.no_model or not settings.model:
            job = "writes" if role == "author" else "plays the user"
            raise InputError(f"This command needs a model that {job}.", f"Give --{role}-model.")
        return connect_model(settings.model, role_url or settings.base_url)
    if role_url is None and ":" not in name:
        raise InputError(
            f"--{role}-model {name} names no provider, and does not use --base-url.",
            f"Write it as PROVIDER:NAME, or give its server as --{role}-base-url.",
        )
    return connect_model(name, role_url)
