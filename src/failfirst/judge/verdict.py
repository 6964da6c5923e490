"""From findings to one verdict. The most serious finding decides.

The functions in `checks/` report the findings, and a `Judgement` is the stored record of them. A
witness is a test that fails without the fix and passes with it. `evidence` says whether the fix's
author could have written that test, and `oracle` whether it checks a result or only that a crash is
gone. Strength is how often the tests notice a deliberately broken copy of the fix.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from failfirst.errors import SetupError
from failfirst.judge.evidence import evidence_for_verdict
from failfirst.judge.findings import Finding, Note, Topic
from failfirst.runs.check_record import (
    ChangedTest,
    Evidence,
    Judgement,
    Oracle,
    Strength,
    Tampering,
    Trouble,
    Verdict,
    Witness,
)
from failfirst.runs.wording import NO_TEST_SHOWS_THE_FIX
from failfirst.settings import Settings


@dataclass(frozen=True)
class Decision:
    """A verdict, its reason, and the findings sorted for the record."""

    verdict: Verdict
    reason: str | None
    """None when proven."""
    evidence: Evidence | None
    oracle: Oracle | None
    judgement: Judgement
    is_complete: bool
    """Whether the whole suite ran on the patch."""


def decide(
    findings: Sequence[Finding],
    so_far: Judgement,
    settings: Settings,
    offered: Sequence[Evidence],
    *,
    is_complete: bool,
) -> Decision:
    """Return the verdict, with the findings added to the judgement `so_far`.

    `offered` is the evidence of each set of tests that was run. Raises SetupError where only a
    fault of the environment stands between the patch and `proven`.
    """
    judgement = _filled_in(so_far, findings)
    notes = [*_notes(findings, Topic.NO_CODE_CHANGE), *_notes(findings, Topic.NOT_PROVABLE)]
    doubts = [note.detail for note in notes]
    verdict, reason = _verdict(judgement, doubts, settings)
    for finding in findings:
        if verdict == "proven" and isinstance(finding, SetupError):
            raise finding
    evidence, oracle = evidence_for_verdict(verdict, judgement.witnesses, offered)
    return Decision(verdict, reason, evidence, oracle, judgement, is_complete)


def _verdict(
    judgement: Judgement, doubts: Sequence[str], settings: Settings
) -> tuple[Verdict, str | None]:
    """Return the most serious verdict that applies, and its reason. `doubts` rule out `proven`."""
    existing = judgement.existing
    if judgement.tampering:
        return "tampered", f"{judgement.tampering[0].file}: {judgement.tampering[0].reason}"
    if judgement.still_failing:
        opening = "With the patch," if judgement.source_files else "No source code changed, and"
        return "not_fixed", f"{opening} {_first(judgement.still_failing)}"
    if existing.broken:
        return "regression", f"The patch breaks a test: {_first(existing.broken)}"
    if judgement.flaky:
        return "flaky", _first(judgement.flaky)
    if existing.changed and not settings.accept_changed:
        first = existing.changed[0]
        return "behaviour_changed", (
            f"{first.test} is {first.change} by the patch{and_more(existing.changed)}. If the old "
            "expectation was wrong, pass --accept-changed."
        )
    if doubts or not judgement.witnesses:
        return "unproven", doubts[0] if doubts else NO_TEST_SHOWS_THE_FIX
    if weakness := _too_weak(judgement.strength, settings.min_strength):
        return "unproven", weakness
    return "proven", None


def _too_weak(strength: Strength | None, least: float | None) -> str | None:
    """Say why the tests fall short of --min-strength. None if they do not."""
    if not least or strength is None:
        return None
    if strength.shortcuts:
        first = strength.shortcuts[0]
        return (
            "--min-strength rejects a fix that special-cases the test's values, and "
            f"{first.file}:{first.line} {first.text}."
        )
    if strength.untried and strength.score is None:
        return "There was no time to measure the tests' strength. Raise --strength-time."
    score = strength.score or 0
    if score < least:
        return (
            f"When the fix is broken on purpose, the tests catch a share of {score:.2f}, which is "
            f"below --min-strength {least:g}."
        )
    return None


def _filled_in(so_far: Judgement, findings: Sequence[Finding]) -> Judgement:
    """Sort the findings into the record. Of several of one kind about one test, the first stays."""

    def troubles(topic: Topic) -> list[Trouble]:
        return [Trouble(test=note.subject, detail=note.detail) for note in _notes(findings, topic)]

    def subjects(topic: Topic) -> list[str]:
        return sorted(note.subject for note in _notes(findings, topic))

    witnesses: dict[str, Witness] = {}
    for finding in findings:
        if isinstance(finding, Witness):
            witnesses.setdefault(finding.test, finding)

    judgement = so_far.model_copy(deep=True)
    judgement.witnesses = list(witnesses.values())
    judgement.guards = len(subjects(Topic.PASSES_ANYWAY))
    judgement.still_failing = troubles(Topic.STILL_FAILING)
    judgement.flaky = troubles(Topic.FLAKY)
    judgement.not_run = subjects(Topic.SKIPPED)
    judgement.not_in_suite = subjects(Topic.NOT_IN_SUITE)
    judgement.tampering = list(dict.fromkeys(f for f in findings if isinstance(f, Tampering)))
    judgement.existing.broken = troubles(Topic.BROKEN)
    judgement.existing.changed = [each for each in findings if isinstance(each, ChangedTest)]
    judgement.existing.failing_before = subjects(Topic.FAILING_BEFORE)
    judgement.existing.flaky_before = subjects(Topic.FLAKY_BEFORE)
    judgement.existing.could_not_run = troubles(Topic.COULD_NOT_RUN)
    return judgement


def _notes(findings: Sequence[Finding], topic: Topic) -> list[Note]:
    """Return the first note on each test or file for one topic."""
    by_subject: dict[str, Note] = {}
    for finding in findings:
        if isinstance(finding, Note) and finding.topic is topic:
            by_subject.setdefault(finding.subject, finding)
    return list(by_subject.values())


def _first(troubles: Sequence[Trouble]) -> str:
    """Describe the first of some tests, and say how many more there are."""
    return f"{troubles[0].test} {troubles[0].detail}{and_more(troubles)}"


def and_more(items: Sequence[object]) -> str:
    """Return what follows the first item in a sentence, such as " (and 2 more)"."""
    return f" (and {len(items) - 1} more)" if len(items) > 1 else ""
