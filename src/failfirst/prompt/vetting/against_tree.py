"""What a test expects that the decision tree rules out. In doubt, the test stands."""

from collections.abc import Iterator
from itertools import pairwise

from failfirst.prompt.spec.clauses import CALL_LIMIT
from failfirst.prompt.spec.conditions import is_number, same
from failfirst.prompt.spec.domains import listed_values
from failfirst.prompt.spec.lint.findings import listed, shown, suggestion
from failfirst.prompt.spec.overlay import Value
from failfirst.prompt.spec.tree import Tree
from failfirst.prompt.suite.model import Expect, PromptTest
from failfirst.prompt.vetting.clashes import banned_tools, fewest_calls, forbids, needed_tools
from failfirst.prompt.vetting.tracing import Route

Objection = tuple[str, str | None]
"""The reason, and the clause that the test goes against."""


def against_tree(tree: Tree, test: PromptTest, route: Route) -> Iterator[Objection]:
    yield from ((reason, None) for reason in (*_odd_givens(tree, test), *route.mismatches))
    yield from _over_the_limit(tree, test)
    if route.end and len(route.turns) < len(test.user):
        return  # the talk goes on after a leaf, and `given` may be about any part of it
    possible = {edge.id for edge in route.possible}
    if not route.leaves_tree:
        for cite in (c for c in test.cites if c.startswith("branch:") and c not in possible):
            yield f"It cites {cite}, but its scene goes {_shown(route)}.", cite
    settled = route.turns if route.end else route.turns[:-1]
    for turn, nodes in zip(test.user, settled, strict=False):
        yield from _against_calls(tree, turn.expect, [nodes], is_whole=True)
        yield from _against_ending(tree, turn.expect, nodes[-1])
    yield from _against_calls(tree, test.expect, route.turns, is_whole=bool(route.end))
    if route.end:
        yield from _against_ending(tree, test.expect, route.end)
    if not route.leaves_tree:
        yield from _out_of_reach(tree, test, route)


def _odd_givens(tree: Tree, test: PromptTest) -> Iterator[str]:
    for name, given in test.given.items():
        if name not in tree.readers:
            advice = suggestion(name, tree.readers, f"They read {listed(tree.readers, 30)}.")
            yield f"It gives `{name}`, which no condition reads. {advice}"
            continue
        for value in given if isinstance(given, list) else [given]:
            if not (isinstance(value, Value) and _is_possible(tree, name, value)):
                yield f"It gives {name} = {shown(value)}, which is not one of its values."


def _is_possible(tree: Tree, name: str, value: Value) -> bool:
    variable = tree.declared(name)
    if value is None:
        return True
    if values := listed_values(variable):
        return any(same(value, each) for each in values)
    if isinstance(value, int | float) and is_number(value):
        low, high = variable.minimum, variable.maximum
        return (low is None or value >= low) and (high is None or value <= high)
    return variable.type not in ("integer", "number")


def _over_the_limit(tree: Tree, test: PromptTest) -> Iterator[Objection]:
    limit = tree.spec.defaults.limits.max_tool_calls_per_turn
    scopes = [*((turn.expect, 1) for turn in test.user), (test.expect, len(test.user))]
    for expect, turns in scopes:
        if limit is not None and (count := fewest_calls(expect)) > limit * turns:
            yield f"It needs {count} tool calls, and the limit is {limit} a turn.", CALL_LIMIT


def _against_calls(
    tree: Tree, expect: Expect, turns: list[list[str]], *, is_whole: bool
) -> Iterator[Objection]:
    nodes = [node for turn in turns for node in turn]
    calls = [(tool, node) for node in nodes for tool in tree.nodes[node].calls]
    banned, first = banned_tools(expect), dict(reversed(calls))
    for tool, node in first.items():
        if tool in banned:
            yield f"It forbids `{tool}`, which {node} must call.", f"node:{node}"
    ordered = [t for t, n in calls if t in tree.nodes[n].requirements.must_call_tools_in_order]
    optional = {t for node in nodes for t in tree.nodes[node].requirements.may_call_tools}
    ranks = {tool: rank for rank, tool in enumerate(dict.fromkeys(t for t, _ in calls))}
    fixed = set(ordered) - optional
    for one, other in pairwise(tool for tool in dict.fromkeys(expect.order) if tool in fixed):
        if ranks[one] > ranks[other]:
            reason = f"It wants `{one}` before `{other}`, but {first[other]} calls `{other}` first."
            yield reason, f"node:{first[other]}"
    if is_whole and expect.max_calls is not None:
        most = max(sum(tree.call_counts[node] for node in turn) for turn in turns)
        if most > expect.max_calls:
            reason = (
                f"It allows {expect.max_calls} tool calls in a turn, and its path needs {most}."
            )
            yield reason, CALL_LIMIT


def _against_ending(tree: Tree, expect: Expect, node: str) -> Iterator[Objection]:
    if (ending := tree.ending(node)) is None:
        return
    clause = f"node:{node}"
    if expect.decision and ending.decision and ending.decision not in expect.decision:
        wanted = " or ".join(expect.decision)
        yield f"It expects {wanted}, but its scene ends at {node}: {ending.decision}.", clause
    for path, value in ending.fields.items():
        if path in expect.fields and not expect.fields[path].holds(value):
            yield f"It expects {path} {expect.fields[path]}; {node} gives {shown(value)}.", clause
    at_node = Expect(never_mentions=ending.never_mentions)
    disputed = [phrase for phrase in (*expect.says, *expect.mentions) if forbids(at_node, phrase)]
    disputed += [phrase for phrase in ending.mentions if forbids(expect, phrase)]
    for phrase in disputed:
        yield f"It and {node} disagree on whether to say {shown(phrase)}.", clause


def _out_of_reach(tree: Tree, test: PromptTest, route: Route) -> Iterator[Objection]:
    """Tools and decisions that the tree has, but only on paths that this scene cannot take."""
    nodes = {*route.nodes, *(edge.target for edge in route.possible)}
    tools = {tool for node in nodes for tool in tree.tools(node)}
    banned = {t for node in route.nodes for t in tree.nodes[node].requirements.must_not_call_tools}
    for tool in dict.fromkeys(t for expect in test.expectations for t in needed_tools(expect)):
        is_elsewhere = tool in tree.required_tools and not tree.is_read_only(tool)
        if tool not in tools and (is_elsewhere or tool in banned):
            yield f"It expects `{tool}`, but its scene goes {_shown(route)}.", f"tool:{tool}"
    stops = [tree.ending(node) for node in nodes if not tree.edges[node] or tree.waits(node)]
    overlay, wanted = tree.spec.overlay, set(test.expect.decision)
    known = {each.decision for each in (*overlay.leaves.values(), *overlay.questions.values())}
    if not route.end and wanted and wanted <= known and all(stops):
        if not any(stop and stop.decision in wanted for stop in stops):
            reason = (
                f"It expects {' or '.join(test.expect.decision)}, which its scene cannot reach."
            )
            yield reason, "response:decision"


def _shown(route: Route) -> str:
    nodes = route.nodes if len(route.nodes) <= 12 else ["...", *route.nodes[-11:]]
    return " > ".join([*nodes, *([] if route.end else ["..."])])
