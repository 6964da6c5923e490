"""The part of `run.json` that holds a benchmark's results. Its fields are public.

Each task is a real bug, with the real (gold) fix and the real tests that its maintainers wrote.
"""

from typing import Literal

from pydantic import BaseModel, JsonValue

from failfirst.runs.check_record import Verdict

Subject = Literal["tests", "fixes"]
"""What a benchmark scores: the tests that were written, or the fixes."""
Label = Literal["right", "wrong"]
"""Whether a patch is known to really fix its bug."""


class TestScore(BaseModel, frozen=True):
    """How a written test did against the real fix.

    The lists name the tests that its patch adds or changes, by their result before and after the
    real fix.
    """

    __test__ = False  # pytest would collect it by its name

    applies: bool
    """Whether there is a test patch, and it applies to the project."""
    success: bool = False
    """SWT-Bench's measure. Of the tests whose results the patch adds or changes, at least one goes
    from failing to passing with the real fix, and none fails with it."""
    base_to_gold: bool = False
    """The same condition, on the tests whose code the patch adds or edits."""
    coverage: float | None = 0
    """The share of the real fix's statements that the tests run. None if it could not be measured,
    as for a real fix with no Python statement."""
    fail_to_pass: list[str] = []
    fail_to_fail: list[str] = []
    pass_to_fail: list[str] = []
    pass_to_pass: list[str] = []


class FixScore(BaseModel, frozen=True):
    """How a written fix did against the real tests. It is `resolved` if they all pass."""

    applies: bool
    resolved: bool = False
    failing: list[str] = []
    unchecked: list[str] = []
    """Names in the task's PASS_TO_PASS list that match no test, even with the real fix."""


class PatchLabel(BaseModel, frozen=True):
    """What is known of a patch beforehand. Only scoring reads it."""

    id: str
    instance_id: str
    label: Label
    kind: str | None = None
    """In what way it is wrong, in the words of whoever labelled it."""


class PatchDecision(BaseModel, frozen=True):
    """Whether `bench patches` took a patch for a right fix, and why."""

    answer: Literal["accepted", "rejected", "undecided"]
    reason: str | None = None
    verdict: str | None = None
    run: str | None = None
    """The folder, within the task's, of the `check` that gave the verdict."""


class PatchResult(BaseModel, frozen=True):
    """The decisions about one patch of `bench patches`."""

    id: str
    sealed: PatchDecision | None = None
    """The decision from running only the test that failfirst wrote for the bug. None if it wrote
    none."""
    judge: PatchDecision | None = None
    """The decision from a whole `failfirst check`. None if that was not run."""


class TaskUsage(BaseModel, frozen=True):
    """What one repeat of a task cost."""

    tokens: int = 0
    cost: float | None = 0
    """In US dollars. None if the model's price is unknown."""
    seconds: float = 0


class TaskResult(BaseModel, frozen=True):
    """One repeat of one task."""

    instance_id: str
    repeat: int
    status: Literal["scored", "failed", "pending"]
    """`failed` means that the set-up or a worker failed, which says nothing about the model."""
    reason: str | None = None
    """Why it failed, or why the run's own answer was no."""
    test: TestScore | None = None
    round_0: FixScore | None = None
    """The score of the first fix, made before any feedback from tests. `fix` scores the final
    one."""
    fix: FixScore | None = None
    verdict: Verdict | None = None
    usage: TaskUsage | None = None
    """None for a patch that came with no run."""
    patches: list[PatchResult] = []
    """For `bench patches`."""


class Estimate(BaseModel, frozen=True):
    """A mean over tasks, each the mean of its repeats, with a 95% interval."""

    mean: float
    low: float
    high: float
    tasks: int


class Bench(BaseModel):
    """A benchmark's settings and results."""

    instances: str
    """The file or dataset of the tasks, as it was typed."""
    plan: str
    """A digest of all that decides the results. A resumed run must have the same."""
    subjects: list[Subject]
    settings: dict[str, JsonValue]
    repeats: dict[str, int]
    """How often each task is done, by its id."""
    labels: list[PatchLabel] = []
    sealed_only: bool = False
    challenge: bool = False
    """This, `sealed_only` and `labels` are for `bench patches`."""
    metrics: dict[str, Estimate] = {}
    results: list[TaskResult] = []
    """Filled in when the run ends. Until then, each is in its task's folder."""
