"""`pin`: turning a difference in behaviour that `review` or `check` found into a failing test.

A difference is a call whose result a patch changed, such as `parse("")` now raising. The new test
expects the old result. So it fails on the checkout, which must have the reviewed change, and `fix`
can then repair that change. Here that checkout is called the base.

Like any new test, it must pass the gate: the rules that a test must meet, above all that it fails
three times in the same way. It is then sealed, which means stored with a hash.
"""

import contextlib
import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from failfirst.errors import InputError
from failfirst.jobs.project import prepared_python
from failfirst.jobs.seals import require_intact
from failfirst.judge.bundle import Bundle, Rejection
from failfirst.judge.gate import Gate
from failfirst.judge.outcomes import Status, function_name
from failfirst.judge.sealed import record_test, sealed_test_passes
from failfirst.languages.opening import PythonOnly, find_checkout
from failfirst.languages.project import PYTHON, run_tests
from failfirst.languages.python.pinning import PlacedTest, place_beside, place_test
from failfirst.languages.python.project import PythonProject
from failfirst.repro.reading.report import Report
from failfirst.runs.catalogue import known_folders
from failfirst.runs.events import Emit, discard
from failfirst.runs.folder import CHECKED_PATCH, RunFolder
from failfirst.runs.record import CheckRecord, Contract, ReproRecord, RunRecord, SealedTest
from failfirst.runs.review_record import Difference
from failfirst.runs.review_wording import LONG, describe, first_to_pin, one_line
from failfirst.runs.wording import counted
from failfirst.settings import load_settings
from failfirst.workspace.archive import Archive
from failfirst.workspace.base import Base, Origin
from failfirst.workspace.files import Changes, File
from failfirst.workspace.store import PatchError

REPORT_FILE = "report.md"
_COMMAND = PythonOnly(
    "pin", "Describe the difference in a report, and run `failfirst repro REPORT --model NAME`."
)


def run_pin(
    reviewed: RunRecord,
    number: int,
    repo: Path | None,
    given: Mapping[str, Any],
    out: Path | None,
    emit: Emit = discard,
) -> ReproRecord:
    """Seal a test for difference `number`, counted from 1, of the run `reviewed`.

    Raises FailfirstError, after recording it, when there is no answer either way.
    """
    if not isinstance(reviewed, CheckRecord):
        raise _no_differences(reviewed)
    difference = _chosen(reviewed, number)
    require_intact(reviewed)
    folder = Path(reviewed.out)
    if out is not None and out.expanduser().resolve() == folder:
        raise InputError(f"{folder} holds the run that you are pinning.", "Give another --out.")
    # A run that was made elsewhere does not get to choose the checkout or the interpreter.
    stored = reviewed.project if folder in known_folders() else None
    checkout = find_checkout(repo or (Path(stored.root, stored.folder) if stored else Path()))
    settings, notes = load_settings(checkout.project, given)
    if stored and stored.root == str(checkout.root) and os.path.exists(stored.python):
        if not settings.image:
            settings, notes = load_settings(checkout.project, {"python": stored.python, **given})

    report = Report.of(report_text(difference))
    with RunFolder[ReproRecord](out, "pin", report.text, emit) as run:
        record = run.record
        run.write(REPORT_FILE, report.text.encode())
        origin = Origin(skip=[folder])
        with prepared_python(run, checkout, settings, origin, notes, _COMMAND) as project:
            undo = _undoing(reviewed, project.base)
            try:
                bundle, test = _sealed_test(run, project, difference, undo)
            except Rejection as rejection:
                run.emit("rejected", code=rejection.code, reason=rejection.reason)
                record.status, record.exit_code = "not_reproduced", 1
                record.reason = _reason(rejection, number)
                record.next_step = _next_step(reviewed, number, run.path / REPORT_FILE)
            else:
                record_test(run, bundle, test, "report")
                record.status, record.exit_code = "reproduced", 0
    return record


def report_text(difference: Difference) -> str:
    """Return a bug report that says what the difference is."""
    shown = describe(difference, whole=True)
    code = "\n".join(shown.code)
    fence = "`" * max([2, *map(len, re.findall("`+", code))]) + "`"
    return (
        f"# {shown.what_happened}\n\n"
        f"A recent change at {shown.place} caused this. Keep the rest of that change.\n\n"
        f"{fence}python\n{code}\n{fence}\n\n"
        f"{_expectation(difference)}\n\n"
        f"Actual, since the change: {shown.after}\n"
    )


def _expectation(difference: Difference) -> str:
    """Return the sentence of the report that the test quotes as its evidence."""
    return f"Expected, as before the change: {describe(difference, whole=True).before}"


def _chosen(reviewed: CheckRecord, number: int) -> Difference:
    """Return the run's difference with this number, counted from 1. Raises InputError."""
    differences = reviewed.differences
    if reviewed.project and reviewed.project.language != PYTHON:
        raise _COMMAND.error(reviewed.project.language)
    if not differences:
        raise _no_differences(reviewed)
    if not 1 <= number <= len(differences):
        raise InputError(
            f"There is no difference {number}: the run has "
            f"{counted(len(differences), 'difference')}.",
            f"`failfirst show {shlex.quote(reviewed.out)}` lists them, from 1.",
        )
    return differences[number - 1]


def _no_differences(run: RunRecord) -> InputError:
    return InputError(
        f"The run in {run.out} lists no difference to pin.",
        "Give a run of `failfirst review` or `failfirst check` that does.",
    )


