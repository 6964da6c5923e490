"""Counts over all graded conversations, and the answer that follows from them."""

from collections import Counter
from dataclasses import dataclass, field

from failfirst.prompt.rules.outcomes import Grade

_PIN = "To turn one into a failing test: failfirst prompt pin LOGS --spec SPEC --conversation ID"
_MAX_UNLISTED_TOOLS = 20


@dataclass
class Totals:
    """Its size depends on the number of rules, and not on the number of conversations."""

    statuses: Counter[str] = field(default_factory=Counter)
    unreadable: int = 0
    applied: Counter[str] = field(default_factory=Counter)
    """For each rule, the conversations in which it applied. So too `broken` and `undecided`."""
    broken: Counter[str] = field(default_factory=Counter)
    undecided: Counter[str] = field(default_factory=Counter)
    unlisted_tools: list[str] = field(default_factory=list)
    """The first few tools that were called, and that the spec lacks."""

    def add(self, grade: Grade) -> None:
        self.statuses[grade.status] += 1
        self.applied.update(grade.applied)
        self.broken.update({violation.rule for violation in grade.violations})
        self.undecided.update({each.rule for each in grade.undecided})
        for tool in sorted(grade.unlisted_tools):
            if tool not in self.unlisted_tools and len(self.unlisted_tools) < _MAX_UNLISTED_TOOLS:
                self.unlisted_tools.append(tool)

    def unlisted_tools_warning(self) -> str | None:
        """Warn of tools that the spec lacks: no rule about `refund` sees `shop__refund`."""
        if not self.unlisted_tools:
            return None
        names = ", ".join(repr(tool[:80]) for tool in self.unlisted_tools)
        return (
            f"The logs call tools that the spec lacks, so no rule names them: {names}. "
            "List each under `tools`, spelt as in the logs."
        )

    @property
    def graded(self) -> int:
        return self.statuses.total()

    def answer(self) -> tuple[int, str | None, str | None]:
        """Return the exit code, and unless it is 0, the reason and the next step."""
        of_all = f"of {self.graded:,} conversation(s)"
        if failed := self.statuses["failed"]:
            return 1, f"{failed:,} {of_all} broke a rule.", _PIN
        if self.unreadable:
            reason = f"{self.unreadable:,} part(s) of the logs could not be read."
            return 2, reason, "Correct or remove them, then run again."
        if not self.graded:
            return 2, "The logs hold no conversation.", "Check the path."
        if undecided := self.statuses["undecided"]:
            reason = f"In {undecided:,} {of_all}, a rule could not be decided."
            return 1, reason, "Correct the rule, or say what should follow with `if_unknown`."
        return 0, None, None
