"""List the tests that a branch's condition needs, beyond one that takes the branch.

A condition such as `insured and sick` is made of comparisons. Each comparison needs a test in which
it is true and one in which it is false, and in both it alone must decide which branch is taken.
This is modified condition/decision coverage, or MC/DC. A comparison of numbers also needs a test at
the nearest value on each side of its boundary.

`States` is a set of combinations of the variables' values; see `spec/solver.py`.

A spec (the YAML file that says what an LLM agent must do) may have a decision tree: nodes at which
the agent calls tools, joined by branches with conditions such as `days_late > 14`. An edge is a
branch, and its guard is the set of states in which it is taken. `derive` makes a test for each
goal.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal

from failfirst.prompt.spec.conditions import (
    ValueComparison,
    VariableRef,
    compare,
    is_number,
    replace_comparison,
)
from failfirst.prompt.spec.diagrams import NONE, States
from failfirst.prompt.spec.solver import Solver
from failfirst.prompt.spec.tree import Edge


@dataclass(frozen=True)
class Divergence:
    """States in which an agent that gets one comparison wrong takes a different branch."""

    states: States
    right: Edge
    """The branch that the tree takes."""
    wrong: str | None
    """The node that the mistaken agent goes to, or None if it finds no branch."""


@dataclass(frozen=True)
class CoverageGoal:
    """One test that the suite needs. A test in the states of any one divergence meets it."""

    kind: Literal["condition", "boundary"]
    edge: Edge
    about: str
    """The description for the test."""
    divergences: list[Divergence]


def condition_goals(solver: Solver, edge: Edge) -> Iterator[CoverageGoal]:
    """Yield two goals for each comparison of the branch: one where it holds, and one where not."""
    for comparison in edge.comparisons:
        for holds in (True, False):
            about = (
                f"At {edge.source}, the way turns on `{comparison}`, which is {str(holds).lower()}."
            )
            yield CoverageGoal(
                "condition", edge, about, _divergences(solver, edge, comparison, holds)
            )


def boundary_goals(solver: Solver, edge: Edge) -> Iterator[CoverageGoal]:
    """Yield a goal for each side of each comparison of numbers in the branch."""
    for comparison in edge.comparisons:
        for (holds, side), nearest in _boundary_states(solver, comparison).items():
            divergences = [
                Divergence(
                    solver.sets.intersect(divergence.states, nearest),
                    divergence.right,
                    divergence.wrong,
                )
                for divergence in _divergences(solver, edge, comparison, holds)
            ]
            about = f"At {edge.source}, the nearest value on the {side} side of `{comparison}`."
            yield CoverageGoal("boundary", edge, about, divergences)


def _divergences(
    solver: Solver, edge: Edge, comparison: ValueComparison, holds: bool
) -> list[Divergence]:
    """Return where the comparison has the value `holds`, and the opposite changes the branch."""
    assert edge.condition is not None
    sets, node = solver.sets, edge.source
    in_order = solver.tree.edges_by_priority(node)
    later = in_order[in_order.index(edge) + 1 :]
    mistaken = solver.states(replace_comparison(edge.condition, comparison, not holds), node)

    # The mistake may take this branch where the tree takes a later one...
    divergences = [
        Divergence(sets.intersect(solver.guard(each), mistaken), each, edge.target)
        for each in later
    ]
    # ...or pass over this branch where the tree takes it.
    passed_over = sets.subtract(solver.guard(edge), mistaken)
    for each in later:
        divergences.append(
            Divergence(
                sets.intersect(passed_over, solver.condition_states(each)), edge, each.target
            )
        )
        passed_over = sets.subtract(passed_over, solver.condition_states(each))
    divergences.append(Divergence(passed_over, edge, None))
    return [
        divergence
        for divergence in divergences
        if divergence.states and divergence.wrong != divergence.right.target
    ]


def _boundary_states(solver: Solver, comparison: ValueComparison) -> dict[tuple[bool, str], States]:
    """Find the states in which the variable is next to a value that changes the comparison.

    They are keyed by whether the comparison holds there, and by "lower" or "upper" side.
    """
    sets, other = solver.sets, comparison.other
    numbers: list[Any] = [v for v in solver.domains[comparison.variable].values if is_number(v)]
    limits = solver.domains[other.name].values if isinstance(other, VariableRef) else (other,)
    found: dict[tuple[bool, str], States] = defaultdict(lambda: NONE)
    for limit in filter(is_number, limits):
        for lower, upper in pairwise(sorted(numbers)):
            holds_below = compare(lower, comparison.operator, limit)
            holds_above = compare(upper, comparison.operator, limit)
            if holds_below == holds_above:
                continue
            for side, value in (("lower", lower), ("upper", upper)):
                states = solver.equal(comparison.variable, value)
                if isinstance(other, VariableRef):
                    states = sets.intersect(states, solver.equal(other.name, limit))
                key = (compare(value, comparison.operator, limit), side)
                found[key] = sets.unite(found[key], states)
    return found
