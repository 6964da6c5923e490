"""One screen about a verdict."""

from collections.abc import Iterator, Sequence

from rich.console import Console

from failfirst.cli.differences import has_differences, next_steps, print_differences
from failfirst.cli.summary import brief, print_headline, print_patch, print_row, run_rows, test_rows
from failfirst.cli.terminal import safe, typed_path
from failfirst.runs.check_record import Change, Existing, Judgement, Strength, Trouble
from failfirst.runs.folder import CHECKED_PATCH
from failfirst.runs.record import Challenge, OldTestRuling, Repair, Round, RunRecord
from failfirst.runs.review_record import Behaviour
from failfirst.runs.review_wording import (
    LONG,
    calls_compared,
    one_line,
    untested_caveat,
    untested_line,
)
from failfirst.runs.wording import challenge_outcome, counted, existing_tests_run, ruling_outcome

Row = tuple[str, str]
_FEW = 3
_MOST_CODE_LINES = 30


def print_verdict(out: Console, record: RunRecord, test: bytes, fix: bytes, *, whole: bool) -> None:
    """`whole` adds every line of the patches and of each list."""
    print_headline(out, record)
    for paragraph in filter(None, (record.reason, record.next_step)):
        out.print(safe(paragraph))
    for patch in filter(None, (test if whole or record.command == "fix" else b"", fix)):
        out.print()
        print_patch(out, patch, whole)
    out.print()
    screen = _Screen(record, whole)
    if record.verdict == "differs":  # the differences are the answer, so they come first
        print_differences(out, record, whole=whole)
    for label, text in screen.finding_rows():
        print_row(out, label, text)
    if record.verdict != "differs" and has_differences(record, whole=whole):
        out.print()
        print_differences(out, record, whole=whole)
    for label, text in screen.closing_rows():
        print_row(out, label, text)


