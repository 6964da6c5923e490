"""Turns the tool results in a recorded conversation into the mocks of a test.

A write is a call that changes something, such as `cancel_booking`. Any other call is a read. A read
can give different results before and after a write, so its mock may be tied to that write.

A mock is a canned answer of a tool. Its `when` says which arguments it answers, and its `after`
names a call that must have succeeded first. `frame` is the suite that the test will join, which
lists the agent's tools. `prompt pin` uses this when it turns a log into a test.
"""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from failfirst.prompt.logs.conversation import NO_RESULT, Message, ToolCall
from failfirst.prompt.suite.checks import Checks, ValueCheck
from failfirst.prompt.suite.model import Call, Mock, Mocks, Suite
from failfirst.prompt.suite.names import unknown_in_mocks

_UNRECORDED_RESULT = {"status": "ok"}


@dataclass
class _RecordedAnswer:
    """A recorded call, and the write that must come first for its result to be right."""

    call: ToolCall
    after: ToolCall | None = None


def recorded_mocks(
    frame: Suite,
    writes: Collection[str],
    messages: Sequence[Message],
    turn_start: int,
    takeover: int,
) -> Mocks:
    """Return mocks that answer as the real tools did.

    `writes` names the tools that change something. `turn_start` is the index in `messages` at which
    the test's first turn starts. `takeover` is the index from which the agent under test acts for
    itself, instead of being shown the recording.
    """
    answers: list[_RecordedAnswer] = []
    writes_in_test: list[ToolCall] = []
    for position, message in enumerate(messages):
        for call in (call for call in message.calls if _is_usable(frame, call)):
            if call.tool not in writes:
                _add_answer(
                    answers,
                    _answer_for_read(call, answers, writes_in_test),
                    replaces=position < takeover,
                )
            elif position >= turn_start:
                _add_answer(answers, _RecordedAnswer(call), replaces=False)
                if not call.failed:
                    writes_in_test.append(call)
            elif not call.failed:
                # What was read before this write is out of date, and it is safer to have no mock.
                answers = [each for each in answers if not _may_affect(each.call, call)]
    mocks: Mocks = {}
    # A mock fits any call that has its arguments, so those with the most arguments go first.
    for answer in sorted(answers, key=lambda each: -len(each.call.arguments or {})):
        mocks.setdefault(answer.call.tool, []).append(_mock(answer))
    for tool in sorted(writes):
        if all(mock.when for mock in mocks.get(tool, [])):
            mocks.setdefault(tool, []).append(_any_other_write(frame, tool, messages, turn_start))
    return mocks


def exact_checks(arguments: Mapping[str, Any] | None) -> Checks:
    """Return checks that hold for just these values."""
    return {
        name: ValueCheck(present=False) if value is None else ValueCheck(equals=value)
        for name, value in (arguments or {}).items()
    }


def _is_usable(frame: Suite, call: ToolCall) -> bool:
    """Return False if the log lacks part of the call, or the suite has no such tool or argument."""
    if call.arguments is None or call.result is NO_RESULT or call.tool == frame.contract.tool:
        return False
    return not any(unknown_in_mocks(frame, {call.tool: [_mock(_RecordedAnswer(call))]}))


def _answer_for_read(
    call: ToolCall, answers: list[_RecordedAnswer], writes_in_test: list[ToolCall]
) -> _RecordedAnswer:
    """Tie a read to the latest write, made during the test, that may have changed its result."""
    related = [write for write in writes_in_test if _may_affect(call, write)]
    earlier = [each.call.result for each in answers if _is_same_call(each.call, call)]
    has_changed = bool(earlier) and call.result != earlier[-1]
    causes = related or (writes_in_test if has_changed else [])
    return _RecordedAnswer(call, causes[-1] if causes else None)


def _add_answer(answers: list[_RecordedAnswer], new: _RecordedAnswer, *, replaces: bool) -> None:
    """Add an answer, unless the same call already has one.

    A success replaces a failure. With `replaces`, it also replaces an earlier success.
    """
    for index, old in enumerate(answers):
        if _is_same_call(old.call, new.call) and old.after is new.after:
            if not new.call.failed and (replaces or old.call.failed):
                answers[index] = new
            return
    answers.append(new)


def _is_same_call(one: ToolCall, other: ToolCall) -> bool:
    """Return True if two calls have the same tool and arguments."""
    return (one.tool, one.arguments) == (other.tool, other.arguments)


def _may_affect(read: ToolCall, write: ToolCall) -> bool:
    """Return True if the write has all the read's arguments, such as the id of one booking."""
    wanted, given = read.arguments or {}, write.arguments or {}
    return bool(wanted) and all(given.get(name) == value for name, value in wanted.items())


def _mock(answer: _RecordedAnswer) -> Mock:
    """Return the mock that gives this recorded result for exactly these arguments."""
    call, write = answer.call, answer.after
    after = None
    if write:
        given = write.arguments or {}
        shared = {name: given[name] for name in call.arguments or {} if name in given}
        after = Call.model_validate({"tool": write.tool, "with": exact_checks(shared)})
    when = exact_checks(call.arguments)
    if call.failed:
        return Mock(when=when, after=after, fails=_error_text(call.result))
    return Mock(when=when, after=after, returns="null" if call.result is None else call.result)


def _error_text(result: Any) -> str:
    """Return a failed call's result as an error message."""
    if isinstance(result, dict) and isinstance(result.get("error"), str):
        result = result["error"]
    return result if isinstance(result, str) and result.strip() else json.dumps(result)


def _any_other_write(frame: Suite, tool: str, messages: Sequence[Message], turn_start: int) -> Mock:
    """Return a mock that lets a write succeed with any arguments.

    A corrected agent will use arguments that the log does not have. The result is copied from a
    recorded success, if there is one.
    """
    for message in (*messages[turn_start:], *reversed(messages[:turn_start])):
        for call in message.calls:
            if (
                call.tool != tool
                or call.failed
                or call.result is None
                or not _is_usable(frame, call)
            ):
                continue
            fields = call.result if isinstance(call.result, dict) else {}
            echoed = {name: name for name in call.arguments or {} if name in fields}
            return Mock(returns=call.result, from_arguments=echoed)
    return Mock(returns=dict(_UNRECORDED_RESULT))
