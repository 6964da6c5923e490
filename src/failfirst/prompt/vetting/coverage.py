"""Which branches and policies the visible tests put to the test."""

from collections.abc import Iterable
from dataclasses import dataclass

from failfirst.prompt.spec.diagrams import TooTangled
from failfirst.prompt.spec.model import Spec
from failfirst.prompt.spec.reach import Reach
from failfirst.prompt.spec.solver import Solver
from failfirst.prompt.spec.tree import Tree
from failfirst.prompt.suite.frame import frame_of
from failfirst.prompt.suite.model import PromptTest, Suite
from failfirst.prompt.vetting.tracing import trace_route


@dataclass(frozen=True)
class Share:
    tests: dict[str, list[str]]
    """For each clause, such as `branch:N2#1` or `policy:P1`, the tests that cover it."""

    @property
    def total(self) -> int:
        return len(self.tests)

    @property
    def covered(self) -> int:
        return self.total - len(self.missing)

    @property
    def missing(self) -> list[str]:
        return [clause for clause, tests in self.tests.items() if not tests]


@dataclass(frozen=True)
class Coverage:
    branches: Share
    policies: Share
    dead: list[str]
    """Branches that can never be taken. They are not counted."""


def measure_coverage(
    spec: Spec, tests: Iterable[PromptTest], frame: Suite | None = None
) -> Coverage:
    """A branch counts if a test's scene takes it, or if a test cites it and its scene may take it.

    A policy counts if a test cites it, or goes where the overlay says that it applies. In a
    spec with no tree, rules are counted as policies.
    """
    visible = [test for test in tests if not test.hidden]
    if not spec.decision_tree:
        clauses = [f"policy:{policy.id}" for policy in spec.policies]
        clauses += [f"rule:{rule.id}" for rule in spec.rules if not rule.rubric]
        cited = {name: [test.id for test in visible if name in test.cites] for name in clauses}
        return Coverage(Share({}), Share(cited), [])
    tree, shared = Tree(spec), (frame or frame_of(spec)).mocks
    branches: dict[str, list[str]] = {edge.id: [] for edge in tree.all_edges}
    policies: dict[str, list[str]] = {policy.id: [] for policy in spec.policies}
    for test in visible:
        route, cites = trace_route(tree, test, shared), set(test.cites)
        edges = {*route.edges, *(edge for edge in route.possible if edge.id in cites)}
        places = {*route.nodes, *(place for edge in edges for place in (edge.name, edge.target))}
        for edge in edges:
            branches[edge.id].append(test.id)
        for name, covering in policies.items():
            if f"policy:{name}" in cites or places.intersection(
                spec.overlay.policies.get(name, ())
            ):
                covering.append(test.id)
    dead = _dead(tree, [name for name, covering in branches.items() if not covering])
    for name in dead:
        del branches[name]
    return Coverage(Share(branches), Share({f"policy:{k}": v for k, v in policies.items()}), dead)


def _dead(tree: Tree, uncovered: list[str]) -> list[str]:
    if not uncovered:
        return []
    solver = Solver(tree)
    solver.allow_search()
    try:
        taken = {edge.id for edge in Reach(solver).taken}
    except TooTangled:
        return []
    return [name for name in uncovered if name not in taken]
