"""A few paths from the start to a leaf that between them take every branch."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from itertools import accumulate

from failfirst.prompt.spec.diagrams import ALL, NONE, States
from failfirst.prompt.spec.reach import Guard, Place, Reach, Tally
from failfirst.prompt.spec.solver import Solver
from failfirst.prompt.spec.tree import Edge

_Score = tuple[bool, int, int]
"""Whether a leaf lies ahead with no loop, the wanted branches on the way, and minus the calls."""


class Paths:
    """Raises TooTangled, here or in a method, if the solver's allowance runs out."""

    def __init__(self, solver: Solver, guard: Guard | None = None) -> None:
        self._solver, self._tree = solver, solver.tree
        tree = solver.tree
        self._reach = self._counted = Reach(solver, guard)
        self.guard = self._reach.guard
        leaves = {name: ALL for name in tree.order if not tree.edges[name]}
        finishing = self._reach.leading_to(leaves, self._reach.taken)
        self._useful: dict[Edge, States] = {}
        for edge in (edge for name in tree.order for edge in tree.edges[name]):
            if edge in self._reach.taken:
                solver.allow_branches()
                parts = (self._reach.at(edge.source), self._reach.guard(edge))
                ahead = solver.before(edge, finishing[edge.target])
                if states := solver.sets.common([*parts, ahead]):
                    self._useful[edge] = states

        self._limit = math.inf if tree.binding_limit is None else tree.binding_limit
        self._first_calls = tree.call_counts[tree.start]
        if tree.binding_limit is not None:
            self._counted = self._search_within_limit(None)
        self._places: dict[str, list[Place]] = defaultdict(list)
        for place in sorted(self._counted.places):
            self._places[place[0]].append(place)
        self._fewest_ahead = self._count_ahead()

    @property
    def branches(self) -> list[Edge]:
        """Those that some whole path takes, from the start down. It may be over the call limit."""
        return list(self._useful)

    def candidates(self, edge: Edge, wanted: Collection[Edge]) -> Iterator[list[Edge]]:
        """Whole paths through the edge, within the call limit. The first takes wanted edges too."""
        if (lead := self.lead_through(edge)) is None:
            return
        arrival = self._states_after(lead, {})
        paths = [self._finished(lead, arrival, wanted)]
        yield from filter(self._is_within_limit, paths)
        plain = self._finished(lead, arrival, ())
        if plain not in paths and self._is_within_limit(plain):
            yield plain
        if not self._is_within_limit(plain):  # conditions ruled out the cheap ways, so search all
            reach = self._search_within_limit(edge)
            ends = [p for p in reach.places if p[1][1] and not self._tree.edges[p[0]]]
            yield from map(reach.path_to, ends[:1])

    def useful(self, edge: Edge) -> States:
        """Return the states in which the edge is taken on the way from the start to a leaf."""
        return self._useful.get(edge, NONE)

    def finish(self, lead: list[Edge], within: Mapping[int, States]) -> list[Edge] | None:
        """Extend a path to a leaf. Returns None if it cannot be done within the call limit.

        `within` limits the states in which some of the edges are taken, by their index in the path.
        """
        if arrival := self._states_after(lead, within):
            path = self._finished(lead, arrival, ())
            return path if self._is_within_limit(path) else None
        return None

    def lead_through(self, edge: Edge, states: States = ALL) -> list[Edge] | None:
        """Find a path with the fewest calls that ends by taking the edge in one of the states."""
        need = self._solver.sets.both(self.useful(edge), states)
        for place in self._places[edge.source] if need else ():
            calls = self._calls_after(sum(place[1]), edge) + self._fewest_ahead[edge.target]
            is_useful = self._solver.sets.both(self._counted.places[place], need)
            if is_useful and calls <= self._limit:
                return [*self._counted.path_to(place, need), edge]
        return None

    def _states_after(self, lead: list[Edge], within: Mapping[int, States]) -> States:
        solver, states = self._solver, self._solver.initial()
        for index, edge in enumerate(lead):
            taken = solver.sets.common([states, self.useful(edge), within.get(index, ALL)])
            states = solver.after(edge, taken)
        return states

    def _calls_after(self, calls: int, edge: Edge) -> int:
        return (0 if self._tree.waits(edge.source) else calls) + self._tree.call_counts[edge.target]

    def _calls_along(self, path: list[Edge]) -> list[int]:
        return list(accumulate(path, self._calls_after, initial=self._first_calls))

    def _is_within_limit(self, path: list[Edge]) -> bool:
        return max(self._calls_along(path)) <= self._limit

    def _search_within_limit(self, goal: Edge | None) -> Reach:
        """Tallies the calls in the turn, and whether the goal has been taken."""

        def advance(tally: Tally, edge: Edge) -> Tally | None:
            calls = self._calls_after(tally[0], edge)
            return (calls, tally[1] or edge is goal) if calls <= self._limit else None

        return Reach(self._solver, self._reach.guard, (self._first_calls, 0), advance)

    def _count_ahead(self) -> dict[str, int]:
        """After each node, a lower bound on the calls that are left in its turn."""
        tree, fewest = self._tree, dict[str, int]()
        for name in reversed(tree.order):
            edges = [] if tree.waits(name) else filter(self._useful.get, tree.edges[name])
            counts = (tree.call_counts[e.target] + fewest.get(e.target, 0) for e in edges)
            fewest[name] = min(counts, default=0)
        return fewest

    def _scores(self, wanted: Collection[Edge]) -> dict[Edge, _Score]:
        tree, scores, best = self._tree, dict[Edge, _Score](), dict[str, _Score]()
        for name in reversed(tree.order):
            edges = [edge for edge in tree.edges[name] if edge in self._useful]
            for edge in edges:
                ends, gain, calls = (False, 0, 0) if edge in tree.back_edges else best[edge.target]
                calls -= tree.call_counts[edge.target]
                scores[edge] = (ends, gain + (edge in wanted), calls)
            best[name] = max((scores[e] for e in edges), default=(not tree.edges[name], 0, 0))
        return scores

    def _finished(self, lead: list[Edge], states: States, wanted: Collection[Edge]) -> list[Edge]:
        """Every choice can still reach a leaf, so the search turns back only from a repeat."""
        solver, scores = self._solver, self._scores(wanted)

        def choices(node: str, states: States, calls: int) -> Iterator[tuple[Edge, States, int]]:
            def merit(edge: Edge) -> tuple[bool, _Score]:
                fewest = self._calls_after(calls, edge) + self._fewest_ahead[edge.target]
                return fewest <= self._limit, scores[edge]

            edges = [edge for edge in self._tree.edges[node] if edge in scores]
            for edge in sorted(edges, key=merit, reverse=True):
                if taken := solver.sets.both(states, self._useful[edge]):
                    yield edge, solver.after(edge, taken), self._calls_after(calls, edge)

        path = list(lead)
        stack = [choices(lead[-1].target, states, self._calls_along(lead)[-1])]
        seen = {(lead[-1].target, states)}
        while self._tree.edges[path[-1].target]:
            if (choice := next(stack[-1], None)) is None:
                stack.pop()
                path.pop()
            elif (arrival := (choice[0].target, choice[1])) not in seen:
                seen.add(arrival)
                path.append(choice[0])
                stack.append(choices(*arrival, choice[2]))
        return path
