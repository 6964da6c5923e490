"""`check` and `review`: judging a patch that someone else wrote, and storing the verdict in a
run.

A run is one use of a command, and the folder that holds its results. The judge runs tests on the
base (the code without the patch) and on the patched code, and gives a verdict such as `proven` or
`regression`. Besides the patch's own tests, it can use tests from --tests, or one that is written
from --report. Such a test is sealed: shown to fail as the report says, and then hashed.
"""

import functools
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from failfirst.errors import InputError
from failfirst.jobs.challenge import challenged, require_challenger, withhold_pass_if_unfinished
from failfirst.jobs.given_tests import GivenTests
from failfirst.jobs.left_out import require_no_left_out_file
from failfirst.jobs.participants import Participants
from failfirst.jobs.project import prepared
from failfirst.jobs.repro import find_test
from failfirst.judge.behaviour import Compared
from failfirst.judge.evidence import FixAuthor, GivenTestSet
from failfirst.judge.judge import Judge, JudgedPatch
from failfirst.judge.review import review_verdict
from failfirst.judge.verdict import Decision
from failfirst.languages.mixed.repository import Subject
from failfirst.languages.opening import find_checkout
from failfirst.languages.project import Project
from failfirst.repro.reading.report import Report
from failfirst.runs.events import Emit, discard
from failfirst.runs.folder import CHECKED_PATCH, TEST_PATCH, RunFolder
from failfirst.runs.record import CheckRecord, CodeRecord, VerdictRecord
from failfirst.runs.review_record import ReviewVerdict
from failfirst.settings import load_settings
from failfirst.workspace.base import Base, Origin
from failfirst.workspace.files import Changes
from failfirst.workspace.history import branch_point, file_at
from failfirst.workspace.patches import Patch


@dataclass(frozen=True)
class CheckRequest:
    """The patch to judge, and the evidence to judge it by. With no `patch`, it is the checkout's
    work since `base`."""

    patch: Patch | None = None
    base: str | None = None
    """The branch or commit of --base. The patch is judged against its merge base with HEAD."""
    tests: Sequence[str] = ()
    """The values of --tests: folders of earlier runs, patch files, or test ids."""
    report: Report | None = None
    files: Sequence[Path] = ()
    """The files that the patch and the report were read from. They are left out of the base."""
    by_client: bool = False
    """True if an MCP client is asking about a fix of its own."""
    challenge: bool = False
    """Whether a model is to look for a test that the patch fails."""


def run_check(
    request: CheckRequest,
    repo: Path,
    given: Mapping[str, Any],
    out: Path | None,
    emit: Emit = discard,
) -> CheckRecord:
    """Decide whether a fix is proven, and return the run's record.

    `given` holds the settings that the user passed, and `out` is the run's folder, if they chose
    one. Raises FailfirstError, after recording it, when there is no verdict.
    """
    return _run("check", request, repo, given, out, emit)


def run_review(
    request: CheckRequest,
    repo: Path,
    given: Mapping[str, Any],
    out: Path | None,
    emit: Emit = discard,
) -> CheckRecord:
    """Like `run_check`, but where that would say `unproven`, say whether the change alters
    behaviour."""
    return _run("review", request, repo, given, out, emit)


def _run(
    command: Literal["check", "review"],
    request: CheckRequest,
    repo: Path,
    given: Mapping[str, Any],
    out: Path | None,
    emit: Emit,
) -> CheckRecord:
    """Do what the two commands share: open the project, gather the tests, judge, and record."""
    checkout, report = find_checkout(repo), request.report
    tests = GivenTests.read(request.tests)
    commit = pyproject = None
    if request.base is not None or request.patch is None:
        commit = branch_point(checkout, "HEAD" if request.base is None else request.base)
        # Read the settings from the base, so that a patch cannot change how it is judged.
        pyproject = file_at(checkout, commit, checkout.project / "pyproject.toml")
    settings, notes = load_settings(checkout.project, given, pyproject)
    if command == "review" and not settings.compare_time:
        raise InputError(
            "`review` has to compare behaviour, and --compare-time 0 turns that off.",
            "Give it some seconds, or use `failfirst check`.",
        )
    participants = Participants(settings, given) if report or request.challenge else None
    known_report = report
    if participants and request.challenge:
        known_report = report or tests.report
        require_challenger(participants, known_report)
    # The patch, the report and the tests may be files in the checkout, but are not the project's.
    skip = [*tests.paths, *(path.expanduser().resolve() for path in request.files)]
    with RunFolder[CheckRecord](
        out, command, known_report.text if known_report else "", emit
    ) as run:
        run.record.model = participants.tester_name if participants else None
        read_patch = functools.cache(lambda base: _patch_to_judge(base, request))
        origin, subject = Origin(skip, commit), Subject(read_test_files=tests.files)
        with prepared(run, checkout, settings, origin, notes, read_patch, subject) as opened:
            project, judge = opened.project, opened.judge
            patch = read_patch(project.base)
            run.write(CHECKED_PATCH, checked := project.base.diff(patch))
            run.record.checked_sha256 = hashlib.sha256(checked).hexdigest()
            # Refuse a patch that needs a file which tests never see, such as .env, or a rebuild.
            require_no_left_out_file(project.base, patch)
            project.language.builder.require_current(project.language.split(patch).source)

            # Gather the tests that come from outside the patch.
            given_tests = tests.resolve(project, patch)
            if report and participants:
                given_tests += _from_the_report(run, project, report, participants)
            if tests.sealed and run.record.test is None:
                adopt_test(run, *tests.sealed[0])
            author = FixAuthor.UNKNOWN
            if request.by_client:
                author = FixAuthor.CLIENT
                note_what_a_client_may_read(run)

            # Run the tests, and then measure how well they cover the fix.
            judged = judge.judge(patch, given_tests, author)
            decision = judge.with_strength(judged)
            # Where `check` would stop at `unproven`, `review` goes by the comparison of behaviour.
            decides_verdict = command == "review" and decision.verdict == "unproven"
            compared = _compare(judge, judged, run, decides_verdict=decides_verdict)
            if participants and request.challenge:
                judged = replace(judged, decision=decision)
                decision = challenged(run, project, participants, judged, given_tests, compared)

            record_decision(run, decision if given_tests else _with_advice(decision))
            if compared:
                run.record.differences = list(compared.differences)
                run.record.behaviour = compared.behaviour
            if compared and decides_verdict and decision.verdict == "unproven":
                verdict, reason = review_verdict(decision, judged.findings, compared)
                _record_review(run.record, verdict, reason, settings.accept_changed)
            # A patch must not pass if a challenge was asked for and did not finish.
            withhold_pass_if_unfinished(run.record)
    return run.record


