"""`repro`: turning a bug report into a sealed failing test. `fix` and `check --report` use
`find_test` too.

The test is made from the code in the report, or written by a model called the tester. It must pass
the gate: the rules that a new test must meet, above all that it fails three times for the reported
reason. It is then sealed, which means stored with a hash so that edits are noticed.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from failfirst.agents.budget import BudgetSpent
from failfirst.agents.phase_driver import ModelOrClient
from failfirst.jobs.participants import ExternalClient, Participants
from failfirst.jobs.project import prepared
from failfirst.judge.gate import Gate
from failfirst.judge.seal import marked_as_by_client
from failfirst.judge.sealed import record_test
from failfirst.languages.mixed.repository import Subject
from failfirst.languages.opening import find_checkout
from failfirst.languages.project import Project
from failfirst.languages.python.project import PythonProject
from failfirst.repair.selection import CandidateChooser
from failfirst.repro.reading.report import Report
from failfirst.repro.tester import NoTest, TesterResult
from failfirst.repro.transcribe.attempt import Attempt, transcribe
from failfirst.repro.transcribe.candidate import Notes
from failfirst.repro.transcribe.trial import check_runner
from failfirst.repro.writing import WritingInputs, write_test
from failfirst.runs.events import Emit, discard
from failfirst.runs.folder import DRAFT_PATCH, MODEL_FREE_PATCH, RunFolder
from failfirst.runs.record import CodeRecord, Diagnosis, ReproRecord
from failfirst.settings import load_settings
from failfirst.workspace.base import AS_IT_STANDS


def run_repro(
    report: Report,
    repo: Path,
    given: Mapping[str, Any],
    out: Path | None,
    emit: Emit = discard,
    *,
    client: ExternalClient | None = None,
) -> ReproRecord:
    """Write a test for the report, and return the run's record, which says whether there is one.
    Raises FailfirstError, after recording it, when there is no answer either way."""
    checkout = find_checkout(repo)
    settings, notes = load_settings(checkout.project, given)
    participants = Participants(settings, given, client=client)
    with RunFolder[ReproRecord](out, "repro", report.text, emit) as run:
        record = run.record
        record.model = participants.tester_name
        subject = Subject(report.text)
        with prepared(run, checkout, settings, AS_IT_STANDS, notes, subject=subject) as opened:
            if no_test := find_test(run, opened.project, report, participants):
                record.status, record.exit_code, record.reason = "not_reproduced", 1, no_test.reason
            else:
                record.status, record.exit_code = "reproduced", 0
    return record


def find_test(
    run: RunFolder[CodeRecord], project: Project, report: Report, participants: Participants
) -> NoTest | None:
    """Store a sealed test in the run and return None, or else return why there is none.

    The report's own code is tried first. If there is a model, it then writes the test, and is shown
    what that first attempt found.
    """
    gate = Gate(project, report.text)
    attempt = _attempt_without_a_model(run, project, report, gate, participants)
    ending: TesterResult = attempt.sealed or NoTest(attempt.lacks, gave_up=False)
    by_model = False
    if writer := participants.writer():
        if attempt.sealed:
            run.write(MODEL_FREE_PATCH, attempt.sealed[0].patch)
        inputs = WritingInputs(project, report, gate, attempt)
        if participants.surrogates and (tester := participants.tester()):
            selector = CandidateChooser(run, inputs, tester, participants.repairer())
            ending, by_model = selector.select(project.settings.candidates, participants.surrogates)
        else:
            ending, by_model = _with_one_tester(run, inputs, writer)
    if isinstance(ending, NoTest):
        return ending
    bundle, test = ending
    test = marked_as_by_client(bundle, test) if participants.client else test
    record_test(run, bundle, test, "model" if by_model else "report")
    if by_model:
        run.remove(DRAFT_PATCH)
    return None


def _attempt_without_a_model(
    run: RunFolder[CodeRecord],
    project: Project,
    report: Report,
    gate: Gate,
    participants: Participants,
) -> Attempt:
    """Try to make a test of the report's own code, which failfirst can do only in Python.

    Raises SetupError if tests cannot run, which is cheaper to learn before a model is paid.
    """
    has_model = participants.tester_name is not None
    if not isinstance(project, PythonProject):
        if has_model:
            project.for_testers.require_working(report.text)
        reason = (
            "failfirst makes a test from a report's own code only in Python. For this "
            f"{project.language_name} project, name a model with --model."
        )
        return Attempt(sealed=None, lacks=reason, notes=Notes(), promises=[])
    if not has_model and not project.settings.no_model:
        text = "No model is configured (--model), so only the report's own code is tried."
        run.emit("note", text=text)
    project.for_testers.require_working(report.text)
    attempt = transcribe(project, report, gate, run.emit)
    if has_model and not attempt.sealed:
        check_runner(project)
    return attempt


def _with_one_tester(
    run: RunFolder[CodeRecord], inputs: WritingInputs, tester: ModelOrClient
) -> tuple[TesterResult, bool]:
    """Have one tester write the test. Returns the result, and whether it is the tester's.

    If the tester ends with no test but did not give up, the result is the test that was made from
    the report's own code, if there is one.
    """

    def keep(diagnosis: Diagnosis) -> None:
        run.record.diagnosis = diagnosis
        run.save()

    try:
        ending = write_test(
            tester,
            inputs,
            run.emit,
            diagnosis=run.record.diagnosis,
            on_diagnosis=keep,
            on_draft=lambda patch: run.write(DRAFT_PATCH, patch),
        )
    except BudgetSpent as spent:
        ending = NoTest(str(spent), gave_up=False, ran_out=True)
    if isinstance(ending, NoTest) and inputs.attempt.sealed and not ending.gave_up:
        # A tester that gave up was shown this test and did not accept it. A tester that only ran
        # out of steps or budget has said nothing against it.
        run.emit("note", text=f"{ending.reason} The test is the one made from the report's code.")
        return inputs.attempt.sealed, False
    return ending, True
