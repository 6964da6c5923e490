"""Expectations that no agent can meet together."""

from collections import Counter
from collections.abc import Collection, Iterator
from itertools import combinations, pairwise

from failfirst.prompt.spec.model import RESPOND
from failfirst.prompt.suite.checks import Check, shown
from failfirst.prompt.suite.extra_calls import allowances
from failfirst.prompt.suite.model import Call, Expect, PromptTest, Suite
from failfirst.prompt.suite.phrases import mentions, says


def needed_tools(expect: Expect) -> list[str]:
    return [*expect.order, *(call.tool for call in expect.calls if call.times != 0)]


def banned_tools(expect: Expect) -> set[str]:
    return {call.tool for call in _bans(expect) if not call.arguments}


def fewest_calls(expect: Expect) -> int:
    counts = Counter(expect.order)
    for call in expect.calls:
        counts[call.tool] = max(counts[call.tool], 1 if call.times is None else call.times)
    return counts.total() - counts[RESPOND]


def forbids(expect: Expect, phrase: str) -> bool:
    """Return True if saying the phrase would break `never_says` or `never_mentions`."""
    if any(says(phrase, banned) for banned in expect.never_says):
        return True
    return any(mentions(phrase, banned, any_ending=True) for banned in expect.never_mentions)


def plain_words(text: str) -> str:
    return " ".join(text.casefold().split())


def clashes(one: PromptTest, other: PromptTest, frame: Suite) -> Iterator[str]:
    """Yield what no agent can do for both tests, in the turns in which it cannot tell them apart.

    A test may clash with itself. `frame` gives the tools and the shared mocks.
    """
    ours, theirs = {**frame.mocks, **one.mocks}, {**frame.mocks, **other.mocks}
    free = {RESPOND, *(tool.name for tool in frame.tools if tool.read_only)}
    differing = {tool for tool in ours | theirs if ours.get(tool) != theirs.get(tool)}
    # An agent that keeps away from those tools, as one test demands, sees the same in both.
    if not any(differing <= banned_tools(test.expect) for test in (one, other)):
        return
    alike = 0
    for mine, yours in zip(one.user, other.user, strict=False):
        if plain_words(mine.say) != plain_words(yours.say):
            break
        alike += 1
    for first, second in ((one, other), (other, one)):
        for span, wanted in _spans(first, alike):
            for their_span, theirs_wanted in _spans(second, alike):
                if span[-1] == their_span[-1]:
                    yield from response_clashes(wanted, theirs_wanted)
                if set(span) <= set(their_span) and span[-1] < alike:
                    yield from _breaches(wanted, theirs_wanted, len(span))
                    yield from _unpermitted(wanted, theirs_wanted, free)
                if span == their_span and span[-1] < alike:
                    yield from _call_clashes(wanted, theirs_wanted)


def _spans(test: PromptTest, alike: int) -> Iterator[tuple[range, Expect]]:
    """Each expectation, with the turns that it covers."""
    for index, turn in enumerate(test.user[:alike]):
        yield range(index, index + 1), turn.expect
    if len(test.user) <= alike:
        yield range(len(test.user)), test.expect
    elif alike:  # what is forbidden throughout is forbidden in the first turns too
        bans = {key: getattr(test.expect, key) for key in ("never", "never_says", "never_mentions")}
        yield range(alike), Expect(**bans)


def response_clashes(one: Expect, other: Expect) -> Iterator[str]:
    if one.decision and other.decision and not set(one.decision) & set(other.decision):
        yield f"the decision is {' or '.join(one.decision)}, and {' or '.join(other.decision)}"
    for path, check in one.fields.items():
        if path in other.fields and _exclude(check, other.fields[path]):
            yield f"{path} is {check}, and {other.fields[path]}"


def _exclude(one: Check, other: Check) -> bool:
    values = one.one_of if one.equals is None else [one.equals]
    if values is not None:
        return not any(one.holds(value) and other.holds(value) for value in values)
    if one.present is False:
        return other.present is not False
    return one.at_least is not None and other.at_most is not None and one.at_least > other.at_most


def _breaches(wanted: Expect, rules: Expect, turns: int) -> Iterator[str]:
    """What `wanted` needs and `rules` forbids."""
    needed = [
        *(c for c in wanted.calls if c.times != 0),
        *(Call.model_validate(t) for t in wanted.order),
    ]
    for ban in _bans(rules):
        if any(_falls_under(call, ban) for call in needed):
            yield f"`{ban.tool}` is called, and is not"
    for phrase in (*wanted.says, *wanted.mentions):
        if forbids(rules, phrase):
            yield f"{shown(phrase)} is said, and is not"
    if wanted.says_any and all(forbids(rules, phrase) for phrase in wanted.says_any):
        yield f"one of {shown(wanted.says_any)} is said, and none is"
    if rules.max_calls is not None and fewest_calls(wanted) > rules.max_calls * turns:
        yield f"there are {fewest_calls(wanted)} calls, and at most {rules.max_calls} a turn"


def _unpermitted(wanted: Expect, rules: Expect, free: Collection[str]) -> Iterator[str]:
    """Yield the calls that `wanted` needs, and that `no_other_calls` in `rules` has no room for."""
    if rules.no_other_calls:
        permitted = {allowance.tool for allowance in allowances(rules)}
        for tool in needed_tools(wanted):
            if tool not in permitted and tool not in free:
                yield f"`{tool}` is called, and is not"


def _bans(expect: Expect) -> list[Call]:
    return [*expect.never, *(call for call in expect.calls if call.times == 0)]


def _falls_under(call: Call, ban: Call) -> bool:
    def implies(mine: Check | None, check: Check) -> bool:
        return mine == check or bool(mine and mine.equals is not None and check.holds(mine.equals))

    is_implied = all(implies(call.arguments.get(p), check) for p, check in ban.arguments.items())
    return call.tool == ban.tool and is_implied


def _call_clashes(one: Expect, other: Expect) -> Iterator[str]:
    ranks = {tool: rank for rank, tool in enumerate(dict.fromkeys(other.order))}
    for first, second in pairwise(tool for tool in dict.fromkeys(one.order) if tool in ranks):
        if ranks[first] > ranks[second]:
            yield f"`{first}` comes before `{second}`, and after it"
    pairs = {(call.tool, later) for call in other.calls for later in call.before}
    pairs.update(combinations(ranks, 2))
    for call in (call for call in one.calls if call.times != 0):
        for later in call.before:
            if (later, call.tool) in pairs and later != call.tool:
                yield f"`{call.tool}` comes before `{later}`, and after it"
    for exact in (call for call in other.calls if call.times):
        counts = [call.times or 0 for call in one.calls if _falls_under(call, exact)]
        most = max([*counts, 0 if exact.arguments else one.order.count(exact.tool)])
        if most > (exact.times or 0):
            yield f"the calls of `{exact.tool}` number {most}, and {exact.times}"
