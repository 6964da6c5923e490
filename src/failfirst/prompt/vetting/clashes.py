"""Find expectations that no agent could meet at the same time.

Two tests clash if the agent sees the same words and the same tool results in both, but one test
requires what the other forbids. A test can also clash with itself. Each clash is described by a
short phrase, such as "`refund` is called, and is not".

An `expect` holds a test's assertions, for one turn or for the whole conversation: `calls` and
`order` require tool calls, `never` forbids them, and `says` and `mentions` require phrases. Mocks
are the tools' canned answers. `validator.py` rejects a new test that has a clash.
"""

from collections import Counter
from collections.abc import Collection, Iterator
from itertools import combinations, pairwise

from failfirst.prompt.spec.model import RESPOND
from failfirst.prompt.suite.checks import ValueCheck, short_json
from failfirst.prompt.suite.extra_calls import allowances
from failfirst.prompt.suite.model import Call, Expect, PromptTest, Suite
from failfirst.prompt.suite.phrases import mentions, says


def needed_tools(expect: Expect) -> list[str]:
    """Return the tools that `expect` requires a call of."""
    return [*expect.order, *(call.tool for call in expect.calls if call.times != 0)]


def banned_tools(expect: Expect) -> set[str]:
    """Return the tools that `expect` forbids, whatever the arguments."""
    return {call.tool for call in _bans(expect) if not call.arguments}


def fewest_calls(expect: Expect) -> int:
    """Return a lower bound on the tool calls that meet `expect`, not counting `respond`."""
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
    """Normalise case and white space, so that two messages can be compared."""
    return " ".join(text.casefold().split())


def clashes(one: PromptTest, other: PromptTest, setup: Suite) -> Iterator[str]:
    """Yield the clashes between two tests, in the turns that look the same to the agent.

    Pass one test twice to check it against itself. `setup` gives the suite's tools and shared
    mocks.
    """
    our_mocks, their_mocks = {**setup.mocks, **one.mocks}, {**setup.mocks, **other.mocks}
    always_allowed = {RESPOND, *(tool.name for tool in setup.tools if tool.read_only)}
    differing = {
        tool for tool in our_mocks | their_mocks if our_mocks.get(tool) != their_mocks.get(tool)
    }
    # Different mocks let the agent tell the tests apart, unless one test forbids all those tools.
    if not any(differing <= banned_tools(test.expect) for test in (one, other)):
        return
    same_turns = 0
    for our_turn, their_turn in zip(one.user, other.user, strict=False):
        if plain_words(our_turn.say) != plain_words(their_turn.say):
            break
        same_turns += 1
    # A span is the range of turns that one `expect` covers.
    for first, second in ((one, other), (other, one)):
        for span, wanted in _expectations_by_turns(first, same_turns):
            for their_span, they_want in _expectations_by_turns(second, same_turns):
                if span[-1] == their_span[-1]:
                    yield from response_clashes(wanted, they_want)
                if set(span) <= set(their_span) and span[-1] < same_turns:
                    yield from _required_but_forbidden(wanted, they_want, len(span))
                    yield from _unpermitted(wanted, they_want, always_allowed)
                if span == their_span and span[-1] < same_turns:
                    yield from _call_clashes(wanted, they_want)


def _expectations_by_turns(test: PromptTest, same_turns: int) -> Iterator[tuple[range, Expect]]:
    """Yield each `expect` for the first `same_turns` turns, with the turns that it covers."""
    for index, turn in enumerate(test.user[:same_turns]):
        yield range(index, index + 1), turn.expect
    if len(test.user) <= same_turns:
        yield range(len(test.user)), test.expect
    elif same_turns:  # what is forbidden throughout is forbidden in the first turns too
        bans = {key: getattr(test.expect, key) for key in ("never", "never_says", "never_mentions")}
        yield range(same_turns), Expect(**bans)


