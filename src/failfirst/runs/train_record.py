"""What `train` did, as `run.json` holds it. Fields may be added; none may change."""

from typing import Literal

from pydantic import BaseModel, JsonValue

from failfirst.runs.bench_record import Estimate

RoleName = Literal["tester", "repairer"]


class Rollout(BaseModel, frozen=True):
    """A model's one attempt at a task."""

    instance_id: str
    group: str
    """The function of a planted bug, or else the repository: what a split keeps together."""
    reward: float | None
    """Before any halving for length. None if the sandbox or the model's server failed."""
    turns: int = 0
    valid: bool = False
    """The gate sealed the bundle, or the patch changes source and nothing else."""
    right: bool = False
    """The test passes with the real fix, or the patch passes the official tests."""
    reason: str | None = None


class Step(BaseModel, frozen=True):
    number: int
    loss: float | None = None
    validation_loss: float | None = None
    """Only at the checkpoints of `train sft --validation`."""
    reward: float | None = None
    """The mean of the rollouts that could be run, after any halving for length."""
    valid: float | None = None
    right: float | None = None
    groups_kept: int | None = None
    """How many of the step's tasks had rollouts with different rewards."""
    aborted: int | None = None


class Training(BaseModel):
    role: RoleName | None = None
    recipe: dict[str, JsonValue] = {}
    plan: str | None = None
    """A digest of the model, the data and the recipe. A resumed run must have the same."""
    counts: dict[str, int] = {}
    steps: list[Step] = []
    checkpoint: str | None = None
    """A folder of the run."""
    metrics: dict[str, Estimate] = {}
    rollouts: list[Rollout] = []
    """Of `train eval`."""
