"""`prompt tests` from end to end."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from failfirst.errors import InputError
from failfirst.prompt.authoring.advice import overlay_advice
from failfirst.prompt.authoring.draft import SuiteDraft
from failfirst.prompt.authoring.writer import MAX_STEPS, SuiteWriter
from failfirst.prompt.document import MAX_BYTES
from failfirst.prompt.harness import Harness, open_harness
from failfirst.prompt.inputs import CheckedSpec
from failfirst.prompt.roles import Choices
from failfirst.prompt.simulating.score import score_suite
from failfirst.prompt.spec.overlay import Overlay
from failfirst.prompt.suite.frame import frame_of
from failfirst.prompt.suite.reading import TESTS, read_suite
from failfirst.prompt.suite.writing import suite_yaml
from failfirst.runs.record import RunRecord

_SKIPS_SHOWN = 5
# A guess at a writer's pace.
_CLAUSES_A_REQUEST = 6
_ADD = (
    "Add tests: with --model, with the spec's overlay, by giving your own as --tests, or from "
    "recorded conversations with `failfirst prompt pin`."
)


def make_tests(checked: CheckedSpec, own: Sequence[Path], choices: Choices) -> RunRecord:
    """Gather the user's, the derived and a model's tests, then vet, seal and score them."""
    spec, frame = checked.spec, frame_of(checked.spec)
    draft = SuiteDraft(spec, [read_suite(path, frame).written for path in own])
    with open_harness("tests", choices, [TESTS]) as harness:
        harness.record.spec = spec.spec_id
        harness.keep_spec(checked)
        if checked.caution:
            harness.note(checked.caution)
        if draft.frame.defaults != frame.defaults:
            harness.note("The `defaults` of your tests take the place of the spec's.")
        if spec.decision_tree and spec.overlay != Overlay():
            harness.emit("stage", name="derive tests")
            _note_skipped(harness, draft.derive())
            for advice in overlay_advice(spec):
                harness.note(advice)
        _keep(harness, draft)
        if harness.roles.author:
            _write(harness, draft)
        _score(harness, draft)
        harness.conclude(*_shortfall(harness, draft))
    return harness.run.record


def _note_skipped(harness: Harness, skipped: Mapping[str, str]) -> None:
    for branch, cause in list(skipped.items())[:_SKIPS_SHOWN]:
        harness.note(f"No test was derived for {branch}. {cause}")
    if len(skipped) > _SKIPS_SHOWN:
        harness.note(f"Nor for {len(skipped) - _SKIPS_SHOWN} more branches.")


def _keep(harness: Harness, draft: SuiteDraft) -> None:
    """After each batch, so that no way of ending loses a test that was paid for."""
    record = harness.record
    record.suite, record.suite_size = draft.summary(), len(draft.tests)
    if draft.tests:
        suite = draft.sealed()
        text = suite_yaml(suite)
        if len(text.encode()) > MAX_BYTES:
            raise InputError(
                f"The tests take over {MAX_BYTES // 10**6} MB, the most that can be read back.",
                "Split the spec, or shorten its example outputs.",
            )
        record.seal = suite.seal
        harness.write(TESTS, text)


def _score(harness: Harness, draft: SuiteDraft) -> None:
    """Measure the finished suite against a simulated agent and its mutants."""
    summary = harness.record.suite
    if summary and draft.tests and draft.spec.decision_tree:
        harness.emit("stage", name="score the tests against simulated agents")
        simulation = score_suite(draft.spec, draft.sealed())
        harness.record.suite = summary.model_copy(update={"simulation": simulation})


def _write(harness: Harness, draft: SuiteDraft) -> None:
    coverage = draft.coverage()
    batches = (coverage.branches.total + coverage.policies.total) // _CLAUSES_A_REQUEST + 1
    harness.expect(
        2 * min(batches + 2, MAX_STEPS), f"visible tests, then hidden; {2 * MAX_STEPS} at most"
    )
    for hidden in (False, True):
        if draft.tests or not hidden:
            harness.ask_author(SuiteWriter(draft, hidden, lambda: _keep(harness, draft)).phase())


def _shortfall(harness: Harness, draft: SuiteDraft) -> tuple[str | None, str | None]:
    summary = harness.record.suite
    assert summary is not None
    if yours := sum(rejected.source == "yours" for rejected in summary.rejected):
        advice = "Correct them, or the spec, and run this again."
        return f"{yours} of your tests are rejected, and are not in the suite.", advice
    if not summary.visible:
        return "There is no visible test.", _ADD
    covered, missing = len(summary.branches.covered), len(summary.branches.missing)
    wanted = min(draft.spec.tests.visible.min_branch_coverage, 1)
    if missing and covered / (covered + missing) < wanted:
        counts = f"{covered} of {covered + missing} branches"
        return f"The tests cover {counts}, and the spec asks for {wanted:.0%}.", _ADD
    kinds = [k for k in draft.spec.tests.visible.min_types if k.lower() not in summary.visible]
    if kinds:
        harness.note(f"The spec asks for {', '.join(kinds)} tests too. A --model writes those.")
    return None, None
