"""The chain from the report's words to the pass, and whether each link holds."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from failfirst.pages.diff import Diff, Mark, diff_of, files_of
from failfirst.pages.stored import stored_bytes
from failfirst.runs.check_record import Judgement
from failfirst.runs.folder import CHECKED_PATCH, DRAFT_PATCH, FIX_PATCH, TEST_PATCH
from failfirst.runs.record import RunRecord
from failfirst.runs.review_wording import describe
from failfirst.runs.wording import Tone, challenge_outcome, counted

_LINE = re.compile(r"Line (\d{1,9}) ")


@dataclass(frozen=True)
class Link:
    name: str
    state: str
    tone: Tone


@dataclass(frozen=True)
class Chain:
    links: dict[str, Link]
    test: Diff
    """The sealed test, or else those that were given, or else a draft."""
    own_tests: Diff
    """What the judged patch does to tests."""
    fix: Diff


def chain_of(record: RunRecord) -> Chain:
    grounds = record.check
    failures = record.test.failures if record.test else []
    written = stored_bytes(record, TEST_PATCH) or stored_bytes(record, DRAFT_PATCH)
    test = diff_of(
        files_of(written),
        (Mark(f.file, f.line, "Fails here", f"with {f.type}", "plain") for f in failures),
    )
    files = files_of(stored_bytes(record, CHECKED_PATCH) or stored_bytes(record, FIX_PATCH))
    marks = list(_marks(grounds)) if grounds else []
    marks += _behaviour_marks(record)
    tests = {file.path for file in files}.intersection(grounds.test_files if grounds else ())
    own, fix = (
        diff_of(
            [file for file in files if (file.path in tests) == is_test],
            [mark for mark in marks if (mark.file in tests) == is_test],
        )
        for is_test in (True, False)
    )
    if _is_about_behaviour(record):
        links = {"behaviour": _behaviour(record)} if record.behaviour else {}
        links |= {"fix": replace(_fix(fix), name="Source"), "existing": _existing(grounds)}
        return Chain(links | _challenge(record), test, own, fix)
    links = {
        "report": _report(record),
        "test": _test(record, own, has_patch=bool(test.files)),
        "failure": _failure(record),
    }
    if record.command not in ("repro", "pin"):
        links |= {"fix": _fix(fix), "pass": _pass(record), "existing": _existing(grounds)}
    if grounds and grounds.strength:
        score = grounds.strength.score
        doubts = grounds.strength.shortcuts or grounds.strength.never_ran or (score or 0) < 1
        state = "Not measured" if score is None else f"{score:.2f}"
        links["strength"] = Link("Test strength", state, "warning" if doubts else "good")
    if record.behaviour:
        links["behaviour"] = _behaviour(record)
    return Chain(links | _challenge(record), test, own, fix)


def _challenge(record: RunRecord) -> dict[str, Link]:
    """Return the link for --challenge, or nothing if that was not given."""
    if record.challenge is None:
        return {}
    state = record.challenge.outcome.replace("_", " ").capitalize()
    return {"challenge": Link("Challenge", state, challenge_outcome(record.challenge).tone)}


def _is_about_behaviour(record: RunRecord) -> bool:
    """Return True for a review of a change that claims no fix, so has no test to tell of."""
    grounds = record.check
    if record.command != "review" or grounds is None or record.test:
        return False
    return not (grounds.witnesses or grounds.still_failing or grounds.flaky or grounds.tampering)


def _behaviour_marks(record: RunRecord) -> list[Mark]:
    """Return a mark for the line of each difference, and for each untested line."""
    marks = []
    for number, difference in enumerate(record.differences, 1):
        text = describe(difference, whole=False).what_happened
        label = f"Difference {number}"
        marks.append(Mark(difference.file, difference.line or None, label, text, "warning"))
    for change in record.behaviour.untested if record.behaviour else []:
        text = change.text.strip()
        marks.append(Mark(change.file, change.line or None, "Untested", text, "warning"))
    return marks


def _behaviour(record: RunRecord) -> Link:
    name, behaviour = "Behaviour", record.behaviour
    assert behaviour is not None
    if record.differences:
        return Link(name, counted(len(record.differences), "difference"), "warning")
    if behaviour.untested:
        return Link(name, "Partly untested", "warning")
    if behaviour.ran_out_of_time:
        return Link(name, "Out of time", "warning")
    if behaviour.calls:
        return Link(name, f"{counted(behaviour.calls, 'call')} compared", "good")
    return Link(name, "No call compared", "plain")


def _marks(grounds: Judgement) -> Iterator[Mark]:
    for each in grounds.tampering:
        line = _LINE.match(each.reason)
        yield Mark(each.file, int(line[1]) if line else None, "Tampering", each.reason, "bad")
    if strength := grounds.strength:
        kinds = {
            "May be tailored to the test": strength.shortcuts,
            "No test catches this mistake": strength.survivors,
            "Tests still pass if this is undone": strength.unneeded_hunks,
            "No test runs this line": strength.never_ran,
        }
        for label, changes in kinds.items():
            yield from (Mark(c.file, c.line, label, c.text, "warning") for c in changes)


def _report(record: RunRecord) -> Link:
    if record.test:
        return Link("Report", "Quoted", "good")
    return Link("Report", "Not quoted" if record.report else "None given", "plain")


def _test(record: RunRecord, own: Diff, *, has_patch: bool) -> Link:
    if any(mark.tone == "bad" for mark in _all_marks(own)):
        return Link("Test", "Tampered with", "bad")
    if record.test and record.evidence == "author":
        return Link("Test", "Sealed, not independent", "warning")
    if record.test:
        return Link("Test", "Sealed", "good")
    if record.evidence == "independent":
        return Link("Test", "Given" if has_patch else "Already in the project", "good")
    if record.evidence == "author":
        return Link("Test", "The author's", "warning")
    return Link("Test", "Not sealed" if has_patch else "None", "warning")


def _failure(record: RunRecord) -> Link:
    """A sealed test may be from another base, so once there is a verdict, only its runs count."""
    grounds = record.check
    if grounds.witnesses if grounds else record.test:
        return Link("Before", "Fails", "good")
    if grounds and record.test and (grounds.still_failing or grounds.flaky):
        return Link("Before", "Failed when sealed", "plain")
    return Link("Before", "No failure shown", "warning" if grounds else "plain")


def _fix(fix: Diff) -> Link:
    if any(mark.tone == "bad" for mark in _all_marks(fix)):
        return Link("Fix", "Interferes with tests", "bad")
    if not fix.files:
        return Link("Fix", "None", "plain")
    return Link("Fix", f"+{fix.added} \u2212{fix.removed}", "plain")


def _pass(record: RunRecord) -> Link:
    grounds = record.check
    if grounds is None:
        return Link("After", "Not judged", "plain")
    if grounds.still_failing:
        return Link("After", "Fails", "bad")
    if grounds.tampering:
        return Link("After", "Not trusted", "bad")
    if grounds.flaky:
        return Link("After", "Flaky", "warning")
    if grounds.witnesses:
        return Link("After", "Passes", "good")
    return Link("After", "No pass shown", "warning")


def _existing(grounds: Judgement | None) -> Link:
    name = "Existing tests"
    if grounds and grounds.existing.broken:
        return Link(name, f"{len(grounds.existing.broken)} broken", "bad")
    if grounds and grounds.existing.changed:
        return Link(name, f"{len(grounds.existing.changed)} changed", "warning")
    if grounds and grounds.existing.ran:
        existing = grounds.existing
        if existing.total and existing.ran < existing.total:
            return Link(name, f"{existing.ran:,} of {existing.total:,} ran, 0 broken", "warning")
        tone: Tone = "warning" if existing.could_not_run else "good"
        return Link(name, f"{existing.ran:,} ran, 0 broken", tone)
    return Link(name, "None ran" if grounds else "Not judged", "plain")


def _all_marks(diff: Diff) -> Iterator[Mark]:
    yield from diff.unplaced
    yield from (mark for file in diff.files for line in file.lines for mark in line.marks)
