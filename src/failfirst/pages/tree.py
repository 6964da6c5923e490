"""Lays out an agent's decision tree for its page, with how the tests of each part did.

The spec is the file that says what the agent must do. Its decision tree has nodes, joined by
branches (edges), and its policies are general rules. Each of these is a part, with an id. A test
cites the parts that it is meant to check, and a suite is a set of tests.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from failfirst.prompt.spec.tree import DecisionTree, Edge
from failfirst.prompt.suite.model import PromptTest, Suite
from failfirst.prompt.vetting.tracing import trace_route
from failfirst.runs.prompt_record import StoredTestResult
from failfirst.runs.wording import Tone


@dataclass
class Tally:
    """How the tests of one part of a spec did. `failed` has their ids."""

    passed: int = 0
    failed: list[str] = field(default_factory=list)
    unsettled: int = 0
    """How many were not run, or did not finish."""

    @property
    def total(self) -> int:
        """How many of the tests have a result."""
        return self.passed + len(self.failed)

    @property
    def tone(self) -> Tone:
        """Good if all pass, bad if all fail, and a warning if some do each."""
        if self.failed:
            return "warning" if self.passed else "bad"
        return "good" if self.passed else "plain"


@dataclass(frozen=True)
class DrawnBranch:
    """One way out of a node."""

    edge: Edge
    tally: Tally
    leads: str
    """Where its target is drawn: as a `leaf`, `next` below, nested `within`, or `elsewhere`."""
    within: list["Fork"]


@dataclass(frozen=True)
class Fork:
    """A node of the tree that is not a leaf, with its ways out."""

    name: str
    tally: Tally
    branches: list[DrawnBranch]


def tallies(
    results: Sequence[StoredTestResult], suite: Suite | None, tree: DecisionTree | None
) -> dict[str, Tally]:
    """Count the passes and failures of each part of the spec, by its id, such as "node:START".

    With a tree, a test counts for every part that its conversation goes through. Without one, it
    counts for the parts that it cites.
    """
    parts_by_test = {result.id: set(result.cites) for result in results}
    if suite:
        for test in suite.tests:
            parts = _parts_on_route(test, suite, tree) if tree else set(test.cites)
            parts_by_test[test.id] = parts
    statuses = {result.id: result.status for result in results}
    found: dict[str, Tally] = defaultdict(Tally)
    for test_id, parts in parts_by_test.items():
        for part in sorted(parts):
            if statuses.get(test_id) == "passed":
                found[part].passed += 1
            elif statuses.get(test_id) == "failed":
                found[part].failed.append(test_id)
            else:
                found[part].unsettled += 1
    return found


def _parts_on_route(test: PromptTest, suite: Suite, tree: DecisionTree) -> set[str]:
    """Return the ids of the branches, nodes and policies that a test goes through or cites."""
    route = trace_route(tree, test, suite.mocks)
    # A branch that the test only may take counts if the test cites it.
    edges = {*route.edges, *(edge for edge in route.possible if edge.id in test.cites)}
    nodes = set(route.nodes)
    for edge in edges:
        nodes |= {edge.source, edge.target}
    parts = {cite for cite in test.cites if not cite.startswith("branch:")}
    parts |= {edge.id for edge in edges}
    parts |= {f"node:{node}" for node in nodes}
    visited = nodes | {edge.name for edge in edges}
    for policy, places in tree.spec.overlay.policies.items():
        if visited.intersection(places):
            parts.add(f"policy:{policy}")
    return parts


def outline(tree: DecisionTree, found: Mapping[str, Tally]) -> list[Fork]:
    """Lay a tree out as nested lists, in which each node appears once.

    A node's largest subtree continues below it, at the same depth, and only the smaller ones are
    nested. That keeps even a very deep tree narrow.
    """
    # A node is drawn under the last node that leads to it, so that paths which join read downwards.
    incoming: dict[str, Edge] = {}
    for name in tree.order:
        for edge in reversed(tree.edges[name]):
            leads_to_a_leaf = not tree.edges[edge.target]
            if edge not in tree.back_edges and not leads_to_a_leaf:
                incoming[edge.target] = edge
    children = {
        name: [edge for edge in tree.edges[name] if incoming.get(edge.target) is edge]
        for name in tree.order
    }
    sizes: dict[str, int] = {}
    for name in reversed(tree.order):
        sizes[name] = 1 + sum(sizes[edge.target] for edge in children[name])

    def branch(edge: Edge, largest: Edge | None) -> DrawnBranch:
        if edge is largest:
            return DrawnBranch(edge, found[edge.id], "next", [])
        if incoming.get(edge.target) is edge:
            return DrawnBranch(edge, found[edge.id], "within", forks_from(edge.target))
        leads = "elsewhere" if tree.edges[edge.target] else "leaf"
        return DrawnBranch(edge, found[edge.id], leads, [])

    def forks_from(name: str | None) -> list[Fork]:
        forks = []
        while name is not None:
            largest = max(reversed(children[name]), key=lambda e: sizes[e.target], default=None)
            branches = [branch(edge, largest) for edge in tree.edges[name]]
            forks.append(Fork(name, found[f"node:{name}"], branches))
            name = largest.target if largest else None
        return forks

    return forks_from(tree.start)
