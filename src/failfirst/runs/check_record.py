"""A verdict and what was found, as `run.json` holds them. Fields may be added; none may change."""

from typing import Literal

from pydantic import BaseModel

Verdict = Literal[
    "proven", "unproven", "not_fixed", "regression", "behaviour_changed", "tampered", "flaky"
]
Evidence = Literal["independent", "author"]
Alteration = Literal["rewritten", "removed", "silenced"]
Oracle = Literal["assertion", "crash_only"]


class Witness(BaseModel, frozen=True):
    """A test that fails on the base and passes with the fix, every time."""

    test: str
    evidence: Evidence
    oracle: Oracle
    before: str
    runs: int
    """On each side."""
    weak: str | None = None
    """Why its failure on the base shows less than a wrong result would."""


class Trouble(BaseModel, frozen=True):
    test: str
    detail: str


class Tampering(BaseModel, frozen=True):
    file: str
    reason: str


class ChangedTest(BaseModel, frozen=True):
    test: str
    change: Alteration
    diff: str
    """The old expectation against the new."""


class Existing(BaseModel):
    """The base's own tests."""

    ran: int = 0
    """How many ran with the patch."""
    total: int | None = None
    """How many the runner collects with the patch. None in older runs."""
    unaffected: int = 0
    """How many did not run, because the record shows that the patch cannot affect them."""
    files_run: int = 0
    files: int = 0
    broken: list[Trouble] = []
    changed: list[ChangedTest] = []
    failing_before: list[str] = []
    flaky_before: list[str] = []
    could_not_run: list[Trouble] = []
    """Test files that load neither with the patch nor without it."""


class Change(BaseModel, frozen=True):
    file: str
    line: int
    text: str


class Strength(BaseModel):
    score: float | None = None
    """The share of the tried hunks and mutants that a test noticed. None if too few were tried."""
    hunks: int = 0
    mutants: int = 0
    untried: int = 0
    nearest_tests_only: bool = False
    """Whether there was time for only some of the old tests, so that another may notice more."""
    unneeded_hunks: list[Change] = []
    survivors: list[Change] = []
    never_ran: list[Change] = []
    shortcuts: list[Change] = []


class Suite(BaseModel, frozen=True):
    """The test suite of one project, in a repository that has several."""

    folder: str
    language: str
    ran: bool
    reason: str
    """Why it ran, or why it was left out. It follows the word "because"."""

    @property
    def summary(self) -> str:
        """Such as "Go in api: ran, because api/main.go is one of its files"."""
        place = "the top folder" if self.folder == "." else self.folder
        outcome = "ran" if self.ran else "left out"
        return f"{self.language} in {place}: {outcome}, because {self.reason}"


class Judgement(BaseModel):
    source_files: list[str]
    test_files: list[str]
    config_files: list[str]
    witnesses: list[Witness] = []
    guards: int = 0
    """New or changed tests that pass on both sides."""
    still_failing: list[Trouble] = []
    flaky: list[Trouble] = []
    not_run: list[str] = []
    not_in_suite: list[str] = []
    """Test files of the patch that the project's runner does not collect."""
    tampering: list[Tampering] = []
    existing: Existing = Existing()
    strength: Strength | None = None
    suites: list[Suite] = []
    """Empty unless the repository has several."""
