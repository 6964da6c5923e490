"""Deciding whether a test is independent of the fix that it judges.

A verdict's evidence is `independent` if the fix's author cannot have written the test, and `author`
otherwise. No other file decides this.

The base is the code without the patch. A sealed test has passed the gate (it fails for the reported
reason), and was then hashed so that it cannot be edited. A witness fails without the fix and passes
with it. A test's oracle is what it checks: a result (`assertion`), or only that a crash is gone
(`crash_only`).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from failfirst.runs.check_record import Evidence, Oracle, Verdict, Witness
from failfirst.runs.record import SealedTest
from failfirst.workspace.files import Changes


class TestOrigin(Enum):
    """Where a test came from."""

    PATCH = auto()
    """The patch's own."""
    UNKNOWN = auto()
    """Given with --tests, from a writer whom failfirst did not see."""
    BASE = auto()
    """The base has it."""
    BEFORE_FIX = auto()
    """Given to `fix`, before there was any fix."""
    SEALED = auto()
    SEALED_BY_CLIENT = auto()
    """An MCP client wrote it, or wrote the report that it was made from."""


class FixAuthor(Enum):
    """Who wrote the fix, as far as failfirst knows."""

    UNKNOWN = auto()
    CLIENT = auto()
    """An MCP client, which may have file tools of its own."""
    REPAIRER = auto()
    """A model or an agent that `fix` ran, and kept away from the test."""


@dataclass(frozen=True)
class GivenTestSet:
    """Tests that judge a fix from outside its patch."""

    changes: Changes
    origin: TestOrigin
    named: Sequence[str] = ()
    """If there are any, only these count."""
    oracle: Oracle | None = None

    @classmethod
    def sealed(cls, test: SealedTest, changes: Changes) -> "GivenTestSet":
        """Return the set for a sealed test. `changes` is its patch."""
        origin = TestOrigin.SEALED_BY_CLIENT if test.by_client else TestOrigin.SEALED
        named = [*test.contract.guard_nodes, *test.contract.test_nodes]
        return cls(changes, origin, named, test.oracle)

    @property
    def is_sealed(self) -> bool:
        """Whether these tests have passed the gate."""
        return self.origin in (TestOrigin.SEALED, TestOrigin.SEALED_BY_CLIENT)


def evidence_of(test: TestOrigin, fix: FixAuthor) -> Evidence:
    """Return `independent` only if whoever wrote the fix cannot have written the test."""
    match test:
        case TestOrigin.SEALED:
            is_independent = True
        case TestOrigin.SEALED_BY_CLIENT:
            is_independent = fix is FixAuthor.REPAIRER
        case TestOrigin.BASE | TestOrigin.BEFORE_FIX:
            # A client could have committed the test, or written the file that it names.
            is_independent = fix is not FixAuthor.CLIENT
        case TestOrigin.PATCH | TestOrigin.UNKNOWN:
            is_independent = False
    return "independent" if is_independent else "author"


def evidence_for_verdict(
    verdict: Verdict, witnesses: Sequence[Witness], offered: Sequence[Evidence]
) -> tuple[Evidence | None, Oracle | None]:
    """Return the evidence and the oracle of the best tests that a verdict rests on.

    `offered` is the evidence of each set of tests that was run, whether or not it shows the fix.
    """
    best = [each for each in witnesses if each.evidence == "independent"] or witnesses
    kinds = {witness.evidence for witness in best}
    if not witnesses or verdict == "not_fixed":
        kinds.update(offered)
    evidence: Evidence | None = None
    if kinds:
        evidence = "independent" if "independent" in kinds else "author"
    oracle: Oracle | None = None
    if best:
        oracle = "assertion" if any(each.oracle == "assertion" for each in best) else "crash_only"
    return evidence, oracle
