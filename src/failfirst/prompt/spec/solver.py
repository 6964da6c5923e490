"""Work out for which values of the variables each branch of a decision tree is taken.

- A state gives each variable one value from its domain, a short list that covers every case (see
  `domains`).
- `States` is a set of states, stored as a decision diagram (see `diagrams`).
- An edge is a branch. Its guard is the set of states in which the agent takes it.
- A variable is live at a node if its current value is read there or later.

Any operation on sets raises TooComplex if the budget of steps is used up. Callers add to the budget
with `budget_for_search` and `budget_for_branches`.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from failfirst.prompt.spec.conditions import (
    AllOf,
    Condition,
    Not,
    ValueComparison,
    VariableRef,
    compare,
    is_number,
    values_equal,
)
from failfirst.prompt.spec.diagrams import ALL, NONE, States, StateSets, TooComplex
from failfirst.prompt.spec.domains import Domain, find_domains
from failfirst.prompt.spec.overlay import Value
from failfirst.prompt.spec.tree import DecisionTree, Edge

Assignment = dict[str, Value]
"""A value for each of some variables, by name."""
Preference = Callable[[Domain], Iterable[Value]]
"""A function that orders a domain's values, the one to choose first."""

# Work is counted and not timed, so that a spec gives the same answer on every machine.
BASE_STEPS = 100_000
STEPS_PER_BRANCH = 300
"""Granted as a search gets to each branch, so a big tree does not prolong a hopeless search."""


def typical_first(domain: Domain) -> Iterable[Value]:
    """Order a domain's values with the most typical first."""
    return domain.values


def boundary_first(domain: Domain) -> Iterable[Value]:
    """Order a domain's values by their distance from a number that they are compared with."""

    def distance(value: Any) -> float:
        gaps = (abs(value - threshold) for threshold in domain.thresholds)
        return min(gaps, default=0) if is_number(value) else math.inf

    return sorted(domain.values, key=distance)


