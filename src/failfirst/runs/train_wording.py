"""A training run in words, for the terminal, a comment and a page.

A model is trained as a tester, which writes failing tests, or as a repairer, which writes fixes. A
rollout is its one try at one task. With `whole`, as for `failfirst show`, nothing is left out.
"""

import json
from collections.abc import Iterator

from failfirst.runs.record import TrainRecord
from failfirst.runs.train_record import Rollout, Step, Training

# What the metrics `valid` and `right` mean for each role.
_LABELS = {
    "tester": {"valid": "fails before the fix", "right": "also passes after it"},
    "repairer": {"valid": "made a patch", "right": "fixed the bug"},
}


def training_rows(record: TrainRecord, folder: str, *, whole: bool) -> Iterator[tuple[str, str]]:
    """Yield a label and a text for each row. `folder` is how to name the run's folder."""
    training = record.train or Training()
    if record.model:
        yield "Model", f"{record.model}, as the {training.role}"
    if training.counts:
        yield "Counts", ", ".join(f"{name} {count:,}" for name, count in training.counts.items())
    for label, mean, interval in scores(training):
        yield "Score", f"{label}: {mean} ({interval})"
    if steps := training.steps:
        yield "Steps", "\n".join(map(_step, steps if whole else [steps[0], *steps[1:][-1:]]))
    if checked := [step for step in steps if step.validation_loss is not None]:
        best = min(checked, key=lambda step: step.validation_loss or 0)
        yield "Best", f"step {best.number}, with a validation loss of {best.validation_loss:.3f}"
    if plots := [name for name in record.files if name.endswith(".png")]:
        yield "Plot", f"{folder}/{plots[0]}"
    if training.checkpoint:
        yield "Weights", f"{folder}/{training.checkpoint}"
    if whole:
        yield "Recipe", json.dumps(training.recipe)
    if whole and (missed := [each for each in training.rollouts if not each.right]):
        yield "Missed", "\n".join(map(_rollout, missed))


def scores(training: Training) -> Iterator[tuple[str, str, str]]:
    """Yield each measure's name, value and interval."""
    for name, found in training.metrics.items():
        label = _LABELS[training.role or "tester"].get(name)
        form = "{:.1%}" if label else "{:.2f}"
        mean, low, high = map(form.format, (found.mean, found.low, found.high))
        yield label or "mean reward", mean, f"95% interval: {low} to {high}"


def _step(step: Step) -> str:
    if step.reward is None:
        return f"{step.number}: loss {step.loss:.3f}"
    shares = f"{step.valid:.0%} valid, {step.right:.0%} right"
    return (
        f"{step.number}: reward {step.reward:.2f}, {shares}, learnt from {step.groups_kept} tasks"
    )


def _rollout(rollout: Rollout) -> str:
    score = "could not be run:" if rollout.reward is None else f"reward {rollout.reward:g}."
    reason = (rollout.reason or "").partition("\n")[0][:120]
    return f"{rollout.instance_id}: {score} {reason}".strip()
