"""GRPO with TRL: sample several rollouts of each task, and learn from the better ones."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import torch
from accelerate.utils import gather_object
from datasets import Dataset
from torch.nn.utils.rnn import pad_sequence
from transformers import TrainerCallback
from trl import GRPOConfig, GRPOTrainer
from trl.models import unwrap_model_for_generation

from failfirst.bench.instances import Instance
from failfirst.errors import InputError, SetupError
from failfirst.runs.folder import RunFolder
from failfirst.runs.record import TrainRecord
from failfirst.runs.train_record import Rollout
from failfirst.train.learning.local_model import LocalModel
from failfirst.train.learning.tokens import Segment
from failfirst.train.learning.trainer import StepLog, new_trainer, train_and_save, trl_config
from failfirst.train.learning.weights import Weights
from failfirst.train.request import TrainRequest
from failfirst.train.rewards import group_rewards, rewards_differ
from failfirst.train.rollouts.batch import RolloutRunner
from failfirst.train.rollouts.task import RolloutOptions
from failfirst.train.tasks.split import group_of

_RATE = 1e-6
# From ExecCritic. docs/training.md says what TRL does with each.
_PAPER_SETTINGS = {
    "scale_rewards": "none",
    "loss_type": "dapo",
    "epsilon": 0.2,
    "epsilon_high": 0.28,
    "beta": 0.0,
    "adam_beta1": 0.9,
    "adam_beta2": 0.98,
    "weight_decay": 0.1,
    "lr_scheduler_type": "constant",
    "disable_dropout": True,
}


def grpo_config(request: TrainRequest) -> Any:
    """Return TRL's config with the paper's settings, or raise InputError if it cannot work."""
    recipe, processes = request.recipe, int(os.environ.get("WORLD_SIZE", 1))
    rollouts = recipe.tasks_per_step * recipe.samples
    if rollouts % processes:
        raise InputError(
            f"The {rollouts} rollouts of a step cannot be divided among {processes} processes.",
            "Change --tasks-per-step or --samples.",
        )
    own = {"num_generations": recipe.samples, "temperature": recipe.temperature}
    own["gradient_accumulation_steps"] = rollouts // processes
    config = trl_config(GRPOConfig, request, _RATE, **own, **_PAPER_SETTINGS)
    steps_per_batch = config.steps_per_generation * config.num_iterations
    if config.beta or config.use_vllm or config.gradient_accumulation_steps != steps_per_batch:
        raise InputError(
            "The recipe asks TRL for a KL term, for vLLM, or for several updates from one batch.",
            "Remove that from [trl]. None of them works when the tools change during a rollout.",
        )
    return config


def reinforce(
    run: RunFolder[TrainRecord],
    request: TrainRequest,
    instances: Sequence[Instance],
    options: RolloutOptions,
) -> None:
    """Train the requested model on these tasks, and save it."""
    weights = Weights.load(request.model)
    source = _RolloutSource(run, request, weights, {each.id: each for each in instances}, options)
    trainer = new_trainer(
        _SegmentTrainer,
        request,
        weights,
        args=grpo_config(request),
        reward_funcs=lambda earned, **_: earned,
        train_dataset=Dataset.from_list([{"prompt": each.id} for each in instances]),
        rollout_func=source,
        callbacks=[_NoEmptyUpdate(source), StepLog(run, source.figures)],
    )
    train_and_save(run, request, weights, trainer, {group_of(each.task) for each in instances})


@dataclass
class _RolloutSource:
    """TRL calls this with the ids of a step's tasks, each repeated once for every sample."""

    run: RunFolder[TrainRecord]
    request: TrainRequest
    weights: Weights
    instances: dict[str, Instance]
    options: RolloutOptions
    figures: dict[str, Any] = field(default_factory=dict)
    segments: list[list[Segment]] = field(default_factory=list)
    """What is to be learnt from each of this process's latest rollouts."""

    def __call__(self, task_ids: list[str], trainer: Any) -> dict[str, Any]:
        """Make this process's rollouts, and return them in the form that TRL expects."""
        run, model, count = self.run, LocalModel(self.weights, self.request.recipe), len(task_ids)
        runner = RolloutRunner(self.request.role, self.options, model, run.emit, "rollouts", count)
        with unwrap_model_for_generation(
            trainer.model_wrapped,
            trainer.accelerator,
            gradient_checkpointing_kwargs=trainer.args.activation_checkpointing_kwargs,
        ):
            folder = run.path / "rollouts" / str(trainer.state.global_step + 1)
            own = runner.run([self.instances[each] for each in task_ids], folder)
        # One task's rollouts may be spread over several processes.
        rewards, is_kept = self._score(gather_object(own))
        first = trainer.accelerator.process_index * count
        self.segments = [
            model.transcripts[n].segments if is_kept[first + n] else [] for n in range(count)
        ]
        # TRL uses these only to count tokens. The loss is computed on the segments.
        filler, rollouts = self.weights.stop_tokens[:1], self.segments
        return {
            "prompt_ids": [filler] * count,
            "completion_ids": [[i for s in each for i in s.ids] or filler for each in rollouts],
            "env_mask": [[int(b) for s in each for b in s.by_model] or [0] for each in rollouts],
            "logprobs": None,
            "earned": rewards[first : first + count],
        }

    def _score(self, rollouts: list[Rollout]) -> tuple[list[float | None], list[bool]]:
        """Return each rollout's reward and whether to learn from it, and update `figures`."""
        size = self.request.recipe.samples
        starts = range(0, len(rollouts), size)
        groups = [group_rewards(self.request.role, rollouts[at : at + size]) for at in starts]
        rewards = [reward for group in groups for reward in group]
        scored = [each for each in rollouts if each.reward is not None]
        if not scored:
            raise SetupError(
                f"No rollout of this step could be run. The first: {rollouts[0].reason}",
                "Fix the cause, and add --resume.",
            )
        for reason in {each.reason for each in rollouts if each.reward is None}:
            self.run.emit("note", text=f"Left out a rollout that could not be run: {reason}")
        self.figures.update(
            reward=fmean(reward for reward in rewards if reward is not None),
            valid=fmean(each.valid for each in scored),
            right=fmean(each.right for each in scored),
            groups_kept=sum(map(rewards_differ, groups)),
            aborted=len(rollouts) - len(scored),
        )
        return rewards, [rewards_differ(g) and reward is not None for g in groups for reward in g]


