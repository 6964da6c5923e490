"""Many rollouts at once, so that a model in this process can answer them in batches."""

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Protocol, TypeVar

from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.settings import ModelSettings, merge_model_settings

from failfirst.agents.budget import Budget, Meter
from failfirst.agents.role import Role
from failfirst.bench.instances import Instance
from failfirst.errors import FailfirstError
from failfirst.repair.repairer import FIRST_STEPS, LATER_STEPS
from failfirst.runs.train_record import RoleName, Rollout
from failfirst.train.chat import Recorder
from failfirst.train.play.arena import Arena, Venue
from failfirst.train.play.episodes import play
from failfirst.train.recipe import Recipe
from failfirst.train.tasks.split import group_of
from failfirst.workspace import files
from failfirst.workspace.parallel import check_cancelled, in_parallel

T = TypeVar("T")


class Speaker(Protocol):
    """Where replies come from."""

    def run(self, rollouts: Sequence[Callable[[], T]], workers: int) -> list[T]:
        """Each rollout takes one seat."""

    def seat(self, number: int, heard: Recorder) -> contextlib.AbstractContextManager[Model]: ...

    def budget(self, budget: Budget) -> Budget: ...


class _AtTemperature(WrapperModel):
    def __init__(self, model: Model, temperature: float) -> None:
        super().__init__(model)
        self._sampling = ModelSettings(temperature=temperature)

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        settings = merge_model_settings(model_settings, self._sampling)
        return await self.wrapped.request(messages, settings, model_request_parameters)


@dataclass(frozen=True)
class Served:
    model: Model
    recipe: Recipe

    def run(self, rollouts: Sequence[Callable[[], T]], workers: int) -> list[T]:
        return in_parallel(rollouts, workers)

    @contextlib.contextmanager
    def seat(self, number: int, heard: Recorder) -> Iterator[Model]:
        yield _AtTemperature(self.model, self.recipe.temperature)

    def budget(self, budget: Budget) -> Budget:
        return replace(budget, reply_tokens=min(budget.reply_tokens, self.recipe.reply_tokens))


@dataclass(frozen=True)
class Players:
    role: RoleName
    venue: Venue
    speaker: Speaker
    on_rollout: Callable[[Rollout], None]

    def play(self, instances: Sequence[Instance], out: Path) -> list[Rollout]:
        """One rollout for each entry, in a numbered folder of `out`."""
        files.remove(out)  # what an interrupted try left
        workers = os.cpu_count() or 1
        with contextlib.ExitStack() as stack:
            distinct = {each.id: each for each in instances}
            opening = [partial(self._open, stack, each) for each in distinct.values()]
            arenas = dict(zip(distinct, in_parallel(opening, workers), strict=True))
            if any(
                isinstance(a, Arena) and not a.project.workspaces.can_overlap
                for a in arenas.values()
            ):
                workers = 1
            rollouts = [
                partial(self._play, number, each, arenas[each.id], out / f"{number}-{each.id}")
                for number, each in enumerate(instances)
            ]
            return self.speaker.run(rollouts, workers)

    def _open(self, stack: contextlib.ExitStack, instance: Instance) -> Arena | Exception:
        try:
            return stack.enter_context(self.venue.arena(instance))
        except (FailfirstError, OSError) as error:
            return error

    def _play(self, seat: int, instance: Instance, arena: Arena | Exception, out: Path) -> Rollout:
        heard = Recorder()

        def emit(kind: str, /, **fields: object) -> None:
            check_cancelled()
            heard(kind, **fields)

        with self.speaker.seat(seat, heard) as model:
            try:
                if isinstance(arena, Exception):
                    raise arena
                rollout = play(self.role, arena, self._cast(arena, model), out, emit)
            except (FailfirstError, OSError) as error:
                group = group_of(instance.task)
                rollout = Rollout(
                    instance_id=instance.id, group=group, reward=None, reason=str(error)
                )
            self.on_rollout(rollout)
        return rollout

    def _cast(self, arena: Arena, model: Model) -> Role:
        settings = arena.project.settings
        budget = self.speaker.budget(Budget.of(settings))
        if self.role == "repairer" and "max_steps" not in settings.model_fields_set:
            budget = replace(budget, max_steps=FIRST_STEPS + LATER_STEPS * settings.rounds)
        steps = budget.max_steps if self.role == "tester" else FIRST_STEPS
        return Role(model, Meter(budget), steps)