def _compare(
    judge: Judge, judged: JudgedPatch, run: RunFolder[CheckRecord], *, decides_verdict: bool
) -> Compared | None:
    """Make the same calls with and without the patch, and return the differences.

    If the comparison crashes, the user gets a note and None is returned. But if the comparison
    `decides_verdict`, the error is raised.
    """
    try:
        return judge.compare_behaviour(judged, needs_reach=decides_verdict)
    except Exception as error:
        if decides_verdict:
            raise
        run.emit("note", text=f"Behaviour was not compared: {type(error).__name__}: {error}")
        return None


def _record_review(
    record: CheckRecord, verdict: ReviewVerdict, reason: str, accept_changed: bool
) -> None:
    """Store `review`'s own verdict, with the status and exit code that follow from it."""
    is_fine = verdict in ("no_source_change", "preserved")
    if record.behaviour and accept_changed and not is_fine:
        record.behaviour.accepted = True
    passes = is_fine or accept_changed
    record.verdict, record.reason = verdict, reason
    record.status, record.exit_code = ("passed", 0) if passes else ("failed", 1)


def record_decision(run: RunFolder[VerdictRecord], decision: Decision) -> None:
    """Store the judge's decision in the run's record, with its status and exit code."""
    record, is_proven = run.record, decision.verdict == "proven"
    record.status = "proven" if is_proven else "not_proven"
    record.exit_code = 0 if is_proven else 1
    record.verdict, record.reason = decision.verdict, decision.reason
    record.evidence, record.oracle = decision.evidence, decision.oracle
    record.check, record.complete = decision.judgement, decision.is_complete


def _with_advice(decision: Decision) -> Decision:
    """Say what to do about a patch that brings no test that the project would run."""
    judgement = decision.judgement
    if decision.verdict != "unproven" or judgement.witnesses:
        return decision
    if judgement.not_in_suite:
        advice = (
            f"The project's runner does not collect {judgement.not_in_suite[0]}. Move its tests "
            "to where the runner looks."
        )
    elif not judgement.test_files:
        advice = "Add a test to the patch, or give one with --tests or --report."
    else:
        return decision
    return replace(decision, reason=f"{decision.reason} {advice}")


def note_what_a_client_may_read(run: RunFolder[CodeRecord]) -> None:
    """Warn, once, that an MCP client could have read a test that was meant to be hidden from it."""
    text = (
        "The repairer is an MCP client. failfirst does not show it the test, but cannot know what "
        "it reads with tools of its own."
    )
    if run.record.test and not run.record.test.by_client and text not in run.record.notes:
        run.emit("note", text=text)


def adopt_test(run: RunFolder[CodeRecord], earlier: CodeRecord, patch: Patch) -> None:
    """Make an earlier run's sealed test this run's own. `patch` is that test's patch."""
    run.write(TEST_PATCH, patch.data)
    record = run.record
    record.test, record.method = earlier.test, earlier.method
    record.test_patch, record.report = str(run.path / TEST_PATCH), record.report or earlier.report


def _patch_to_judge(base: Base, request: CheckRequest) -> Changes:
    """Return the changes of --patch, or else the checkout's since the base. Raises InputError if
    there are none."""
    if request.patch is None:
        if not base.later:
            raise InputError(
                f"There is nothing to check: the checkout is as {request.base or 'HEAD'} has it.",
                "Give --patch FILE, or the branch that the work started from as --base.",
            )
        return base.later
    changes = request.patch.changes(base)
    if changes is None:
        raise InputError(
            f"The project has the changes of {request.patch.name} already.",
            "Add --base with the commit before them, such as --base HEAD if they are uncommitted.",
        )
    return changes


def _from_the_report(
    run: RunFolder[CheckRecord], project: Project, report: Report, participants: Participants
) -> list[GivenTestSet]:
    """Write a test from the report. Its writer sees only the base, and never the patch."""
    if no_test := find_test(run, project, report, participants):
        run.emit("note", text=f"The report gave no independent test. {no_test.reason}")
        return []
    assert run.record.test is not None
    patch = (run.path / TEST_PATCH).read_bytes()
    return [GivenTestSet.sealed(run.record.test, project.base.changes(patch))]
