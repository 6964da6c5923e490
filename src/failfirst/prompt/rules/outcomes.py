"""The result of checking one conversation against a spec's rules.

A spec is the YAML file that says what an LLM agent must do. A rule is a condition such as "a refund
is at most the order's total". The log is the record of the conversation.
"""

from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class Violation:
    """A place where a rule was broken."""

    rule: str
    turn: int
    """Turn N starts at the user's Nth message."""
    tool: str | None
    message: str
    """The rule in plain words."""
    values: dict[str, Any]
    """JSON data that shows it, such as {"args.amount": 90, "order.total": 40}."""
    position: int
    """The index of the message. For a rule about the whole conversation, the number of messages."""
    opinion_of: str | None = None
    """The model's name, if this is a model's opinion and not a computed fact."""


@dataclass(frozen=True)
class Undecided:
    """A place where the log lacks what is needed to tell whether a rule holds."""

    rule: str
    turn: int
    tool: str | None
    reason: str
    blocks_pass: bool
    """Whether this keeps the conversation from passing. False with `if_unknown: warn`."""


@dataclass(frozen=True)
class Grade:
    """The outcome for one conversation."""

    violations: list[Violation] = field(default_factory=list)
    undecided: list[Undecided] = field(default_factory=list)
    applied: list[str] = field(default_factory=list)
    """The ids of the rules that applied somewhere in it."""
    unlisted_tools: set[str] = field(default_factory=set)
    """Tools that were called, and that the spec lacks. A rule may know one by another name."""

    @property
    def status(self) -> Literal["passed", "failed", "undecided"]:
        """The overall outcome. One broken rule makes it "failed", whatever else is undecided."""
        if self.violations:
            return "failed"
        return "undecided" if any(each.blocks_pass for each in self.undecided) else "passed"

    @property
    def passed(self) -> bool:
        """True if no rule was broken, and none that matters was left undecided."""
        return self.status == "passed"
