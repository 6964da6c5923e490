"""The evidence on the page of a `repro`, `pin`, `check`, `review` or `fix` run.

The page goes through it in sections: the report, the test, its failure without the fix, the fix,
its pass with the fix, and so on. This module sums each section up in a few words, for the overview
at the top of the page, and attaches the judge's findings to the lines of the patches.

The judge is the code that ran the tests with and without the patch, and a `Judgement` is what it
found. Its witnesses are the tests that fail without the patch and pass with it. A sealed test was
shown to fail as the bug report says, and stored with a hash. A tone chooses the colour of an entry.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from failfirst.pages.diff import Diff, LineNote, diff_of, files_of
from failfirst.pages.stored import stored_bytes
from failfirst.runs.check_record import Judgement, Strength
from failfirst.runs.folder import CHECKED_PATCH, DRAFT_PATCH, FIX_PATCH, TEST_PATCH
from failfirst.runs.record import Challenge, CheckRecord, CodeRecord, VerdictRecord
from failfirst.runs.review_record import Behaviour
from failfirst.runs.review_wording import describe
from failfirst.runs.wording import Tone, challenge_outcome, counted

_LINE_NUMBER = re.compile(r"Line (\d{1,9}) ")


@dataclass(frozen=True)
class SectionSummary:
    """One entry of the overview, such as the name "Before" with the state "Fails"."""

    name: str
    state: str
    tone: Tone


@dataclass(frozen=True)
class PageEvidence:
    """What `code.html` shows besides the record."""

    sections: dict[str, SectionSummary]
    """By the id that the section has on the page. A section that is absent here is not drawn."""
    test: Diff
    """The sealed test, or else the tests that the user gave, or else a draft."""
    own_tests: Diff
    """What the judged patch does to tests."""
    fix: Diff
    """What the judged patch does to all other files."""


def evidence_of(record: CodeRecord) -> PageEvidence:
    """Read a run's patches from its folder, and sum up each section of its page."""
    judgement = record.check if isinstance(record, VerdictRecord) else None
    test = _test_diff(record)
    own_tests, fix = _patch_diffs(record, judgement)
    sections = {}
    if isinstance(record, CheckRecord) and _claims_no_fix(record):
        if record.behaviour:
            sections["behaviour"] = _behaviour(record, record.behaviour)
        sections["fix"] = replace(_fix(fix), name="Source")
        sections["existing"] = _existing_tests(judgement)
    else:
        sections["report"] = _report(record)
        sections["test"] = _test(record, own_tests, has_patch=bool(test.files))
        sections["failure"] = _without_the_fix(record, judgement)
        if isinstance(record, VerdictRecord):
            sections["fix"] = _fix(fix)
            sections["pass"] = _with_the_fix(judgement)
            sections["existing"] = _existing_tests(judgement)
        if judgement and judgement.strength:
            sections["strength"] = _strength(judgement.strength)
        if isinstance(record, CheckRecord) and record.behaviour:
            sections["behaviour"] = _behaviour(record, record.behaviour)
    if isinstance(record, CheckRecord) and record.challenge:
        sections["challenge"] = _challenge(record.challenge)
    return PageEvidence(sections, test, own_tests, fix)


def _claims_no_fix(record: CheckRecord) -> bool:
    """Return True for a review of a change, such as a refactoring, with no test of a bug."""
    found = record.check
    if record.command != "review" or found is None or record.test:
        return False
    return not (found.witnesses or found.still_failing or found.flaky or found.tampering)


def _test_diff(record: CodeRecord) -> Diff:
    """Return the run's test, with a note on each line where it fails."""
    patch = stored_bytes(record, TEST_PATCH) or stored_bytes(record, DRAFT_PATCH)
    failures = record.test.failures if record.test else []
    notes = [
        LineNote(failure.file, failure.line, "Fails here", f"with {failure.type}", "plain")
        for failure in failures
    ]
    return diff_of(files_of(patch), notes)


def _patch_diffs(record: CodeRecord, judgement: Judgement | None) -> tuple[Diff, Diff]:
    """Return the judged patch with its notes, in two parts: its test files, and the rest."""
    files = files_of(stored_bytes(record, CHECKED_PATCH) or stored_bytes(record, FIX_PATCH))
    notes = list(_judgement_notes(judgement)) if judgement else []
    if isinstance(record, CheckRecord):
        notes += _behaviour_notes(record)
    tests = {file.path for file in files if judgement and file.path in judgement.test_files}
    test_part = diff_of(
        [file for file in files if file.path in tests],
        [note for note in notes if note.file in tests],
    )
    rest = diff_of(
        [file for file in files if file.path not in tests],
        [note for note in notes if note.file not in tests],
    )
    return test_part, rest


def _judgement_notes(judgement: Judgement) -> Iterator[LineNote]:
    """Yield a note for each sign of tampering, and for each weak spot of the tests."""
    for each in judgement.tampering:
        line = _LINE_NUMBER.match(each.reason)
        yield LineNote(each.file, int(line[1]) if line else None, "Tampering", each.reason, "bad")
    if strength := judgement.strength:
        changes_by_label = {
            "May be tailored to the test": strength.shortcuts,
            "No test catches this mistake": strength.survivors,
            "Tests still pass if this is undone": strength.unneeded_hunks,
            "No test runs this line": strength.never_ran,
        }
        for label, changes in changes_by_label.items():
            for change in changes:
                yield LineNote(change.file, change.line, label, change.text, "warning")


