"""The part of `run.json` that the `failfirst prompt` commands fill in. Its fields are public.

- The spec is the file that says what an agent must do. It has policies or rules, and perhaps a
  decision tree of what to do in each situation. A suite is a set of tests for a prompt.
- `prompt compile` has a model revise a prompt until its tests pass.
- A sample is one run of a test's conversation.
- A visible test may be shown to the model that revises a prompt, and a hidden one never is.
- The seed is the prompt that `compile` starts from.
- A mutant is a prompt, or a simulated agent, with one planted mistake. It is killed if a test fails
  with it, and otherwise it survives.
"""

from typing import Literal

from pydantic import BaseModel, JsonValue


class Proportion(BaseModel, frozen=True):
    """`count` out of `total`, and their ratio, `rate`."""

    count: int
    total: int
    rate: float
    low: float
    high: float
    """With `low`, the exact (Clopper-Pearson) 95% interval of the rate."""


class StoredTestResult(BaseModel, frozen=True):
    """How one test did, over all its samples."""

    id: str
    kind: str
    hidden: bool
    cites: list[str]
    """The ids of the parts of the spec that the test checks."""
    digest: str
    """A hash of the test's content, so that an edited test is not compared with its old self."""
    status: Literal["passed", "failed", "unfinished"]
    """A test that a provider's error or the budget stopped is unfinished."""
    reruns: int
    needed: int
    """How many of `reruns` samples must pass."""
    samples: Proportion | None
    """How many of the samples that ran passed. None if none finished."""
    failures: list[str] = []
    transcript: str = ""
    """The conversation of the first sample that failed."""
    error: str | None = None
    """The provider's error, if one left the test unfinished."""
    seconds: float = 0


class BaselineComparison(BaseModel, frozen=True):
    """How a run differs from its baseline, which is an earlier version of the prompt or agent."""

    baseline: str
    results: list[StoredTestResult]
    """The baseline's results."""
    broke: list[str]
    fixed: list[str]
    not_compared: list[str]
    """Tests that are new, were edited, or did not finish on one side."""
    p_value: float
    """The chance of so uneven a split between broke and fixed, if neither side were better."""


class Covered(BaseModel, frozen=True):
    """The ids of the branches, or of the policies, that have a test and that have none."""

    covered: list[str]
    missing: list[str]


class Rejected(BaseModel, frozen=True):
    """A test that `prompt tests` left out of the suite, with who wrote it and why."""

    id: str
    source: Literal["yours", "derived", "model"]
    reason: str


class Survivor(BaseModel, frozen=True):
    """A mistake that a simulated agent can make against the spec, and still pass every test."""

    mistake: str
    when: dict[str, JsonValue]
    """Values at which it goes wrong. A test with these would catch it."""


class Simulation(BaseModel, frozen=True):
    """How a suite does against a simulated agent that follows the spec's decision tree.

    The suite is also run against mutants of that agent, which each make one mistake.
    """

    passed: int
    """The number of tests that the agent that follows the tree passes."""
    failed: dict[str, str]
    """The tests that it fails, each with how."""
    not_simulated: list[str]
    """Tests that do not say which way the tree goes, or that go where it has no branch."""
    killed: int = 0
    """The number of mutants that fail a test."""
    killed_by_hidden: int = 0
    """How many of those fail only hidden tests."""
    survived: list[Survivor] = []
    equivalent: int = 0
    """The number of mutants that do nothing that the tree forbids. They are not scored."""
    undecided: list[str] = []
    """Mutants that were neither caught nor shown to be harmless in the work allowed."""

    @property
    def mutants(self) -> int:
        """The number of mutants that are scored. One that is undecided counts as not caught."""
        return self.killed + len(self.survived) + len(self.undecided)


class SuiteSummary(BaseModel, frozen=True):
    """What `prompt tests` put in a suite, and how much of the spec it covers."""

    visible: dict[str, int]
    hidden: dict[str, int]
    """Like `visible`, the number of tests of each kind."""
    branches: Covered
    policies: Covered
    rejected: list[Rejected]
    simulation: Simulation | None = None
    """None if there are no tests, or the run ended before they were scored."""


