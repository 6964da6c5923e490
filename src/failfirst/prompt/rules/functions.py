"""The functions that a rule's expression can call, beyond those of its language, CEL.

For example: `args.amount <= result_of('get_order').total`. Here `moment` is the point in the
conversation at which the rule is checked. A call matches if it is of one of `tools`, and has all
the given `arguments`. Each function raises MissingFact if the log cannot answer it.
"""

import json
import math
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from failfirst.prompt.logs.conversation import NO_RESULT, ToolCall
from failfirst.prompt.rules.moments import MissingFact, Moment

Tools = str | Sequence[str]


def result_of(moment: Moment, tools: Tools, arguments: Mapping[str, Any] | None = None) -> Any:
    """Return the result of the latest earlier call that matches and did not fail."""
    for call in reversed(_successful_calls(moment, tools)):
        if _has_arguments(call, arguments):
            return _result(call)
    names = tools if isinstance(tools, str) else " or ".join(tools)
    wanted = f" with {json.dumps(arguments, default=str)[:200]}" if arguments else ""
    raise MissingFact(f"there is no earlier successful call of {names}{wanted}")


def results_of(moment: Moment, tools: Tools, arguments: Mapping[str, Any] | None = None) -> Any:
    """Return the results of all earlier calls that match and did not fail, oldest first."""
    calls = _successful_calls(moment, tools)
    return [_result(call) for call in calls if _has_arguments(call, arguments)]


def called(moment: Moment, tools: Tools, arguments: Mapping[str, Any] | None = None) -> bool:
    """Return True if an earlier call matches and did not fail."""
    calls = _successful_calls(moment, tools)
    # A call whose arguments were lost matters only if no other call matches.
    calls.sort(key=lambda call: call.arguments is None)
    return any(_has_arguments(call, arguments) for call in calls)


def date(text: str) -> datetime:
    """Read an ISO 8601 date or time. One with no time zone is taken as UTC."""
    try:
        parsed = datetime.fromisoformat(text)
    except ValueError:
        raise MissingFact(
            f"{text[:60]!r} is not a date such as 2024-05-15 or 2024-05-15T09:30"
        ) from None
    return parsed.astimezone(UTC) if parsed.tzinfo else parsed.replace(tzinfo=UTC)


def total(numbers: Sequence[Any]) -> int | float:
    """Add up a list of numbers. Rules call it as `sum`."""
    if not all(type(number) in (int, float) for number in numbers):
        raise MissingFact("sum() was given something that is not a number")
    is_whole = all(isinstance(number, int) for number in numbers)
    return sum(numbers) if is_whole else math.fsum(numbers)


def _successful_calls(moment: Moment, tools: Tools) -> list[ToolCall]:
    """Return the calls of these tools in earlier messages, except those that failed."""
    names = [tools] if isinstance(tools, str) else tools
    return [call for call in moment.answered_calls() if call.tool in names and not call.failed]


def _has_arguments(call: ToolCall, wanted: Mapping[str, Any] | None) -> bool:
    """Return True if the call has every wanted argument. Raises MissingFact if none were logged."""
    if not wanted:
        return True
    if call.arguments is None:
        raise MissingFact(f"the arguments of an earlier call of {call.tool} are not in the log")
    return all(call.arguments.get(key, NO_RESULT) == value for key, value in wanted.items())


def _result(call: ToolCall) -> Any:
    """Return a call's result. Raises MissingFact if it was not logged."""
    if call.result is NO_RESULT:
        raise MissingFact(f"the log has no result for an earlier call of {call.tool}")
    return call.result
