"""The types of `run.json`, which is also what `--json` prints.

Each command has its own type of record, at the end of this file, and `record_type` finds it. The
classes before them are parts of those records. The fields are public: one may be added, but none
may be renamed or removed.

The base is the project as it was before the patch. A test is sealed when its hash is stored, after
it has been shown to fail as the report says. The tester is the model that writes the test, and the
repairer is the model or agent that writes the fix.
"""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, JsonValue

from failfirst.runs.bench_record import Bench
from failfirst.runs.check_record import Evidence, Judgement, Oracle, Trouble, Verdict
from failfirst.runs.prompt_record import PromptRecord
from failfirst.runs.review_record import Behaviour, Difference, ReviewVerdict
from failfirst.runs.train_record import Training

FORMAT = 1
Answer = Literal["reproduced", "not_reproduced", "proven", "not_proven", "passed", "failed"]
RunStatus = Literal["running", "error", "interrupted", "finished", "unfinished"] | Answer
"""`finished` and `unfinished` are for commands with no yes-or-no answer, such as `bench`."""
FaultKind = Literal["not_fixed", "regression"]


class Contract(BaseModel, frozen=True):
    """What a test's writer states about it: what it calls, what it expects, and why."""

    entrypoint: str
    """The code that the test calls."""
    trigger: str
    """The input or the situation that brings the bug out."""
    expected_output: str
    issue_evidence: list[str]
    """Passages of the report, word for word."""
    alternative_hypotheses: list[str] = []
    non_assertions: list[str] = []
    """What the test leaves open, because the report does."""
    test_nodes: list[str]
    """The ids of the tests that show the bug."""
    guard_nodes: list[str] = []
    """Tests that pass on the base and must still pass after a fix."""


class Diagnosis(BaseModel, frozen=True):
    """The model's account of the bug, which it writes after exploring and before any test."""

    bug_location: str
    root_cause: str
    expected_vs_actual: str
    reproduction: str
    related_tests: str
    test_plan: str


class ShownFailure(BaseModel, frozen=True):
    """The error with which a sealed test fails on the base, and where it is raised."""

    test: str
    type: str
    message: str
    file: str
    line: int


class SealedTest(BaseModel, frozen=True):
    """A test that was shown to fail as the report says, with the hash that protects it.

    `guards` are the tests that came with it and pass on the base too.
    """

    seal: str
    """The hash."""
    base_tree: str
    """The git tree id of the code on which the test was shown to fail."""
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


class ProjectSummary(BaseModel, frozen=True):
    """The checkout that a run was about, and the tools that ran its tests."""

    root: str
    folder: str
    """The project's folder, from the checkout's `root`."""
    head: str | None
    base_tree: str
    """The git tree id of the base."""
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
        if version and not self.python:  # JavaScript has no version, but node has
            version = f"({self.toolchain.rpartition('/')[2]} {version})"
        language = f"{self.language} {version}".strip()
        return f"{self.runner}, {language}, sandbox: {self.sandbox}"


class Spend(BaseModel, frozen=True):
    """How much of a model a run has used. A step is one request."""

    steps: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    """In US dollars. None when no model was asked, or its price is unknown."""


class Candidate(BaseModel, frozen=True):
    """One of the tests that --candidates wrote, and how it did with each throwaway fix."""

    source: str
    """The form of the report that it was written from."""
    patch: str | None = None
    """Its name in the run's folder. None if no valid test was written, and `reason` says why."""
    reason: str | None = None
    passes: list[bool] = []
    """Whether the test passes, for each throwaway fix."""
    coverage: float = 0
    """The mean share that it runs of the changed lines of the surrogates that it passes with."""


class CandidateSelection(BaseModel, frozen=True):
    """How one test was chosen from several, by running them with throwaway (surrogate) fixes."""

    candidates: list[Candidate]
    surrogates: list[str]
    """The names of the throwaway fixes' patches, in the run's folder."""
    chosen: int | None
    """An index into `candidates`. None if no candidate has a valid test."""


class Round(BaseModel):
    """One attempt at a fix. Round 0 is the first, and each later one follows feedback."""

    number: int
    patch: str
    """The patch's name in the run's folder."""
    verdict: Verdict | None = None
    summary: str = ""
    """In the repairer's words."""


class Dispute(BaseModel):
    """The repairer's objection that the sealed test is wrong, and a reviewer's ruling on it."""

    quote: str
    argument: str
    test: SealedTest
    """The one disputed. Its patch is `disputed.patch`."""
    outcome: Literal["upheld", "replaced", "withdrawn"] | None = None
    """What became of the test: it was kept (`upheld`), `replaced` by a new one, or `withdrawn` with
    no replacement. None until the reviewer has decided."""
    ruling: str = ""


