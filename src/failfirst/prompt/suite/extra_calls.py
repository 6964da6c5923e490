"""Find the tool calls that break a test's `no_other_calls`.

With that key set, the agent may make only the calls that the test lists under `calls`, `may_call`
or `order`. Each entry gives an allowance, and each call uses up one from an allowance that it
matches.

For example, `calls: [refund]` allows one call of `refund`, so a second one is extra. An entry under
`may_call` allows any number, unless it has `times`. `expect` is the part of a test that holds these
keys. A call is `refused` if its arguments did not fit the tool's schema.
"""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from failfirst.prompt.suite.checks import Checks, all_hold
from failfirst.prompt.suite.model import Expect
from failfirst.prompt.suite.trace import MadeCall


@dataclass
class CallAllowance:
    """How many more calls of a tool, with such arguments, a test permits."""

    tool: str
    arguments: Checks
    count: float


def allowances(expect: Expect) -> list[CallAllowance]:
    """Return the calls that `expect` permits.

    The most specific come first, so that a call does not use up a general allowance which another
    call needs.
    """
    found = []
    for calls, default in ((expect.calls, 1), (expect.may_call, math.inf)):
        for call in calls:
            count = default if call.times is None else call.times
            found.append(CallAllowance(call.tool, call.arguments, count))
    for tool, count in Counter(expect.order).items():
        already = sum(each.count for each in found if each.tool == tool)
        found.append(CallAllowance(tool, {}, count - already))
    usable = (each for each in found if each.count > 0)
    return sorted(usable, key=lambda each: -len(each.arguments))


def extra_calls(expect: Expect, calls: Iterable[MadeCall]) -> list[MadeCall]:
    """Return the calls for which no allowance is left. A read-only call needs none."""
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
