"""`train sft`, `train rl` and `train eval`. Each imports torch only once its input is checked."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from failfirst.bench.instances import Instance
from failfirst.errors import InputError, SetupError
from failfirst.runs.events import Emit
from failfirst.runs.record import TrainRecord
from failfirst.runs.statistics import estimate_amount, estimate_share
from failfirst.runs.train_record import Training
from failfirst.train.earlier_runs import export
from failfirst.train.request import TrainRequest, training_record
from failfirst.train.rollouts.batch import ModelSource, RolloutRunner, ServedModel
from failfirst.train.rollouts.task import RolloutOptions
from failfirst.train.tasks.split import group_of


def run_sft(
    request: TrainRequest, runs: Sequence[Path], only_export: bool, emit: Emit
) -> TrainRecord:
    """Write the successful conversations of `runs` to chats.jsonl, and train on them."""
    found, share = export(request.role, runs), request.recipe.validation
    if not found.chats:
        raise InputError(
            f"No model succeeded as the {request.role} in these {found.counts['runs']} runs.",
            "Make examples to learn from: run `failfirst train eval` with a capable model.",
        )
    data = "".join(json.dumps(asdict(chat)) + "\n" for chat in found.chats).encode()
    with request.open_run("train sft", [data, share] if share else [data], emit) as run:
        run.write("chats.jsonl", data)
        training_record(run).counts = dict(found.counts)
        if not only_export:
            from failfirst.train.learning.sft import fine_tune

            fine_tune(run, request, found)
    return run.record


def run_rl(
    request: TrainRequest, instances: Sequence[Instance], options: RolloutOptions, emit: Emit
) -> TrainRecord:
    """Train by GRPO on these tasks."""
    if len(instances) < request.recipe.tasks_per_step:
        raise InputError(
            f"Each step needs {request.recipe.tasks_per_step} tasks. There are {len(instances)}.",
            "Make more tasks, or lower --tasks-per-step.",
        )
    if not request.recipe.temperature:
        raise InputError("GRPO needs attempts that differ.", "Give a --temperature above 0.")
    from failfirst.train.learning.grpo import reinforce

    with request.open_run("train rl", [instances, options.fixed_on_resume], emit) as run:
        training_record(run).counts = {"tasks": len(instances)}
        reinforce(run, request, instances, options)
    return run.record


def run_eval(
    request: TrainRequest, instances: Sequence[Instance], options: RolloutOptions, emit: Emit
) -> TrainRecord:
    """Have the model try each task once, and score it as training does."""
    source, trained_on = _model_source(request, options.settings.base_url)
    with request.open_run("train eval", [instances, options.fixed_on_resume], emit) as run:
        state, size = training_record(run), request.recipe.generate_together
        if known := sum(group_of(each.task) in trained_on for each in instances):
            text = f"The model was trained on the function or repository of {known} of these tasks."
            run.emit("note", text=text)
        state.rollouts = [each for each in state.rollouts if each.reward is not None]
        done = {each.instance_id for each in state.rollouts}
        left = [each for each in instances if each.id not in done]
        run.emit("progress", name="tasks", done=len(done), total=len(instances))
        runner = RolloutRunner(request.role, options, source, run.emit, "tasks", len(instances))
        for start in range(0, len(left), size):
            state.counts["batches"] = state.counts.get("batches", 0) + 1
            folder = run.path / "rollouts" / str(state.counts["batches"])
            batch = runner.run(left[start : start + size], folder, done=len(state.rollouts))
            state.rollouts += batch
            _update_metrics(state, len(instances))
            run.save()
            if all(each.reward is None for each in batch):
                break
        if aborted := [each for each in state.rollouts if each.reward is None]:
            raise SetupError(
                f"{len(aborted)} of the tasks could not be run. The first: {aborted[0].reason}",
                "Fix the cause, and add --resume to try only those again.",
            )
    return run.record


def _model_source(request: TrainRequest, url: str | None) -> tuple[ModelSource, frozenset[str]]:
    """Return the model, and the groups of tasks that it is known to have been trained on."""
    if url or ":" in request.model:  # PROVIDER:NAME, since no folder or Hub name has a colon
        from failfirst.agents.model import connect

        return ServedModel(connect(request.model, url), request.recipe), frozenset()
    from failfirst.train.learning.local_model import LocalModel

    local = LocalModel.load(request.model, request.recipe)
    return local, local.weights.trained_on


def _update_metrics(state: Training, tasks: int) -> None:
    """A task that was aborted or not reached counts as a miss, and has no reward."""
    missing = [0.0] * (tasks - len(state.rollouts))
    state.counts["tasks"] = tasks
    state.metrics = {
        "valid": estimate_share([*(float(each.valid) for each in state.rollouts), *missing]),
        "right": estimate_share([*(float(each.right) for each in state.rollouts), *missing]),
    }
    if rewards := [each.reward for each in state.rollouts if each.reward is not None]:
        state.metrics["reward"] = estimate_amount(rewards)
