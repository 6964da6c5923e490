"""The whole attempt to write a test from a bug report without a model.

It reads the report, runs its code, and submits candidate tests to the gate (the rules that a test
must meet) until one is accepted and *sealed*: hashed, so that nobody can edit it unnoticed. A
*bundle* is what is submitted: the test's patch, its command and what it claims.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass

from failfirst.judge.bundle import Bundle, Rejection
from failfirst.judge.gate import Gate
from failfirst.languages.python.project import PythonProject
from failfirst.repro.reading.reader import read
from failfirst.repro.reading.report import Report
from failfirst.repro.transcribe.candidate import CandidateTest, Notes
from failfirst.repro.transcribe.context import ReportContext
from failfirst.repro.transcribe.from_statements import StatementTests
from failfirst.repro.transcribe.from_tests import ReportersTests
from failfirst.repro.transcribe.gaps import explain
from failfirst.repro.transcribe.targets import promises
from failfirst.repro.transcribe.trial import TrialFailed
from failfirst.runs.events import Emit
from failfirst.runs.record import SealedTest

# After this long, no further candidate is tried.
_SECONDS_FOR_NEW_CANDIDATES = 60


@dataclass(frozen=True)
class Attempt:
    """The result. `sealed` is the accepted test, or None if there is none."""

    sealed: tuple[Bundle, SealedTest] | None
    lacks: str
    """Why there is no test, addressed to the reporter."""
    notes: Notes
    promises: list[str]
    """The report's passages that state an expected result."""


def transcribe(project: PythonProject, report: Report, gate: Gate, emit: Emit) -> Attempt:
    """Return the first test made from the report that the gate accepts, or why there is none."""
    emit("stage", name="read the report")
    reading, notes = read(report), Notes()
    promised = [report.passage(claim.start, claim.end) for claim in promises(reading)]
    deadline = time.monotonic() + _SECONDS_FOR_NEW_CANDIDATES
    candidates = (
        _candidates(ReportContext(project, report, reading, notes), emit)
        if reading.statements
        else ()
    )
    for candidate in candidates:
        emit("stage", name="gate")
        bundle = gate.bundle(candidate.changes, candidate.contract)
        try:
            test = gate.admit(bundle)
        except Rejection as rejection:
            emit("rejected", code=rejection.code, reason=rejection.reason)
            notes.rejection = _for_the_reporter(rejection, candidate)
        else:
            if candidate.exception in (None, *(failure.type for failure in test.failures)):
                return Attempt((bundle, test), "", notes, promised)
        if time.monotonic() > deadline:
            break
    return Attempt(None, explain(reading, notes), notes, promised)


def _candidates(context: ReportContext, emit: Emit) -> Iterator[CandidateTest]:
    """Yield the tests to try: first those the reporter wrote, then those made from statements."""
    if not context.script.statements and not context.script.imports:
        return
    emit("stage", name="run the report's code")
    try:
        context.resolve_names()
        yield from ReportersTests(context).candidates()
        if context.script.steps:
            yield from _from_statements(context)
    except TrialFailed as failure:
        context.notes.obstacle = str(failure)


def _from_statements(context: ReportContext) -> Iterator[CandidateTest]:
    """Yield tests made from the report's statements. Raises TrialFailed if they cannot be run."""
    script = context.script
    try:
        tests = StatementTests(context)
    except TrialFailed:
        if not script.models:
            raise
        # Defining a model may be the very thing that crashes, so do that in the test's body.
        script.steps, script.models = [*script.models, *script.steps], []
        tests = StatementTests(context)
        if not context.notes.other_failures:
            raise
    yield from tests.candidates()


def _for_the_reporter(rejection: Rejection, candidate: CandidateTest) -> str:
    """Return the first sentence of the gate's reason, without test ids that the reporter never
    saw."""
    sentence = rejection.reason.split(". ")[0].rstrip(".")
    for node in candidate.contract.test_nodes:
        sentence = sentence.replace(node, "a test made from it")
    return f"{sentence}."
