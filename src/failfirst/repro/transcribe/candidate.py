"""A test that the pass would like to submit, and what it noticed on the way."""

from dataclasses import dataclass, field

from failfirst.runs.record import Contract
from failfirst.workspace.files import Changes


@dataclass(frozen=True)
class Candidate:
    changes: Changes
    contract: Contract
    exception: str | None = None
    """The type that it must fail with, where that is known."""


@dataclass
class Notes:
    """Facts for the reporter, and evidence for a model."""

    missing_names: set[str] = field(default_factory=set)
    missing_modules: set[str] = field(default_factory=set)
    runs: list[str] = field(default_factory=list)
    """Pieces of the report's code, each a script of its own that ends in what it did."""
    other_failures: list[str] = field(default_factory=list)
    wanted_error: str | None = None
    obstacle: str | None = None
    """Why the code could not be run at all."""
    rejection: str | None = None
    ran_cleanly: bool = False
    tests_pass: bool = False
    already_right: bool = False
