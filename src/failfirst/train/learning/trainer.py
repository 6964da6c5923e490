"""What SFT and GRPO share: TRL's arguments, recording each step, resuming and saving."""

import io
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import torch
from matplotlib.figure import Figure
from peft import LoraConfig
from transformers import PrinterCallback, TrainerCallback, set_seed

from failfirst.errors import InputError, SetupError
from failfirst.runs.folder import RunFolder
from failfirst.runs.record import TrainRecord
from failfirst.runs.train_record import Step
from failfirst.train.learning.weights import Weights, uses_bf16
from failfirst.train.request import CHECKPOINTS, TrainRequest, training_record

_LOSS_LINES = {"loss": "loss", "validation_loss": "validation loss"}
_REWARD_LINES = {"reward": "mean reward", "valid": "share valid", "right": "share right"}


def trl_config(kind: type, request: TrainRequest, default_rate: float, **own: Any) -> Any:
    """Return TRL's config of this class. The recipe's `[trl]` table overrides everything."""
    recipe, has_gpu = request.recipe, torch.accelerator.is_available()
    values = {
        "output_dir": str(request.out / CHECKPOINTS),
        "learning_rate": recipe.learning_rate or default_rate,
        "max_steps": recipe.steps or -1,
        "num_train_epochs": recipe.epochs,
        "seed": recipe.seed,
        "per_device_train_batch_size": 1,
        "use_cpu": not has_gpu,
        "bf16": uses_bf16(recipe),
        "activation_checkpointing": has_gpu,
        "save_steps": recipe.save_every,
        "save_total_limit": 2,
        "logging_steps": 1,
        "disable_tqdm": True,
        "report_to": "none",
    }
    try:
        return kind(**values | own | recipe.trl)
    except (TypeError, ValueError) as error:
        raise InputError(f"TRL refuses the recipe: {error}", "Correct --config's file.") from error


def new_trainer(kind: type, request: TrainRequest, weights: Weights, **arguments: Any) -> Any:
    """Return TRL's trainer of this class, with an adapter if the recipe asks for one."""
    set_seed(request.recipe.seed)  # an adapter's weights are drawn before the trainer seeds them
    if rank := request.recipe.lora:
        arguments["peft_config"] = LoraConfig(
            r=rank, lora_alpha=2 * rank, target_modules="all-linear", task_type="CAUSAL_LM"
        )
    return kind(weights.model, processing_class=weights.tokenizer, **arguments)


def train_and_save(
    run: RunFolder[TrainRecord],
    request: TrainRequest,
    weights: Weights,
    trainer: Any,
    groups: Collection[str],
) -> None:
    """`groups` are those of the tasks, which the saved model remembers."""
    trainer.remove_callback(PrinterCallback)
    last = request.last_checkpoint() if request.resume else None
    try:
        trainer.train(resume_from_checkpoint=last and str(last))
    except torch.OutOfMemoryError as error:
        advice = "Add --lora 16, or lower --context-tokens."
        raise SetupError("The GPU is out of memory.", advice) from error
    run.emit("stage", name="save the model")
    weights.save(trainer, request.out / "model", groups)
    training_record(run).checkpoint = "model" if trainer.is_world_process_zero() else None


class StepLog(TrainerCallback):  # type: ignore[misc]
    """Records each step in the run. GRPO keeps more fields of the current `Step` in `figures`."""

    def __init__(self, run: RunFolder[TrainRecord], figures: Mapping[str, Any]) -> None:
        self._run, self._figures, self._record = run, figures, training_record(run)

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._record.steps = [s for s in self._record.steps if s.number <= state.global_step]
        self._run.emit("progress", name="steps", done=state.global_step, total=state.max_steps)

    def on_log(self, args: Any, state: Any, control: Any, logs: Any, **_: Any) -> None:
        steps, number = self._record.steps, state.global_step
        if "eval_loss" in logs:
            steps[-1] = steps[-1].model_copy(update={"validation_loss": logs["eval_loss"]})
        elif "loss" in logs:
            steps.append(step := Step(number=number, loss=logs["loss"], **self._figures))
            text = f"loss {step.loss:.3f}" if step.reward is None else f"reward {step.reward:.2f}"
            self._run.emit("progress", name="steps", done=number, total=state.max_steps, text=text)
        if control.should_save:  # only at checkpoints, since a plot can take longer than a step
            self._run.write(*_plot(steps))
            self._run.save()


def _plot(steps: Sequence[Step]) -> tuple[str, bytes]:
    """Return the name and the bytes of a picture of the run's progress."""
    is_grpo = steps[-1].reward is not None
    figure, picture = Figure(figsize=(7, 3.5), layout="constrained"), io.BytesIO()
    axes = figure.add_subplot(xlabel="step")
    for field, label in (_REWARD_LINES if is_grpo else _LOSS_LINES).items():
        if points := [
            (s.number, getattr(s, field)) for s in steps if getattr(s, field) is not None
        ]:
            axes.plot(*zip(*points, strict=True), ".-", label=label)
    axes.locator_params("x", integer=True)
    axes.legend()
    figure.savefig(picture, format="png", dpi=110)
    return ("reward.png" if is_grpo else "loss.png"), picture.getvalue()
