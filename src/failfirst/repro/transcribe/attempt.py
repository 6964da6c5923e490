"""The pass from end to end: read, run, write a test, and put it to the gate."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

from failfirst.judge.bundle import Bundle, Rejection
from failfirst.judge.gate import Gate
from failfirst.languages.python.project import PythonProject
from failfirst.repro.reading.reader import read
from failfirst.repro.reading.report import Report
from failfirst.repro.transcribe.candidate import Candidate, Notes
from failfirst.repro.transcribe.from_statements import StatementTests
from failfirst.repro.transcribe.from_tests import ReportersTests
from failfirst.repro.transcribe.gaps import explain
from failfirst.repro.transcribe.material import Material
from failfirst.repro.transcribe.targets import promises
from failfirst.repro.transcribe.trial import TrialFailed
from failfirst.runs.events import Emit
from failfirst.runs.record import SealedTest

_SECONDS_FOR_NEW_CANDIDATES = 60


@dataclass(frozen=True)
class Attempt:
    sealed: tuple[Bundle, SealedTest] | None
    lacks: str
    """Why there is no test, addressed to the reporter."""
    notes: Notes
    promises: list[str]
    """The report's passages that state an expected result."""


def transcribe(project: PythonProject, report: Report, gate: Gate, emit: Emit) -> Attempt:
    emit("stage", name="read the report")
    reading, notes = read(report), Notes()
    promised = [report.passage(claim.start, claim.end) for claim in promises(reading)]
    deadline = time.monotonic() + _SECONDS_FOR_NEW_CANDIDATES
    candidates = (
        _candidates(Material(project, report, reading, notes), emit) if reading.statements else ()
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


def _candidates(material: Material, emit: Emit) -> Iterator[Candidate]:
    if not material.script.statements and not material.script.imports:
        return
    emit("stage", name="run the report's code")
    try:
        material.resolve_names()
        yield from ReportersTests(material).candidates()
        if material.script.steps:
            yield from _from_statements(material)
    except TrialFailed as failure:
        material.notes.obstacle = str(failure)


def _from_statements(material: Material) -> Iterator[Candidate]:
    script = material.script
    try:
        tests = StatementTests(material)
    except TrialFailed:
        if not script.models:
            raise
        # Defining a model may be the very thing that crashes, so do that in the test's body.
        script.steps, script.models = [*script.models, *script.steps], []
        tests = StatementTests(material)
        if not material.notes.other_failures:
            raise
    yield from tests.candidates()


def _for_the_reporter(rejection: Rejection, candidate: Candidate) -> str:
    """The gate's first sentence, without the id of a test that the reporter never saw."""
    sentence = rejection.reason.split(". ")[0].rstrip(".")
    for node in candidate.contract.test_nodes:
        sentence = sentence.replace(node, "a test made from it")
    return f"{sentence}."
