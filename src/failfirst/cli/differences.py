"""The part of a verdict's screen that lists calls whose result differs with the patch.

`check` and `review` find these differences by making the same calls with and without the patch. A
minor difference, such as one of rounding, does not affect the verdict. `whole` is set by `failfirst
show`, which leaves nothing out.
"""

from rich.console import Console
from rich.text import Text

from failfirst.cli.terminal import safe
from failfirst.runs.record import CheckRecord
from failfirst.runs.review_record import Difference
from failfirst.runs.review_wording import describe, differences_heading

_MAX_LISTED = 5
_INDENT = "   "


def print_differences(out: Console, record: CheckRecord, *, whole: bool) -> None:
    """Print the numbered differences, each with a blank line after it.

    `whole` prints all of them, and then the minor ones. Otherwise only the first few are printed.
    """
    shown = record.differences if whole else record.differences[:_MAX_LISTED]
    # With the verdict `differs`, the screen's headline already introduces the differences.
    if shown and record.verdict != "differs":
        out.print(Text(differences_heading(record), "bold yellow"))
    for number, difference in enumerate(shown, 1):
        _print_difference(out, f"{number}.", difference, whole=whole)
    if left_out := len(record.differences) - len(shown):
        out.print(f"And {left_out} more, which `failfirst show` lists.\n")
    if whole and record.behaviour and record.behaviour.minor_differences:
        out.print(Text("Minor differences, which do not affect the verdict", "bold"))
        # These have no number, because `failfirst pin` does not take them.
        for difference in record.behaviour.minor_differences:
            _print_difference(out, "- ", difference, whole=whole)


def has_differences(record: CheckRecord, *, whole: bool) -> bool:
    """Return True if `print_differences` has anything to print."""
    has_minor_ones = bool(record.behaviour and record.behaviour.minor_differences)
    return bool(record.differences) or (whole and has_minor_ones)


def _print_difference(out: Console, bullet: str, difference: Difference, *, whole: bool) -> None:
    """Print where the difference arises, the call that shows it, and both results."""
    shown = describe(difference, whole=whole)
    out.print(safe(f"{bullet} {shown.place}", "bold") + safe(f"  {shown.what_happened}"))
    for line in shown.code:
        out.print(safe(_INDENT + line))
    out.print(Text(f"{_INDENT}before: ", "cyan") + safe(shown.before))
    out.print(Text(f"{_INDENT}after:  ", "cyan") + safe(shown.after, "yellow"))
    if shown.remark:
        out.print(safe(_INDENT + shown.remark, "dim"))
    out.print()
