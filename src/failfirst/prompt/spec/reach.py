"""Work out with which values each node of a decision tree can be reached, and by which path.

A state is one value for each variable, and `States` is a set of them; see `solver`. The search
starts at the first node, and passes sets of states along the edges (branches) until no node gets
any new ones.

A spec (the YAML file that says what an LLM agent must do) may have a decision tree: nodes at which
the agent calls tools, joined by branches with conditions such as `days_late > 14`. Lint uses this
search to find branches that are never taken, and `paths` to plan tests.
"""

import heapq
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from failfirst.prompt.spec.diagrams import ALL, NONE, States
from failfirst.prompt.spec.solver import Assignment, Solver
from failfirst.prompt.spec.tree import Edge

PathCounts = tuple[int, ...]
"""Numbers that a search keeps along a path, such as the tool calls so far. Often empty."""


class SearchPosition(NamedTuple):
    """A node, with the counts on arriving there. Paths with different counts are kept apart."""

    node: str
    counts: PathCounts = ()


Guard = Callable[[Edge], States]
"""A function that gives the states in which an edge is taken."""
Advance = Callable[[PathCounts, Edge], PathCounts | None]
"""A function that gives the counts after an edge, or None if the search must not take it."""


@dataclass(frozen=True)
class _Arrival:
    """One way in which the search got to a position. It is kept so that paths can be rebuilt."""

    states: States
    """The states after taking the edge."""
    edge: Edge | None
    """None for the start of the tree."""
    source: SearchPosition
    departed: States
    """The states at `source` in which the edge was taken."""


class Reachability:
    """The result of searching a whole tree from its start.

    The constructor runs the search, and raises TooComplex if the solver's budget runs out.
    """

    def __init__(
        self,
        solver: Solver,
        guard: Guard | None = None,
        counts: PathCounts = (),
        advance: Advance = lambda counts, edge: counts,
    ) -> None:
        """`guard` defaults to the solver's. `advance` updates `counts` along each edge."""
        self.solver = solver
        self.guard = guard or solver.guard
        self.positions: dict[SearchPosition, States] = {}
        """Each position that can be reached, with the states in which it can."""
        self.taken: set[Edge] = set()
        """The edges that some path takes."""
        self._arrivals: dict[SearchPosition, list[_Arrival]] = defaultdict(list)
        self._pending: dict[SearchPosition, States] = {}
        """The states that have arrived at a position, and have not been passed on yet."""
        self._queue: list[tuple[int, SearchPosition]] = []
        self._search(SearchPosition(solver.tree.start, counts), advance)

    def _search(self, start: SearchPosition, advance: Advance) -> None:
        """Pass states along the edges until no position gets new ones."""
        solver = self.solver
        visited: set[str] = set()
        self._arrive(start, _Arrival(solver.initial_states(), None, start, NONE))
        while self._queue:
            _, position = heapq.heappop(self._queue)
            states = self._pending.pop(position)
            edges = solver.tree.edges[position.node]
            if position.node not in visited:
                visited.add(position.node)
                solver.budget_for_branches(len(edges))
            for edge in edges:
                departed = solver.sets.intersect(states, self.guard(edge))
                if departed and (counts := advance(position.counts, edge)) is not None:
                    self.taken.add(edge)
                    arrival = _Arrival(
                        solver.states_after(edge, departed), edge, position, departed
                    )
                    self._arrive(SearchPosition(edge.target, counts), arrival)

    def _arrive(self, position: SearchPosition, arrival: _Arrival) -> None:
        """Record an arrival and queue its position, unless all its states were known there."""
        sets, known = self.solver.sets, self.positions.get(position, NONE)
        if added := sets.subtract(arrival.states, known):
            self.positions[position] = sets.unite(known, added)
            self._arrivals[position].append(arrival)
            if position not in self._pending:
                # Earlier nodes go first, so a node where branches rejoin is handled only once.
                heapq.heappush(self._queue, (self.solver.tree.rank[position.node], position))
            self._pending[position] = sets.unite(self._pending.get(position, NONE), added)

    def at(self, node: str) -> States:
        """Return the states in which the node can be reached. Only for a search with no counts."""
        return self.positions.get(SearchPosition(node), NONE)

    def path_to(self, position: SearchPosition, needed: States = ALL) -> list[Edge]:
        """Return a path from the start that gets to the position in one of the `needed` states.

        The caller must know that there is one.
        """
        sets = self.solver.sets
        path: list[Edge] = []  # built backwards, from the position to the start
        while True:
            arrival = next(
                each for each in self._arrivals[position] if sets.intersect(each.states, needed)
            )
            if arrival.edge is None:
                return path[::-1]
            path.append(arrival.edge)
            needed = sets.intersect(
                arrival.departed, self.solver.states_before(arrival.edge, needed)
            )
            position = arrival.source

    def leading_to(self, goals: dict[str, States], edges: Collection[Edge]) -> dict[str, States]:
        """Search backwards: return, for each node, the states from which a goal can be reached.

        `goals` maps a node to the states that count as a goal there. Only `edges` may be taken.
        Only for a search with no counts.
        """
        sets, tree = self.solver.sets, self.solver.tree
        found = defaultdict(lambda: NONE, goals)
        # Ranks are negated so that the heap gives the latest node first.
        queue = sorted((-tree.rank[node], node) for node in goals)
        queued = set(goals)
        visited: set[str] = set()
        while queue:
            _, node = heapq.heappop(queue)
            queued.remove(node)
            if node not in visited:
                visited.add(node)
                self.solver.budget_for_branches(len(tree.incoming[node]))
            for edge in (edge for edge in tree.incoming[node] if edge in edges):
                taken = sets.intersect(self.at(edge.source), self.guard(edge))
                useful = sets.intersect(taken, self.solver.states_before(edge, found[node]))
                if sets.subtract(useful, found[edge.source]):
                    found[edge.source] = sets.unite(found[edge.source], useful)
                    if edge.source not in queued:
                        queued.add(edge.source)
                        heapq.heappush(queue, (-tree.rank[edge.source], edge.source))
        return found


def merge_assignments(assignments: Iterable[Assignment]) -> dict[str, object]:
    """Merge the values that a path's nodes read into one mapping, to show to the user.

    A variable whose value changes along the path gets the list of its values.
    """
    seen: dict[str, list[object]] = defaultdict(list)
    for assignment in assignments:
        for name, value in assignment.items():
            if seen[name][-1:] != [value]:
                seen[name].append(value)
    return {name: values if len(values) > 1 else values[0] for name, values in seen.items()}