def response_clashes(one: Expect, other: Expect) -> Iterator[str]:
    """Yield the decision and the response fields on which no one answer can satisfy both."""
    if one.decision and other.decision and not set(one.decision) & set(other.decision):
        yield f"the decision is {' or '.join(one.decision)}, and {' or '.join(other.decision)}"
    for path, check in one.fields.items():
        if path in other.fields and _are_incompatible(check, other.fields[path]):
            yield f"{path} is {check}, and {other.fields[path]}"


def _are_incompatible(one: ValueCheck, other: ValueCheck) -> bool:
    """Return True if no value can pass both checks. Returns False when unsure."""
    values = one.one_of if one.equals is None else [one.equals]
    if values is not None:
        return not any(one.holds(value) and other.holds(value) for value in values)
    if one.present is False:
        return other.present is not False
    return one.at_least is not None and other.at_most is not None and one.at_least > other.at_most


def _required_but_forbidden(wanted: Expect, limits: Expect, turns: int) -> Iterator[str]:
    """Yield what `wanted` requires and `limits` forbids. `wanted` covers `turns` turns."""
    needed = [
        *(call for call in wanted.calls if call.times != 0),
        *(Call.model_validate(tool) for tool in wanted.order),
    ]
    for ban in _bans(limits):
        if any(_is_covered_by(call, ban) for call in needed):
            yield f"`{ban.tool}` is called, and is not"
    for phrase in (*wanted.says, *wanted.mentions):
        if forbids(limits, phrase):
            yield f"{short_json(phrase)} is said, and is not"
    if wanted.says_any and all(forbids(limits, phrase) for phrase in wanted.says_any):
        yield f"one of {short_json(wanted.says_any)} is said, and none is"
    if limits.max_calls is not None and fewest_calls(wanted) > limits.max_calls * turns:
        yield f"there are {fewest_calls(wanted)} calls, and at most {limits.max_calls} a turn"


def _unpermitted(wanted: Expect, limits: Expect, always_allowed: Collection[str]) -> Iterator[str]:
    """Yield the calls that `wanted` requires, and that `no_other_calls` in `limits` forbids."""
    if limits.no_other_calls:
        permitted = {allowance.tool for allowance in allowances(limits)}
        for tool in needed_tools(wanted):
            if tool not in permitted and tool not in always_allowed:
                yield f"`{tool}` is called, and is not"


def _bans(expect: Expect) -> list[Call]:
    """Return the calls that `expect` forbids, under `never` or with `times: 0`."""
    return [*expect.never, *(call for call in expect.calls if call.times == 0)]


def _is_covered_by(call: Call, pattern: Call) -> bool:
    """Return True if every call that matches `call` surely matches `pattern` too."""

    def implies(own: ValueCheck | None, check: ValueCheck) -> bool:
        return own == check or bool(own and own.equals is not None and check.holds(own.equals))

    is_implied = all(
        implies(call.arguments.get(path), check) for path, check in pattern.arguments.items()
    )
    return call.tool == pattern.tool and is_implied


def _call_clashes(one: Expect, other: Expect) -> Iterator[str]:
    """Yield where the two disagree on the order of calls, or on how many there are."""
    # The two `order` lists put a pair of tools in opposite orders.
    ranks = {tool: rank for rank, tool in enumerate(dict.fromkeys(other.order))}
    for first, second in pairwise(tool for tool in dict.fromkeys(one.order) if tool in ranks):
        if ranks[first] > ranks[second]:
            yield f"`{first}` comes before `{second}`, and after it"
    # A `before` in one reverses a pair (earlier, later) that the other requires.
    pairs = {(call.tool, later) for call in other.calls for later in call.before}
    pairs.update(combinations(ranks, 2))
    for call in (call for call in one.calls if call.times != 0):
        for later in call.before:
            if (later, call.tool) in pairs and later != call.tool:
                yield f"`{call.tool}` comes before `{later}`, and after it"
    # One requires more calls than an exact `times` in the other allows.
    for exact in (call for call in other.calls if call.times):
        counts = [call.times or 0 for call in one.calls if _is_covered_by(call, exact)]
        most = max([*counts, 0 if exact.arguments else one.order.count(exact.tool)])
        if most > (exact.times or 0):
            yield f"the calls of `{exact.tool}` number {most}, and {exact.times}"