class OldTestRuling(BaseModel, frozen=True):
    """Whether an existing test that the fix breaks was updated, by a model blind to the fix."""

    test: str
    outcome: Literal["updated", "stands", "undecided"]
    reason: str
    quote: str = ""
    """For an update: the passage of the report that the old test contradicts."""
    before: str = ""
    after: str = ""
    """For an update: the test's function, as it was and as it is."""


class Repair(BaseModel):
    """The progress of `fix`, with all that is needed to resume it."""

    settings: dict[str, JsonValue]
    """The settings that --resume continues with."""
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
    """Set if the repairer stood by its first fix in spite of feedback: its reason."""
    chosen: int | None = None
    """The round whose patch is `fix.patch`. None for unfinished work."""
    sha256: str | None = None
    """The hash of `fix.patch`."""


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
    """What every command stores. Each command's own type, below, adds its results."""

    format: int = FORMAT
    command: str
    status: RunStatus = "running"
    exit_code: int | None = None
    reason: str | None = None
    """Why the answer is no, or why there is none."""
    next_step: str | None = None
    out: str
    """The run's folder."""
    started: datetime
    seconds: float = 0
    version: str
    """The version of failfirst."""
    report: str
    """The bug report's text. Empty if the command took none."""
    model: str | None = None
    spend: Spend = Spend()
    notes: list[str] = []
    files: list[str] = []
    """What the run wrote in its folder, besides this record and the event log."""


class ProjectRecord(RunRecord):
    """The common part of the commands that open a project's checkout."""

    project: ProjectSummary | None = None
    """None until the project has been opened."""


class CodeRecord(ProjectRecord):
    """The common part of the commands that can write or adopt a test of a bug."""

    method: Literal["report", "model"] | None = None
    """Whether the test was made from the report's own code, or written by the model."""
    diagnosis: Diagnosis | None = None
    test: SealedTest | None = None
    test_patch: str | None = None
    """The path of the test's patch."""
    selection: CandidateSelection | None = None
    """None without --candidates."""


class ReproRecord(CodeRecord):
    """A run of `repro` or `pin`, whose only result is the test."""


class VerdictRecord(CodeRecord):
    """The common part of the commands that judge a patch."""

    verdict: Verdict | ReviewVerdict | None = None
    evidence: Evidence | None = None
    oracle: Oracle | None = None
    complete: bool | None = None
    """Whether the project's whole suite ran on the patch. None in older runs."""
    check: Judgement | None = None


class CheckRecord(VerdictRecord):
    """A run of `check` or `review`, which judged a patch that the user gave."""

    differences: list[Difference] = []
    """What the patch changes that none of its tests asks for, the likeliest regression first."""
    behaviour: Behaviour | None = None
    """None if behaviour was not compared."""
    challenge: Challenge | None = None
    """None without --challenge."""
    checked_sha256: str | None = None
    """The hash of `checked.patch`, the run's copy of the patch."""


class FixRecord(VerdictRecord):
    """A run of `fix`, which wrote a patch and judged it."""

    fix_patch: str | None = None
    """The path of the best fix so far."""
    repair: Repair | None = None


class PromptRunRecord(RunRecord):
    """A run of a `prompt` command."""

    prompt: PromptRecord | None = None


class BenchRecord(RunRecord):
    """A run of a `bench` command."""

    bench: Bench | None = None


class TrainRecord(ProjectRecord):
    """A run of a `train` command. Only `train tasks` has a `project`."""

    train: Training | None = None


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


_STORED_FIELDS = (
    *("format", "command", "status", "exit_code", "reason", "next_step", "out", "started"),
    *("seconds", "version", "report", "project", "model", "method", "diagnosis", "test"),
    *("test_patch", "selection", "verdict", "evidence", "oracle", "complete", "check"),
    *("differences", "behaviour", "challenge", "checked_sha256", "fix_patch", "repair"),
    *("prompt", "bench", "train", "spend", "notes", "files"),
)


def with_every_field(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Return one record's fields, together with empty values for those of the other commands.

    `run.json` always has every field, in the same order, whichever command wrote it.
    """
    empty: dict[str, Any] = dict.fromkeys(_STORED_FIELDS)
    empty["differences"] = []
    return {**empty, **fields}


def record_type(command: str) -> type[RunRecord]:
    """Return the type of record that a command, such as "check" or "bench fix", stores."""
    first_word = command.partition(" ")[0]
    return _TYPES_BY_COMMAND.get(first_word, RunRecord)
