"""Plan a derived test: choose its path through the decision tree, and the values along it.

The test is meant to catch one mistake, described by a Divergence: in certain states (combinations
of values) the tree takes one branch, and an agent that misreads a comparison takes another.
`scenario` then turns the plan into a conversation.

A spec (the YAML file that says what an LLM agent must do) may have a decision tree: nodes at which
the agent calls tools, joined by branches with conditions such as `days_late > 14`. A derived test
is made from that tree without a model. An edge is a branch, and a guard gives the states in which a
branch is taken.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from failfirst.prompt.spec.diagrams import States
from failfirst.prompt.spec.paths import PathFinder
from failfirst.prompt.spec.solver import Assignment, Solver, typical_first
from failfirst.prompt.spec.tree import Edge
from failfirst.prompt.vetting.effects import EffectFinder, PathStep
from failfirst.prompt.vetting.goals import Divergence


@dataclass(frozen=True)
class PathPlan:
    """A path from the start to a leaf, with the values that send an agent along it."""

    steps: list[PathStep]
    detour: list[PathStep] = field(default_factory=list)
    """The steps that a mistaken agent would take. The test supplies their values too."""
    diverges_at: int = 0
    """The index of the step at which the detour leaves the path."""

    @property
    def path(self) -> list[Edge]:
        """The branches that a correct agent takes."""
        return [step.edge for step in self.steps]


def steps_of(path: Sequence[Edge], reads: Sequence[Assignment]) -> list[PathStep]:
    """Pair each branch of a path with the values that its node reads."""
    return [PathStep(edge, values) for edge, values in zip(path, reads, strict=True)]


def plans_for(
    solver: Solver,
    paths: PathFinder,
    effects: EffectFinder | None,
    divergence: Divergence,
    states: States,
) -> Iterator[PathPlan]:
    """Yield a plan that takes the divergence's right branch in one of `states`, if one exists.

    With `effects`, the plan also fixes the values that are read afterwards on both the right and
    the wrong branch, up to the first thing that a test can observe.
    """
    sets, node = solver.sets, divergence.right.source
    states_there = solver.restrict_to_live(node, states)
    prefix = paths.prefix_through(divergence.right, states_there)
    if prefix is None:
        return
    diverges_at = len(prefix) - 1

    # For some indexes in the path, the states in which that branch must be taken.
    needs = {diverges_at: states_there}
    detour: list[PathStep] = []
    if effects is not None:
        needs[diverges_at] = sets.intersect(states_there, paths.usable_states(divergence.right))
        _, arrived = list(solver.walk(prefix, paths.guard, typical_first, needs))[-1]
        ahead, chosen = effects.follow(divergence.right.target, sets.intersect(arrived, states))
        detour, chosen = effects.follow(divergence.wrong, chosen)
        needs[diverges_at] = solver.restrict_to_live(node, chosen)
        for index, step in enumerate(ahead, diverges_at + 1):
            needs[index] = sets.intersect_all(solver.equal(*each) for each in step.values.items())
        prefix = [*prefix, *(step.edge for step in ahead)]
    if path := paths.finish(prefix, needs):
        reads = solver.values_along(path, paths.guard, typical_first, needs)
        yield PathPlan(steps_of(path, reads), detour, diverges_at)
