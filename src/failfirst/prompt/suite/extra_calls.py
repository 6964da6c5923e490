"""Finding the calls that a test with `no_other_calls` did not ask for."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from failfirst.prompt.suite.checks import Checks, all_hold
from failfirst.prompt.suite.model import Expect
from failfirst.prompt.suite.trace import MadeCall


@dataclass
class Allowance:
    """How many more calls of a tool, with such arguments, a test permits."""

    tool: str
    arguments: Checks
    count: float


def allowances(expect: Expect) -> list[Allowance]:
    """List what `calls`, `may_call` and `order` permit, those with the most checks first."""
    found = []
    for calls, default in ((expect.calls, 1), (expect.may_call, math.inf)):
        for call in calls:
            count = default if call.times is None else call.times
            found.append(Allowance(call.tool, call.arguments, count))
    for tool, count in Counter(expect.order).items():
        already = sum(each.count for each in found if each.tool == tool)
        found.append(Allowance(tool, {}, count - already))
    usable = (each for each in found if each.count > 0)
    return sorted(usable, key=lambda each: -len(each.arguments))


def extra_calls(expect: Expect, calls: Iterable[MadeCall]) -> list[MadeCall]:
    """Return the calls that are left once each allowance is used up. Read-only calls are free."""
    allowed, extra = allowances(expect), []
    for call in (call for call in calls if not call.read_only):
        for_tool = [each for each in allowed if each.tool == call.tool]
        if call.refused and for_tool:
            continue  # it changed nothing, and the agent may correct its arguments
        fitting = [each for each in for_tool if all_hold(each.arguments, call.arguments)]
        if allowance := next((each for each in fitting if each.count > 0), None):
            allowance.count -= 1
        else:
            extra.append(call)
    return extra