class _NoEmptyUpdate(TrainerCallback):  # type: ignore[misc]
    """Skips a step with nothing to learn. Adam would still apply its momentum and weight decay."""

    def __init__(self, source: _RolloutSource) -> None:
        self._source = source

    def on_pre_optimizer_step(self, *_: Any, model: Any, **__: Any) -> None:
        if not self._source.figures["groups_kept"]:
            model.zero_grad(set_to_none=True)


class _SegmentTrainer(GRPOTrainer):  # type: ignore[misc]
    """TRL has one row of tokens for each rollout, but a rollout can have several segments. This
    replaces each row with its segments, and then computes TRL's own loss."""

    def _generate_and_score_completions(self, inputs: Any) -> Any:
        """Number the rows, so that their segments can be found after TRL shuffles them."""
        batch = super()._generate_and_score_completions(inputs)
        return batch | {"rollout": torch.arange(len(inputs))}

    def compute_loss(self, model: Any, inputs: Any, *arguments: Any, **options: Any) -> Any:
        rows = [
            (segment, advantage)
            for number, advantage in zip(inputs["rollout"], inputs["advantages"], strict=True)
            for segment in self.rollout_func.segments[number]
        ]
        # TRL gathers a figure for each row, so every process needs as many rows as the others.
        own_count = torch.tensor([len(rows)], device=self.accelerator.device)
        most = max(1, int(self.accelerator.gather(own_count).max()))
        rows += [(Segment([0, 0], [False, False]), inputs["advantages"][0])] * (most - len(rows))

        def padded(lists: list[Any]) -> Any:
            tensors = [torch.tensor(each, dtype=torch.long) for each in lists]
            return pad_sequence(tensors, batch_first=True).to(inputs["advantages"].device)

        ids, own = padded([s.ids for s, _ in rows]), padded([s.by_model for s, _ in rows])
        present = padded([[1] * len(segment.ids) for segment, _ in rows])
        batch = {
            "prompt_ids": ids[:, :1],
            "prompt_mask": present[:, :1],
            "completion_ids": ids[:, 1:],
            "completion_mask": present[:, 1:],
            "tool_mask": own[:, 1:],
            "advantages": torch.stack([advantage for _, advantage in rows]),
            "num_items_in_batch": inputs["num_items_in_batch"],
        }
        return super().compute_loss(model, batch, *arguments, **options)
