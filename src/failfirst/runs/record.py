"""`run.json`, which is also what `--json` prints. Fields may be added; none may change."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, JsonValue

from failfirst.runs.bench_record import Bench
from failfirst.runs.check_record import Evidence, Judgement, Oracle, Trouble, Verdict
from failfirst.runs.prompt_record import PromptRecord
from failfirst.runs.review_record import Behaviour, Difference, ReviewVerdict
from failfirst.runs.train_record import Training

FORMAT = 1
Answer = Literal["reproduced", "not_reproduced", "proven", "not_proven", "passed", "failed"]
RunStatus = Literal["running", "error", "interrupted", "finished", "unfinished"] | Answer
FaultKind = Literal["not_fixed", "regression"]


class Contract(BaseModel, frozen=True):
    """What the test claims, and on whose word."""

    entrypoint: str
    trigger: str
    expected_output: str
    issue_evidence: list[str]
    """Passages of the report, word for word."""
    alternative_hypotheses: list[str] = []
    non_assertions: list[str] = []
    """What the test leaves open, because the report does."""
    test_nodes: list[str]
    guard_nodes: list[str] = []
    """Tests that pass on the base and must still pass after a fix."""


class Diagnosis(BaseModel, frozen=True):
    """The hand-off that ends exploring."""

    bug_location: str
    root_cause: str
    expected_vs_actual: str
    reproduction: str
    related_tests: str
    test_plan: str


class ShownFailure(BaseModel, frozen=True):
    test: str
    type: str
    message: str
    file: str
    line: int


class SealedTest(BaseModel, frozen=True):
    seal: str
    base_tree: str
    command: str
    contract: Contract
    oracle: Oracle
    files: list[str]
    failures: list[ShownFailure]
    guards: list[str]
    unharmed: int
    """How many tests of the same files passed before the patch, and with it."""
    by_client: bool = False
    """An MCP client wrote it, or the report that it was made from, and may write the fix too."""


class Project(BaseModel, frozen=True):
    root: str
    folder: str
    head: str | None
    base_tree: str
    python: str
    """Empty, as `python_version` is, for a project in another language."""
    python_version: str
    runner: str
    sandbox: str
    language: str = "Python"
    toolchain: str = ""
    """The path of the interpreter or compiler. Older runs have only `python`."""
    toolchain_version: str = ""
    opened_in: str | None = None
    """The folder that the user gave. In a mixed repository, it may hold `folder` and others."""
    rests_on: str | None = None
    """Set if the results were read from a file that the project's own command wrote."""

    @property
    def ran_with(self) -> str:
        """The runner, the language with its version, and the sandbox, for a person to read."""
        version = self.toolchain_version or self.python_version
        language = f"{self.language} {version}".strip()
        return f"{self.runner}, {language}, {self.sandbox}"


class Spend(BaseModel, frozen=True):
    steps: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    """In US dollars. None when no model was asked, or its price is unknown."""


class Candidate(BaseModel, frozen=True):
    """One row of a selection's matrix."""

    source: str
    """The form of the report that it was written from."""
    patch: str | None = None
    """A file of the run. None if no test passed the gate, and `reason` says why."""
    reason: str | None = None
    passes: list[bool] = []
    """With each surrogate fix."""
    coverage: float = 0
    """The mean share that it runs of the changed lines of the surrogates that it passes with."""


class Selection(BaseModel, frozen=True):
    candidates: list[Candidate]
    surrogates: list[str]
    """Files of the run."""
    chosen: int | None


class Round(BaseModel):
    number: int
    patch: str
    """A file of the run."""
    verdict: Verdict | None = None
    summary: str = ""
    """In the repairer's words."""


class Dispute(BaseModel):
    quote: str
    argument: str
    test: SealedTest
    """The one disputed. Its patch is `disputed.patch`."""
    outcome: Literal["upheld", "replaced", "withdrawn"] | None = None
    ruling: str = ""


class OldTestRuling(BaseModel, frozen=True):
    """What a tester who could not see the fix made of an old test that the fix breaks."""

    test: str
    outcome: Literal["updated", "stands", "undecided"]
    reason: str
    quote: str = ""
    """For an update: the passage of the report that the old test contradicts."""
    before: str = ""
    after: str = ""
    """For an update: the test's function, as it was and as it is."""


