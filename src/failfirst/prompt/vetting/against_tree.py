"""Find where a test expects something that the spec's decision tree rules out.

The test's route is the path that the tree takes for the test's mocks and `given` values; see
`tracing`. A test is objected to only if it surely conflicts with that route. Where the route is
uncertain, the test is accepted.

The messages go back to the model that wrote the test. They call the test's situation its "scene".

A spec (the YAML file that says what an LLM agent must do) may have a decision tree: nodes at which
the agent calls tools, joined by branches with conditions such as `days_late > 14`. The overlay is
the section of the spec that says where each variable in those conditions gets its value, and what
the agent answers at each leaf. A test's `given` section states the values of the tree's variables
in that test, such as `days_late: 15`.
"""

from collections.abc import Iterator
from itertools import pairwise

from failfirst.prompt.spec.clauses import CALL_LIMIT
from failfirst.prompt.spec.conditions import is_number, values_equal
from failfirst.prompt.spec.domains import listed_values
from failfirst.prompt.spec.lint.findings import format_value, join_names, suggestion
from failfirst.prompt.spec.overlay import Value
from failfirst.prompt.spec.tree import DecisionTree
from failfirst.prompt.suite.model import Expect, PromptTest
from failfirst.prompt.vetting.clashes import banned_tools, fewest_calls, forbids, needed_tools
from failfirst.prompt.vetting.tracing import Route

Objection = tuple[str, str | None]
"""A message, and the id of the spec's clause that the test contradicts, if there is one."""


def tree_objections(tree: DecisionTree, test: PromptTest, route: Route) -> Iterator[Objection]:
    """Yield every way in which the test contradicts the tree along its route."""
    yield from (
        (reason, None) for reason in (*_invalid_given_values(tree, test), *route.mismatches)
    )
    yield from _over_the_limit(tree, test)
    if route.end and len(route.turns) < len(test.user):
        return  # the user talks on after a leaf, so `given` may describe a later request
    possible = {edge.id for edge in route.possible}
    if not route.leaves_tree:
        for cite in (c for c in test.cites if c.startswith("branch:") and c not in possible):
            yield f"It cites {cite}, but its scene goes {_format_route(route)}.", cite
    finished_turns = route.turns if route.end else route.turns[:-1]
    for turn, nodes in zip(test.user, finished_turns, strict=False):
        yield from _call_objections(tree, turn.expect, [nodes], is_whole=True)
        yield from _answer_objections(tree, turn.expect, nodes[-1])
    yield from _call_objections(tree, test.expect, route.turns, is_whole=bool(route.end))
    if route.end:
        yield from _answer_objections(tree, test.expect, route.end)
    if not route.leaves_tree:
        yield from _unreachable_expectations(tree, test, route)


def _invalid_given_values(tree: DecisionTree, test: PromptTest) -> Iterator[str]:
    """Yield a message for each unknown variable or impossible value under `given`."""
    for name, given in test.given.items():
        if name not in tree.readers:
            advice = suggestion(name, tree.readers, f"They read {join_names(tree.readers, 30)}.")
            yield f"It gives `{name}`, which no condition reads. {advice}"
            continue
        for value in given if isinstance(given, list) else [given]:
            if not (isinstance(value, Value) and _is_possible(tree, name, value)):
                yield f"It gives {name} = {format_value(value)}, which is not one of its values."


def _is_possible(tree: DecisionTree, name: str, value: Value) -> bool:
    """Return True if the variable's declaration allows the value. None is always allowed."""
    variable = tree.declaration(name)
    if value is None:
        return True
    if values := listed_values(variable):
        return any(values_equal(value, each) for each in values)
    if isinstance(value, int | float) and is_number(value):
        low, high = variable.minimum, variable.maximum
        return (low is None or value >= low) and (high is None or value <= high)
    return variable.type not in ("integer", "number")


def _over_the_limit(tree: DecisionTree, test: PromptTest) -> Iterator[Objection]:
    """Object if the test requires more tool calls than the spec's limit allows."""
    limit = tree.spec.defaults.limits.max_tool_calls_per_turn
    scopes = [*((turn.expect, 1) for turn in test.user), (test.expect, len(test.user))]
    for expect, turns in scopes:
        if limit is not None and (count := fewest_calls(expect)) > limit * turns:
            yield f"It needs {count} tool calls, and the limit is {limit} a turn.", CALL_LIMIT