class Solver:
    """Turns the conditions of one tree into sets of states, and follows those along edges."""

    def __init__(self, tree: DecisionTree) -> None:
        self.tree = tree
        self.domains = find_domains(tree)
        self.sets = StateSets([len(domain.values) for domain in self.domains.values()])
        self._names = list(self.domains)
        self._index_of = {name: index for index, name in enumerate(self.domains)}
        """Each variable's number in `self.sets`."""
        self._guards: dict[str, list[States]] = {}
        self._conditions: dict[Edge, States] = {}
        self._counters: dict[str, list[str]] = defaultdict(list)
        """For each node, the variables that count visits to it."""
        for name, domain in self.domains.items():
            if domain.counts:
                self._counters[domain.counts].append(name)
        # For each node, the variables that it is the first to read. Before that node they can have
        # any value, so `states_before` drops them, which keeps the sets small.
        self._first_read: dict[str, list[str]] = defaultdict(list)
        for name, readers in tree.readers.items():
            if not self.domains[name].counts and tree.loop_of.keys().isdisjoint(readers):
                first = min(readers, key=lambda node: tree.rank.get(node, math.inf))
                self._first_read[first].append(name)

    def budget_for_search(self) -> None:
        """Add to the budget the steps that one search of the tree starts with."""
        self.sets.add_budget(BASE_STEPS)

    def budget_for_branches(self, count: int = 1) -> None:
        """Add to the budget the steps for handling `count` branches."""
        self.sets.add_budget(STEPS_PER_BRANCH * count)

    def where(self, variable: str, holds: Callable[[Value], bool]) -> States:
        """Return the states in which `holds` is true of the variable's value."""
        values = self.domains[variable].values
        return self.sets.where(self._index_of[variable], lambda index: holds(values[index]))

    def equal(self, variable: str, value: Value) -> States:
        """Return the states in which the variable has this value."""
        return self.where(variable, lambda other: compare(other, "==", value))

    def values(self, variable: str, states: States) -> tuple[Value, ...]:
        """Return the values that the variable has in at least one of the states."""
        indexes = sorted(self.sets.values(states, self._index_of[variable]))
        return tuple(self.domains[variable].values[index] for index in indexes)

    def condition_states(self, edge: Edge) -> States:
        """Return the states in which the edge's condition is true, even if another edge wins."""
        if edge not in self._conditions:
            is_true = self.states(edge.condition, edge.source) if edge.condition else ALL
            consistent = self.consistent_states(edge.source)
            self._conditions[edge] = self.sets.intersect(is_true, consistent)
        return self._conditions[edge]

    def guard(self, edge: Edge) -> States:
        """Return the states in which the edge is taken.

        The agent takes the first edge whose condition is true. `otherwise` counts as the last,
        wherever it is written.
        """
        if edge.source not in self._guards:
            edges, remaining = self.tree.edges[edge.source], ALL
            guards = [NONE] * len(edges)
            for each in self.tree.edges_by_priority(edge.source):
                guards[each.index] = self.sets.intersect(remaining, self.condition_states(each))
                remaining = self.sets.subtract(remaining, self.condition_states(each))
            self._guards[edge.source] = guards
        return self._guards[edge.source][edge.index]

    def includes(self, states: States, values: Mapping[str, Value]) -> bool:
        """Return True if these values are in the set, whatever the other variables' values are."""

        def value_index(variable_index: int) -> int | None:
            """Return the position of the variable's given value in its domain, if it has one."""
            name = self._names[variable_index]
            if name in values:
                for index, value in enumerate(self.domains[name].values):
                    if values_equal(value, values[name]):
                        return index
            return None

        return self.sets.includes(states, value_index)

    def restrict_to_live(self, node: str, states: States) -> States:
        """Widen the states so that they restrict only the variables that are live at the node."""
        indexes = self.sets.variables(states)
        later = {index for index in indexes if self._names[index] not in self.tree.live[node]}
        return self.sets.forget(states, later)

    def unhandled_states(self, node: str) -> States:
        """Return the states in which none of the node's edges can be taken."""
        handled = self.sets.unite_all(map(self.condition_states, self.tree.edges[node]))
        return self.sets.subtract(self.consistent_states(node), handled)

    def initial_states(self) -> States:
        """Return the states at the first node. A counter of that node is 1, and any other is 0."""
        states = self.consistent_states(self.tree.start)
        for node, counters in self._counters.items():
            for counter in self.tree.live[self.tree.start].intersection(counters):
                count = self.equal(counter, int(node == self.tree.start))
                states = self.sets.intersect(states, count)
        return states

    def states_after(self, edge: Edge, states: States) -> States:
        """Return the states at the edge's target, given those in which the edge was taken.

        A variable that gets a new value there, or is never read again, may then have any value.
        """
        live = self.tree.live
        self.sets.spend(1 + len(live[edge.source]) // 50)
        lost = live[edge.source] - (live[edge.target] - self.tree.reassigned[edge])
        counted = self._count_visit(edge.target, self._forget(states, lost), forward=True)
        return self.sets.intersect(counted, self.consistent_states(edge.target))

    def states_before(self, edge: Edge, states: States) -> States:
        """Return the states from which taking the edge can lead to one of `states`."""
        self.sets.spend(1)
        states = self.sets.intersect(states, self.consistent_states(edge.target))
        counted = self._count_visit(edge.target, states, forward=False)
        reassigned = self.tree.reassigned[edge] & self.tree.live[edge.target]
        return self._forget(counted, [*reassigned, *self._first_read[edge.target]])

    def pick_values(
        self, node: str, states: States, prefer: Preference = boundary_first
    ) -> tuple[Assignment, States]:
        """Choose a value for each variable that the node reads, from within `states`.

        Returns the values, and those of the states that have them. A result field of a call that
        was chosen to fail is left out of the values.
        """
        assignment = {}

        def choosing_order(variable: str) -> tuple[bool, bool]:
            """Sort failures first, then other tool results, then the rest.

            An earlier variable is more likely to get its preferred value. So a call fails only
            if it has to, and a user's value is made unusual before a tool's result is.
            """
            declared = self.tree.declaration(variable)
            return not declared.fails, not declared.tool

        for variable in sorted(self.tree.reads[node], key=choosing_order):
            if values := self.values(variable, states):
                value = next(iter(prefer(replace(self.domains[variable], values=values))))
                assignment[variable] = value
                states = self.sets.intersect(states, self.equal(variable, value))
        result = {}
        for variable in self.tree.reads[node]:
            call_failed = any(assignment.get(name) for name in self.failures_of(variable, node))
            if not call_failed:
                result[variable] = assignment[variable]
        return result, states

    def values_along(
        self,
        path: Sequence[Edge],
        guard: Callable[[Edge], States],
        prefer: Preference,
        within: Mapping[int, States] | None = None,
    ) -> list[Assignment]:
        """Choose values that send an agent along a path. The path must be one that can be taken.

        Returns, for each edge, the values that its source node reads. `within` maps an index in the
        path to the states in which that edge must be taken.
        """
        return [assignment for assignment, _ in self.walk(path, guard, prefer, within or {})]

    def walk(
        self,
        path: Sequence[Edge],
        guard: Callable[[Edge], States],
        prefer: Preference,
        within: Mapping[int, States],
    ) -> Iterator[tuple[Assignment, States]]:
        """Yield what `values_along` returns, each item with the states left after that choice."""
        # First go backwards, to find the states at each edge from which the rest can be taken.
        needs = [ALL]
        for index, edge in reversed(list(enumerate(path))):
            ahead = self.states_before(edge, needs[-1])
            needs.append(self.sets.intersect_all([guard(edge), ahead, within.get(index, ALL)]))
        states = self.initial_states()
        for edge, need in zip(path, reversed(needs), strict=False):
            usable = self.sets.intersect(states, need)
            assignment, states = self.pick_values(edge.source, usable, prefer)
            yield assignment, states
            states = self.states_after(edge, states)

    def _forget(self, states: States, variables: Iterable[str]) -> States:
        """Widen the states so that the named variables may have any values."""
        return self.sets.forget(states, {self._index_of[variable] for variable in variables})

    def _count_visit(self, node: str, states: States, *, forward: bool) -> States:
        """Add one visit to the node's counters or, if not `forward`, undo one."""
        for counter in self.tree.live[node].intersection(self._counters.get(node, ())):
            highest = len(self.domains[counter].values) - 1
            updated = NONE
            for count in range(highest + 1):
                next_count = min(count + 1, highest)  # the highest value means "or more"
                old, new = (count, next_count) if forward else (next_count, count)
                with_old = self.sets.intersect(states, self.equal(counter, old))
                with_any = self._forget(with_old, [counter])
                with_new = self.sets.intersect(with_any, self.equal(counter, new))
                updated = self.sets.unite(updated, with_new)
            states = updated
        return states

    def failures_of(self, variable: str, node: str) -> list[str]:
        """Return the variables read at the node that mean that this variable's tool failed.

        If one of them is true, the call gave no result, so this variable has no value.
        """
        declared = self.tree.declaration(variable)
        if not declared.tool or declared.fails:
            return []
        return self._failure_variables(node).get(declared.tool, [])

    def _failure_variables(self, node: str) -> dict[str, list[str]]:
        """Return, for each tool, the variables read at the node that mean that it failed."""
        by_tool = defaultdict(list)
        for name in self.tree.reads[node]:
            if (declared := self.tree.declaration(name)).tool and declared.fails:
                by_tool[declared.tool].append(name)
        return by_tool

    def consistent_states(self, node: str) -> States:
        """Return the states in which the node's failure variables agree with one another.

        A call succeeds or fails in one way, so `timed_out` and `not_found` cannot both be true of
        it.
        """
        possible = ALL
        for names in self._failure_variables(node).values():
            modes = {name: self.tree.declaration(name).fails or [] for name in names}
            outcomes = [
                self.sets.intersect_all(self.equal(name, outcome in modes[name]) for name in names)
                for outcome in (None, *(mode for each in modes.values() for mode in each))
            ]
            possible = self.sets.intersect(possible, self.sets.unite_all(outcomes))
        return possible

    def states(self, condition: Condition, node: str) -> States:
        """Return the states in which a condition holds, if it is read at this node."""
        if isinstance(condition, ValueComparison):
            failures = (f for name in condition.variables for f in self.failures_of(name, node))
            failed = self.sets.unite_all(self.equal(failure, True) for failure in failures)
            return self.sets.subtract(self.comparison(condition), failed)
        if isinstance(condition, Not):
            return self.sets.subtract(ALL, self.states(condition.part, node))
        parts = [self.states(part, node) for part in condition.parts][::-1]
        if isinstance(condition, AllOf):
            return self.sets.intersect_all(parts)
        return self.sets.unite_all(parts)

    def comparison(self, part: ValueComparison) -> States:
        """Return the states in which one comparison is true."""
        name, sign, other = part.variable, part.operator, part.other
        if not self.domains[name].is_complete:
            raise TooComplex
        if not isinstance(other, VariableRef):
            return self.where(name, lambda value: compare(value, sign, other))
        if other.name == name:
            return self.where(name, lambda value: compare(value, sign, value))
        first, second = sorted(part.variables, key=self._index_of.__getitem__)

        def given(known: Value) -> States:
            """Return the states in which it is true, if the first variable has this value."""
            if first == name:
                return self.where(second, lambda value: compare(known, sign, value))
            return self.where(second, lambda value: compare(value, sign, known))

        return self.sets.split(self._index_of[first], map(given, self.domains[first].values))
