"""The type of a problem that lint finds in a spec, and helpers for wording its message.

A spec is the YAML file that says what an LLM agent must do. A node is one step of its decision
tree, whose branches have conditions on variables, such as `days_late > 14`.
"""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Literal

from failfirst.prompt.document import Location
from failfirst.prompt.spec.domains import is_placeholder

Severity = Literal["error", "warning"]

ERRORS = (
    "schema",
    "duplicate-name",
    "unknown-tool",
    "unknown-node",
    "unknown-decision",
    "unknown-policy",
    "unknown-field",
    "unknown-failure",
    "unknown-value",
)
"""The codes of the findings that are always errors."""

_MOST_COMPARED = 300
"""With more known names than this, no correction is suggested, as it would be too slow."""


@dataclass(frozen=True)
class LintFinding:
    """One problem in a spec, with what to do about it."""

    code: str
    """The kind of problem, such as `unknown-tool`."""
    location: Location
    """Keys and indexes from the top of the spec."""
    message: str
    next_step: str
    node: str | None = None
    witness: Mapping[str, object] | None = None
    """Values of variables that show the problem. A list has a value for each pass of a loop."""
    path: tuple[str, ...] = ()
    """The nodes that lead to it, where that matters."""
    severity: Severity = "warning"
    file: str | None = None
    line: int | None = None

    def as_json(self) -> dict[str, object]:
        """Return the finding as `--json` prints it."""
        return {
            "code": self.code,
            "severity": self.severity,
            "node": self.node,
            "file": self.file,
            "line": self.line,
            "message": self.message,
            "witness": self.witness,
            "path": list(self.path),
            "next_step": self.next_step,
        }


def format_value(value: object) -> str:
    """Format a variable's value for a message. A list of values becomes "1 then 2"."""
    if isinstance(value, list):
        return " then ".join(map(format_value, value))
    if isinstance(value, str) and is_placeholder(value):
        return value
    return json.dumps(value, ensure_ascii=False)


def format_witness(witness: Mapping[str, object]) -> str:
    """Format variables and their values, as in `days_late = 15, reserved = true`."""
    return ", ".join(f"{name} = {format_value(value)}" for name, value in witness.items())


def join_names(names: Collection[str], most: int = 8) -> str:
    """Join names with commas. After the first `most`, say only how many more there are."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(list(names)[:most]) + more


def closest_name(name: str, known: Collection[str], cutoff: float = 0.7) -> str | None:
    """Return the known name most like `name`, ignoring case, or None if none is close."""
    if len(known) > _MOST_COMPARED or len(name) > 100:
        return None
    by_lower = {each.lower(): each for each in known}
    return next((by_lower[m] for m in get_close_matches(name.lower(), by_lower, 1, cutoff)), None)


def suggestion(name: str, known: Collection[str], otherwise: str) -> str:
    """Return "Did you mean ...?" if a known name is close, and else the advice in `otherwise`."""
    near = closest_name(name, known)
    return f"Did you mean `{near}`?" if near else otherwise
