"""What a suite must show about a node's conditions, beyond taking each branch once.

A condition such as `insured and sick` is made of comparisons. Each comparison must be seen to
decide the way by itself, once when it holds and once when it does not. This is modified
condition/decision coverage, or MC/DC. A comparison of numbers must also do so at the nearest value
on each side of its boundary.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal

from failfirst.prompt.spec.conditions import Comparison, Reference, compare, is_number, replaced
from failfirst.prompt.spec.diagrams import NONE, States
from failfirst.prompt.spec.solver import Solver
from failfirst.prompt.spec.tree import Edge


@dataclass(frozen=True)
class Fork:
    """States in which an agent that gets one comparison wrong goes the wrong way."""

    states: States
    right: Edge
    """The branch that the tree takes."""
    wrong: str | None
    """The node that the mistaken agent goes to, or None if it finds no branch."""


@dataclass(frozen=True)
class Goal:
    """One test that the suite needs. A test in the states of any one fork will do."""

    kind: Literal["condition", "boundary"]
    edge: Edge
    about: str
    forks: list[Fork]


def condition_goals(solver: Solver, edge: Edge) -> Iterator[Goal]:
    """Yield two goals for each comparison of the branch: one where it holds, and one where not."""
    for part in edge.comparisons:
        for holds in (True, False):
            about = f"At {edge.source}, the way turns on `{part}`, which is {str(holds).lower()}."
            yield Goal("condition", edge, about, _forks(solver, edge, part, holds))


def boundary_goals(solver: Solver, edge: Edge) -> Iterator[Goal]:
    """Yield a goal for each side of each comparison of numbers in the branch."""
    for part in edge.comparisons:
        for (holds, side), nearest in _boundary_states(solver, part).items():
            forks = [
                Fork(solver.sets.both(fork.states, nearest), fork.right, fork.wrong)
                for fork in _forks(solver, edge, part, holds)
            ]
            about = f"At {edge.source}, the nearest value on the {side} side of `{part}`."
            yield Goal("boundary", edge, about, forks)


def _forks(solver: Solver, edge: Edge, part: Comparison, holds: bool) -> list[Fork]:
    """Find where the comparison has this truth value, and the opposite would change the way."""
    assert edge.condition is not None
    sets, node = solver.sets, edge.source
    in_order = sorted(solver.tree.edges[node], key=lambda each: each.condition is None)
    later = in_order[in_order.index(edge) + 1 :]
    mistaken = solver.states(replaced(edge.condition, part, not holds), node)

    # The mistake may take this branch where the tree takes a later one...
    forks = [Fork(sets.both(solver.guard(each), mistaken), each, edge.target) for each in later]
    # ...or pass over this branch where the tree takes it.
    passed_over = sets.without(solver.guard(edge), mistaken)
    for each in later:
        forks.append(Fork(sets.both(passed_over, solver.holds(each)), edge, each.target))
        passed_over = sets.without(passed_over, solver.holds(each))
    forks.append(Fork(passed_over, edge, None))
    return [fork for fork in forks if fork.states and fork.wrong != fork.right.target]


def _boundary_states(solver: Solver, part: Comparison) -> dict[tuple[bool, str], States]:
    """Find the states in which the variable is next to a value that changes the comparison.

    They are keyed by whether the comparison holds there, and by "lower" or "upper" side.
    """
    sets, other = solver.sets, part.other
    numbers: list[Any] = [v for v in solver.domains[part.variable].values if is_number(v)]
    limits = solver.domains[other.name].values if isinstance(other, Reference) else (other,)
    found: dict[tuple[bool, str], States] = defaultdict(lambda: NONE)
    for limit in filter(is_number, limits):
        for lower, upper in pairwise(sorted(numbers)):
            if compare(lower, part.operator, limit) == compare(upper, part.operator, limit):
                continue
            for side, value in (("lower", lower), ("upper", upper)):
                states = solver.equal(part.variable, value)
                if isinstance(other, Reference):
                    states = sets.both(states, solver.equal(other.name, limit))
                key = (compare(value, part.operator, limit), side)
                found[key] = sets.either(found[key], states)
    return found
