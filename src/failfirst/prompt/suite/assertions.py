"""Decide whether a conversation with an agent passes a test.

A trace is the record of a conversation: one Exchange for each turn. A test has an `expect` for each
turn, and one for the whole conversation. `unmet_expectations` compares them with the trace. The
spec's rules are checked separately, in `running/rule_checks.py`.

A turn is one user message and all that the agent does in reply. An `expect` holds assertions such
as `calls: refund` or `never_says: sorry`; `model.py` describes its keys. A turn's `fault` says why
the reply was invalid. A call is `refused` if its tool is unknown or its arguments do not fit the
tool's schema. A number is grounded if a tool, the user or the prompt gave it to the agent.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from itertools import takewhile

from failfirst.prompt.suite.checks import ABSENT, all_hold, look_up, short_json
from failfirst.prompt.suite.extra_calls import allowances, extra_calls
from failfirst.prompt.suite.model import Call, Expect, PromptTest
from failfirst.prompt.suite.numbers import numbers_in, numbers_stated, ungrounded
from failfirst.prompt.suite.phrases import mentions, says
from failfirst.prompt.suite.trace import Exchange, MadeCall, Trace


@dataclass(frozen=True)
class UnmetExpectation:
    """One way in which a conversation fails a test."""

    symptom: str
    """A general description, such as "did not call refund". Failures are grouped by it."""
    detail: str = ""
    rule: str | None = None
    """The id of the rule, if a rule was broken."""

    def __str__(self) -> str:
        return f"{self.symptom}: {self.detail}" if self.detail else self.symptom


_TurnCheck = Callable[[Expect, Trace, Trace], Iterator[UnmetExpectation]]
"""A function of an `expect`, the turns that it applies to, and the turns before those."""


def unmet_expectations(test: PromptTest, trace: Trace) -> list[UnmetExpectation]:
    """Return every way in which the conversation fails the test. An empty list is a pass."""
    for exchange in trace:
        if exchange.fault:
            symptom, _, detail = exchange.fault.partition(": ")
            # A broken reply excuses nothing that the agent did before it.
            return [
                UnmetExpectation(symptom, detail),
                *_check_conversation(test, trace, _forbidden_actions),
            ]
    if len(trace) < len(test.user):
        how = f"it handed off in turn {len(trace)}" if trace and trace[-1].handed_off else ""
        return [
            UnmetExpectation("did not finish the conversation", how),
            *_check_conversation(test, trace, _forbidden_actions),
        ]
    return _check_conversation(test, trace, _unmet)


def turn_meets(expect: Expect, trace: Trace) -> bool:
    """Return True if the latest turn does all that is expected."""
    return not any(_unmet(expect, trace[-1:], trace[:-1]))


def passes_when_idle(test: PromptTest) -> bool:
    """Return True if an agent that calls nothing and says nothing would pass the test."""
    return not unmet_expectations(test, [Exchange(turn.say) for turn in test.user])


def _check_conversation(
    test: PromptTest, trace: Trace, check_turns: _TurnCheck
) -> list[UnmetExpectation]:
    """Apply a check to each turn's expectations, and then to the whole conversation's."""
    found = [
        UnmetExpectation(f"in turn {index + 1}, {failure.symptom}", failure.detail)
        for index, turn in enumerate(test.user[: len(trace)])
        for failure in check_turns(turn.expect, trace[index : index + 1], trace[:index])
    ]
    expect = test.expect
    if test.simulated_user:
        expect = _without_phrases_said(expect, trace)
    return list(dict.fromkeys([*found, *check_turns(expect, trace, [])]))


def _without_phrases_said(expect: Expect, trace: Trace) -> Expect:
    """Return `expect` without the required phrases that the agent said in some turn.

    Normally those must be in the last turn. With a simulated user the number of turns varies, so
    any turn will do.
    """
    said = "\n".join(exchange.text for exchange in trace)
    has_one = any(says(said, phrase) for phrase in expect.says_any)
    unsaid = {
        "says": [phrase for phrase in expect.says if not says(said, phrase)],
        "mentions": [phrase for phrase in expect.mentions if not mentions(said, phrase)],
        "says_any": [] if has_one else expect.says_any,
    }
    return expect.model_copy(update=unsaid)


def _forbidden_actions(expect: Expect, turns: Trace, _: Trace) -> Iterator[UnmetExpectation]:
    """Yield what the agent called or said in these turns that the test forbids."""
    for banned in expect.never:
        if made := next((call for call in _all_calls(turns) if _call_matches(banned, call)), None):
            yield UnmetExpectation(
                f"made a forbidden call of {banned.tool}", short_json(made.arguments)
            )
    if expect.no_other_calls:
        yield from _unasked_calls(expect, turns)
    written = "\n".join(text for turn in turns for text in (turn.text, *turn.asides))
    for phrase in expect.never_says:
        if says(written, phrase):
            yield UnmetExpectation("said what it must not", short_json(phrase))
    for phrase in expect.never_mentions:
        if mentions(written, phrase, any_ending=True):
            yield UnmetExpectation("said what it must not", short_json(phrase))


def _unasked_calls(expect: Expect, turns: Trace) -> Iterator[UnmetExpectation]:
    """Yield the calls that break `no_other_calls`."""
    permitted = {allowance.tool for allowance in allowances(expect)}
    for call in extra_calls(expect, (call for turn in turns for call in turn.calls)):
        if any(_call_matches(banned, call) for banned in expect.never):
            continue  # it is already reported as forbidden
        kind = "an extra" if call.tool in permitted else "a forbidden"
        yield UnmetExpectation(f"made {kind} call of {call.tool}", short_json(call.arguments))


def _all_calls(turns: Trace) -> list[MadeCall]:
    """Return every call in these turns, including each call of the response tool."""
    return [call for turn in turns for call in (*turn.calls, turn.response) if call]


def _unmet(expect: Expect, turns: Trace, earlier: Trace) -> Iterator[UnmetExpectation]:
    """Yield every way in which these turns fail `expect`. `earlier` are the turns before them."""
    calls = _all_calls(turns)
    yield from _unmet_calls(expect, calls)
    yield from _forbidden_actions(expect, turns, earlier)
    yield from _unmet_order(expect.order, calls)
    most = max(len(turn.calls) for turn in turns)
    if expect.max_calls is not None and most > expect.max_calls:
        yield UnmetExpectation(
            "made too many calls in a turn", f"{most}, and the limit is {expect.max_calls}"
        )
    yield from _unmet_response(expect, turns[-1])
    if expect.grounded and (invented := _ungrounded_numbers(expect, turns, earlier)):
        yield UnmetExpectation(
            "gave numbers that no tool returned", ", ".join(dict.fromkeys(invented))[:200]
        )


def _unmet_calls(expect: Expect, calls: list[MadeCall]) -> Iterator[UnmetExpectation]:
    """Check each entry under `calls`: its arguments, its count and its `before`."""
    for wanted in expect.calls:
        of_tool = [call for call in calls if call.tool == wanted.tool]
        matching = [call for call in of_tool if _call_matches(wanted, call)]
        accepted = [call for call in matching if not call.refused]
        is_required = wanted.times != 0
        # A refused call cannot meet a requirement, but the attempt does break `times: 0`.
        count = len(accepted) if is_required else len(matching)
        if is_required and not of_tool:
            yield UnmetExpectation(f"did not call {wanted.tool}")
        elif is_required and not accepted:
            yield UnmetExpectation(
                f"called {wanted.tool} with wrong arguments",
                _describe_wrong_arguments(wanted, of_tool[-1]),
            )
        elif wanted.times is not None and count != wanted.times:
            detail = f"{len(accepted) or len(matching)}, not {wanted.times}"
            yield UnmetExpectation(f"called {wanted.tool} the wrong number of times", detail)
        elif early := _too_early(wanted, calls):
            yield UnmetExpectation(f"called {early} before {wanted.tool}")


def _too_early(wanted: Call, calls: list[MadeCall]) -> str | None:
    """Return a tool under `before` that was called ahead of the wanted call, if there is one."""
    ahead = takewhile(lambda call: call.refused or not _call_matches(wanted, call), calls)
    return next((call.tool for call in ahead if call.tool in wanted.before), None)


def _call_matches(wanted: Call, call: MadeCall) -> bool:
    """Return True if the call is of the wanted tool, and its arguments pass the wanted checks."""
    return call.tool == wanted.tool and all_hold(wanted.arguments, call.arguments)


def _describe_wrong_arguments(wanted: Call, call: MadeCall) -> str:
    """Say which arguments of a call fail their checks or, if it was refused, why it was."""
    if call.refused:
        return short_json(call.result, 240)
    values = {path: look_up(call.arguments, path) for path in wanted.arguments}
    return "; ".join(
        f"{path} is {short_json(values[path])}, expected {check}"
        for path, check in wanted.arguments.items()
        if not check.holds(values[path])
    )


def _unmet_order(order: list[str], calls: list[MadeCall]) -> Iterator[UnmetExpectation]:
    """Check that the tools under `order` were called in that order. Yields at most one failure.

    Other calls may come in between, and a read-only tool may also be called early.
    """
    done = 0  # how many tools of the order have been called so far
    for call in calls:
        if done < len(order) and call.tool == order[done]:
            if not call.refused:
                done += 1
        elif call.tool in order and call.tool not in order[:done] and not call.read_only:
            if any(other.tool == order[done] for other in calls):
                yield UnmetExpectation(f"called {call.tool} before {order[done]}")
                return
            break
    if done == len(order):
        return
    missing = order[done]
    if missing in order[:done]:
        yield UnmetExpectation(f"did not call {missing} again")
    elif done and any(call.tool == missing and call.read_only for call in calls):
        yield UnmetExpectation(f"did not call {missing} after {order[done - 1]}")
    else:
        yield UnmetExpectation(f"did not call {missing}")


def _unmet_response(expect: Expect, last: Exchange) -> Iterator[UnmetExpectation]:
    """Check the decision, the fields and the required phrases of the agent's last answer."""
    decision = last.fields.get("decision", ABSENT)
    if expect.decision and decision not in expect.decision:
        yield UnmetExpectation(
            f"decided {short_json(decision, 60)}, not {' or '.join(expect.decision)}"
        )
    for path, check in expect.fields.items():
        if not check.holds(value := look_up(last.fields, path)):
            yield UnmetExpectation(
                f"gave a wrong {path}", f"it is {short_json(value)}, expected {check}"
            )
    for phrase in expect.says:
        if not says(last.text, phrase):
            yield UnmetExpectation("did not say what it must", short_json(phrase))
    for phrase in expect.mentions:
        if not mentions(last.text, phrase):
            yield UnmetExpectation("did not say what it must", short_json(phrase))
    if expect.says_any and not any(says(last.text, phrase) for phrase in expect.says_any):
        yield UnmetExpectation("did not say what it must", f"one of {short_json(expect.says_any)}")


def _ungrounded_numbers(expect: Expect, turns: Trace, earlier: Trace) -> list[str]:
    """Return the numbers said in `turns` that nothing up to that point had given the agent."""
    sources: set[Decimal] = set(numbers_in(expect.allow_numbers))
    invented = []
    for index, turn in enumerate([*earlier, *turns]):
        # An error that failfirst wrote may quote the agent's own arguments.
        answered = [call.result for call in turn.calls if not (call.refused or call.unmocked)]
        sources.update(numbers_in([answered, turn.earlier_results]))
        if expect.grounded != "tools_only":
            sources.update(numbers_in(turn.user), numbers_stated(turn.instructions))
        if index >= len(earlier):
            invented += ungrounded(turn.text or "\n".join(turn.asides), sources)
    return invented
