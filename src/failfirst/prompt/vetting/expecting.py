"""Build the `expect` section of a derived test, from the nodes that the agent should go through.

The agent must make the calls that those nodes require, must not make other calls that change
something, and must give the last node's answer. Read-only calls are treated leniently, since a
correct agent may look something up early or twice. The results are plain data in the format of
`suite/model.py`.

A spec (the YAML file that says what an LLM agent must do) may have a decision tree: nodes at which
the agent calls tools, joined by branches with conditions such as `days_late > 14`. The overlay is
the section of the spec that says where each variable in those conditions gets its value, and what
the agent answers at each leaf. A derived test is made from the tree without a model, and `expect`
holds its assertions.
"""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from failfirst.prompt.spec.tree import DecisionTree

NodeCall = tuple[str, str]
"""A node, and a tool that it calls."""


def turn_expectations(
    tree: DecisionTree, nodes: Sequence[str], retries: Mapping[NodeCall, int], *, is_first: bool
) -> dict[str, Any]:
    """Return the `expect` of a turn that goes through these nodes.

    `retries` counts the repeats that a tool's retry policy allows in this turn. After the first
    turn, no read-only call is required here, since the agent may have made it already.
    """
    required = _required_calls(tree, nodes)
    if not is_first:
        required = [(node, tool) for node, tool in required if not tree.is_read_only(tool)]
    optional = [(n, tool) for n in nodes for tool in tree.nodes[n].requirements.may_call_tools]
    calls, may_call = _expected_calls(tree, required, optional, retries)
    order = _expected_order(tree, nodes, required)
    used = {tool for node in nodes for tool in tree.allowed_tools(node)}
    changing_tools = [tool for tool in tree.required_tools if not tree.is_read_only(tool)]
    banned = [tool for node in nodes for tool in tree.nodes[node].requirements.must_not_call_tools]
    expect = {
        "calls": _add_before(tree, nodes, calls, order),
        "order": order,
        "never": [tool for tool in dict.fromkeys([*changing_tools, *banned]) if tool not in used],
        "no_other_calls": True,
        "may_call": may_call,
        "max_calls": tree.spec.defaults.limits.max_tool_calls_per_turn,
        "grounded": any(tree.nodes[node].requirements.must_be_grounded for node in nodes),
    }
    if nodes and (ending := tree.ending(nodes[-1])):
        expect |= {
            "decision": ending.decision or [],
            "fields": _as_checks(ending.fields),
            "mentions": ending.mentions,
            "never_mentions": ending.never_mentions,
            "grounded": ending.grounded or expect["grounded"],
            "allow_numbers": ending.allow_numbers,
        }
    return expect


def later_reads(tree: DecisionTree, turns: Sequence[Sequence[str]]) -> dict[str, Any]:
    """Return the whole conversation's `expect` for the read-only calls after the first turn."""
    later = _required_calls(tree, [node for turn in turns[1:] for node in turn])
    reads = [(node, tool) for node, tool in later if tree.is_read_only(tool)]
    if not reads:
        return {}
    nodes = [node for turn in turns for node in turn]
    calls, _ = _expected_calls(tree, reads, [], {})
    order = _expected_order(tree, nodes, _required_calls(tree, nodes))
    return {"calls": _add_before(tree, nodes, calls, order), "order": order}


def _required_calls(tree: DecisionTree, nodes: Sequence[str]) -> list[NodeCall]:
    """Return each call that the nodes require, with its node."""
    return [(node, tool) for node in nodes for tool in tree.nodes[node].calls]


def _expected_order(
    tree: DecisionTree, nodes: Sequence[str], required: Sequence[NodeCall]
) -> list[str]:
    """Return the test's `order`: the required calls whose position the spec fixes."""
    counts = Counter(tool for _, tool in required)
    unordered: set[str] = set()
    for node in nodes:
        requirements = tree.nodes[node].requirements
        listed = [t for t in tree.nodes[node].calls if t in requirements.must_call_tools_in_order]
        unordered.update(tool for tool in tree.nodes[node].calls if tool not in listed)
        unordered.update(requirements.may_call_tools)
        # A single look-up may come early, unless its own node puts it in order with other calls.
        if len(listed) == 1 and tree.is_read_only(listed[0]) and counts[listed[0]] == 1:
            unordered.add(listed[0])
    order = [tool for _, tool in required if tool not in unordered]
    return order if len(order) > 1 else []


def _add_before(
    tree: DecisionTree, nodes: Sequence[str], calls: list[dict[str, Any]], order: Sequence[str]
) -> list[dict[str, Any]]:
    """Say, for each expected call, which tools it must come before.

    Those are the tools that change something and belong to later nodes: a look-up must come before
    the refund that depends on it. A pair of tools that `order` already covers is left out.
    """
    first_allowed: dict[str, int] = {}
    last_required: dict[str, int] = {}
    for index, node in enumerate(nodes):
        for tool in tree.allowed_tools(node):
            first_allowed.setdefault(tool, index)
        last_required |= dict.fromkeys(tree.nodes[node].calls, index)
    changes = [tool for tool in last_required if not tree.is_read_only(tool)]

    def later_changes(tool: str) -> list[str]:
        later = [other for other in changes if first_allowed[other] > last_required[tool]]
        return [other for other in later if tool not in order or other not in order]

    return [call | {"before": later_changes(call["tool"])} for call in calls]


def _expected_calls(
    tree: DecisionTree,
    required: Sequence[NodeCall],
    optional: Sequence[NodeCall],
    retries: Mapping[NodeCall, int],
) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """Return a test's `calls` and `may_call`, with one item for each tool and set of arguments.

    In `calls`, `times` is the exact number of calls, and None means that one is enough. In
    `may_call`, `times` is the most further calls allowed, and None means any number. A required
    call that may be repeated, by a retry for instance, is in both lists.
    """

    def key(call: NodeCall) -> tuple[str, str]:
        """Identify a call by its tool and its argument checks, as JSON so that it is hashable."""
        node, tool = call
        return tool, json.dumps(_as_checks(tree.arguments(node, tool)))

    def item(tool: str, checks: str, times: int | None) -> dict[str, Any]:
        return {"tool": tool, "with": json.loads(checks), "times": times}

    counts = Counter(key(call) for call in required)
    retry_counts = Counter(key(call) for call, count in retries.items() for _ in range(count))
    optional_writes = [(node, tool) for node, tool in optional if not tree.is_read_only(tool)]
    unlimited = dict.fromkeys(key(call) for call in optional_writes)
    calls = []
    may_call = [item(tool, checks, None) for tool, checks in unlimited]
    for (tool, checks), count in counts.items():
        is_read_only = tree.is_read_only(tool)
        retry_count = retry_counts[tool, checks]
        has_other_arguments = any(name == tool and other != checks for name, other in counts)
        is_also_optional = any(name == tool for name, _ in unlimited)
        # An exact `times` would also count retries and optional calls, and so fail a right agent.
        # Where those are possible, one call is required, and the others go in `may_call`.
        is_exact = not (has_other_arguments or is_also_optional or retry_count or is_read_only)
        calls.append(item(tool, checks, count if is_exact and count > 1 else None))
        extra = count - 1 + retry_count
        if extra and not is_exact and not is_read_only:
            may_call.append(item(tool, checks, extra))
    return calls, may_call


def _as_checks(values: Mapping[str, Any]) -> dict[str, Any]:
    """Turn expected values into a test's checks.

    A test reads a bare mapping as a check, so a value that is a mapping has to go under `equals`.
    """
    return {k: {"equals": v} if isinstance(v, dict) else v for k, v in values.items()}
