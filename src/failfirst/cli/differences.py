"""The part of a verdict's screen that tells what comparing behaviour found."""

from rich.console import Console
from rich.text import Text

from failfirst.cli.terminal import safe, typed_path
from failfirst.runs.record import RunRecord
from failfirst.runs.review_record import Difference
from failfirst.runs.review_wording import describe, differences_heading, first_to_pin

_FEW = 5
_INDENT = "   "


def print_differences(out: Console, record: RunRecord, *, whole: bool) -> None:
    """Print the numbered differences, each with a blank line after it.

    `whole` prints all of them, and then the minor ones. Otherwise only the first few are printed.
    """
    shown = record.differences if whole else record.differences[:_FEW]
    # Under `differs`, the headline is their heading.
    if shown and record.verdict != "differs":
        out.print(Text(differences_heading(record), "bold yellow"))
    for number, difference in enumerate(shown, 1):
        _print_difference(out, f"{number}.", difference, whole=whole)
    if left_out := len(record.differences) - len(shown):
        out.print(f"And {left_out} more, which `failfirst show` lists.\n")
    if whole and record.behaviour and record.behaviour.minor_differences:
        out.print(Text("Minor differences, which decide no verdict", "bold"))
        # These have no number, because `failfirst pin` does not take them.
        for difference in record.behaviour.minor_differences:
            _print_difference(out, "- ", difference, whole=whole)


def has_differences(record: RunRecord, *, whole: bool) -> bool:
    """Return True if `print_differences` has anything to print."""
    has_minor_ones = bool(record.behaviour and record.behaviour.minor_differences)
    return bool(record.differences) or (whole and has_minor_ones)


def next_steps(record: RunRecord) -> list[str]:
    """Return a line for each thing that the user can do about the differences or untested lines."""
    if record.behaviour and record.behaviour.accepted:
        return []
    steps = []
    if number := first_to_pin(record.differences):
        command = f"failfirst pin {typed_path(record.out)} {number}"
        steps.append(f"If difference {number} is a bug, make it a failing test: {command}")
    if record.verdict == "differs":
        steps.append(
            "If the change is meant, add a test that asks for it, or use --accept-changed."
        )
    elif record.verdict == "untested" and record.behaviour and record.behaviour.untested:
        steps.append("Add a test that reaches the untested lines, or use --accept-changed.")
    return steps


def _print_difference(out: Console, bullet: str, difference: Difference, *, whole: bool) -> None:
    shown = describe(difference, whole=whole)
    out.print(safe(f"{bullet} {shown.place}", "bold") + safe(f"  {shown.what_happened}"))
    for line in shown.code:
        out.print(safe(_INDENT + line))
    out.print(Text(f"{_INDENT}before: ", "cyan") + safe(shown.before))
    out.print(Text(f"{_INDENT}after:  ", "cyan") + safe(shown.after, "yellow"))
    if shown.remark:
        out.print(safe(_INDENT + shown.remark, "dim"))
    out.print()
