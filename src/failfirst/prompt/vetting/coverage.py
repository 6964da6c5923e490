"""Measure which of a spec's branches and policies are covered by a suite's visible tests.

This reads the tests, and does not run them. Hidden tests are not counted, because the model that
writes the prompt never sees them.

A spec (the YAML file that says what an LLM agent must do) may have a decision tree: nodes at which
the agent calls tools, joined by branches with conditions such as `days_late > 14`. The overlay is
the section of the spec that says where each variable in those conditions gets its value, and what
the agent answers at each leaf. A test's `given` section states the values of the tree's variables
in that test, such as `days_late: 15`.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from failfirst.prompt.spec.diagrams import TooComplex
from failfirst.prompt.spec.model import Spec
from failfirst.prompt.spec.reach import Reachability
from failfirst.prompt.spec.solver import Solver
from failfirst.prompt.spec.tree import DecisionTree
from failfirst.prompt.suite.from_spec import suite_setup
from failfirst.prompt.suite.model import PromptTest, Suite
from failfirst.prompt.vetting.tracing import trace_route


@dataclass(frozen=True)
class ClauseCoverage:
    """Which tests cover each clause of one kind: either the branches or the policies."""

    tests: dict[str, list[str]]
    """For each clause, such as `branch:N2#1` or `policy:P1`, the tests that cover it."""

    @property
    def total(self) -> int:
        return len(self.tests)

    @property
    def covered(self) -> int:
        """How many clauses have at least one test."""
        return self.total - len(self.missing)

    @property
    def missing(self) -> list[str]:
        """The ids of the clauses that have no test."""
        return [clause for clause, tests in self.tests.items() if not tests]


@dataclass(frozen=True)
class Coverage:
    """A suite's coverage of a spec."""

    branches: ClauseCoverage
    policies: ClauseCoverage
    dead: list[str]
    """Branches that can never be taken. They are not counted."""


def measure_coverage(
    spec: Spec, tests: Iterable[PromptTest], setup: Suite | None = None
) -> Coverage:
    """Return the tests that cover each branch and each policy.

    A test covers a branch if its mocks and `given` values surely lead through it, or if they may
    and the test cites it. A test covers a policy if it cites it, or goes through a place where the
    overlay says that the policy applies. In a spec with no tree, rules are counted as policies.

    `setup` gives the suite's shared mocks. By default it is built from the spec.
    """
    visible = [test for test in tests if not test.hidden]
    if not spec.decision_tree:
        clauses = [f"policy:{policy.id}" for policy in spec.policies]
        clauses += [f"rule:{rule.id}" for rule in spec.rules if not rule.rubric]
        cited = {name: [test.id for test in visible if name in test.cites] for name in clauses}
        return Coverage(ClauseCoverage({}), ClauseCoverage(cited), [])
    tree, shared_mocks = DecisionTree(spec), (setup or suite_setup(spec)).mocks
    branches: dict[str, list[str]] = {edge.id: [] for edge in tree.all_edges}
    policies: dict[str, list[str]] = {policy.id: [] for policy in spec.policies}
    for test in visible:
        route, cites = trace_route(tree, test, shared_mocks), set(test.cites)
        edges = {*route.edges, *(edge for edge in route.possible if edge.id in cites)}
        places = {*route.nodes, *(place for edge in edges for place in (edge.name, edge.target))}
        for edge in edges:
            branches[edge.id].append(test.id)
        for name, covering in policies.items():
            applies_at = spec.overlay.policies.get(name, ())
            if f"policy:{name}" in cites or places.intersection(applies_at):
                covering.append(test.id)
    dead = _dead_branches(tree, [name for name, covering in branches.items() if not covering])
    for name in dead:
        del branches[name]
    return Coverage(
        ClauseCoverage(branches),
        ClauseCoverage({f"policy:{k}": v for k, v in policies.items()}),
        dead,
    )


def _dead_branches(tree: DecisionTree, uncovered: list[str]) -> list[str]:
    """Return the uncovered branches that can never be taken, or [] if that cannot be decided."""
    if not uncovered:
        return []
    solver = Solver(tree)
    solver.budget_for_search()
    try:
        taken = {edge.id for edge in Reachability(solver).taken}
    except TooComplex:
        return []
    return [name for name in uncovered if name not in taken]