class _Screen:
    def __init__(self, record: RunRecord, whole: bool) -> None:
        self._record, self._whole = record, whole

    def finding_rows(self) -> Iterator[Row]:
        """Yield what the tests showed."""
        record = self._record
        if record.challenge:
            yield "Challenge", self._challenge(record.challenge)
        if record.behaviour:
            yield from self._untested(record.behaviour)
        if record.test:
            rows = test_rows(record.test, self._whole)
            yield from (
                row for row in rows if row[0] == "Report" or (self._whole and row[0] != "Fails")
            )
        if judgement := record.check:
            yield from self._tests(judgement)
            yield from self._existing(judgement.existing)
            yield from self._strength(judgement.strength) if judgement.strength else ()

    def closing_rows(self) -> Iterator[Row]:
        """Yield how the run went, and what to do next."""
        record = self._record
        if record.behaviour:
            yield from self._comparison(record.behaviour)
        if record.check:
            yield from self._files(record.check)
        if record.repair:
            yield from self._repair(record.repair)
        yield from run_rows(record, self._whole)
        if steps := next_steps(record):
            yield "Next", "\n".join(steps)
        folder = typed_path(record.out)
        if record.challenge and record.challenge.outcome == "fault_found":
            patch = typed_path(f"{record.out}/{CHECKED_PATCH}")
            yield "Repair", f"failfirst fix --from {patch} --tests {folder} --model NAME"
        if record.repair and record.verdict is None:
            yield "Resume", f"failfirst fix --resume {folder}"
        yield ("Apply", f"failfirst apply {folder}") if record.fix_patch else ("Run", folder)

    def _challenge(self, challenge: Challenge) -> str:
        outcome = f"{challenge_outcome(challenge).text}."
        if challenge.test is None:
            return f"{outcome}\n{self._words(challenge.reason)}"
        lines = [
            outcome,
            f"challenger: {self._words(challenge.reason)}",
            f"reviewer:   {self._words(challenge.ruling)}",
        ]
        # The whole screen prints a test that counts above, as part of the sealed test.
        if (challenge.outcome == "fault_found") != self._whole:
            code = [line for line in challenge.code.splitlines() if line.strip()]
            if not self._whole and len(code) > _MOST_CODE_LINES:
                code = ["...", *code[-_MOST_CODE_LINES:]]
            lines += [challenge.test, *(f"  {line}" for line in code)]
        return "\n".join(lines)

    def _words(self, text: str) -> str:
        """Return a model's reason, at enough length to be understood."""
        return text if self._whole else one_line(text, LONG)

    def _untested(self, behaviour: Behaviour) -> Iterator[Row]:
        yield from self._listed("Untested", [untested_line(each) for each in behaviour.untested])
        if caveat := untested_caveat(behaviour):
            yield "", caveat

    def _comparison(self, behaviour: Behaviour) -> Iterator[Row]:
        if self._record.verdict != "no_source_change":
            yield "Compared", calls_compared(behaviour)
        yield from self._listed("Limits", [one_line(limit, LONG) for limit in behaviour.limits])

    def _tests(self, judgement: Judgement) -> Iterator[Row]:
        # The reason at the top has given the first of the gravest kind.
        said = self._record.reason or ""
        yield from self._listed(
            "Tampering",
            [f"{t.file}: {t.reason}" for t in judgement.tampering if t.reason not in said],
        )
        witnesses = sorted(judgement.witnesses, key=lambda witness: witness.evidence == "author")
        is_mixed = len({witness.evidence for witness in witnesses}) > 1
        lines = [
            f"{w.test}{f' ({w.evidence})' * is_mixed}\n  before: {brief(w.before, 1)}\n"
            f"  after:  passes ({w.runs} runs on each side)"
            + (f"\n  weaker evidence: {w.weak}" if w.weak else "")
            + ("\n  crash_only: it checks no result" if w.oracle == "crash_only" else "")
            for w in witnesses
        ]
        yield from self._listed("Test", lines)
        if judgement.guards:
            yield (
                "Guards",
                f"{counted(judgement.guards, 'new or changed test')} passing on both sides",
            )
        yield from self._listed("Failing", self._troubles(judgement.still_failing))
        yield from self._listed("Flaky", self._troubles(judgement.flaky))
        yield from self._listed("Not run", judgement.not_run)
        outside = [f"{path} is not part of the project's suite" for path in judgement.not_in_suite]
        yield from self._listed("Ignored", outside)

    def _existing(self, existing: Existing) -> Iterator[Row]:
        yield "Existing", f"{existing_tests_run(existing)}, {len(existing.broken)} broken"
        yield from self._listed("No result", self._troubles(existing.could_not_run))
        yield from self._listed("Broken", self._troubles(existing.broken))
        by_diff: dict[str, list[str]] = {}
        for each in existing.changed:
            by_diff.setdefault(each.diff, []).append(f"{each.test} is {each.change}")
        lines = [
            f"{t[0]}{f' (and {len(t) - 1} more)' * (len(t) > 1)}\n{d}" for d, t in by_diff.items()
        ]
        yield from self._listed("Changed", lines)
        apart = [f"{test} fails on the base too" for test in existing.failing_before]
        apart = [f"{test} is flaky" for test in existing.flaky_before] + apart
        yield from self._listed("Apart", apart)

    def _strength(self, strength: Strength) -> Iterator[Row]:
        if strength.score is not None:
            hunks = (
                f"{strength.hunks - len(strength.unneeded_hunks)} of {strength.hunks} undone hunks"
            )
            mutants = f"{strength.mutants - len(strength.survivors)} of {strength.mutants} mutants"
            left = f"; no time for {strength.untried} more" if strength.untried else ""
            yield "Strength", f"{strength.score:.2f}: tests notice {hunks} and {mutants}{left}"
        elif tried := strength.hunks + strength.mutants:
            total = tried + strength.untried
            yield "Strength", f"No score: there was time to try only {tried} of {total} changes."
        if strength.nearest_tests_only and (strength.survivors or strength.unneeded_hunks):
            yield "", "There was time for only the nearest old tests. Others may notice more."
        yield from self._listed("Shortcut", _places(strength.shortcuts))
        yield from self._listed("Unneeded", _places(strength.unneeded_hunks))
        yield from self._listed("Survives", _places(strength.survivors))
        yield from self._listed("Never ran", _places(strength.never_ran))

    def _files(self, judgement: Judgement) -> Iterator[Row]:
        kinds = {
            "source": judgement.source_files,
            "tests": judgement.test_files,
            "runner": judgement.config_files,
        }
        lines = [f"{kind}: {', '.join(self._few(paths))}" for kind, paths in kinds.items() if paths]
        if lines and (self._whole or self._record.command in ("check", "review")):
            yield "Files", "\n".join(lines)

    def _repair(self, repair: Repair) -> Iterator[Row]:
        lines = [self._round(repair, each) for each in repair.rounds]
        if lines:
            yield "Rounds", ("\n" if self._whole else ", ").join(lines)
        if repair.kept_original:
            yield "Kept", f"The repairer stood by round 0: {self._text(repair.kept_original)}"
        yield from self._listed("Old tests", [self._ruling(each) for each in repair.old_tests])
        if dispute := repair.dispute:
            sides = (
                f"repairer: {self._text(dispute.argument)}\nreviewer: {self._text(dispute.ruling)}"
            )
            yield "Dispute", f"The test was {dispute.outcome or 'under review'}.\n{sides}"

    def _ruling(self, ruling: OldTestRuling) -> str:
        """The row "Changed" has the old and the new expectation of an update."""
        lines = [ruling.test, f"  {ruling_outcome(ruling).text}."]
        if ruling.quote:
            lines.append(f"  report: {self._words(ruling.quote)}")
        return "\n".join([*lines, f"  tester: {self._words(ruling.reason)}"])

    def _round(self, repair: Repair, each: Round) -> str:
        is_given = each.number == 0 and repair.from_patch is not None
        text = f"{'0 (--from)' if is_given else each.number}: {each.verdict or 'not judged'}"
        if each.number == repair.chosen and len(repair.rounds) > 1:
            text += " (kept)"
        return f"{text}. {each.summary}" if self._whole and not is_given else text

    def _troubles(self, troubles: Sequence[Trouble]) -> list[str]:
        said = self._record.reason or ""
        return [f"{t.test} {t.detail}" for t in troubles if f"{t.test} {t.detail}" not in said]

    def _listed(self, label: str, lines: Sequence[str]) -> list[Row]:
        return [(label, "\n".join(self._few(lines)))] if lines else []

    def _few(self, items: Sequence[str]) -> list[str]:
        if self._whole or len(items) <= _FEW + 1:
            return list(items)
        return [*items[:_FEW], f"and {len(items) - _FEW} more, which `failfirst show` lists"]

    def _text(self, text: str) -> str:
        return text if self._whole else brief(text, 1)


def _places(changes: Sequence[Change]) -> list[str]:
    return [f"{change.file}:{change.line} {change.text}" for change in changes]