class CompileRound(BaseModel, frozen=True):
    """One round of `compile`: how its version of the prompt did on all the visible tests.

    Round 0 is the seed. `kept` is True if this version became the best one so far.
    """

    number: int
    revisions: int
    passed: int
    kept: bool
    changes: list[str]
    fixed: list[str]
    broke: list[str]


class Conflict(BaseModel, frozen=True):
    """Tests that `compile` could not make pass, with the clauses of the spec that they cite."""

    kind: Literal["never_together", "never_passed", "unsteady", "claimed"]
    """Why the tests still fail.

    - `never_together`: each version of the prompt that passed the first test failed the others.
    - `never_passed`: no version passed them.
    - `unsteady`: some versions passed the test, but the best one does not.
    - `claimed`: the revising model says that no prompt can pass them. This is only its opinion.
    """
    tests: list[str]
    clauses: dict[str, str]
    detail: str


class Compilation(BaseModel):
    """What `compile` or `evolve` did to a prompt."""

    compiled: bool = False
    """Every visible test passed, and did again on fresh samples."""
    rounds: list[CompileRound] = []
    conflicts: list[Conflict] = []
    rejected_revisions: int = 0
    rejected_for_dropping: int = 0
    """How many of those dropped sentences that no failing test concerns."""
    dropped_sentences: list[str] = []
    """The seed's sentences that the best version has reworded or removed."""
    seed_size: int
    size: int
    max_size: int
    """The limit for `size`. All three sizes count characters of prompt and tool descriptions."""


class Mutant(BaseModel, frozen=True):
    """What became of one fault that `prompt mutate` tried to plant."""

    id: str
    severity: str
    status: Literal["killed", "survived", "not_activated", "invalid_probe"]
    """`not_activated`: no edit made the fault show. `invalid_probe`: it could not be tried."""
    detail: str
    attempts: int = 0
    killed_by: str | None = None
    missing_test: str | None = None
    """For a survivor: YAML of a test that the unmutated prompt passes and the mutant fails."""


class Mutation(BaseModel):
    """The outcome of `prompt mutate`."""

    mutants: list[Mutant] = []
    score: Proportion | None = None
    """The killed mutants, out of those that were killed or survived."""


class Evolution(BaseModel):
    """The outcome of `prompt evolve`: the spec's changes, and how the old tests did."""

    changes: list[str]
    kept: list[str]
    """The old tests that still hold under the new spec."""
    retired: dict[str, str]
    """The others, each with the reason."""
    also_visible: list[str]
    """Kept tests whose scenario is also a visible test of the new suite."""
    results: list[StoredTestResult] = []
    safety: Proportion | None = None
    """The pass rate of the kept tests with the new prompt."""
    unseen_safety: Proportion | None = None
    """The same, without the tests in `also_visible`, which the revising model has seen."""
    regressions: list[str] = []
    """Kept tests that the new prompt fails, less those that the old prompt fails too."""


class Pinned(BaseModel, frozen=True):
    """A test that `prompt pin` made from a recorded conversation."""

    test: str
    kind: Literal["pinned", "guard"]
    """A pinned test comes from a conversation that broke a rule, and a guard from a good one."""
    conversation: str
    turn: int
    """The turn of the conversation in which the test starts."""
    rules: list[str]
    """The rules that must be seen to hold."""
    recorded_failure: str | None = None
    """How the recorded agent fails the test. None for a guard, which it passes."""


class PromptRecord(BaseModel):
    """Everything that one `prompt` command found. Each command fills in only its own fields."""

    spec: str | None = None
    seal: str | None = None
    """The hash that the suite was sealed with, if it has one and was not edited since."""
    agent: str | None = None
    author: str | None = None
    """The model that wrote tests, revisions or mutants."""
    user: str | None = None
    """The model that played the user, if a test asked for one."""
    pinned: list[Pinned] = []
    expected_requests: int | None = None
    suite_size: int | None = None
    """How many tests the suite has. `results` may be for fewer."""
    results: list[StoredTestResult] = []
    visible: Proportion | None = None
    """The pass rate of the visible tests. `hidden` is that of the hidden ones."""
    hidden: Proportion | None = None
    comparison: BaselineComparison | None = None
    suite: SuiteSummary | None = None
    compilation: Compilation | None = None
    mutation: Mutation | None = None
    evolution: Evolution | None = None