def _call_objections(
    tree: DecisionTree, expect: Expect, turns: list[list[str]], *, is_whole: bool
) -> Iterator[Objection]:
    """Object if `expect` forbids or reorders calls that the nodes of these turns require.

    `is_whole` means that `turns` lists all their nodes, so that `max_calls` can be checked too.
    """
    nodes = [node for turn in turns for node in turn]
    calls = [(tool, node) for node in nodes for tool in tree.nodes[node].calls]
    banned = banned_tools(expect)
    first_caller = dict(reversed(calls))  # for each tool, the first node that calls it
    for tool, node in first_caller.items():
        if tool in banned:
            yield f"It forbids `{tool}`, which {node} must call.", f"node:{node}"
    ordered = [t for t, n in calls if t in tree.nodes[n].requirements.must_call_tools_in_order]
    optional = {t for node in nodes for t in tree.nodes[node].requirements.may_call_tools}
    ranks = {tool: rank for rank, tool in enumerate(dict.fromkeys(t for t, _ in calls))}
    fixed = set(ordered) - optional
    for one, other in pairwise(tool for tool in dict.fromkeys(expect.order) if tool in fixed):
        if ranks[one] > ranks[other]:
            caller = first_caller[other]
            reason = f"It wants `{one}` before `{other}`, but {caller} calls `{other}` first."
            yield reason, f"node:{caller}"
    if is_whole and expect.max_calls is not None:
        most = max(sum(tree.call_counts[node] for node in turn) for turn in turns)
        if most > expect.max_calls:
            reason = (
                f"It allows {expect.max_calls} tool calls in a turn, and its path needs {most}."
            )
            yield reason, CALL_LIMIT


def _answer_objections(tree: DecisionTree, expect: Expect, node: str) -> Iterator[Objection]:
    """Object if `expect` disagrees with the answer that the overlay gives for this node."""
    if (ending := tree.ending(node)) is None:
        return
    clause = f"node:{node}"
    if expect.decision and ending.decision and ending.decision not in expect.decision:
        wanted = " or ".join(expect.decision)
        yield f"It expects {wanted}, but its scene ends at {node}: {ending.decision}.", clause
    for path, value in ending.fields.items():
        if path in expect.fields and not expect.fields[path].holds(value):
            yield (
                f"It expects {path} {expect.fields[path]}; {node} gives {format_value(value)}.",
                clause,
            )
    at_node = Expect(never_mentions=ending.never_mentions)
    disputed = [phrase for phrase in (*expect.says, *expect.mentions) if forbids(at_node, phrase)]
    disputed += [phrase for phrase in ending.mentions if forbids(expect, phrase)]
    for phrase in disputed:
        yield f"It and {node} disagree on whether to say {format_value(phrase)}.", clause


def _unreachable_expectations(
    tree: DecisionTree, test: PromptTest, route: Route
) -> Iterator[Objection]:
    """Object to an expected tool or decision that occurs only on paths the test cannot take."""
    nodes = {*route.nodes, *(edge.target for edge in route.possible)}
    tools = {tool for node in nodes for tool in tree.allowed_tools(node)}
    banned = {t for node in route.nodes for t in tree.nodes[node].requirements.must_not_call_tools}
    for tool in dict.fromkeys(t for expect in test.expectations for t in needed_tools(expect)):
        is_elsewhere = tool in tree.required_tools and not tree.is_read_only(tool)
        if tool not in tools and (is_elsewhere or tool in banned):
            yield f"It expects `{tool}`, but its scene goes {_format_route(route)}.", f"tool:{tool}"
    stops = [
        tree.ending(node) for node in nodes if not tree.edges[node] or tree.waits_for_reply(node)
    ]
    overlay, wanted = tree.spec.overlay, set(test.expect.decision)
    known = {each.decision for each in (*overlay.leaves.values(), *overlay.questions.values())}
    if not route.end and wanted and wanted <= known and all(stops):
        if not any(stop and stop.decision in wanted for stop in stops):
            reason = (
                f"It expects {' or '.join(test.expect.decision)}, which its scene cannot reach."
            )
            yield reason, "response:decision"


def _format_route(route: Route) -> str:
    """Format a route as `A > B > C`, with "..." where it is cut short or its end is unknown."""
    nodes = route.nodes if len(route.nodes) <= 12 else ["...", *route.nodes[-11:]]
    return " > ".join([*nodes, *([] if route.end else ["..."])])
