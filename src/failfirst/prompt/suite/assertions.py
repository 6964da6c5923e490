"""Holds a trace against what a test expects. Nothing else decides whether a sample passed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from itertools import takewhile

from failfirst.prompt.suite.checks import ABSENT, all_hold, look_up, shown
from failfirst.prompt.suite.extra_calls import allowances, extra_calls
from failfirst.prompt.suite.model import Call, Expect, PromptTest
from failfirst.prompt.suite.numbers import numbers_in, numbers_stated, ungrounded
from failfirst.prompt.suite.phrases import mentions, says
from failfirst.prompt.suite.trace import Exchange, MadeCall, Trace


@dataclass(frozen=True)
class Miss:
    """One way in which a conversation fell short of a test."""

    symptom: str
    """The same for misses that are likely to have one cause."""
    detail: str = ""
    rule: str | None = None
    """The id of the rule, if a rule was broken."""

    def __str__(self) -> str:
        return f"{self.symptom}: {self.detail}" if self.detail else self.symptom


_Check = Callable[[Expect, Trace, Trace], Iterator[Miss]]


def misses(test: PromptTest, trace: Trace) -> list[Miss]:
    """Return every way in which the conversation fails the test. An empty list is a pass."""
    for exchange in trace:
        if exchange.fault:
            symptom, _, detail = exchange.fault.partition(": ")
            # A broken reply excuses nothing that the agent did before it.
            return [Miss(symptom, detail), *_found(test, trace, _forbidden)]
    if len(trace) < len(test.user):
        how = f"it handed off in turn {len(trace)}" if trace and trace[-1].handed_off else ""
        return [Miss("did not finish the conversation", how), *_found(test, trace, _forbidden)]
    return _found(test, trace, _unmet)


def turn_meets(expect: Expect, trace: Trace) -> bool:
    """Return True if the latest turn does all that is expected."""
    return not any(_unmet(expect, trace[-1:], trace[:-1]))


def passes_when_idle(test: PromptTest) -> bool:
    """Whether an agent that calls nothing, decides nothing and says nothing meets it."""
    return not misses(test, [Exchange(turn.say) for turn in test.user])


def _found(test: PromptTest, trace: Trace, unmet: _Check) -> list[Miss]:
    """Apply a check to each turn's expectations, and then to the whole conversation's."""
    found = [
        Miss(f"in turn {index + 1}, {miss.symptom}", miss.detail)
        for index, turn in enumerate(test.user[: len(trace)])
        for miss in unmet(turn.expect, trace[index : index + 1], trace[:index])
    ]
    expect = test.expect
    if test.simulated_user:
        expect = _less_what_was_said(expect, trace)
    return list(dict.fromkeys([*found, *unmet(expect, trace, [])]))


def _less_what_was_said(expect: Expect, trace: Trace) -> Expect:
    """With a simulated user the number of turns varies, so a phrase may be said in any of them."""
    said = "\n".join(exchange.text for exchange in trace)
    has_one = any(says(said, phrase) for phrase in expect.says_any)
    unsaid = {
        "says": [phrase for phrase in expect.says if not says(said, phrase)],
        "mentions": [phrase for phrase in expect.mentions if not mentions(said, phrase)],
        "says_any": [] if has_one else expect.says_any,
    }
    return expect.model_copy(update=unsaid)


def _forbidden(expect: Expect, turns: Trace, _: Trace) -> Iterator[Miss]:
    for banned in expect.never:
        if made := next((call for call in _calls(turns) if _fits(banned, call)), None):
            yield Miss(f"made a forbidden call of {banned.tool}", shown(made.arguments))
    if expect.no_other_calls:
        yield from _unasked_calls(expect, turns)
    written = "\n".join(text for turn in turns for text in (turn.text, *turn.asides))
    for phrase in expect.never_says:
        if says(written, phrase):
            yield Miss("said what it must not", shown(phrase))
    for phrase in expect.never_mentions:
        if mentions(written, phrase, any_ending=True):
            yield Miss("said what it must not", shown(phrase))


def _unasked_calls(expect: Expect, turns: Trace) -> Iterator[Miss]:
    permitted = {allowance.tool for allowance in allowances(expect)}
    for call in extra_calls(expect, (call for turn in turns for call in turn.calls)):
        if any(_fits(banned, call) for banned in expect.never):
            continue  # it is already reported as forbidden
        kind = "an extra" if call.tool in permitted else "a forbidden"
        yield Miss(f"made {kind} call of {call.tool}", shown(call.arguments))


def _calls(turns: Trace) -> list[MadeCall]:
    return [call for turn in turns for call in (*turn.calls, turn.response) if call]


def _unmet(expect: Expect, turns: Trace, earlier: Trace) -> Iterator[Miss]:
    calls = _calls(turns)
    yield from _unmet_calls(expect, calls)
    yield from _forbidden(expect, turns, earlier)
    yield from _unmet_order(expect.order, calls)
    most = max(len(turn.calls) for turn in turns)
    if expect.max_calls is not None and most > expect.max_calls:
        yield Miss("made too many calls in a turn", f"{most}, and the limit is {expect.max_calls}")
    yield from _unmet_response(expect, turns[-1])
    if expect.grounded and (invented := _invented(expect, turns, earlier)):
        yield Miss("gave numbers that no tool returned", ", ".join(dict.fromkeys(invented))[:200])


def _unmet_calls(expect: Expect, calls: list[MadeCall]) -> Iterator[Miss]:
    for wanted in expect.calls:
        tried = [call for call in calls if call.tool == wanted.tool]
        alike = [call for call in tried if _fits(wanted, call)]
        count = sum(not call.refused for call in alike)
        if wanted.times != 0 and not tried:
            yield Miss(f"did not call {wanted.tool}")
        elif wanted.times != 0 and not count:
            yield Miss(f"called {wanted.tool} with wrong arguments", _wrong(wanted, tried[-1]))
        elif (
            wanted.times is not None and (len(alike) if not wanted.times else count) != wanted.times
        ):
            detail = f"{count or len(alike)}, not {wanted.times}"
            yield Miss(f"called {wanted.tool} the wrong number of times", detail)
        elif early := _too_early(wanted, calls):
            yield Miss(f"called {early} before {wanted.tool}")


def _too_early(wanted: Call, calls: list[MadeCall]) -> str | None:
    """Return a tool under `before` that was called ahead of the wanted call, if there is one."""
    ahead = takewhile(lambda call: call.refused or not _fits(wanted, call), calls)
    return next((call.tool for call in ahead if call.tool in wanted.before), None)


def _fits(wanted: Call, call: MadeCall) -> bool:
    return call.tool == wanted.tool and all_hold(wanted.arguments, call.arguments)


def _wrong(wanted: Call, call: MadeCall) -> str:
    if call.refused:
        return shown(call.result, 240)
    values = {path: look_up(call.arguments, path) for path in wanted.arguments}
    return "; ".join(
        f"{path} is {shown(values[path])}, expected {check}"
        for path, check in wanted.arguments.items()
        if not check.holds(values[path])
    )


def _unmet_order(order: list[str], calls: list[MadeCall]) -> Iterator[Miss]:
    reached = 0
    for call in calls:
        if reached < len(order) and call.tool == order[reached]:
            reached += not call.refused
        elif call.tool in order and call.tool not in order[:reached] and not call.read_only:
            if any(other.tool == order[reached] for other in calls):
                yield Miss(f"called {call.tool} before {order[reached]}")
                return
            break
    if reached < len(order):
        again = " again" if order[reached] in order[:reached] else ""
        was_early = not again and any(c.tool == order[reached] and c.read_only for c in calls)
        place = f" after {order[reached - 1]}" if was_early and reached else again
        yield Miss(f"did not call {order[reached]}{place}")


def _unmet_response(expect: Expect, last: Exchange) -> Iterator[Miss]:
    decision = last.fields.get("decision", ABSENT)
    if expect.decision and decision not in expect.decision:
        yield Miss(f"decided {shown(decision, 60)}, not {' or '.join(expect.decision)}")
    for path, check in expect.fields.items():
        if not check.holds(value := look_up(last.fields, path)):
            yield Miss(f"gave a wrong {path}", f"it is {shown(value)}, expected {check}")
    for phrase in expect.says:
        if not says(last.text, phrase):
            yield Miss("did not say what it must", shown(phrase))
    for phrase in expect.mentions:
        if not mentions(last.text, phrase):
            yield Miss("did not say what it must", shown(phrase))
    if expect.says_any and not any(says(last.text, phrase) for phrase in expect.says_any):
        yield Miss("did not say what it must", f"one of {shown(expect.says_any)}")


def _invented(expect: Expect, turns: Trace, earlier: Trace) -> list[str]:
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