def _behaviour_notes(record: CheckRecord) -> Iterator[LineNote]:
    """Yield a note for the line of each difference, and for each untested line."""
    for number, difference in enumerate(record.differences, 1):
        text = describe(difference, whole=False).what_happened
        label = f"Difference {number}"
        yield LineNote(difference.file, difference.line or None, label, text, "warning")
    for change in record.behaviour.untested if record.behaviour else []:
        yield LineNote(change.file, change.line or None, "Untested", change.text.strip(), "warning")


def _report(record: CodeRecord) -> SectionSummary:
    """Say whether the test quotes a bug report."""
    if record.test:
        return SectionSummary("Report", "Quoted", "good")
    return SectionSummary("Report", "Not quoted" if record.report else "None given", "plain")


def _test(record: CodeRecord, own_tests: Diff, *, has_patch: bool) -> SectionSummary:
    """Say where the test came from, and so how far it can be trusted."""
    evidence = record.evidence if isinstance(record, VerdictRecord) else None
    if _shows_tampering(own_tests):
        return SectionSummary("Test", "Tampered with", "bad")
    if record.test and evidence == "author":
        return SectionSummary("Test", "Sealed, not independent", "warning")
    if record.test:
        return SectionSummary("Test", "Sealed", "good")
    if evidence == "independent":
        return SectionSummary("Test", "Given" if has_patch else "Already in the project", "good")
    if evidence == "author":
        return SectionSummary("Test", "The author's", "warning")
    return SectionSummary("Test", "Not sealed" if has_patch else "None", "warning")


def _without_the_fix(record: CodeRecord, judgement: Judgement | None) -> SectionSummary:
    """Say whether a test was seen to fail without the fix."""
    if judgement is None:
        if record.test:
            return SectionSummary("Before", "Fails", "good")
        return SectionSummary("Before", "No failure shown", "plain")
    # The test may have been sealed on another commit, so only the judge's own runs count here.
    if judgement.witnesses:
        return SectionSummary("Before", "Fails", "good")
    if record.test and (judgement.still_failing or judgement.flaky):
        return SectionSummary("Before", "Failed when sealed", "plain")
    return SectionSummary("Before", "No failure shown", "warning")


def _fix(fix: Diff) -> SectionSummary:
    """Give the size of the fix in lines, unless it tampers with the tests."""
    if _shows_tampering(fix):
        return SectionSummary("Fix", "Interferes with tests", "bad")
    if not fix.files:
        return SectionSummary("Fix", "None", "plain")
    return SectionSummary("Fix", f"+{fix.added} \u2212{fix.removed}", "plain")


def _with_the_fix(judgement: Judgement | None) -> SectionSummary:
    """Say whether the test passes with the fix."""
    if judgement is None:
        return SectionSummary("After", "Not judged", "plain")
    if judgement.still_failing:
        return SectionSummary("After", "Fails", "bad")
    if judgement.tampering:
        return SectionSummary("After", "Not trusted", "bad")
    if judgement.flaky:
        return SectionSummary("After", "Flaky", "warning")
    if judgement.witnesses:
        return SectionSummary("After", "Passes", "good")
    return SectionSummary("After", "No pass shown", "warning")


def _existing_tests(judgement: Judgement | None) -> SectionSummary:
    """Say how the tests that the project already had did with the patch."""
    name = "Existing tests"
    if judgement is None:
        return SectionSummary(name, "Not judged", "plain")
    existing = judgement.existing
    if existing.broken:
        return SectionSummary(name, f"{len(existing.broken)} broken", "bad")
    if existing.changed:
        return SectionSummary(name, f"{len(existing.changed)} changed", "warning")
    if not existing.ran:
        return SectionSummary(name, "None ran", "plain")
    if existing.total and existing.ran < existing.total:
        state = f"{existing.ran:,} of {existing.total:,} ran, 0 broken"
        return SectionSummary(name, state, "warning")
    tone: Tone = "warning" if existing.could_not_run else "good"
    return SectionSummary(name, f"{existing.ran:,} ran, 0 broken", tone)


def _strength(strength: Strength) -> SectionSummary:
    """Give the share of deliberate mistakes in the fix that the tests caught."""
    state = "Not measured" if strength.score is None else f"{strength.score:.2f}"
    has_weak_spots = strength.shortcuts or strength.never_ran or (strength.score or 0) < 1
    return SectionSummary("Test strength", state, "warning" if has_weak_spots else "good")


def _behaviour(record: CheckRecord, behaviour: Behaviour) -> SectionSummary:
    """Say what comparing calls with and without the patch found."""
    name = "Behaviour"
    if record.differences:
        return SectionSummary(name, counted(len(record.differences), "difference"), "warning")
    if behaviour.untested:
        return SectionSummary(name, "Partly untested", "warning")
    if behaviour.ran_out_of_time:
        return SectionSummary(name, "Out of time", "warning")
    if behaviour.calls:
        return SectionSummary(name, f"{counted(behaviour.calls, 'call')} compared", "good")
    return SectionSummary(name, "No call compared", "plain")


def _challenge(challenge: Challenge) -> SectionSummary:
    """Say how --challenge ended."""
    state = challenge.outcome.replace("_", " ").capitalize()
    return SectionSummary("Challenge", state, challenge_outcome(challenge).tone)


def _shows_tampering(diff: Diff) -> bool:
    """Return True if any note on a diff is bad news, which only a note of tampering is."""
    notes = list(diff.unplaced)
    for file in diff.files:
        for line in file.lines:
            notes += line.notes
    return any(note.tone == "bad" for note in notes)
