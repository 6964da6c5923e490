"""The part of `run.json` that a `prompt` command fills in."""

from typing import Literal

from pydantic import BaseModel, JsonValue


class Proportion(BaseModel, frozen=True):
    count: int
    total: int
    rate: float
    low: float
    high: float
    """With `low`, the exact (Clopper-Pearson) 95% interval of the rate."""


class StoredTestResult(BaseModel, frozen=True):
    """How one test did, over its samples."""

    id: str
    kind: str
    hidden: bool
    cites: list[str]
    digest: str
    """Of the test's content, so that runs of different tests are never compared."""
    status: Literal["passed", "failed", "unfinished"]
    """A test that a provider's error or the budget stopped is unfinished."""
    reruns: int
    needed: int
    """How many of `reruns` samples must pass."""
    samples: Proportion | None
    failures: list[str] = []
    transcript: str = ""
    """Of the first sample that failed."""
    error: str | None = None
    """The provider's, if one left it unfinished."""
    seconds: float = 0


class BaselineComparison(BaseModel, frozen=True):
    baseline: str
    results: list[StoredTestResult]
    """The baseline's."""
    broke: list[str]
    fixed: list[str]
    not_compared: list[str]
    p_value: float
    """The chance of so uneven a split between broke and fixed, if neither side were better."""


class Covered(BaseModel, frozen=True):
    covered: list[str]
    missing: list[str]


class Rejected(BaseModel, frozen=True):
    id: str
    source: Literal["yours", "derived", "model"]
    reason: str


class Survivor(BaseModel, frozen=True):
    """A mutant of the simulated agent that goes against the tree, and passes every test."""

    mistake: str
    when: dict[str, JsonValue]
    """Values at which it goes wrong. A test with these would catch it."""


class Simulation(BaseModel, frozen=True):
    """How a suite does against a simulated agent that follows the tree, and mutants of it."""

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
    visible: dict[str, int]
    hidden: dict[str, int]
    """Counts by kind."""
    branches: Covered
    policies: Covered
    rejected: list[Rejected]
    simulation: Simulation | None = None
    """None if there are no tests, or the run ended before they were scored."""


class CompileRound(BaseModel, frozen=True):
    """One version of the prompt, on the whole visible suite. Round 0 is the seed."""

    number: int
    revisions: int
    passed: int
    kept: bool
    changes: list[str]
    fixed: list[str]
    broke: list[str]


class Conflict(BaseModel, frozen=True):
    kind: Literal["never_together", "never_passed", "unsteady", "claimed"]
    """`claimed` is the compiler's own word. The others were observed."""
    tests: list[str]
    clauses: dict[str, str]
    detail: str


class Compilation(BaseModel):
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
    """Characters of prompt and tool descriptions."""


class Mutant(BaseModel, frozen=True):
    id: str
    severity: str
    status: Literal["killed", "survived", "not_activated", "invalid_probe"]
    detail: str
    attempts: int = 0
    killed_by: str | None = None
    missing_test: str | None = None
    """For a survivor: YAML of a test that the unmutated prompt passes and the mutant fails."""


class Mutation(BaseModel):
    mutants: list[Mutant] = []
    score: Proportion | None = None
    """Killed, of those that were activated."""


class Evolution(BaseModel):
    changes: list[str]
    kept: list[str]
    """The old tests that still hold under the new spec."""
    retired: dict[str, str]
    """The others, each with the reason."""
    also_visible: list[str]
    """Kept tests whose scenario is also a visible test of the new suite."""
    results: list[StoredTestResult] = []
    safety: Proportion | None = None
    unseen_safety: Proportion | None = None
    """Without `also_visible`."""
    regressions: list[str] = []
    """Kept tests that the new prompt fails, less those that the old prompt fails too."""


class Pinned(BaseModel, frozen=True):
    """A test that `prompt pin` made from a recorded conversation."""

    test: str
    kind: Literal["pinned", "guard"]
    conversation: str
    turn: int
    """The turn of the conversation in which the test starts."""
    rules: list[str]
    """The rules that must be seen to hold."""
    recorded_failure: str | None = None
    """How the recorded agent fails the test. None for a guard, which it passes."""


class PromptRecord(BaseModel):
    spec: str | None = None
    seal: str | None = None
    """The suite's, if it had one that was intact."""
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
    hidden: Proportion | None = None
    comparison: BaselineComparison | None = None
    suite: SuiteSummary | None = None
    compilation: Compilation | None = None
    mutation: Mutation | None = None
    evolution: Evolution | None = None
