"""Supervised fine-tuning (SFT) with TRL. The loss is on the model's own replies."""

from typing import Any

from datasets import Dataset
from transformers import EarlyStoppingCallback
from trl import SFTConfig, SFTTrainer

from failfirst.errors import InputError
from failfirst.runs.folder import RunFolder
from failfirst.runs.record import TrainRecord
from failfirst.train.earlier_runs import Export
from failfirst.train.learning.tokens import Segment, Transcript
from failfirst.train.learning.trainer import StepLog, new_trainer, train_and_save, trl_config
from failfirst.train.learning.weights import Weights
from failfirst.train.request import TrainRequest, training_record
from failfirst.train.tasks.split import held_out_groups

_NOT_LEARNT = -100
_RATE, _ADAPTER_RATE = 2e-5, 3e-4
_CHECKS_WITHOUT_GAIN = 3


def fine_tune(run: RunFolder[TrainRecord], request: TrainRequest, found: Export) -> None:
    """With `validation`, stop when the loss on held-out groups stops falling, and keep the best."""
    recipe, weights = request.recipe, Weights.load(request.model)
    context = weights.context_length(recipe)
    segments = [
        (group, segment)
        for chat, group in zip(found.chats, found.groups, strict=True)
        for segment in Transcript(weights.tokenizer).replay(chat, weights.stop_tokens)
    ]
    # A conversation that was cut short would teach the model never to submit.
    kept = [(group, segment) for group, segment in segments if len(segment.ids) <= context]
    if not kept:
        raise InputError(
            f"Every conversation is longer than the model's context, {context:,} tokens.",
            "Make them with --compact, or train a model with a longer context.",
        )
    if too_long := len(segments) - len(kept):
        run.emit("note", text=f"Left out {too_long} examples of over {context:,} tokens.")
    held_out = held_out_groups([group for group, _ in kept], recipe.validation, recipe.seed)
    if recipe.validation and not held_out:
        raise InputError("All examples are of one function or repository.", "Omit --validation.")
    training = [segment for group, segment in kept if group not in held_out]
    validation = [segment for group, segment in kept if group in held_out]
    training_record(run).counts |= {
        "examples": len(training),
        "tokens": sum(len(each.ids) for each in training),
        "tokens learnt": sum(sum(each.by_model) for each in training),
    }
    options: dict[str, Any] = {"gradient_accumulation_steps": recipe.batch, "max_length": None}
    if validation:
        options |= {"eval_strategy": "steps", "eval_steps": recipe.save_every}
        options |= {"load_best_model_at_end": True, "restore_callback_states_from_checkpoint": True}
    trainer = new_trainer(
        SFTTrainer,
        request,
        weights,
        args=trl_config(SFTConfig, request, _ADAPTER_RATE if recipe.lora else _RATE, **options),
        train_dataset=Dataset.from_list(list(map(_example, training))),
        eval_dataset=Dataset.from_list(list(map(_example, validation))) if validation else None,
        callbacks=[StepLog(run, {})],
    )
    if validation:
        trainer.add_callback(EarlyStoppingCallback(_CHECKS_WITHOUT_GAIN))
    train_and_save(run, request, weights, trainer, found.groups)


def _example(segment: Segment) -> dict[str, list[int]]:
    """Return a row of TRL's data set, with labels only on the model's own tokens."""
    tokens = zip(segment.ids, segment.by_model, strict=True)
    return {"input_ids": segment.ids, "labels": [i if own else _NOT_LEARNT for i, own in tokens]}
