"""The terminal screen of `check`, `review` and `fix`, which is about a verdict on a patch.

With `whole`, as `failfirst show` asks for, no patch, list or quotation is shortened.

A `Judgement` holds what the tests showed. Its witnesses fail without the patch and pass with it,
and its guards pass either way. Strength is how well the tests notice mistakes that are put into the
fix on purpose. A sealed test was written from the bug report, and stored with a hash.
"""

from collections.abc import Iterator, Sequence

from rich.console import Console

from failfirst.cli.differences import has_differences, print_differences
from failfirst.cli.summary import (
    SAVED_IN,
    TO_APPLY,
    TO_CONTINUE,
    Row,
    brief,
    print_answer,
    print_patch,
    print_row,
    quote_rows,
    run_rows,
    test_rows,
)
from failfirst.cli.terminal import typed_path
from failfirst.runs.check_record import Change, Existing, Judgement, Strength, Trouble, Witness
from failfirst.runs.folder import CHECKED_PATCH
from failfirst.runs.record import (
    Challenge,
    CheckRecord,
    FixRecord,
    OldTestRuling,
    Repair,
    Round,
    VerdictRecord,
)
from failfirst.runs.review_record import Behaviour
from failfirst.runs.review_wording import (
    LONG,
    calls_compared,
    first_to_pin,
    one_line,
    untested_caveat,
    untested_line,
)
from failfirst.runs.wording import (
    challenge_outcome,
    counted,
    existing_tests_run,
    ruling_outcome,
    strength_summary,
)

_MAX_LISTED = 3
_MAX_CODE_LINES = 30
_TEST_AUTHORS = {"independent": "independent of the patch", "author": "may be the author's own"}


def print_verdict(
    out: Console, record: VerdictRecord, test: bytes, fix: bytes, *, whole: bool
) -> None:
    """Print the screen. `test` is the sealed test and `fix` a repair. Either may be empty."""
    print_answer(out, record)
    if test and (whole or isinstance(record, FixRecord)):
        out.print()
        print_patch(out, test, whole)
    if fix:
        out.print()
        print_patch(out, fix, whole)
    out.print()
    rows = _VerdictRows(record, whole)
    # Under `differs` the differences are the answer, so they come before the rows.
    if isinstance(record, CheckRecord) and record.verdict == "differs":
        print_differences(out, record, whole=whole)
    for label, text in rows.findings():
        print_row(out, label, text)
    if (
        isinstance(record, CheckRecord)
        and record.verdict != "differs"
        and has_differences(record, whole=whole)
    ):
        out.print()
        print_differences(out, record, whole=whole)
    for label, text in [*rows.how_the_run_went(), *rows.commands()]:
        print_row(out, label, text)


