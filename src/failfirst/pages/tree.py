"""A spec's decision tree, with how the tests that go through each part of it did."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from failfirst.prompt.spec.tree import DecisionTree, Edge
from failfirst.prompt.suite.model import Suite
from failfirst.prompt.vetting.tracing import trace_route
from failfirst.runs.prompt_record import StoredTestResult
from failfirst.runs.wording import Tone


@dataclass
class Standing:
    """Of the tests that put one clause to the test."""

    passed: int = 0
    failed: list[str] = field(default_factory=list)
    unsettled: int = 0
    """Not run, or stopped."""

    @property
    def total(self) -> int:
        return self.passed + len(self.failed)

    @property
    def tone(self) -> Tone:
        if self.failed:
            return "warning" if self.passed else "bad"
        return "good" if self.passed else "plain"


@dataclass(frozen=True)
class Branch:
    edge: Edge
    standing: Standing
    leads: str
    """To a `leaf`, to the `next` fork, to forks `within`, or to a node that is `elsewhere`."""
    within: list["Fork"]


@dataclass(frozen=True)
class Fork:
    name: str
    standing: Standing
    branches: list[Branch]


def standings(
    results: Sequence[StoredTestResult], suite: Suite | None, tree: DecisionTree | None
) -> dict[str, Standing]:
    """By clause. With a tree, a test counts where coverage counts it; with none, where it cites."""
    clauses = {result.id: set(result.cites) for result in results}
    for test in suite.tests if suite else ():
        clauses[test.id] = cites = set(test.cites)
        if tree and suite:
            route = trace_route(tree, test, suite.mocks)
            edges = {*route.edges, *(edge for edge in route.possible if edge.id in cites)}
            nodes = {*route.nodes, *(end for e in edges for end in (e.source, e.target))}
            places = nodes | {edge.name for edge in edges}
            policies = tree.spec.overlay.policies.items()
            clauses[test.id] = {
                *(cite for cite in cites if not cite.startswith("branch:")),
                *(edge.id for edge in edges),
                *(f"node:{node}" for node in nodes),
                *(f"policy:{name}" for name, where in policies if places.intersection(where)),
            }
    statuses = {result.id: result.status for result in results}
    found: dict[str, Standing] = defaultdict(Standing)
    for name, named in clauses.items():
        for standing in map(found.__getitem__, sorted(named)):
            if statuses.get(name) == "passed":
                standing.passed += 1
            elif statuses.get(name) == "failed":
                standing.failed.append(name)
            else:
                standing.unsettled += 1
    return found


def outline(tree: DecisionTree, found: Mapping[str, Standing]) -> list[Fork]:
    """Each node once. The largest subtree goes on below its fork, so nesting is logarithmic."""
    # A node hangs from the last fork that leads to it, so that paths which rejoin read downwards.
    parents = {
        edge.target: edge
        for name in tree.order
        for edge in reversed(tree.edges[name])
        if edge not in tree.back_edges and tree.edges[edge.target]
    }
    children = {n: [e for e in tree.edges[n] if parents.get(e.target) is e] for n in tree.order}
    sizes: dict[str, int] = {}
    for name in reversed(tree.order):
        sizes[name] = 1 + sum(sizes[edge.target] for edge in children[name])

    def branch(edge: Edge, main: Edge | None) -> Branch:
        if edge is main:
            return Branch(edge, found[edge.id], "next", [])
        if parents.get(edge.target) is edge:
            return Branch(edge, found[edge.id], "within", forks_from(edge.target))
        return Branch(edge, found[edge.id], "elsewhere" if tree.edges[edge.target] else "leaf", [])

    def forks_from(name: str | None) -> list[Fork]:
        forks = []
        while name is not None:
            main = max(reversed(children[name]), key=lambda e: sizes[e.target], default=None)
            branches = [branch(edge, main) for edge in tree.edges[name]]
            forks.append(Fork(name, found[f"node:{name}"], branches))
            name = main.target if main else None
        return forks

    return forks_from(tree.start)
