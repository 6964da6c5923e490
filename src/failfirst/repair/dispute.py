"""Settling a repairer's objection to the sealed test.

The repairer writes the fix, and the sealed test is the hidden test that judges it. A repairer that
thinks the test is wrong may dispute it once, quoting the bug report. A tester (a model that writes
tests) then reviews the test without seeing the fix. The test is upheld, replaced by a new one, or
withdrawn with no replacement.
"""

from failfirst.agents.budget import BudgetSpent
from failfirst.agents.role import Role
from failfirst.judge.seal import marked_as_by_client
from failfirst.judge.sealed import record_test
from failfirst.languages.project import Project
from failfirst.repro.reading.report import Report
from failfirst.repro.review import review
from failfirst.repro.tester import NoTest
from failfirst.runs.folder import DISPUTED_PATCH, TEST_PATCH, RunFolder
from failfirst.runs.record import FixRecord, Repair


def settle_dispute(
    run: RunFolder[FixRecord], state: Repair, project: Project, report: Report, tester: Role
) -> None:
    """Have a fresh tester decide the open dispute, and record the outcome and any new test."""
    dispute = state.dispute
    assert dispute is not None
    patch = (run.path / DISPUTED_PATCH).read_bytes()
    try:
        answer, ending = review(tester, project, report, dispute, patch, run.emit)
        dispute.ruling = answer.reason
    except BudgetSpent as spent:
        if spent.limit != "phase":
            raise
        dispute.ruling, ending = "The review reached no decision.", None
    # `ending` is None if the test stands, NoTest if it was dropped, and otherwise the new test.
    if ending is None:
        dispute.outcome = "upheld"
    elif isinstance(ending, NoTest):
        dispute.outcome = "withdrawn"
        state.no_test = f"The test was overturned, and not replaced. {ending.reason}"
        run.record.test = run.record.test_patch = run.record.method = None
        run.remove(TEST_PATCH)
    else:
        dispute.outcome = "replaced"
        bundle, test = ending
        if dispute.test.by_client:
            test = marked_as_by_client(bundle, test)
        record_test(run, bundle, test, "model")
    if ending is not None:  # any updates of old tests were part of the overturned patch
        state.old_tests = [each for each in state.old_tests if each.outcome != "updated"]
    run.save()
    run.emit("note", text=f"The repairer disputed the test, which was {dispute.outcome}.")
