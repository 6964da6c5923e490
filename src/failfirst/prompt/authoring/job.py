"""`failfirst prompt tests`: gathers the tests for a spec, checks them, and seals the suite.

Visible tests may be shown to the model that later revises the prompt. Hidden tests never are, so
they show whether the prompt works beyond the cases that it was tuned on.

A spec is the YAML file that says what an LLM agent must do. Its policies are requirements in prose,
and the branches of its decision tree say what to do in each situation. Derived tests are made from
that tree without a model. To seal a suite is to store a hash of its contents in it, so that a later
edit is noticed. The harness holds the command's output folder, its budget and its models.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

from failfirst.errors import InputError
from failfirst.prompt.authoring.advice import overlay_advice
from failfirst.prompt.authoring.draft import SuiteDraft
from failfirst.prompt.authoring.writer import MAX_STEPS, SuiteWriter
from failfirst.prompt.document import MAX_BYTES
from failfirst.prompt.harness import Harness, open_harness
from failfirst.prompt.inputs import CheckedSpec
from failfirst.prompt.roles import CommandOptions
from failfirst.prompt.simulating.score import score_suite
from failfirst.prompt.spec.overlay import Overlay
from failfirst.prompt.suite.from_spec import suite_setup
from failfirst.prompt.suite.reading import TESTS, read_suite
from failfirst.prompt.suite.writing import suite_yaml
from failfirst.runs.record import PromptRunRecord

_SKIPS_SHOWN = 5
# A guess at how many branches or policies a model covers in one request.
_CLAUSES_PER_REQUEST = 6
_HOW_TO_ADD_TESTS = (
    "Add tests: with --model, with the spec's overlay, by giving your own as --tests, or from "
    "recorded conversations with `failfirst prompt pin`."
)


def make_tests(
    checked: CheckedSpec, own: Sequence[Path], choices: CommandOptions
) -> PromptRunRecord:
    """Write the sealed suite into a run's folder, and return the run's record.

    The suite has the tests in the user's `own` files, those derived from the spec's decision tree
    and, if a model is named, those that it writes.
    """
    spec, frame = checked.spec, suite_setup(checked.spec)
    draft = SuiteDraft(spec, [read_suite(path, frame).written for path in own])
    with open_harness("tests", choices, [TESTS]) as harness:
        harness.record.spec = spec.spec_id
        harness.keep_spec(checked)
        if checked.caution:
            harness.note(checked.caution)
        if draft.frame.defaults != frame.defaults:
            harness.note("Using the `defaults` in your test file, and not those in the spec.")
        if spec.decision_tree and spec.overlay != Overlay():
            harness.emit("stage", name="derive tests")
            _note_skipped(harness, draft.derive())
            for advice in overlay_advice(spec):
                harness.note(advice)
        _save_suite(harness, draft)
        if harness.roles.author:
            _have_model_write_tests(harness, draft)
        _score(harness, draft)
        harness.set_outcome(*_why_suite_falls_short(harness, draft))
    return harness.run.record


def _note_skipped(harness: Harness, skipped: Mapping[str, str]) -> None:
    """Tell the user which branches got no derived test, and why."""
    for branch, cause in list(skipped.items())[:_SKIPS_SHOWN]:
        harness.note(f"No test was derived for {branch}. {cause}")
    if len(skipped) > _SKIPS_SHOWN:
        harness.note(f"{len(skipped) - _SKIPS_SHOWN} more branches got no test either.")


def _save_suite(harness: Harness, draft: SuiteDraft) -> None:
    """Seal and write the tests so far. It runs after each batch, so a crash loses none."""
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
    """Record whether the tests pass a correct simulated agent, and fail ones with a mistake."""
    summary = harness.record.suite
    if summary and draft.tests and draft.spec.decision_tree:
        harness.emit("stage", name="score the tests against simulated agents")
        simulation = score_suite(draft.spec, draft.sealed())
        harness.record.suite = summary.model_copy(update={"simulation": simulation})


def _have_model_write_tests(harness: Harness, draft: SuiteDraft) -> None:
    """Ask the model for visible tests and then, if the suite has any test, for hidden ones."""
    coverage = draft.coverage()
    batches = (coverage.branches.total + coverage.policies.total) // _CLAUSES_PER_REQUEST + 1
    harness.announce_estimate(
        2 * min(batches + 2, MAX_STEPS), f"visible tests, then hidden; {2 * MAX_STEPS} at most"
    )
    for hidden in (False, True):
        if draft.tests or not hidden:
            harness.ask_author(
                SuiteWriter(draft, hidden, lambda: _save_suite(harness, draft)).phase()
            )


def _why_suite_falls_short(harness: Harness, draft: SuiteDraft) -> tuple[str | None, str | None]:
    """Return why the suite is not good enough and the next step, or (None, None) if it is."""
    summary = harness.record.suite
    assert summary is not None
    if yours := sum(rejected.source == "yours" for rejected in summary.rejected):
        advice = "The reasons are below. Correct those tests, or the spec, and run this again."
        return f"{yours} of your tests were rejected, and left out of the suite.", advice
    if not summary.visible:
        return (
            "There is no visible test, so `compile` would have nothing to work from.",
            _HOW_TO_ADD_TESTS,
        )
    covered, missing = len(summary.branches.covered), len(summary.branches.missing)
    wanted = min(draft.spec.tests.visible.min_branch_coverage, 1)
    if missing and covered / (covered + missing) < wanted:
        counts = f"{covered} of {covered + missing} branches"
        return f"The tests cover {counts}, and the spec asks for {wanted:.0%}.", _HOW_TO_ADD_TESTS
    kinds = [k for k in draft.spec.tests.visible.min_types if k.lower() not in summary.visible]
    if kinds:
        harness.note(f"The spec asks for {', '.join(kinds)} tests too. Give --model to write them.")
    return None, None
