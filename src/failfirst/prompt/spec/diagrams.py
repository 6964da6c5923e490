"""Sets of assignments, as reduced decision diagrams over variables with a few values each.

Equal sets are the same number. Branches that rejoin give back the set from before they parted, so
the work follows the size of a tree and not its number of paths.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import reduce

States = int
NONE: States = 0
ALL: States = 1

_MOST_SAVED = 200_000
"""Steps that easy work may leave over for a hard search."""
_MAX_DEPTH = 250
"""Each level is two of Python's frames."""


class TooTangled(Exception):
    """The work that was allowed is spent."""


class Diagrams:
    """Variables are numbered from 0, and so are the values of each."""

    def __init__(self, sizes: Sequence[int]) -> None:
        self._sizes = sizes
        self._nodes: list[tuple[int, tuple[States, ...]]] = [(len(sizes), ()), (len(sizes), ())]
        self._depths = [0, 0]
        self._numbers: dict[tuple[int, tuple[States, ...]], States] = {}
        self._results: dict[tuple[States, States, States], States] = {}
        self._allowed = 0
        self.spent = 0

    def allow(self, steps: int) -> None:
        """Adds to the work that may be done before TooTangled is raised."""
        self._allowed = min(max(self._allowed, self.spent) + steps, self.spent + _MOST_SAVED)

    def spend(self, steps: int) -> None:
        self.spent += steps
        if self.spent > self._allowed:
            raise TooTangled

    def split(self, variable: int, children: Iterable[States]) -> States:
        """The set that is `children[value]` for each value. They use only later variables."""
        node = (variable, tuple(children))
        self.spend(1 + len(node[1]) // 4)
        if len(set(node[1])) == 1:
            return node[1][0]
        if node not in self._numbers:
            if (depth := 1 + max(map(self._depths.__getitem__, node[1]))) > _MAX_DEPTH:
                raise TooTangled
            self._numbers[node] = len(self._nodes)
            self._nodes.append(node)
            self._depths.append(depth)
        return self._numbers[node]

    def where(self, variable: int, holds: Callable[[int], bool]) -> States:
        return self.split(variable, [int(holds(value)) for value in range(self._sizes[variable])])

    def both(self, left: States, right: States) -> States:
        return self._choose(min(left, right), max(left, right), NONE)

    def either(self, left: States, right: States) -> States:
        return self._choose(min(left, right), ALL, max(left, right))

    def without(self, left: States, right: States) -> States:
        return left and self._choose(right, NONE, left)

    def union(self, sets: Iterable[States]) -> States:
        return reduce(self.either, sets, NONE)

    def common(self, sets: Iterable[States]) -> States:
        return reduce(self.both, sets, ALL)

    def values(self, states: States, variable: int) -> Collection[int]:
        """Those that the variable has in some of the states."""
        found, pending, seen = set[int](), [states], {NONE}
        for each in (each for each in pending if each not in seen):
            seen.add(each)
            first, children = self._nodes[each]
            self.spend(1 + len(children) // 4)
            if first > variable:
                return range(self._sizes[variable])
            if first == variable:
                found.update(value for value, child in enumerate(children) if child)
            else:
                pending.extend(children)
        return found

    def includes(self, states: States, value_of: Callable[[int], int | None]) -> bool:
        """Return True if the set has every assignment with the given values. None means any."""
        pending, seen = [states], {ALL}
        for each in (each for each in pending if each not in seen):
            if each == NONE:
                return False
            seen.add(each)
            variable, children = self._nodes[each]
            value = value_of(variable)
            pending.extend(children if value is None else [children[value]])
        return True

    def variables(self, states: States) -> set[int]:
        """Return the variables that the set depends on."""
        pending, seen = [states], {NONE, ALL}
        for each in (each for each in pending if each not in seen):
            seen.add(each)
            pending.extend(self._nodes[each][1])
        return {self._nodes[each][0] for each in seen - {NONE, ALL}}

    def forget(self, states: States, variables: Collection[int]) -> States:
        """The states that differ from one of these only in `variables`."""
        last, done = max(variables, default=-1), dict[States, States]()

        def visit(states: States) -> States:
            variable, children = self._nodes[states]
            if variable <= last and states not in done:
                self.spend(1 + len(children) // 4)
                parts = list(map(visit, children))
                is_forgotten = variable in variables
                done[states] = self.union(parts) if is_forgotten else self.split(variable, parts)
            return done.get(states, states)

        return visit(states)

    def _choose(self, test: States, then: States, otherwise: States, depth: int = 0) -> States:
        if test == ALL or then == otherwise:
            return then
        if test == NONE:
            return otherwise
        if (then, otherwise) == (ALL, NONE):
            return test
        if depth > _MAX_DEPTH:
            raise TooTangled
        key = (test, then, otherwise)
        if key not in self._results:
            nodes = [self._nodes[states] for states in key]
            first = min(nodes[0][0], nodes[1][0], nodes[2][0])
            columns = [
                children if variable == first else (states,) * self._sizes[first]
                for states, (variable, children) in zip(key, nodes, strict=True)
            ]
            rows = zip(*columns, strict=True)
            children = [self._choose(a, b, c, depth + 1) for a, b, c in rows]
            self._results[key] = self.split(first, children)
        return self._results[key]
