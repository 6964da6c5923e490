"""`--challenge`: running the challenger on a judged patch, and what that does to the verdict.

The challenger is a model that reads a patch and looks for a test that the patch fails.
`jobs/check.py` calls it after the judge (the code that runs the tests and gives the verdict) has
found no fault. The challenger's test counts against the patch only if it passes the gate, which
runs it to confirm the claim, and a second model agrees that the bug report supports it. The test is
then sealed: stored with a hash, so that a later repair cannot edit it.
"""

from collections.abc import Sequence
from dataclasses import replace

from failfirst.agents.budget import BudgetSpent
from failfirst.agents.role import Role
from failfirst.challenge.admission import AdmittedTest
from failfirst.challenge.challenged_patch import ChallengedPatch
from failfirst.challenge.challenger import MOST_STEPS, challenge
from failfirst.errors import InputError
from failfirst.jobs.participants import Participants
from failfirst.judge.behaviour import Compared
from failfirst.judge.evidence import GivenTestSet
from failfirst.judge.findings import Note, Topic
from failfirst.judge.judge import JudgedPatch
from failfirst.judge.seal import combined
from failfirst.judge.sealed import record_test, sealed_patch
from failfirst.judge.verdict import Decision, decide
from failfirst.languages.project import Project
from failfirst.repro.reading.report import Report
from failfirst.runs.folder import TEST_PATCH, RunFolder
from failfirst.runs.record import Challenge, CheckRecord
from failfirst.workspace.patches import Patch


def require_challenger(participants: Participants, report: Report | None) -> None:
    """Raise an error, before any test is run, if there could be no challenge."""
    if participants.tester_name is None and participants.settings.no_model:
        return
    if participants.tester_name is None:
        raise InputError("--challenge needs a model.", "Name one with --model.")
    if report is None:
        raise InputError(
            "--challenge needs a report that says what the patch is meant to do.",
            "Give it as --report, or give a sealed run as --tests.",
        )
    participants.require_models()


def challenged(
    run: RunFolder[CheckRecord],
    project: Project,
    participants: Participants,
    judged: JudgedPatch,
    given_tests: Sequence[GivenTestSet],
    compared: Compared | None,
) -> Decision:
    """Challenge the patch, and store the outcome in the run's record.

    Returns the judge's decision, revised if the challenger found a fault. `given_tests` are the
    tests from --tests and --report, and `compared` holds any differences in behaviour that were
    found. Raises ModelError.
    """
    decision, context, record = judged.decision, judged.context, run.record
    if why := _why_skipped(participants, judged):
        record.challenge = Challenge(outcome="skipped", reason=why)
        return decision
    assert context is not None
    comparison = context.comparison
    target = ChallengedPatch(
        source=context.patch.parts.source,
        source_tree=comparison.old_tests.changes,
        whole_tree=comparison.patched.changes,
        given_tests=given_tests,
        differences=compared.differences if compared else (),
    )
    # This stays in the record if the model fails or the run is stopped.
    record.challenge = Challenge(outcome="unfinished", reason="The run ended during it.")
    try:
        result = challenge(_role(participants), project, record.report, target, run.emit)
    except BudgetSpent as spent:
        record.challenge = Challenge(outcome="unfinished", reason=str(spent))
        return decision
    record.challenge = result.record
    if result.fault is None:
        return decision
    _add_to_sealed_test(run, project, result.fault)
    return _with_fault(project, judged, result.fault)


def withhold_pass_if_unfinished(record: CheckRecord) -> None:
    """Turn a passing verdict into a failing one if the challenge did not finish. Otherwise the
    patch would seem to have passed the challenge."""
    if record.challenge is None or record.challenge.outcome != "unfinished":
        return
    if record.exit_code == 0:
        record.exit_code, record.reason = 1, "No test fails, but the challenge did not finish."
        if record.command == "review":
            record.verdict, record.status = "untested", "failed"
        else:
            record.verdict, record.status = "unproven", "not_proven"
        if record.behaviour:
            record.behaviour.accepted = False


def _why_skipped(participants: Participants, judged: JudgedPatch) -> str | None:
    """Return why the patch is not to be challenged, or None if it is."""
    if participants.tester_name is None:
        return "--no-model turns it off."
    if judged.decision.verdict not in ("proven", "unproven"):
        return f"The verdict is already `{judged.decision.verdict}`."
    if judged.context is None or not judged.context.patch.source_edits:
        return "The patch changes no source."
    return None


def _role(participants: Participants) -> Role:
    """Return the tester's model, with steps for a whole challenge unless --max-steps was given."""
    role = participants.tester()
    assert role is not None
    if "max_steps" not in participants.settings.model_fields_set:
        # The default limit is sized for writing one test, which may have used all of it.
        meter = role.meter
        meter.budget = replace(meter.budget, max_steps=meter.steps + MOST_STEPS)
    return role


def _add_to_sealed_test(run: RunFolder[CheckRecord], project: Project, fault: AdmittedTest) -> None:
    """Seal the challenger's test together with the run's own, so that a repair must pass both."""
    bundle, test = fault.bundle, fault.test
    if earlier := run.record.test:
        changes = Patch(sealed_patch(run.record), TEST_PATCH).changes(project.base) or {}
        patch = project.base.diff({**changes, **fault.claim.changes})
        bundle, test = combined(earlier, test, patch, project.runner.command)
    record_test(run, bundle, test, "model")


def _with_fault(project: Project, judged: JudgedPatch, fault: AdmittedTest) -> Decision:
    """Decide again, with the failures that the gate saw added to the judge's findings."""
    findings = list(judged.findings)
    for failure in fault.failures:
        topic = Topic.BROKEN if failure.test in fault.test.guards else Topic.STILL_FAILING
        findings.append(Note(topic, failure.test, failure.detail))
    earlier = judged.decision
    decision = decide(
        findings,
        earlier.judgement,
        project.settings,
        judged.offered,
        is_complete=earlier.is_complete,
    )
    return replace(decision, evidence="independent")
