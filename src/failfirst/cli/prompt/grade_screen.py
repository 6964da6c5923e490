"""What `prompt grade` prints: each conversation that broke a rule, and then the totals.

A rule is undecided in a conversation whose log lacks a fact that the rule needs.

A spec is a YAML file that says what an agent must do. Its rules are conditions that every
conversation must meet.
"""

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
    """Take a progress event, and print it on stderr if it is a note. Others are ignored."""
    if kind == "note":
        console(stderr=True).print(safe(fields["text"], "yellow"))


class GradeScreen:
    """Prints grades to `out` as they arrive. With None, as for --json, it prints only warnings."""

    def __init__(self, out: IO[str] | None) -> None:
        self._console = console()
        self._console.quiet = out is None
        if out:
            self._console.file = out

    def add_grade(self, conversation_id: str, grade: Grade) -> None:
        """Print a conversation's broken and undecided rules, if it has any."""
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
        """Warn on stderr about a part of the logs that could not be read."""
        print_note("note", text=_one_line(f"{unreadable.place}: not graded: {unreadable.reason}."))

    def print_summary(self, totals: Totals, checker: RuleChecker) -> None:
        """Print the counts for each rule that had a problem, the totals, and the next step."""
        ids = [rule.id for rule in checker.rules]
        troubled = [name for name in ids if totals.broken[name] or totals.undecided[name]]
        if troubled:
            self._print("Conversations in which each rule was:", "bold")
            self._print(" broken  undecided  checked  rule", "bold")
        for name in sorted(troubled, key=lambda name: -totals.broken[name]):
            counts = (
                f"{totals.broken[name]:>7}{totals.undecided[name]:>11}{totals.applied[name]:>9}"
            )
            self._print(f"{counts}  {name}")
        if totals.graded and (unused := [name for name in ids if not totals.applied[name]]):
            self._print(f"No conversation reached these rules: {join_names(unused)}.", "dim")
        if warning := totals.unlisted_tools_warning():
            self._print(warning, "yellow")
        if checker.not_run:
            self._print(
                f"These rules need --model, so were not checked: {join_names(checker.not_run)}.",
                "yellow",
            )
        exit_code, reason, next_step = totals.answer()
        parts = [f"{totals.statuses[name]:,} {name}" for name in ("passed", "failed", "undecided")]
        if totals.unreadable:
            parts.append(f"{totals.unreadable:,} unreadable")
        self._print(f"{', '.join(parts)}.", "bold" if exit_code else "green")
        if next_step:
            self._print(f"{reason} {next_step}")

    def _print(self, line: str, style: str = "") -> None:
        """Print one line of text that may come from a log."""
        self._console.print(safe(_one_line(line), style))


def _place(finding: Violation | Undecided) -> str:
    """Return, for example, "turn 3, refund: small-refunds"."""
    call = f", {finding.tool}" if finding.tool else ""
    return f"turn {finding.turn}{call}: {finding.rule}"


def _one_line(text: str) -> str:
    """Remove line breaks, so that text from a log cannot pose as a line of failfirst's own."""
    return text.replace("\n", " ")
