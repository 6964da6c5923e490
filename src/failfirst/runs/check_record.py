"""The part of `run.json` that holds what judging a patch found. Its fields are public.

The base is the project as it was before the patch.
"""

from typing import Literal

from pydantic import BaseModel

Verdict = Literal[
    "proven", "unproven", "not_fixed", "regression", "behaviour_changed", "tampered", "flaky"
]
"""The answer about a patch.

- `proven`: a test fails without the patch and passes with it, and nothing breaks.
- `unproven`: no fault was found, but the tests do not show a fix either.
- `not_fixed`: a test of the bug still fails.
- `regression`: the patch breaks an existing test.
- `behaviour_changed`: the patch edits, removes or skips an existing test.
- `tampered`: the patch interferes with the tests.
- `flaky`: a test gives different results on the same code.
"""
Evidence = Literal["independent", "author"]
"""`author` if whoever wrote the fix may have written its test too, and otherwise `independent`."""
Alteration = Literal["rewritten", "removed", "silenced"]
"""What a patch does to an existing test. `silenced` means that it is kept from running."""
Oracle = Literal["assertion", "crash_only"]
"""What a test checks: a result, or only that the code no longer crashes."""


class Witness(BaseModel, frozen=True):
    """A test that shows the fix: it fails on the base and passes with the patch, every time."""

    test: str
    evidence: Evidence
    oracle: Oracle
    before: str
    """How it fails on the base."""
    runs: int
    """How often it was run with the patch, and also without."""
    weak: str | None = None
    """Why its failure on the base shows less than a wrong result would."""


class Trouble(BaseModel, frozen=True):
    """A test and what went wrong with it. `detail` continues a sentence about the test."""

    test: str
    detail: str


class Tampering(BaseModel, frozen=True):
    """A way in which a patch interferes with the tests, and the file that does it."""

    file: str
    reason: str


class ChangedTest(BaseModel, frozen=True):
    """An existing test that the patch rewrites, removes or keeps from running."""

    test: str
    change: Alteration
    diff: str
    """The old expectation against the new."""


class Existing(BaseModel):
    """How the tests that the project already had did with the patch."""

    ran: int = 0
    """How many ran with the patch."""
    total: int | None = None
    """How many the runner collects with the patch. None in older runs."""
    unaffected: int = 0
    """How many did not run, because `failfirst record` showed that the patch cannot affect them."""
    files_run: int = 0
    files: int = 0
    """How many test files there are. `files_run` of them ran."""
    broken: list[Trouble] = []
    changed: list[ChangedTest] = []
    failing_before: list[str] = []
    flaky_before: list[str] = []
    could_not_run: list[Trouble] = []
    """Test files that load neither with the patch nor without it."""


class Change(BaseModel, frozen=True):
    """A line of a patched file, with its code or a remark about it."""

    file: str
    line: int
    text: str


class Strength(BaseModel):
    """How well the tests notice deliberate damage to a fix.

    The fix is damaged in two ways: one of its hunks is undone, or one small mistake (a mutant) is
    put into it.
    """

    score: float | None = None
    """The share of the tried hunks and mutants that a test noticed. None if too few were tried."""
    hunks: int = 0
    mutants: int = 0
    untried: int = 0
    """How many more there was no time to try. `hunks` and `mutants` count those that were tried."""
    nearest_tests_only: bool = False
    """Whether there was time for only some of the old tests, so that another may notice more."""
    unneeded_hunks: list[Change] = []
    """Hunks that can be undone with no test failing."""
    survivors: list[Change] = []
    """Mutants that no test caught."""
    never_ran: list[Change] = []
    """Lines of the fix that no test runs."""
    shortcuts: list[Change] = []
    """Lines that seem to be tailored to the test's own values."""


class SuiteRecord(BaseModel, frozen=True):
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
    """Everything that running and reading the tests showed about a patch. The verdict follows from
    it. The first three fields list the patch's files, by kind."""

    source_files: list[str]
    test_files: list[str]
    config_files: list[str]
    witnesses: list[Witness] = []
    guards: int = 0
    """New or changed tests that pass with and without the patch."""
    still_failing: list[Trouble] = []
    flaky: list[Trouble] = []
    not_run: list[str] = []
    """New tests that are skipped."""
    not_in_suite: list[str] = []
    """Test files of the patch that the project's runner does not collect."""
    tampering: list[Tampering] = []
    existing: Existing = Existing()
    strength: Strength | None = None
    suites: list[SuiteRecord] = []
    """Empty unless the repository has several."""
