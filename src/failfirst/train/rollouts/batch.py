"""Runs many rollouts at once, so that a model in this process can answer them in batches.

A rollout is one attempt by the model at one task, with the reward that it earned.
"""

import contextlib
import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from pydantic_ai.messages import ModelResponse
from pydantic_ai.models import Model
from pydantic_ai.models.wrapper import WrapperModel

from failfirst.agents.budget import Budget, Meter
from failfirst.agents.role import Role
from failfirst.bench.instances import Instance
from failfirst.errors import FailfirstError
from failfirst.repair.repairer import FIRST_STEPS, LATER_STEPS
from failfirst.runs.events import Emit
from failfirst.runs.train_record import RoleName, Rollout
from failfirst.settings import Settings
from failfirst.train.chat import Recorder
from failfirst.train.recipe import Recipe
from failfirst.train.rollouts.single import run_rollout
from failfirst.train.rollouts.task import OpenTask, RolloutOptions
from failfirst.train.tasks.split import group_of
from failfirst.workspace import files
from failfirst.workspace.parallel import check_cancelled, in_parallel


class ModelSource(Protocol):
    """A served model, or one in this process. Each rollout in `run_all` calls `connect` once."""

    def run_all(self, rollouts: Sequence[Callable[[], Rollout]], workers: int) -> list[Rollout]: ...

    def connect(self, number: int, chat: Recorder) -> contextlib.AbstractContextManager[Model]: ...

    def budget(self, budget: Budget) -> Budget: ...


class ServedModel(WrapperModel):
    """A model behind a server, which is asked with the recipe's temperature and reply length."""

    def __init__(self, model: Model, recipe: Recipe) -> None:
        super().__init__(model)
        self._recipe = recipe

    async def request(
        self, messages: Any, model_settings: Any, *args: Any, **kwargs: Any
    ) -> ModelResponse:
        settings: Any = {**(model_settings or {}), "temperature": self._recipe.temperature}
        return await self.wrapped.request(messages, settings, *args, **kwargs)

    def run_all(self, rollouts: Sequence[Callable[[], Rollout]], workers: int) -> list[Rollout]:
        return in_parallel(rollouts, workers)

    def connect(self, number: int, chat: Recorder) -> contextlib.AbstractContextManager[Model]:
        return contextlib.nullcontext(self)

    def budget(self, budget: Budget) -> Budget:
        return replace(budget, reply_tokens=min(budget.reply_tokens, self._recipe.reply_tokens))


@dataclass(frozen=True)
class RolloutRunner:
    """Runs batches of rollouts of one role, and reports their progress as events."""

    role: RoleName
    options: RolloutOptions
    source: ModelSource
    emit: Emit
    progress_name: str
    progress_total: int

    def run(self, instances: Sequence[Instance], out: Path, done: int = 0) -> list[Rollout]:
        """Make one rollout for each entry, in a folder of `out`. Progress counts on from `done`."""
        files.remove(out)  # an interrupted command may have left some
        workers, counter = os.cpu_count() or 1, itertools.count(done + 1)
        with contextlib.ExitStack() as stack:
            distinct = {each.id: each for each in instances}
            opening = [partial(self._open, stack, each) for each in distinct.values()]
            tasks = dict(zip(distinct, in_parallel(opening, workers), strict=True))
            opened = [task for task in tasks.values() if isinstance(task, OpenTask)]
            if not all(task.project.workspaces.can_overlap for task in opened):
                workers = 1
            rollouts = [
                partial(self._run_one, number, each, tasks[each.id], out, counter)
                for number, each in enumerate(instances)
            ]
            return self.source.run_all(rollouts, workers)

    def _open(self, stack: contextlib.ExitStack, instance: Instance) -> OpenTask | Exception:
        """Return the open task, or the error, which then aborts only that task's rollouts."""
        try:
            return stack.enter_context(self.options.open_task(instance))
        except (FailfirstError, OSError) as error:
            return error

    def _run_one(
        self, number: int, row: Instance, task: OpenTask | Exception, out: Path, done: Iterator[int]
    ) -> Rollout:
        """Return the rollout's score. If it could not be run, it has a reason and no reward."""
        chat = Recorder()

        def emit(kind: str, /, **fields: object) -> None:
            check_cancelled()
            chat(kind, **fields)

        with self.source.connect(number, chat) as model:
            try:
                if isinstance(task, Exception):
                    raise task
                role = self._role(model, task.project.settings)
                rollout = run_rollout(self.role, task, role, out / f"{number}-{row.id}", emit)
            except (FailfirstError, OSError) as error:
                group = group_of(row.task)
                rollout = Rollout(instance_id=row.id, group=group, reward=None, reason=str(error))
            self.emit(
                "progress", name=self.progress_name, done=next(done), total=self.progress_total
            )
        return rollout

    def _role(self, model: Model, settings: Settings) -> Role:
        """Give the model its limits. By default a repairer gets enough steps for every round."""
        budget = self.source.budget(Budget.of(settings))
        if self.role == "repairer" and "max_steps" not in settings.model_fields_set:
            budget = replace(budget, max_steps=FIRST_STEPS + LATER_STEPS * settings.rounds)
        return Role(
            model, Meter(budget), budget.max_steps if self.role == "tester" else FIRST_STEPS
        )
