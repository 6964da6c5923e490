"""What `prompt grade` shows on a terminal."""

import json
from typing import IO, Any

from failfirst.cli.terminal import console, safe
from failfirst.prompt.grading.totals import Totals
from failfirst.prompt.logs.reading import Unreadable
from failfirst.prompt.rules.checker import RuleChecker
from failfirst.prompt.rules.outcomes import Grade, Undecided, Violation
from failfirst.prompt.spec.lint.findings import join_names

_HEADINGS = {
    "failed": ("FAILED", "bold red"),
    "undecided": ("UNDECIDED", "bold yellow"),
    "passed": ("passed, with a warning:", "yellow"),
}


def print_note(kind: str, /, **fields: Any) -> None:
    """An Emit that shows notes on stderr, and drops every other event."""
    if kind == "note":
        console(stderr=True).print(safe(fields["text"], "yellow"))


class GradeScreen:
    """Prints each conversation that needs attention. With no `out`, prints only to stderr."""

    def __init__(self, out: IO[str] | None) -> None:
        self._console = console()
        self._console.quiet = out is None
        if out:
            self._console.file = out

    def add_grade(self, conversation_id: str, grade: Grade) -> None:
        if self._console.quiet or not (grade.violations or grade.undecided):
            return
        heading, style = _HEADINGS[grade.status]
        lines = []
        for violation in grade.violations:
            opinion = f" (the opinion of {violation.opinion_of})" if violation.opinion_of else ""
            lines.append(f"  {_place(violation)}{opinion}: {violation.message}")
            for term, value in violation.values.items():
                lines.append(f"      {term} = {json.dumps(value, ensure_ascii=False)}")
        lines += [f"  {_place(each)} is undecided: {each.reason}" for each in grade.undecided]
        self._print(f"{heading} {conversation_id}", style)
        self._console.print(safe("\n".join([*map(_one_line, lines), ""])))

    def add_unreadable(self, unreadable: Unreadable) -> None:
        print_note("note", text=_one_line(f"{unreadable.place}: not graded: {unreadable.reason}."))

    def print_summary(self, totals: Totals, checker: RuleChecker) -> None:
        ids = [rule.id for rule in checker.rules]
        troubled = [name for name in ids if totals.broken[name] or totals.undecided[name]]
        if troubled:
            self._print(" broken  undecided  applied  rule (the numbers are conversations)", "bold")
        for name in sorted(troubled, key=lambda name: -totals.broken[name]):
            counts = (
                f"{totals.broken[name]:>7}{totals.undecided[name]:>11}{totals.applied[name]:>9}"
            )
            self._print(f"{counts}  {name}")
        if totals.graded and (unused := [name for name in ids if not totals.applied[name]]):
            self._print(f"Never applied: {join_names(unused)}.", "dim")
        if warning := totals.unlisted_tools_warning():
            self._print(warning, "yellow")
        if checker.not_run:
            self._print(
                f"Not checked, as they need --model: {join_names(checker.not_run)}.", "yellow"
            )
        exit_code, reason, next_step = totals.answer()
        parts = [f"{totals.statuses[name]:,} {name}" for name in ("passed", "failed", "undecided")]
        if totals.unreadable:
            parts.append(f"{totals.unreadable:,} unreadable")
        self._print(f"{', '.join(parts)}.", "bold" if exit_code else "green")
        if next_step:
            self._print(f"{reason} {next_step}")

    def _print(self, line: str, style: str = "") -> None:
        self._console.print(safe(_one_line(line), style))


def _place(finding: Violation | Undecided) -> str:
    call = f", {finding.tool}" if finding.tool else ""
    return f"turn {finding.turn}{call}: {finding.rule}"


def _one_line(text: str) -> str:
    """Text from a log must not be able to start a line of its own."""
    return text.replace("\n", " ")
