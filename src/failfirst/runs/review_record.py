"""The part of `run.json` that holds what comparing behaviour found. Its fields are public.

The comparison makes the same calls with and without a patch, and looks at their results.
"""

from typing import Literal

from pydantic import BaseModel

from failfirst.runs.check_record import Change

ReviewVerdict = Literal["no_source_change", "preserved", "untested", "differs"]
"""`review` says one of these where `check` says `unproven`."""

DifferenceKind = Literal[
    "raises", "hangs", "value", "api", "argument", "output", "warning", "exception", "accepts"
]
"""The likeliest regressions come first. With `exception` and `accepts`, the old code raised: the
new code raises something else, or nothing."""


class Reproduction(BaseModel, frozen=True):
    """A test that should pass without the patch and fail with it. It has not been run."""

    beside: str
    """The id of the test function after which it belongs, in the same class or module. Empty for
    a plain function that needs nothing from any test file."""
    name: str
    code: str
    """One function, not indented."""


class Difference(BaseModel, frozen=True):
    """A call whose outcome is not the same with the patch as without it."""

    kind: DifferenceKind
    file: str
    line: int
    """The changed line that most likely causes it, in the patched file."""
    call: str
    """The code whose result differs. For `api`, the dotted name."""
    before: str
    after: str
    set_up: list[str] = []
    """The statements that make the objects which `call` uses."""
    test: str | None = None
    """The test that made the call, or the call that this is a variation of."""
    similar: int = 0
    """How many other calls differ in the same way at the same line."""
    reproduction: Reproduction | None = None


class Behaviour(BaseModel):
    """How much the comparison covered, and what it could not check."""

    calls: int = 0
    """How many calls were made on both trees and compared."""
    tests: int = 0
    """How many tests those calls came from."""
    seconds: float = 0
    ran_out_of_time: bool = False
    has_answer: bool = True
    """False if the comparison broke off before it could say that nothing differs."""
    untested: list[Change] = []
    """Changed lines that no test was seen to reach. `line` is 0 for a whole file."""
    all_tests_watched: bool = True
    """False if a test that there was no time to run again may reach an `untested` line."""
    limits: list[str] = []
    """A sentence for each thing that could not be compared."""
    minor_differences: list[Difference] = []
    """These decide no verdict: the old code crashed on that input, or the results are equal but for
    rounding or the order of a dict."""
    accepted: bool = False
    """Whether --accept-changed let a `differs` or `untested` through."""
