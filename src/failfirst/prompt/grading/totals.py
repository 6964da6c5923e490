"""Counts the outcomes of `prompt grade` over all conversations, and works out its exit code.

That command checks recorded conversations of an LLM agent against the rules in a spec, the file
that says what the agent must do. A rule is undecided if the log lacks a fact that it needs. The
exit code is 0 if all passed, 1 if a rule was broken or undecided, and 2 if the logs were unreadable
or empty. A broken rule gives 1 even if part of the logs was unreadable.
"""

from collections import Counter
from dataclasses import dataclass, field

from failfirst.prompt.rules.outcomes import Grade

_PIN = "To turn one into a failing test: failfirst prompt pin LOGS --spec SPEC --conversation ID"
_MAX_UNLISTED_TOOLS = 20


@dataclass
class Totals:
    """Running counts. They grow with the number of rules, and not with the size of the logs."""

    statuses: Counter[str] = field(default_factory=Counter)
    """How many conversations passed, failed or were undecided."""
    unreadable: int = 0
    applied: Counter[str] = field(default_factory=Counter)
    """For each rule, the number of conversations in which it applied."""
    broken: Counter[str] = field(default_factory=Counter)
    """For each rule, the number of conversations that broke it."""
    undecided: Counter[str] = field(default_factory=Counter)
    """For each rule, the number of conversations whose log lacked a fact that it needs."""
    unlisted_tools: list[str] = field(default_factory=list)
    """The first few tools that were called, and that the spec lacks."""

    def add(self, grade: Grade) -> None:
        """Count one conversation's grade."""
        self.statuses[grade.status] += 1
        self.applied.update(grade.applied)
        self.broken.update({violation.rule for violation in grade.violations})
        self.undecided.update({each.rule for each in grade.undecided})
        for tool in sorted(grade.unlisted_tools):
            if tool not in self.unlisted_tools and len(self.unlisted_tools) < _MAX_UNLISTED_TOOLS:
                self.unlisted_tools.append(tool)

    def unlisted_tools_warning(self) -> str | None:
        """Return a warning if the logs call tools that the spec does not list, or else None.

        The name may just be spelt differently: a rule about `refund` never sees `shop__refund`.
        """
        if not self.unlisted_tools:
            return None
        names = ", ".join(repr(tool[:80]) for tool in self.unlisted_tools)
        return (
            f"The logs call tools that the spec lacks, so no rule names them: {names}. "
            "List each under `tools`, spelt as in the logs."
        )

    @property
    def graded(self) -> int:
        """The number of conversations that were graded."""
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
            reason = f"In {undecided:,} {of_all}, a rule could not be decided from the log."
            return 1, reason, "Correct the rule, or set its `if_unknown` to `warn` or `violation`."
        return 0, None, None