class Repair(BaseModel):
    settings: dict[str, JsonValue]
    """What --resume goes on with."""
    variables: list[str] = []
    """The names given as --env. Their values are never stored."""
    tester_model: str | None = None
    by_client: bool = False
    """An MCP client has been the repairer."""
    by_agent: bool = False
    """The repairer is the command of --agent, which is never stored."""
    test_sources: list[str] = []
    """The runs and patches of --tests, which that command must not read."""
    own_tests: list[str] | None = None
    """Set for --tests: the ids, if any. Their patch is `test.patch`."""
    no_test: str | None = None
    """Why there is no test, once that is settled."""
    from_patch: str | None = None
    """Set for --from: the run's copy of that patch. Its changes to source are Round 0."""
    rounds: list[Round] = []
    dispute: Dispute | None = None
    old_tests: list[OldTestRuling] = []
    explanations: dict[str, str] = {}
    """What a challenger said is wrong, by the id of its test in the run of --tests."""
    kept_original: str | None = None
    """The repairer's reason."""
    chosen: int | None = None
    """The round whose patch is `fix.patch`. None for unfinished work."""
    sha256: str | None = None
    """Of `fix.patch`."""


class Challenge(BaseModel, frozen=True):
    """How --challenge went. Only `fault_found` counts against the patch."""

    outcome: Literal["fault_found", "nothing_found", "unsupported", "unfinished", "skipped"]
    """With `unsupported`, the patch fails the challenger's test, but the reviewer rejected it."""
    reason: str
    """The challenger's own words, or else why it was skipped or did not finish."""
    kind: FaultKind | None = None
    test: str | None = None
    """The id of the challenger's test. With `fault_found`, it is part of the run's sealed test."""
    code: str = ""
    """That test's file."""
    failures: list[Trouble] = []
    """How it fails with the patch."""
    ruling: str = ""
    """The reviewer's reason."""


class RunRecord(BaseModel):
    format: int = FORMAT
    command: str
    status: RunStatus = "running"
    exit_code: int | None = None
    reason: str | None = None
    """Why the answer is no, or why there is none."""
    next_step: str | None = None
    out: str
    started: datetime
    seconds: float = 0
    version: str
    report: str
    project: Project | None = None
    model: str | None = None
    method: Literal["report", "model"] | None = None
    """Whether the test was made from the report's own code, or written by the model."""
    diagnosis: Diagnosis | None = None
    test: SealedTest | None = None
    test_patch: str | None = None
    selection: Selection | None = None
    verdict: Verdict | ReviewVerdict | None = None
    evidence: Evidence | None = None
    oracle: Oracle | None = None
    complete: bool | None = None
    """Whether the project's whole suite ran on the patch. None in older runs."""
    check: Judgement | None = None
    differences: list[Difference] = []
    """What the patch changes that none of its tests asks for, the likeliest regression first."""
    behaviour: Behaviour | None = None
    """None if behaviour was not compared."""
    challenge: Challenge | None = None
    """None without --challenge."""
    checked_sha256: str | None = None
    """Of `checked.patch`, which `check` judges."""
    fix_patch: str | None = None
    repair: Repair | None = None
    prompt: PromptRecord | None = None
    bench: Bench | None = None
    train: Training | None = None
    spend: Spend = Spend()
    notes: list[str] = []
    files: list[str] = []
    """What the run wrote in its folder, besides this record and the event log."""


class ProjectRecord(RunRecord): ...


class CodeRecord(ProjectRecord): ...


class ReproRecord(CodeRecord): ...


class VerdictRecord(CodeRecord): ...


class CheckRecord(VerdictRecord): ...


class FixRecord(VerdictRecord): ...


class PromptRunRecord(RunRecord): ...


class BenchRecord(RunRecord): ...


class TrainRecord(ProjectRecord): ...


_TYPES_BY_COMMAND: dict[str, type[RunRecord]] = {
    "repro": ReproRecord,
    "pin": ReproRecord,
    "check": CheckRecord,
    "review": CheckRecord,
    "fix": FixRecord,
    "prompt": PromptRunRecord,
    "bench": BenchRecord,
    "train": TrainRecord,
}


def record_type(command: str) -> type[RunRecord]:
    """Return the type of record that a command, such as "check" or "bench fix", stores."""
    first_word = command.partition(" ")[0]
    return _TYPES_BY_COMMAND.get(first_word, RunRecord)