class _VerdictRows:
    """Makes the labelled rows of one screen."""

    def __init__(self, record: VerdictRecord, whole: bool) -> None:
        self._record, self._whole = record, whole

    def findings(self) -> Iterator[Row]:
        """Yield what the tests showed."""
        record = self._record
        if isinstance(record, CheckRecord):
            if record.challenge:
                yield "Challenge", self._challenge(record.challenge)
            if record.behaviour:
                yield from self._untested(record.behaviour)
        if record.test:
            yield from quote_rows(record.test, self._whole)
            if self._whole:
                yield from test_rows(record.test, self._whole)
        if judgement := record.check:
            yield from self._new_tests(judgement)
            if judgement.suites:
                yield "Test suites", "\n".join(suite.summary for suite in judgement.suites)
            yield from self._existing_tests(judgement.existing)
            if judgement.strength:
                yield from self._strength(judgement.strength)

    def how_the_run_went(self) -> Iterator[Row]:
        """Yield what was compared, which files changed, and each attempt at a fix."""
        record = self._record
        if isinstance(record, CheckRecord) and record.behaviour:
            if record.verdict != "no_source_change":
                yield "Calls compared", calls_compared(record.behaviour)
            limits = [one_line(limit, LONG) for limit in record.behaviour.limits]
            yield from self._list("Not compared", limits)
        if record.check and (self._whole or isinstance(record, CheckRecord)):
            yield from self._changed_files(record.check)
        if isinstance(record, FixRecord) and record.repair:
            yield from self._repair(record.repair)
        yield from run_rows(record, self._whole)

    def commands(self) -> Iterator[Row]:
        """Yield the commands that the user can run next. The last row names the run's folder."""
        record = self._record
        folder = typed_path(record.out)
        if isinstance(record, CheckRecord):
            is_accepted = record.behaviour and record.behaviour.accepted
            number = first_to_pin(record.differences)
            if number and not is_accepted:
                command = f"failfirst pin {folder} {number}"
                yield "To get a test", f"If difference {number} is a bug, run: {command}"
            if record.challenge and record.challenge.outcome == "fault_found":
                patch = typed_path(f"{record.out}/{CHECKED_PATCH}")
                yield "To repair it", f"failfirst fix --from {patch} --tests {folder} --model NAME"
        if isinstance(record, FixRecord) and record.repair and record.verdict is None:
            yield TO_CONTINUE, f"failfirst fix --resume {folder}"
        if isinstance(record, FixRecord) and record.fix_patch:
            yield TO_APPLY, f"failfirst apply {folder}"
        else:
            yield SAVED_IN, folder

    def _challenge(self, challenge: Challenge) -> str:
        """Say how --challenge ended, with each model's reason and the test that was written."""
        outcome = f"{challenge_outcome(challenge).text}."
        if challenge.test is None:
            return f"{outcome}\n{self._quoted(challenge.reason)}"
        lines = [
            outcome,
            f"first model:  {self._quoted(challenge.reason)}",
            f"second model: {self._quoted(challenge.ruling)}",
        ]
        # The short screen gives the test only if it counts. The whole screen has already printed
        # such a test as part of the sealed test, so it gives only one that was rejected.
        counts = challenge.outcome == "fault_found"
        shows_code = not counts if self._whole else counts
        if shows_code:
            code = [line for line in challenge.code.splitlines() if line.strip()]
            if not self._whole and len(code) > _MAX_CODE_LINES:
                code = ["...", *code[-_MAX_CODE_LINES:]]
            lines += [challenge.test, *(f"  {line}" for line in code)]
        return "\n".join(lines)

    def _untested(self, behaviour: Behaviour) -> Iterator[Row]:
        """Yield the changed lines that no test runs."""
        yield from self._list(
            "Untested lines", [untested_line(each) for each in behaviour.untested]
        )
        if caveat := untested_caveat(behaviour):
            yield "", caveat

    def _new_tests(self, judgement: Judgement) -> Iterator[Row]:
        """Yield any tampering, and how the tests that were meant to show the fix did."""
        tampering = [
            f"{each.file}: {each.reason}"
            for each in judgement.tampering
            if not self._is_in_the_reason(each.reason)
        ]
        yield from self._list("Tampering", tampering)
        independent_first = sorted(judgement.witnesses, key=lambda each: each.evidence == "author")
        names_author = len({each.evidence for each in independent_first}) > 1
        passing = [_now_passing(each, names_author) for each in independent_first]
        yield from self._list("Seems to pass" if judgement.tampering else "Now passes", passing)
        if judgement.guards:
            tests = counted(judgement.guards, "new or changed test")
            yield "Pass either way", f"{tests} passed with and without the patch, so proved nothing"
        yield from self._list("Still fails", self._troubles(judgement.still_failing))
        yield from self._list("Flaky tests", self._troubles(judgement.flaky))
        yield from self._list("Skipped tests", judgement.not_run)
        outside = [f"The test runner does not pick up {path}" for path in judgement.not_in_suite]
        yield from self._list("Not in the suite", outside)

    def _existing_tests(self, existing: Existing) -> Iterator[Row]:
        """Yield how the tests that the project already had did with the patch."""
        summary = f"{existing_tests_run(existing)}, {len(existing.broken)} broken"
        if self._record.verdict in ("tampered", "not_fixed") and not (
            existing.ran or existing.broken
        ):
            summary = "Not run, because the verdict was already certain."
        yield "Existing tests", summary
        yield from self._list("Could not run", self._troubles(existing.could_not_run))
        yield from self._list("Broken tests", self._troubles(existing.broken))
        # One edit can change several tests, such as the cases of a parametrised test.
        tests_by_diff: dict[str, list[str]] = {}
        for each in existing.changed:
            tests_by_diff.setdefault(each.diff, []).append(f"{each.test} is {each.change}")
        edits = []
        for diff, (first, *others) in tests_by_diff.items():
            more = f" (and {len(others)} more)" if others else ""
            edits.append(f"{first}{more}\n{diff}")
        yield from self._list("Edited tests", edits)
        ignored = [f"{test} was already flaky before the patch" for test in existing.flaky_before]
        ignored += [f"{test} already failed before the patch" for test in existing.failing_before]
        yield from self._list("Not counted", ignored)

    def _strength(self, strength: Strength) -> Iterator[Row]:
        """Yield how well the tests notice deliberate damage to the fix, and what they miss."""
        if summary := strength_summary(strength):
            yield "Test strength", summary
        if strength.nearest_tests_only and (strength.survivors or strength.unneeded_hunks):
            yield "", "There was time to use only the closest tests. Others may catch more."
        weak_spots = [
            ("Suspicious fix", "The fix may be tailored to the test:", strength.shortcuts),
            ("Weak tests", "They still pass if this part is undone:", strength.unneeded_hunks),
            ("Weak tests", "They still pass if this mistake is made:", strength.survivors),
            ("Weak tests", "They never run this line of the fix:", strength.never_ran),
        ]
        for label, introduction, changes in weak_spots:
            if changes:
                yield label, "\n".join([introduction, *self._shortened(_places(changes))])

    def _changed_files(self, judgement: Judgement) -> Iterator[Row]:
        """Yield the patch's files, grouped by what failfirst takes them for."""
        paths_by_kind = {
            "source": judgement.source_files,
            "tests": judgement.test_files,
            "test settings": judgement.config_files,
        }
        lines = [
            f"{kind}: {', '.join(self._shortened(paths))}"
            for kind, paths in paths_by_kind.items()
            if paths
        ]
        if lines:
            yield "Files judged", "\n".join(lines)

    def _repair(self, repair: Repair) -> Iterator[Row]:
        """Yield each attempt at a fix, and any disagreement about a test on the way."""
        if rounds := [self._round(repair, each) for each in repair.rounds]:
            yield "Fix attempts", ("\n" if self._whole else ", ").join(rounds)
        if repair.kept_original:
            reason = self._first_line(repair.kept_original)
            yield "First fix kept", f"The fix's author saw no reason to change it: {reason}"
        yield from self._list("Outdated tests?", [self._ruling(each) for each in repair.old_tests])
        if dispute := repair.dispute:
            outcome = dispute.outcome or "under review"
            lines = [
                f"The fix's author objected to the test, which was {outcome}.",
                f"objection: {self._first_line(dispute.argument)}",
                f"answer:    {self._first_line(dispute.ruling)}",
            ]
            yield "Disputed test", "\n".join(lines)

    def _ruling(self, ruling: OldTestRuling) -> str:
        """Say whether an existing test that the fix broke was updated, and why."""
        lines = [ruling.test, f"  {ruling_outcome(ruling).text}."]
        if ruling.quote:
            lines.append(f"  report says: {self._quoted(ruling.quote)}")
        lines.append(f"  reason: {self._quoted(ruling.reason)}")
        return "\n".join(lines)

    def _round(self, repair: Repair, attempt: Round) -> str:
        """Describe one attempt at a fix, such as "round 1: proven (kept)"."""
        is_users_patch = attempt.number == 0 and repair.from_patch is not None
        name = "your patch" if is_users_patch else f"round {attempt.number}"
        text = f"{name}: {(attempt.verdict or 'not judged').replace('_', ' ')}"
        if attempt.number == repair.chosen and len(repair.rounds) > 1:
            text += " (kept)"
        if self._whole and not is_users_patch:
            text += f". {attempt.summary}"
        return text

    def _troubles(self, troubles: Sequence[Trouble]) -> list[str]:
        """Return a line for each test, except the one that the top of the screen names."""
        lines = [f"{each.test} {each.detail}" for each in troubles]
        return [line for line in lines if not self._is_in_the_reason(line)]

    def _is_in_the_reason(self, text: str) -> bool:
        return text in (self._record.reason or "")

    def _list(self, label: str, items: Sequence[str]) -> list[Row]:
        """Return one row that lists the items, or no row if there are none."""
        return [(label, "\n".join(self._shortened(items)))] if items else []

    def _shortened(self, items: Sequence[str]) -> list[str]:
        """Cut a long list short, unless the whole screen is wanted."""
        if self._whole or len(items) <= _MAX_LISTED + 1:
            return list(items)
        left_out = len(items) - _MAX_LISTED
        return [*items[:_MAX_LISTED], f"and {left_out} more, which `failfirst show` lists"]

    def _quoted(self, text: str) -> str:
        """Return a model's words as one long line, unless the whole screen is wanted."""
        return text if self._whole else one_line(text, LONG)

    def _first_line(self, text: str) -> str:
        """Return the first line of a model's words, unless the whole screen is wanted."""
        return text if self._whole else brief(text, 1)


def _now_passing(witness: Witness, names_author: bool) -> str:
    """Describe a test that fails without the patch and passes with it."""
    title = f"{witness.test} ({_TEST_AUTHORS[witness.evidence]})" if names_author else witness.test
    lines = [
        title,
        f"  without the patch: {brief(witness.before, 1)}",
        f"  with the patch:    passes ({counted(witness.runs, 'run')} each way)",
    ]
    if witness.weak:
        lines.append(f"  caution: {witness.weak}")
    if witness.oracle == "crash_only":
        lines.append("  caution: it checks that the crash is gone, but not the result")
    return "\n".join(lines)


def _places(changes: Sequence[Change]) -> list[str]:
    """Return an indented line with the place and the text of each change."""
    return [f"  {change.file}:{change.line} {change.text}" for change in changes]
