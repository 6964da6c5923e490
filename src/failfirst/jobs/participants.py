"""Who does the work in `repro`, `fix` and `check`, and the one budget that they share.

The tester writes the test, and the repairer writes the fix. Each is usually a model. A
command-line agent (--agent) can replace the repairer, and an MCP client can replace both.
A surrogate is a throwaway fix, written only to choose among several candidate tests.
"""

import math
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

from failfirst.agents.budget import Budget, Meter
from failfirst.agents.model_roles import ModelRoles, NamedModel, connect_model
from failfirst.agents.phase_driver import ModelOrClient
from failfirst.agents.role import Role
from failfirst.errors import InputError
from failfirst.repair.agent import Agent, AgentRole
from failfirst.repair.repairer import FIRST_STEPS, LATER_STEPS
from failfirst.runs.record import Spend
from failfirst.settings import Settings

# The usual limit for writing one test. A step is one request to a model.
_TESTER_STEPS = 60
_DEFAULT_SURROGATES = 3
_ROLE_MODELS = ("tester_model", "repairer_model")


class ExternalClient(Protocol):
    """A program, such as an MCP client, that plays every role with a model of its own."""

    @property
    def name(self) -> str:
        """The name that is recorded in place of a model's."""

    def role(self, meter: Meter, steps: int) -> ModelOrClient:
        """Return what plays one role, in at most `steps` steps."""


class Participants:
    """Checks the options that choose the tester and the repairer, and hands out each of them.

    `given` holds the settings that the user passed explicitly. `fixing` is True for `fix`.
    Raises InputError if the options contradict each other.
    """

    def __init__(
        self,
        settings: Settings,
        given: Mapping[str, Any],
        *,
        fixing: bool = False,
        agent: Agent | None = None,
        client: ExternalClient | None = None,
    ) -> None:
        if client:  # a client brings its own model, and must not spend on FAILFIRST_MODEL
            own = {"model": client.name, "no_model": False, "candidates": 1, "surrogates": None}
            settings = settings.model_copy(update=own | dict.fromkeys(_ROLE_MODELS))
        self.agent, self.client = agent, client
        named = [key for key in ("model", "tester_model") if given.get(key)]
        # `fix --model X --no-model` is allowed: no model writes the test, and X writes the fix.
        if given.get("no_model") and named and not (fixing and named == ["model"]):
            raise InputError("--model and --no-model contradict each other.", "Give one of them.")
        self.settings, self._fixing = settings, fixing
        is_off = given.get("no_model") or (settings.no_model and not named)
        self.tester_name = None if is_off else settings.tester_model or settings.model
        default_surrogates = _DEFAULT_SURROGATES if settings.candidates > 1 else 0
        self.surrogates = settings.surrogates or default_surrogates
        repairer_model = settings.repairer_model or settings.model
        self.repairer_name = agent.name if agent else repairer_model
        if agent and given.get("repairer_model") and not self.surrogates:
            raise InputError("--agent and --repairer-model are both the repairer.", "Give one.")
        self.earlier = Spend()
        """What a resumed run spent before it was interrupted."""
        if self.tester_name is None and settings.base_url and not is_off and not fixing:
            raise InputError("A base URL is set, but no model.", "Name the server's with --model.")
        if self.surrogates and not self.tester_name:
            raise InputError(
                "--candidates and --surrogates need a model.", "Name one with --model."
            )
        if fixing and not self.repairer_name:
            raise InputError(
                "`fix` needs a model to write the fix.",
                "Name one with --model, or a command-line agent with --agent. To judge a patch "
                "that you have, use `failfirst check`.",
            )
        needs_repairer = (fixing and not agent) or self.surrogates
        # Importing a model's client takes seconds, in which the workspace can be prepared.
        background = ThreadPoolExecutor(1)
        self._roles = background.submit(self._connect, repairer_model if needs_repairer else None)
        background.shutdown(wait=False)

    def require_models(self) -> None:
        """Wait until both models are set up. Raises FailfirstError if either's settings are bad."""
        self._roles.result()

    @cached_property
    def meter(self) -> Meter:
        """Counts what all the roles spend. The time limit runs from its first use."""
        budget = replace(Budget.of(self.settings), max_steps=self._total_steps)
        if self.client and "max_time" not in self.settings.model_fields_set:
            budget = replace(budget, max_seconds=math.inf)  # it may be waiting for its user
        meter = Meter(budget)
        meter.charge(self.earlier.input_tokens, self.earlier.output_tokens, self.earlier.cost or 0)
        meter.steps = self.earlier.steps
        return meter

    def tester(self) -> Role | None:
        """Return the tester's model, or None if there is none.

        This is never an MCP client. The tester also rules on a repairer's objection to a test, and
        a client would be ruling on its own objection.
        """
        tester = self._roles.result().tester
        return None if tester is None else Role(tester.model, self.meter, self._tester_steps)

    def writer(self) -> ModelOrClient | None:
        """Return who writes the test: the client if there is one, or else the tester's model."""
        return self.client.role(self.meter, self._tester_steps) if self.client else self.tester()

    def repairer(self) -> Role:
        """Return the repairer's model. When --agent is given, it writes only the surrogates."""
        repairer = self._roles.result().repairer
        assert repairer is not None
        return Role(repairer.model, self.meter, FIRST_STEPS)

    def fixer(self, hidden: Sequence[Path]) -> ModelOrClient | AgentRole:
        """Return who writes the fix that is kept. An agent cannot see the `hidden` paths."""
        if self.client:
            return self.client.role(self.meter, FIRST_STEPS)
        return AgentRole(self.agent, self.meter, hidden) if self.agent else self.repairer()

    @property
    def _tester_steps(self) -> int:
        """The limit for one tester's conversation, which leaves steps for the other roles."""
        conversations = self.settings.candidates + self.surrogates + (1 if self._fixing else 0)
        if conversations == 1:
            return self._total_steps
        return max(2, min(_TESTER_STEPS, self._total_steps // conversations))

    @property
    def _total_steps(self) -> int:
        """--max-steps if it was given, or else the sum of every conversation's usual limit."""
        if "max_steps" in self.settings.model_fields_set:
            return self.settings.max_steps
        steps = _TESTER_STEPS * self.settings.candidates + FIRST_STEPS * self.surrogates
        if self._fixing:
            steps += FIRST_STEPS + LATER_STEPS * self.settings.rounds
        return steps

    def _connect(self, repairer_model: str | None) -> ModelRoles:
        """Set up both models. With no `repairer_model`, the tester's model has both roles."""
        if self.client:
            return ModelRoles()
        tester = self._connect_one(self.tester_name, self.settings.tester_base_url)
        repairer = self._connect_one(repairer_model, self.settings.repairer_base_url)
        return ModelRoles(tester=tester, repairer=repairer or tester)

    def _connect_one(self, name: str | None, own_url: str | None) -> NamedModel | None:
        """Set up one role's model, at the role's own URL or else at --base-url."""
        if name is None:
            return None
        # An empty URL for a role sends it to its provider, whatever --base-url says.
        return connect_model(name, self.settings.base_url if own_url is None else own_url or None)
