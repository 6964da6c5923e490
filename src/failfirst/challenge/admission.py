"""Running a challenger's test to see that it does what is claimed, before a reviewer is asked
whether it is fair.

The challenger is a model that looks for a test which a patch fails. It claims one of two faults.
With `regression`, its test passes on the base (the code without the patch) and fails with the
patch. With `not_fixed`, the test fails on both, and the challenger must supply a correction to the
patch that makes it pass. The gate checks how the test ends on the base, and seals it with a hash.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from failfirst.challenge.challenged_patch import ChallengedPatch
from failfirst.judge.bundle import Bundle, Rejection
from failfirst.judge.gate import Gate
from failfirst.judge.sealed import sealed_test_passes
from failfirst.languages.project import Project, run_tests
from failfirst.runs.check_record import Trouble
from failfirst.runs.record import Contract, FaultKind, SealedTest
from failfirst.workspace.files import Changes, File


@dataclass(frozen=True)
class FaultClaim:
    """A test, with the challenger's comments and names already removed, and the kind of fault that
    it is said to show."""

    kind: FaultKind
    path: str
    code: str
    node: str
    """The test's id."""
    quotes: Sequence[str]
    """The passages of the bug report that demand what the test asserts."""

    @property
    def changes(self) -> Changes:
        """The test's file, as a change to the base."""
        return {self.path: File(self.code.encode(errors="replace"))}


@dataclass(frozen=True)
class AdmittedTest:
    """A claim that has passed the gate, with its sealed test."""

    claim: FaultClaim
    bundle: Bundle
    test: SealedTest
    failures: list[Trouble]
    """How the test, or each of its cases, fails with the patch."""


def admit(
    project: Project,
    gate: Gate,
    target: ChallengedPatch,
    claim: FaultClaim,
    correction: Changes | None,
) -> AdmittedTest:
    """Run the test to check the claim. Returns the sealed test, or raises Rejection.

    `correction` is the patch's source with the challenger's own edits, on which the test should
    pass. It may be None for a regression.
    """
    is_regression = claim.kind == "regression"
    if not is_regression and correction is None:
        raise Rejection(
            "cannot_pass",
            "Nothing shows that this test can pass at all. Call try_tests with a `correction` "
            "that makes it pass, and submit again.",
        )
    # A later reviewer reads the contract, so it holds none of the challenger's words either.
    contract = Contract(
        entrypoint="the project's code",
        trigger="the test's input",
        expected_output="what the test asserts",
        issue_evidence=[] if is_regression else list(claim.quotes),
        test_nodes=[] if is_regression else [claim.node],
        guard_nodes=[claim.node] if is_regression else [],
    )
    bundle = gate.bundle(claim.changes, contract)
    test = gate.admit_guards(bundle) if is_regression else gate.admit(bundle)
    failures = gate.failures_with(target.source_tree, bundle)
    if target.whole_tree != target.source_tree:
        # The source may rightly rely on the rest of the patch, such as a change of settings.
        results = run_tests(project, {**target.whole_tree, **claim.changes}, [claim.node])
        if sealed_test_passes(test, results):
            raise Rejection("passes", f"{claim.node} passes with the whole patch.")
    if not is_regression and correction is not None:
        results = run_tests(project, {**correction, **claim.changes}, [claim.node])
        if not sealed_test_passes(test, results):
            raise Rejection("cannot_pass", f"{claim.node} does not pass with your correction.")
    troubles = [
        Trouble(test=name, detail=f"fails with {failure.headline}")
        for name, failure in failures.items()
    ]
    return AdmittedTest(claim, bundle, test, troubles)
