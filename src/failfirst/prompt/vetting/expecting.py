"""What a derived test expects of an agent that goes through given nodes."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from failfirst.prompt.spec.tree import Tree

NodeCall = tuple[str, str]
"""A node, and a tool that it calls."""


def turn_expectations(
    tree: Tree, nodes: Sequence[str], retries: Mapping[NodeCall, int], *, is_first: bool
) -> dict[str, Any]:
    """Return the `expect` of a turn that goes through these nodes.

    `retries` counts the repeats that a tool's retry policy allows in this turn. After the first
    turn, no read-only call is required here, since the agent may have made it already.
    """
    required = _required(tree, nodes)
    if not is_first:
        required = [(node, tool) for node, tool in required if not tree.is_read_only(tool)]
    optional = [(n, tool) for n in nodes for tool in tree.nodes[n].requirements.may_call_tools]
    calls, may_call = _calls(tree, required, optional, retries)
    order = _order(tree, nodes, required)
    used = {tool for node in nodes for tool in tree.tools(node)}
    elsewhere = [tool for tool in tree.required_tools if not tree.is_read_only(tool)]
    banned = [tool for node in nodes for tool in tree.nodes[node].requirements.must_not_call_tools]
    expect = {
        "calls": _with_deadlines(tree, nodes, calls, order),
        "order": order,
        "never": [tool for tool in dict.fromkeys([*elsewhere, *banned]) if tool not in used],
        "no_other_calls": True,
        "may_call": may_call,
        "max_calls": tree.spec.defaults.limits.max_tool_calls_per_turn,
        "grounded": any(tree.nodes[node].requirements.must_be_grounded for node in nodes),
    }
    if nodes and (ending := tree.ending(nodes[-1])):
        expect |= {
            "decision": ending.decision or [],
            "fields": _checks(ending.fields),
            "mentions": ending.mentions,
            "never_mentions": ending.never_mentions,
            "grounded": ending.grounded or expect["grounded"],
            "allow_numbers": ending.allow_numbers,
        }
    return expect


def later_reads(tree: Tree, turns: Sequence[Sequence[str]]) -> dict[str, Any]:
    """Return the whole conversation's `expect` for the read-only calls after the first turn."""
    later = _required(tree, [node for turn in turns[1:] for node in turn])
    reads = [(node, tool) for node, tool in later if tree.is_read_only(tool)]
    if not reads:
        return {}
    nodes = [node for turn in turns for node in turn]
    calls, _ = _calls(tree, reads, [], {})
    order = _order(tree, nodes, _required(tree, nodes))
    return {"calls": _with_deadlines(tree, nodes, calls, order), "order": order}


def _required(tree: Tree, nodes: Sequence[str]) -> list[NodeCall]:
    return [(node, tool) for node in nodes for tool in tree.nodes[node].calls]


def _order(tree: Tree, nodes: Sequence[str], required: Sequence[NodeCall]) -> list[str]:
    """List the required calls in order, leaving out the tools that have no one place."""
    counts = Counter(tool for _, tool in required)
    unplaced: set[str] = set()
    for node in nodes:
        requirements = tree.nodes[node].requirements
        listed = [t for t in tree.nodes[node].calls if t in requirements.must_call_tools_in_order]
        unplaced.update(tool for tool in tree.nodes[node].calls if tool not in listed)
        unplaced.update(requirements.may_call_tools)
        # A single look-up may come early, unless its own node puts it in order with other calls.
        if len(listed) == 1 and tree.is_read_only(listed[0]) and counts[listed[0]] == 1:
            unplaced.add(listed[0])
    order = [tool for _, tool in required if tool not in unplaced]
    return order if len(order) > 1 else []


def _with_deadlines(
    tree: Tree, nodes: Sequence[str], calls: list[dict[str, Any]], order: Sequence[str]
) -> list[dict[str, Any]]:
    """Require each call before the changes that later nodes make, where `order` does not."""
    first_allowed: dict[str, int] = {}
    last_required: dict[str, int] = {}
    for index, node in enumerate(nodes):
        for tool in tree.tools(node):
            first_allowed.setdefault(tool, index)
        last_required |= dict.fromkeys(tree.nodes[node].calls, index)
    changes = [tool for tool in last_required if not tree.is_read_only(tool)]

    def later_changes(tool: str) -> list[str]:
        later = [other for other in changes if first_allowed[other] > last_required[tool]]
        return [other for other in later if tool not in order or other not in order]

    return [call | {"before": later_changes(call["tool"])} for call in calls]


def _calls(
    tree: Tree,
    required: Sequence[NodeCall],
    optional: Sequence[NodeCall],
    retries: Mapping[NodeCall, int],
) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """Return a test's `calls` and `may_call`, with one item for each tool and its arguments."""

    def key(call: NodeCall) -> tuple[str, str]:
        return call[1], json.dumps(_checks(tree.arguments(*call)))

    def item(tool: str, checks: str, times: int | None) -> dict[str, Any]:
        return {"tool": tool, "with": json.loads(checks), "times": times}

    counts = Counter(map(key, required))
    spare = Counter(key(call) for call, count in retries.items() for _ in range(count))
    unlimited = dict.fromkeys(key(call) for call in optional if not tree.is_read_only(call[1]))
    calls, may_call = [], [item(*each, None) for each in unlimited]
    for (tool, checks), count in counts.items():
        # `times` counts every call that fits, so it is exact only if no other call can.
        is_alone = all(other == (tool, checks) for other in counts if other[0] == tool)
        is_optional = any(other == tool for other, _ in unlimited)
        is_exact = is_alone and not (spare[tool, checks] or is_optional or tree.is_read_only(tool))
        calls.append(item(tool, checks, count if is_exact and count > 1 else None))
        more = count - 1 + spare[tool, checks]
        if more and not (is_exact or tree.is_read_only(tool)):
            may_call.append(item(tool, checks, more))
    return calls, may_call


def _checks(values: Mapping[str, Any]) -> dict[str, Any]:
    """In a test a bare mapping is a check, so a mapping that is a value goes under `equals`."""
    return {k: {"equals": v} if isinstance(v, dict) else v for k, v in values.items()}
