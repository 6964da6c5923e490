"""What a tree's branches mean, as sets of states. A state gives each live variable a value."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from failfirst.prompt.spec.conditions import (
    AllOf,
    Comparison,
    Condition,
    Not,
    Reference,
    compare,
    is_number,
    same,
)
from failfirst.prompt.spec.diagrams import ALL, NONE, Diagrams, States, TooTangled
from failfirst.prompt.spec.domains import Domain, find_domains
from failfirst.prompt.spec.overlay import Value
from failfirst.prompt.spec.tree import Edge, Tree

Assignment = dict[str, Value]
Preference = Callable[[Domain], Iterable[Value]]

# Work is counted and not timed, so that a spec gives the same answer on every machine.
BASE_STEPS = 100_000
STEPS_PER_BRANCH = 300
"""Granted as a search gets to each branch, so a big tree does not prolong a hopeless search."""


def ordinary(domain: Domain) -> Iterable[Value]:
    return domain.values


def borderline(domain: Domain) -> Iterable[Value]:
    """Numbers at a threshold first, then those nearest to one."""

    def distance(value: Any) -> float:
        gaps = (abs(value - threshold) for threshold in domain.thresholds)
        return min(gaps, default=0) if is_number(value) else math.inf

    return sorted(domain.values, key=distance)


class Solver:
    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.domains = find_domains(tree)
        self.sets = Diagrams([len(domain.values) for domain in self.domains.values()])
        self._names = list(self.domains)
        self._levels = {name: level for level, name in enumerate(self.domains)}
        self._guards: dict[str, list[States]] = {}
        self._conditions: dict[Edge, States] = {}
        self._counters: dict[str, list[str]] = defaultdict(list)
        for name, domain in self.domains.items():
            if domain.counts:
                self._counters[domain.counts].append(name)
        # Until it is first read, a variable may still be anything. Dropping it keeps sets small.
        self._first_read: dict[str, list[str]] = defaultdict(list)
        for name, readers in tree.readers.items():
            if not self.domains[name].counts and tree.loop_of.keys().isdisjoint(readers):
                first = min(readers, key=lambda node: tree.rank.get(node, math.inf))
                self._first_read[first].append(name)

    def allow_search(self) -> None:
        self.sets.allow(BASE_STEPS)

    def allow_branches(self, count: int = 1) -> None:
        self.sets.allow(STEPS_PER_BRANCH * count)

    def where(self, variable: str, holds: Callable[[Value], bool]) -> States:
        values = self.domains[variable].values
        return self.sets.where(self._levels[variable], lambda index: holds(values[index]))

    def equal(self, variable: str, value: Value) -> States:
        return self.where(variable, lambda other: compare(other, "==", value))

    def values(self, variable: str, states: States) -> tuple[Value, ...]:
        indexes = sorted(self.sets.values(states, self._levels[variable]))
        return tuple(self.domains[variable].values[index] for index in indexes)

    def holds(self, edge: Edge) -> States:
        """Where the branch's own condition is true."""
        if edge not in self._conditions:
            states = self.states(edge.condition, edge.source) if edge.condition else ALL
            self._conditions[edge] = self.sets.both(states, self.possible(edge.source))
        return self._conditions[edge]

    def guard(self, edge: Edge) -> States:
        """Where the branch is taken: it is the first that holds, and `otherwise` comes last."""
        if edge.source not in self._guards:
            edges, left = self.tree.edges[edge.source], ALL
            guards = [NONE] * len(edges)
            for each in sorted(edges, key=lambda each: each.condition is None):
                guards[each.index] = self.sets.both(left, self.holds(each))
                left = self.sets.without(left, self.holds(each))
            self._guards[edge.source] = guards
        return self._guards[edge.source][edge.index]

    def includes(self, states: States, values: Mapping[str, Value]) -> bool:
        """Return True if these values are in the set, whatever the other variables' values are."""

        def index_of(level: int) -> int | None:
            name = self._names[level]
            options = enumerate(self.domains[name].values if name in values else ())
            return next((index for index, each in options if same(each, values[name])), None)

        return self.sets.includes(states, index_of)

    def known_at(self, node: str, states: States) -> States:
        """Drop what the states say about variables that get their values only after the node."""
        levels = self.sets.variables(states)
        later = {level for level in levels if self._names[level] not in self.tree.live[node]}
        return self.sets.forget(states, later)

    def gap(self, node: str) -> States:
        handled = self.sets.union(map(self.holds, self.tree.edges[node]))
        return self.sets.without(self.possible(node), handled)

    def initial(self) -> States:
        """The states at the first node."""
        states = self.possible(self.tree.start)
        for node, counters in self._counters.items():
            for counter in self.tree.live[self.tree.start].intersection(counters):
                count = self.equal(counter, int(node == self.tree.start))
                states = self.sets.both(states, count)
        return states

    def after(self, edge: Edge, states: States) -> States:
        """The states at the edge's target, given those in which the edge was taken."""
        live = self.tree.live
        self.sets.spend(1 + len(live[edge.source]) // 50)
        lost = live[edge.source] - (live[edge.target] - self.tree.renewed[edge])
        counted = self._count(edge.target, self._forget(states, lost), forward=True)
        return self.sets.both(counted, self.possible(edge.target))

    def before(self, edge: Edge, states: States) -> States:
        """The states from which the edge, if it is taken, can lead to one of these."""
        self.sets.spend(1)
        states = self.sets.both(states, self.possible(edge.target))
        counted = self._count(edge.target, states, forward=False)
        renewed = self.tree.renewed[edge] & self.tree.live[edge.target]
        return self._forget(counted, [*renewed, *self._first_read[edge.target]])

    def pick(
        self, node: str, states: States, prefer: Preference = borderline
    ) -> tuple[Assignment, States]:
        """What the node reads in one of the states, and all the states in which it reads that."""
        assignment = {}

        def turn(variable: str) -> tuple[bool, bool]:
            """A call fails only if it must, and the user's values bend before a tool's."""
            known = self.tree.declared(variable)
            return not known.fails, not known.tool

        for variable in sorted(self.tree.reads[node], key=turn):
            if values := self.values(variable, states):
                value = next(iter(prefer(replace(self.domains[variable], values=values))))
                assignment[variable] = value
                states = self.sets.both(states, self.equal(variable, value))
        absent = {v for v in assignment if any(map(assignment.get, self.failures_of(v, node)))}
        return {v: assignment[v] for v in self.tree.reads[node] if v not in absent}, states

    def assign(
        self,
        path: Sequence[Edge],
        guard: Callable[[Edge], States],
        prefer: Preference,
        within: Mapping[int, States] | None = None,
    ) -> list[Assignment]:
        """For each edge of a path that can be taken, choose the values that its node reads.

        `within` limits the states in which some of the edges are taken, by their index in the path.
        """
        return [assignment for assignment, _ in self.walk(path, guard, prefer, within or {})]

    def walk(
        self,
        path: Sequence[Edge],
        guard: Callable[[Edge], States],
        prefer: Preference,
        within: Mapping[int, States],
    ) -> Iterator[tuple[Assignment, States]]:
        """Do as `assign` does, and with each edge's values yield the states that then remain."""
        needs = [ALL]
        for index, edge in reversed(list(enumerate(path))):
            ahead = self.before(edge, needs[-1])
            needs.append(self.sets.common([guard(edge), ahead, within.get(index, ALL)]))
        states = self.initial()
        for edge, need in zip(path, reversed(needs), strict=False):
            assignment, states = self.pick(edge.source, self.sets.both(states, need), prefer)
            yield assignment, states
            states = self.after(edge, states)

    def _forget(self, states: States, variables: Iterable[str]) -> States:
        return self.sets.forget(states, {self._levels[variable] for variable in variables})

    def _count(self, node: str, states: States, *, forward: bool) -> States:
        for counter in self.tree.live[node].intersection(self._counters.get(node, ())):
            top, moved = len(self.domains[counter].values) - 1, NONE
            for count in range(top + 1):
                old, new = (count, min(count + 1, top))[:: 1 if forward else -1]
                rest = self._forget(self.sets.both(states, self.equal(counter, old)), [counter])
                moved = self.sets.either(moved, self.sets.both(rest, self.equal(counter, new)))
            states = moved
        return states

    def failures_of(self, variable: str, node: str) -> list[str]:
        """The variables read at the node that, if true, mean that this field has no value."""
        known = self.tree.declared(variable)
        return self._failures(node).get(known.tool, []) if known.tool and not known.fails else []

    def _failures(self, node: str) -> dict[str, list[str]]:
        by_tool = defaultdict(list)
        for name in self.tree.reads[node]:
            if (known := self.tree.declared(name)).tool and known.fails:
                by_tool[known.tool].append(name)
        return by_tool

    def possible(self, node: str) -> States:
        """A call succeeds, or fails in just one way."""
        possible = ALL
        for names in self._failures(node).values():
            modes = {name: self.tree.declared(name).fails or [] for name in names}
            outcomes = [
                self.sets.common(self.equal(name, outcome in modes[name]) for name in names)
                for outcome in (None, *(mode for each in modes.values() for mode in each))
            ]
            possible = self.sets.both(possible, self.sets.union(outcomes))
        return possible

    def states(self, condition: Condition, node: str) -> States:
        """Return the states in which a condition holds, if it is read at this node."""
        if isinstance(condition, Comparison):
            failures = (f for name in condition.variables for f in self.failures_of(name, node))
            failed = self.sets.union(self.equal(failure, True) for failure in failures)
            return self.sets.without(self.comparison(condition), failed)
        if isinstance(condition, Not):
            return self.sets.without(ALL, self.states(condition.part, node))
        parts = [self.states(part, node) for part in condition.parts][::-1]
        return self.sets.common(parts) if isinstance(condition, AllOf) else self.sets.union(parts)

    def comparison(self, part: Comparison) -> States:
        name, sign, other = part.variable, part.operator, part.other
        if not self.domains[name].is_complete:
            raise TooTangled
        if not isinstance(other, Reference):
            return self.where(name, lambda value: compare(value, sign, other))
        if other.name == name:
            return self.where(name, lambda value: compare(value, sign, value))
        first, second = sorted(part.variables, key=self._levels.__getitem__)

        def given(known: Value) -> States:
            if first == name:
                return self.where(second, lambda value: compare(known, sign, value))
            return self.where(second, lambda value: compare(value, sign, known))

        return self.sets.split(self._levels[first], map(given, self.domains[first].values))
