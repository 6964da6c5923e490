"""The part of a run's `run.json` that holds the comparison of behaviour. Its fields are public.

`failfirst review` and `check` watch which calls the project's tests make. They make those calls,
and variations of them, with and without a patch. A call whose outcome changes, although no test
asks for that, is a difference.
"""

from typing import Literal

from pydantic import BaseModel

from failfirst.runs.check_record import Change

ReviewVerdict = Literal["no_source_change", "preserved", "untested", "differs"]
"""The answers of `review` for a patch that breaks no test, but that no test shows to fix a bug. For
such a patch, `check` only says `unproven`.

- `no_source_change`: the patch changes no source code.
- `preserved`: no difference was found.
- `untested`: part of the change could not be checked, such as lines that no test runs.
- `differs`: there is at least one difference.
"""

DifferenceKind = Literal[
    "raises", "hangs", "value", "api", "argument", "output", "warning", "exception", "accepts"
]
"""How a call differs with the patch. The kinds that are likeliest to be regressions come first.

- `raises`: it worked, and now raises.
- `hangs`: it finished, and now does not.
- `value`: it returns another result.
- `api`: the public API changed.
- `argument`: it changes its arguments in another way.
- `output`: it prints something else.
- `warning`: it gives other warnings.
- `exception`: it raised, and now raises a different exception.
- `accepts`: it raised, and now succeeds.
"""


class DifferenceTest(BaseModel, frozen=True):
    """Generated code for a test of one difference, which `failfirst pin` can add to the project.
    The test should pass without the patch and fail with it, but has not been run yet."""

    beside: str
    """The id of an existing test function. The new test goes after that function, in the same class
    or module. Empty if the new test needs nothing from any test file."""
    name: str
    """The new test function's name."""
    code: str
    """The source of that one function, not indented."""


class Difference(BaseModel, frozen=True):
    """A call whose outcome is not the same with the patch as without it."""

    kind: DifferenceKind
    file: str
    line: int
    """The changed line that most likely causes it, in the patched file."""
    call: str
    """The code whose result differs. For `api`, the dotted name."""
    before: str
    """The call's outcome without the patch, as text. `after` is its outcome with the patch."""
    after: str
    set_up: list[str] = []
    """The statements that make the objects which `call` uses."""
    test: str | None = None
    """The id of the test that made this call, or that made the call which this one varies."""
    similar: int = 0
    """How many other calls differ in the same way at the same line."""
    reproduction: DifferenceTest | None = None
    """None if the call could not be written as a test."""


class Behaviour(BaseModel):
    """How much the comparison covered, and what it could not check."""

    calls: int = 0
    """How many calls were made both with and without the patch, and compared."""
    tests: int = 0
    """How many tests those calls came from."""
    seconds: float = 0
    ran_out_of_time: bool = False
    has_answer: bool = True
    """False if the comparison could not be made or completed. An empty list of differences then
    does not mean that nothing differs."""
    untested: list[Change] = []
    """Changed lines that no test was seen to reach. `line` is 0 for a whole file."""
    all_tests_watched: bool = True
    """True if every test was watched to see which lines it runs. If False, a line in `untested` may
    in fact be run by one of the tests that were left out for lack of time."""
    limits: list[str] = []
    """A sentence for each thing that could not be compared."""
    minor_differences: list[Difference] = []
    """Differences that do not affect the verdict: the old code crashed on that input, or the
    results are equal except for rounding or the order of a dict."""
    accepted: bool = False
    """True if the verdict is `differs` or `untested`, but --accept-changed made the exit code 0."""
