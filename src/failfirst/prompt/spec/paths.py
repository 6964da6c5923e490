"""Find paths through a decision tree, from the start to a leaf, that an agent can really take.

Each derived test follows one such path. A path is a list of edges (branches). It can be taken if
some values of the variables satisfy all its conditions, and no turn on it needs more tool calls
than the spec's `max_tool_calls_per_turn`, the call limit. A state is one value for each variable;
see `solver`.

A spec (the YAML file that says what an LLM agent must do) may have a decision tree: nodes at which
the agent calls tools, joined by branches with conditions such as `days_late > 14`. A derived test
is made from that tree without a model. A turn is one user message and all that the agent does in
reply.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from itertools import accumulate

from failfirst.prompt.spec.diagrams import ALL, NONE, States
from failfirst.prompt.spec.reach import Guard, PathCounts, Reachability, SearchPosition
from failfirst.prompt.spec.solver import Solver
from failfirst.prompt.spec.tree import Edge

_Score = tuple[bool, int, int]
"""How good a way onward is. Higher is better, and the items are compared in order:

whether it reaches a leaf without looping, how many wanted edges it takes, and its number of tool
calls, negated.
"""


class PathFinder:
    """Finds paths through one tree.

    The constructor and the methods raise TooComplex if the solver's budget runs out.
    """

    def __init__(self, solver: Solver, guard: Guard | None = None) -> None:
        """`guard` gives the states in which each edge may be taken. The default is the solver's."""
        self._solver = solver
        self._tree = tree = solver.tree
        self._reach = Reachability(solver, guard)
        self.guard = self._reach.guard
        leaves = {name: ALL for name in tree.order if not tree.edges[name]}
        finishing = self._reach.leading_to(leaves, self._reach.taken)
        self._usable_states: dict[Edge, States] = {}
        """For each edge, the states in which some path from the start to a leaf takes it."""
        for edge in (edge for name in tree.order for edge in tree.edges[name]):
            if edge in self._reach.taken:
                solver.budget_for_branches()
                parts = (self._reach.at(edge.source), self._reach.guard(edge))
                ahead = solver.states_before(edge, finishing[edge.target])
                if states := solver.sets.intersect_all([*parts, ahead]):
                    self._usable_states[edge] = states

        self._limit = math.inf if tree.effective_call_limit is None else tree.effective_call_limit
        self._first_calls = tree.call_counts[tree.start]
        self._reach_within_limit = self._reach
        if tree.effective_call_limit is not None:
            self._reach_within_limit = self._search_within_limit(None)
        self._positions: dict[str, list[SearchPosition]] = defaultdict(list)
        """For each node, the ways to arrive there, those with the fewest calls first."""
        for position in sorted(self._reach_within_limit.positions):
            self._positions[position.node].append(position)
        self._fewest_calls_ahead = self._count_calls_ahead()

    @property
    def branches(self) -> list[Edge]:
        """The edges that lie on some path from the start to a leaf, ignoring the call limit."""
        return list(self._usable_states)

    def candidates(self, edge: Edge, wanted: Collection[Edge]) -> Iterator[list[Edge]]:
        """Yield paths from the start to a leaf that take the edge and keep to the call limit.

        The first choice also takes many `wanted` edges, so that fewer tests are needed.
        """
        if (prefix := self.prefix_through(edge)) is None:
            return
        states = self._states_after(prefix, {})
        preferred = self._extend_to_leaf(prefix, states, wanted)
        if self._is_within_limit(preferred):
            yield preferred
        cheapest = self._extend_to_leaf(prefix, states, ())
        if self._is_within_limit(cheapest):
            if cheapest != preferred:
                yield cheapest
            return
        # Conditions ruled out the ways that looked cheapest, so search every way.
        reach = self._search_within_limit(edge)
        for position in reach.positions:
            _, took_edge = position.counts
            if took_edge and not self._tree.edges[position.node]:
                yield reach.path_to(position)
                return

    def usable_states(self, edge: Edge) -> States:
        """Return the states in which the edge is taken on the way from the start to a leaf."""
        return self._usable_states.get(edge, NONE)

    def finish(self, prefix: list[Edge], within: Mapping[int, States]) -> list[Edge] | None:
        """Extend `prefix` to a leaf. Returns None if no extension within the call limit is found.

        `within` maps an index in `prefix` to the states in which that edge must be taken.
        """
        if arrival := self._states_after(prefix, within):
            path = self._extend_to_leaf(prefix, arrival, ())
            return path if self._is_within_limit(path) else None
        return None

    def prefix_through(self, edge: Edge, states: States = ALL) -> list[Edge] | None:
        """Return a path from the start that ends by taking the edge in one of the states.

        It has as few tool calls as possible. Returns None if there is none within the call limit.
        """
        needed = self._solver.sets.intersect(self.usable_states(edge), states)
        if not needed:
            return None
        for position in self._positions[edge.source]:
            # Calls are counted only if there is a limit.
            calls_so_far = position.counts[0] if position.counts else 0
            calls = self._calls_after(calls_so_far, edge) + self._fewest_calls_ahead[edge.target]
            can_take_edge = self._solver.sets.intersect(
                self._reach_within_limit.positions[position], needed
            )
            if can_take_edge and calls <= self._limit:
                return [*self._reach_within_limit.path_to(position, needed), edge]
        return None

    def _states_after(self, prefix: list[Edge], within: Mapping[int, States]) -> States:
        """Return the states that are possible at the end of `prefix`. See `finish` for `within`."""
        solver, states = self._solver, self._solver.initial_states()
        for index, edge in enumerate(prefix):
            taken = solver.sets.intersect_all(
                [states, self.usable_states(edge), within.get(index, ALL)]
            )
            states = solver.states_after(edge, taken)
        return states

    def _calls_after(self, calls: int, edge: Edge) -> int:
        """Return how many tool calls the turn has after the edge, given how many it had before."""
        if self._tree.waits_for_reply(edge.source):
            calls = 0  # the user's reply starts a new turn
        return calls + self._tree.call_counts[edge.target]

    def _calls_along(self, path: list[Edge]) -> list[int]:
        """Return the number of tool calls in the current turn, at each node of the path."""
        return list(accumulate(path, self._calls_after, initial=self._first_calls))

    def _is_within_limit(self, path: list[Edge]) -> bool:
        return max(self._calls_along(path)) <= self._limit

    def _search_within_limit(self, goal: Edge | None) -> Reachability:
        """Search all paths that keep to the call limit.

        Two counts are kept along a path: the calls in this turn, and 1 once `goal` has been taken.
        """

        def advance(counts: PathCounts, edge: Edge) -> PathCounts | None:
            calls, took_goal = counts
            calls = self._calls_after(calls, edge)
            if calls > self._limit:
                return None
            return calls, 1 if edge is goal else took_goal

        return Reachability(self._solver, self._reach.guard, (self._first_calls, 0), advance)

    def _count_calls_ahead(self) -> dict[str, int]:
        """Return, for each node, a lower bound on the tool calls that follow it in its turn."""
        tree = self._tree
        fewest: dict[str, int] = {}
        for node in reversed(tree.order):
            if tree.waits_for_reply(node):
                fewest[node] = 0  # the turn ends here
                continue
            targets = [edge.target for edge in tree.edges[node] if edge in self._usable_states]
            counts = [tree.call_counts[target] + fewest.get(target, 0) for target in targets]
            fewest[node] = min(counts, default=0)
        return fewest

    def _scores(self, wanted: Collection[Edge]) -> dict[Edge, _Score]:
        """Score each edge by the best way onward from it, without looking at conditions."""
        tree = self._tree
        scores: dict[Edge, _Score] = {}
        best_from: dict[str, _Score] = {}
        for node in reversed(tree.order):
            edges = [edge for edge in tree.edges[node] if edge in self._usable_states]
            for edge in edges:
                ahead = (False, 0, 0) if edge in tree.back_edges else best_from[edge.target]
                reaches_leaf, wanted_count, minus_calls = ahead
                if edge in wanted:
                    wanted_count += 1
                scores[edge] = (
                    reaches_leaf,
                    wanted_count,
                    minus_calls - tree.call_counts[edge.target],
                )
            is_leaf = not tree.edges[node]
            best_from[node] = max((scores[edge] for edge in edges), default=(is_leaf, 0, 0))
        return scores

    def _extend_to_leaf(
        self, prefix: list[Edge], states: States, wanted: Collection[Edge]
    ) -> list[Edge]:
        """Extend `prefix` to a leaf by depth-first search, trying the best edge first.

        `states` are those at the end of `prefix`. Only edges that can still lead to a leaf are
        tried, so the search has to back up only when a loop brings it to where it has already been.
        """
        solver, scores = self._solver, self._scores(wanted)

        def choices(node: str, states: States, calls: int) -> Iterator[tuple[Edge, States, int]]:
            """Yield each edge that can be taken, with the states and the call count after it."""

            def merit(edge: Edge) -> tuple[bool, _Score]:
                fewest = self._calls_after(calls, edge) + self._fewest_calls_ahead[edge.target]
                return fewest <= self._limit, scores[edge]

            edges = [edge for edge in self._tree.edges[node] if edge in scores]
            for edge in sorted(edges, key=merit, reverse=True):
                if taken := solver.sets.intersect(states, self._usable_states[edge]):
                    yield edge, solver.states_after(edge, taken), self._calls_after(calls, edge)

        path = list(prefix)
        stack = [choices(prefix[-1].target, states, self._calls_along(prefix)[-1])]
        seen = {(prefix[-1].target, states)}
        while self._tree.edges[path[-1].target]:
            if (choice := next(stack[-1], None)) is None:
                stack.pop()
                path.pop()
                continue
            edge, next_states, calls = choice
            if (edge.target, next_states) not in seen:
                seen.add((edge.target, next_states))
                path.append(edge)
                stack.append(choices(edge.target, next_states, calls))
        return path
