"""What a check can report about a patch. `verdict.py` turns these findings into the verdict.

A check is a function in `checks/`. Besides a `Note`, it may report a `Witness` (a test that fails
without the fix and passes with it), `Tampering` (a cheat), or a `ChangedTest` (an old test that the
patch edits or removes). A given test is one from outside the patch, as with --tests.
"""

from dataclasses import dataclass
from enum import Enum, auto

from failfirst.errors import SetupError
from failfirst.runs.check_record import ChangedTest, Tampering, Witness


class Topic(Enum):
    """What a note is about."""

    STILL_FAILING = auto()
    """A new or given test fails with the patch."""
    BROKEN = auto()
    """The patch makes the existing suite worse."""
    FLAKY = auto()
    """With the patch, a test passes in some runs and not in others."""
    NOT_PROVABLE = auto()
    """Whatever the tests show, the patch cannot be called proven. `detail` says why."""
    NO_CODE_CHANGE = auto()
    """The patch changes no code, so it cannot be proven. `review` does not count this as a
    fault."""

    # The rest count neither for the patch nor against it.
    PASSES_ANYWAY = auto()
    """A new test that passes without the patch too."""
    SKIPPED = auto()
    """A new test that is skipped."""
    FAILING_BEFORE = auto()
    """A test that fails without the patch too."""
    FLAKY_BEFORE = auto()
    """A flaky test for which the patch is not shown to be to blame."""
    COULD_NOT_RUN = auto()
    """An old test file that loads neither with the patch nor without it."""
    NOT_IN_SUITE = auto()
    """A test file of the patch that the project's runner does not collect."""


@dataclass(frozen=True)
class Note:
    """A finding about one test or file."""

    topic: Topic
    subject: str
    detail: str = ""


Finding = Note | Witness | Tampering | ChangedTest | SetupError
"""A SetupError is raised in place of `proven`. Any other verdict stands in spite of it."""