def _undoing(reviewed: CheckRecord, base: Base) -> Changes | None:
    """Return the file changes that take the reviewed patch out of the checkout. Returns None if the
    patch or the old files are no longer stored.

    Raises InputError if the checkout does not have the reviewed change.
    """
    file = Path(reviewed.out, CHECKED_PATCH)
    if not reviewed.checked_sha256 or not file.is_file():
        return None
    patch = file.read_bytes()
    with contextlib.suppress(PatchError):
        return base.changes(patch, ["--reverse"])
    try:
        base.changes(patch)
    except PatchError:  # the same lines have been edited again since
        return _as_first_stored(reviewed, base, patch)
    command = shlex.join(["git", "-C", str(base.checkout.root), "apply", str(file)])
    raise InputError(
        "The checkout does not have the reviewed change, so a test for it would not fail there.",
        f"Check out the branch that has the change, or apply it: {command}\nThen pin again.",
    )


def _as_first_stored(reviewed: CheckRecord, base: Base, patch: bytes) -> Changes | None:
    """Return the files that the patch touches, as they were before it. Returns None if the reviewed
    run's copy of the project is no longer stored, or the patch does not apply to it."""
    tree = reviewed.project.base_tree if reviewed.project else ""
    with contextlib.closing(Archive(base.checkout.root)) as archive:
        commit = archive.store.commit_of(tree)
        if commit is None:
            return None
        try:
            paths = archive.store.changes(commit, patch)
        except PatchError:
            return None
        contents = {path: archive.store.blob(f"{tree}:{path}") for path in paths}
    return {path: None if data is None else File(data) for path, data in contents.items()}


def _sealed_test(
    run: RunFolder[ReproRecord],
    project: PythonProject,
    difference: Difference,
    undo: Changes | None,
) -> tuple[Bundle, SealedTest]:
    """Return a test that fails with the change and passes without it, or raise Rejection."""
    if difference.kind == "hangs":
        raise Rejection("timeout", "A test that never finishes cannot be sealed.")
    if difference.reproduction is None:
        raise Rejection("no_code", "The comparison could not write it as a test.")
    placed = place_test(project, project.runner.name, difference)
    run.emit("stage", name="gate")
    bundle, test = _through_the_gate(project, Gate(project, run.record.report), difference, placed)
    if undo is None:
        text = "The test was not run without the change, because that code is no longer stored."
        run.emit("note", text=text)
    else:
        run.emit("stage", name="run the test without the change")
        _require_pass_without_change(project, difference, placed, test, undo)
    return bundle, test


def _through_the_gate(
    project: PythonProject, gate: Gate, difference: Difference, placed: PlacedTest
) -> tuple[Bundle, SealedTest]:
    """Seal the placed test, or raise Rejection."""
    changes = {placed.path: placed.file}
    try:
        bundle = gate.bundle(changes, _contract(difference, [placed.node], []))
        return bundle, gate.admit(bundle)
    except Rejection as rejection:
        if rejection.code != "unnamed_test":
            raise
    # Subclasses inherit the new method, and the gate wants each of those tests named.
    failing: list[str] = []
    passing: list[str] = []
    for test, outcome in run_tests(project, changes, [placed.path]).outcomes.items():
        if function_name(test) == function_name(placed.node):
            (passing if outcome.status is Status.PASSED else failing).append(test)
    bundle = gate.bundle(changes, _contract(difference, failing, passing))
    return bundle, gate.admit(bundle)


def _contract(difference: Difference, tests: list[str], guards: list[str]) -> Contract:
    """Return what the test claims, in the form that the gate wants. `tests` are the ids that must
    fail on the checkout, and `guards` are those that must pass."""
    shown = describe(difference, whole=True)
    return Contract(
        entrypoint=one_line(difference.call, LONG),
        trigger=f"the change at {shown.place}",
        expected_output=shown.before,
        issue_evidence=[_expectation(difference)],
        test_nodes=tests,
        guard_nodes=guards,
    )


def _require_pass_without_change(
    project: PythonProject,
    difference: Difference,
    placed: PlacedTest,
    test: SealedTest,
    undo: Changes,
) -> None:
    """Raise Rejection unless the test passes on the old source. Otherwise it shows no change."""
    nodes = [*test.contract.guard_nodes, *test.contract.test_nodes]
    old_source = project.language.split(undo).source
    results = run_tests(project, {**old_source, placed.path: placed.file}, nodes)
    if sealed_test_passes(test, results):
        return
    # The change's version of the test file may import a name that only the change defines.
    if difference.reproduction and undo.get(placed.path):
        with contextlib.suppress(Rejection):
            in_old_file = place_beside(undo[placed.path], difference.reproduction)
            old_tree = {**undo, placed.path: in_old_file.file}
            if sealed_test_passes(test, run_tests(project, old_tree, nodes)):
                return
    failures = [outcome.failure for outcome in results.outcomes.values() if outcome.failure]
    why = failures[0].headline if failures else results.trouble()
    raise Rejection("fails_before", f"Its test does not pass without the change either: {why}")


def _reason(rejection: Rejection, number: int) -> str:
    """Say why there is no test, without the advice that the gate gives to a test's writer."""
    why = rejection.reason
    if rejection.code == "passes":
        why = "Its test passes on the checkout, where the difference may have been repaired."
    elif rejection.code != "fails_before":
        why = why.split(". ")[0].rstrip(".") + "."
    return f"Difference {number} was not pinned. {why}"


def _next_step(reviewed: CheckRecord, number: int, report: Path) -> str:
    """Tell the user what to try after difference `number` could not be pinned."""
    advice = f"A model can write the test: failfirst repro {shlex.quote(str(report))} --model NAME"
    other = first_to_pin(reviewed.differences)
    if other is not None and other != number:
        advice += f"\nOr pin another difference: failfirst pin {shlex.quote(reviewed.out)} {other}"
    return advice
