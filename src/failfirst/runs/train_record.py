"""The part of `run.json` that the `failfirst train` commands fill in. Its fields are public: one
may be added, but none may change.

A model is trained for one role. The tester writes a failing test for a bug report, and the repairer
writes a fix.
"""

from typing import Literal

from pydantic import BaseModel, JsonValue

from failfirst.runs.bench_record import Estimate

RoleName = Literal["tester", "repairer"]


class Rollout(BaseModel, frozen=True):
    """A model's one attempt at a task."""

    instance_id: str
    group: str
    """Tasks of one group stay on the same side of a train/test split. The group is the function in
    which a bug was planted, or else the repository."""
    reward: float | None
    """The attempt's score, before it is halved for being too long. None if the sandbox or the
    model's server failed."""
    turns: int = 0
    valid: bool = False
    """For a tester: its test was accepted, because it fails on the buggy code as it should. For a
    repairer: its patch changes source and nothing else."""
    right: bool = False
    """For a tester: its test passes with the real fix. For a repairer: its patch passes the task's
    real tests."""
    reason: str | None = None


class Step(BaseModel, frozen=True):
    """The figures of one training step. Supervised training fills in the losses, and reinforcement
    learning the fields from `reward` on."""

    number: int
    loss: float | None = None
    validation_loss: float | None = None
    """Only at the checkpoints of `train sft --validation`."""
    reward: float | None = None
    """The mean of the rollouts that could be run, after any halving for length."""
    valid: float | None = None
    """The share of the step's rollouts that were valid. `right` is the share that were right."""
    right: float | None = None
    groups_kept: int | None = None
    """How many of the step's tasks had rollouts with different rewards. Only those teach
    anything."""
    aborted: int | None = None
    """How many rollouts could not be run."""


class Training(BaseModel):
    """The settings and results of one `train` command."""

    role: RoleName | None = None
    recipe: dict[str, JsonValue] = {}
    """The training settings."""
    plan: str | None = None
    """A digest of the model, the data and the recipe. A resumed run must have the same."""
    counts: dict[str, int] = {}
    steps: list[Step] = []
    checkpoint: str | None = None
    """The subfolder of the run's folder that holds the trained weights."""
    metrics: dict[str, Estimate] = {}
    rollouts: list[Rollout] = []
    """Filled in only by `train eval`."""
