"""Finds a path and values for a test that meets a goal."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from failfirst.prompt.spec.diagrams import States
from failfirst.prompt.spec.paths import Paths
from failfirst.prompt.spec.solver import Assignment, Solver, ordinary
from failfirst.prompt.spec.tree import Edge
from failfirst.prompt.vetting.effects import Effects, Step
from failfirst.prompt.vetting.goals import Fork


@dataclass(frozen=True)
class Plan:
    """A way from the start to a leaf, with the values that send an agent along it."""

    steps: list[Step]
    detour: list[Step] = field(default_factory=list)
    """The way that a mistaken agent would go. The test gives the values that it would read."""
    fork_at: int = 0
    """The index of the step at which the detour leaves the path."""

    @property
    def path(self) -> list[Edge]:
        return [step.edge for step in self.steps]


def steps_of(path: Sequence[Edge], reads: Sequence[Assignment]) -> list[Step]:
    return [Step(edge, values) for edge, values in zip(path, reads, strict=True)]


def plans_for(
    solver: Solver, paths: Paths, effects: Effects | None, fork: Fork, states: States
) -> Iterator[Plan]:
    """Yield plans that take the fork's right branch in one of `states`, the best first.

    With `effects`, the first plan also fixes the values that are read after the fork, both ways.
    """
    sets, node = solver.sets, fork.right.source
    at_fork = solver.known_at(node, states)
    lead = paths.lead_through(fork.right, at_fork)
    if lead is None:
        return
    fork_at = len(lead) - 1

    def finished(start: list[Edge], needs: dict[int, States], detour: list[Step]) -> Iterator[Plan]:
        if path := paths.finish(start, needs):
            reads = solver.assign(path, paths.guard, ordinary, needs)
            yield Plan(steps_of(path, reads), detour, fork_at)

    if effects is not None:
        needs = {fork_at: sets.both(at_fork, paths.useful(fork.right))}
        *_, (_, arrived) = solver.walk(lead, paths.guard, ordinary, needs)
        ahead, chosen = effects.follow(fork.right.target, sets.both(arrived, states))
        detour, chosen = effects.follow(fork.wrong, chosen)
        needs[fork_at] = solver.known_at(node, chosen)
        for index, step in enumerate(ahead, fork_at + 1):
            needs[index] = sets.common(solver.equal(*each) for each in step.values.items())
        yield from finished([*lead, *(step.edge for step in ahead)], needs, detour)
    else:
        yield from finished(lead, {fork_at: at_fork}, [])
