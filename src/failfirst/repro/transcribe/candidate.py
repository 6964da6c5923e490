"""What transcribing a bug report produces: candidate tests, and notes on what happened.

To *transcribe* is to turn the report's own example into a failing test, with no model. Each
candidate is then offered to the *gate*: the rules that a new test must meet.
"""

from dataclasses import dataclass, field

from failfirst.runs.record import Contract
from failfirst.workspace.files import Changes


@dataclass(frozen=True)
class CandidateTest:
    """A test to submit to the gate: its files, and its contract (what it claims, and why)."""

    changes: Changes
    contract: Contract
    exception: str | None = None
    """The name of the exception that the test must fail with. None if any failure will do."""


@dataclass
class Notes:
    """What was learnt by running the report's code. If no test results, the notes explain that to
    the reporter (see `gaps.py`), and are shown to a model that tries next.

    `other_failures` are errors that the report does not mention. `wanted_error` is an error that
    the reporter seems to want. `rejection` is why the gate refused a test. `tests_pass` and
    `already_right` say that the reporter's tests pass, or that the example gives the expected
    value.
    """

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
