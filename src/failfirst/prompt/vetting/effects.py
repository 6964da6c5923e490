"""Whether a test could see that an agent went the wrong way at a fork.

Two ways may rejoin, or end in the same answer. A test of `gold or business` shows nothing if the
user then asks for no compensation. So a test's values are chosen to make the two ways differ in
their first effect: a call that changes something, a question or an answer.
"""

from contextlib import suppress
from dataclasses import dataclass

from failfirst.prompt.spec.diagrams import ALL, NONE, States, TooTangled
from failfirst.prompt.spec.overlay import Ending
from failfirst.prompt.spec.reach import Guard
from failfirst.prompt.spec.solver import Assignment, Solver, ordinary
from failfirst.prompt.spec.tree import Edge
from failfirst.prompt.vetting.goals import Fork

_NO_ANSWER = Ending()


@dataclass(frozen=True)
class _Effect:
    node: str | None
    """None if the agent finds no branch, and stops."""
    turns_later: int = 0
    """How many questions in prose come first. A test sees those only by when the effect comes."""


@dataclass(frozen=True)
class Step:
    """A branch that is taken, and the values that its node reads."""

    edge: Edge
    values: Assignment


class Effects:
    """For each node, the first node with an effect that it leads to, and in which states."""

    def __init__(self, solver: Solver, guard: Guard, *, counts_reads: bool) -> None:
        """With `counts_reads`, a required call of a read-only tool is an effect too."""
        self._solver, self._tree, self._guard = solver, solver.tree, guard
        self._counts_reads = counts_reads
        self._first: dict[str, dict[_Effect, States]] = {}

    def prepare(self) -> None:
        """Look ahead from each node. One that is too tangled is treated as having an effect."""
        solver, tree = self._solver, self._tree
        for node in reversed(tree.order):
            if self._has_effect(node):
                continue
            solver.allow_branches(len(tree.edges[node]))
            with suppress(TooTangled):
                first: dict[_Effect, States] = {}
                for edge in tree.edges[node]:
                    for ahead, states in self._first_from(edge.target).items():
                        effect = _Effect(ahead.node, ahead.turns_later + tree.waits(node))
                        if taken := solver.sets.both(self._guard(edge), states):
                            first[effect] = solver.sets.either(first.get(effect, NONE), taken)
                self._first[node] = first

    def visible(self, fork: Fork) -> States:
        """Return the fork's states in which the two ways have different first effects."""
        sets, differing = self._solver.sets, NONE
        for right, right_states in self._first_from(fork.right.target).items():
            wrong_ways = self._first_from(fork.wrong).items()
            alternatives = [states for way, states in wrong_ways if self._differ(right, way)]
            differing = sets.either(differing, sets.both(right_states, sets.union(alternatives)))
        return sets.both(fork.states, differing)

    def follow(self, node: str | None, states: States) -> tuple[list[Step], States]:
        """Choose values that lead from a node to its first effect.

        Returns the steps, and those of `states` that have the chosen values.
        """
        solver, steps = self._solver, []
        while node is not None and node in self._first:
            values, states = solver.pick(node, states, ordinary)
            taken = (e for e in self._tree.edges[node] if solver.sets.both(states, self._guard(e)))
            if (edge := next(taken, None)) is None:
                break
            steps.append(Step(edge, values))
            node = edge.target
        return steps, states

    def _first_from(self, node: str | None) -> dict[_Effect, States]:
        return self._first[node] if node in self._first else {_Effect(node): ALL}

    def _has_effect(self, node: str) -> bool:
        tree = self._tree
        if not tree.edges[node] or node in tree.loop_of or self._calls(node):
            return True
        return tree.waits(node) and self._answer(node) != _NO_ANSWER

    def _answer(self, node: str | None) -> Ending:
        return (self._tree.ending(node) if node else None) or _NO_ANSWER

    def _calls(self, node: str | None) -> list[object]:
        if node is None:
            return []
        tree, tools = self._tree, self._tree.nodes[node].calls
        if not self._counts_reads:
            tools = [tool for tool in tools if not tree.is_read_only(tool)]
        return [(tool, tree.arguments(node, tool)) for tool in tools]

    def _differ(self, right: _Effect, wrong: _Effect) -> bool:
        """Return True if a test that expects the right effect fails the wrong one."""
        tree = self._tree
        if right == wrong:
            return False
        if right.node in tree.loop_of or wrong.node in tree.loop_of:
            return True  # nothing is known about what follows, so assume the best
        calls = self._calls(right.node)
        if calls != self._calls(wrong.node) or (calls and right.turns_later != wrong.turns_later):
            return True
        expected, given = self._answer(right.node), self._answer(wrong.node)
        return (
            expected.decision not in (None, given.decision)
            or any(given.fields.get(name) != value for name, value in expected.fields.items())
            or not set(expected.mentions) <= set(given.mentions)
            or not set(expected.never_mentions).isdisjoint(given.mentions)
        )
