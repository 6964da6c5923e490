"""Choose values with which a test would notice that the agent took the wrong branch.

Two branches may rejoin, or end in the same answer. Suppose that gold members get a voucher if they
ask for one. A test in which the user does not ask cannot show whether the agent checked for gold.

An effect is something that a test can observe: a tool call that changes something, a question or an
answer. This module finds the states (combinations of values) in which the right and the wrong
branch lead to different first effects.

A spec (the YAML file that says what an LLM agent must do) may have a decision tree: nodes at which
the agent calls tools, joined by branches with conditions such as `days_late > 14`. The overlay is
the section of the spec that says where each variable in those conditions gets its value, and what
the agent answers at each leaf. A `Divergence` names the right branch, the node to which a mistaken
agent goes instead, and the states in which that happens. A guard gives the states in which a branch
is taken.
"""

from contextlib import suppress
from dataclasses import dataclass

from failfirst.prompt.spec.diagrams import ALL, NONE, States, TooComplex
from failfirst.prompt.spec.overlay import Ending
from failfirst.prompt.spec.reach import Guard
from failfirst.prompt.spec.solver import Assignment, Solver, typical_first
from failfirst.prompt.spec.tree import Edge
from failfirst.prompt.vetting.goals import Divergence

_NO_ANSWER = Ending()


@dataclass(frozen=True)
class _Effect:
    """The first node with an effect that an agent gets to."""

    node: str | None
    """None if the agent finds no branch, and stops."""
    turns_later: int = 0
    """How many free-text questions come first. A test sees them only as a later turn."""


@dataclass(frozen=True)
class PathStep:
    """A branch that is taken, and the values that its node reads."""

    edge: Edge
    values: Assignment


class EffectFinder:
    """Knows, for each node and state, the first effect that follows. Call `prepare` first."""

    def __init__(self, solver: Solver, guard: Guard, *, counts_reads: bool) -> None:
        """With `counts_reads`, a required call of a read-only tool is an effect too."""
        self._solver, self._tree, self._guard = solver, solver.tree, guard
        self._counts_reads = counts_reads
        self._first_effects: dict[str, dict[_Effect, States]] = {}

    def prepare(self) -> None:
        """Work out the first effects after each node, going from the leaves to the start.

        A node that is too complex for the solver's budget is treated as having an effect itself.
        """
        solver, tree = self._solver, self._tree
        for node in reversed(tree.order):
            if self._has_effect(node):
                continue
            solver.budget_for_branches(len(tree.edges[node]))
            with suppress(TooComplex):
                first: dict[_Effect, States] = {}
                for edge in tree.edges[node]:
                    for ahead, states in self._first_effects_from(edge.target).items():
                        questions = 1 if tree.waits_for_reply(node) else 0
                        effect = _Effect(ahead.node, ahead.turns_later + questions)
                        if taken := solver.sets.intersect(self._guard(edge), states):
                            first[effect] = solver.sets.unite(first.get(effect, NONE), taken)
                self._first_effects[node] = first

    def visible(self, divergence: Divergence) -> States:
        """Return the divergence's states in which its two branches have different first effects."""
        sets, differing = self._solver.sets, NONE
        for right, right_states in self._first_effects_from(divergence.right.target).items():
            wrong_ways = self._first_effects_from(divergence.wrong).items()
            alternatives = [states for way, states in wrong_ways if self._differ(right, way)]
            differing = sets.unite(
                differing, sets.intersect(right_states, sets.unite_all(alternatives))
            )
        return sets.intersect(divergence.states, differing)

    def follow(self, node: str | None, states: States) -> tuple[list[PathStep], States]:
        """Choose values that lead from a node to its first effect.

        Returns the steps, and those of `states` that have the chosen values.
        """
        solver, steps = self._solver, []
        while node is not None and node in self._first_effects:
            values, states = solver.pick_values(node, states, typical_first)
            taken = (
                e for e in self._tree.edges[node] if solver.sets.intersect(states, self._guard(e))
            )
            if (edge := next(taken, None)) is None:
                break
            steps.append(PathStep(edge, values))
            node = edge.target
        return steps, states

    def _first_effects_from(self, node: str | None) -> dict[_Effect, States]:
        """Map each effect that can come first from this node to the states in which it does."""
        return self._first_effects[node] if node in self._first_effects else {_Effect(node): ALL}

    def _has_effect(self, node: str) -> bool:
        """Return True if the node is a leaf, is in a loop, calls a tool, or asks a set question."""
        tree = self._tree
        if not tree.edges[node] or node in tree.loop_of or self._calls(node):
            return True
        return tree.waits_for_reply(node) and self._answer(node) != _NO_ANSWER

    def _answer(self, node: str | None) -> Ending:
        """Return what the overlay says that the agent answers at the node, or an empty answer."""
        return (self._tree.ending(node) if node else None) or _NO_ANSWER

    def _calls(self, node: str | None) -> list[object]:
        """Return the node's required calls that count as effects, each with its arguments."""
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
