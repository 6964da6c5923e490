"""Store large sets of states compactly, and take their unions and intersections.

A state gives each variable of a decision tree one value. There are far too many states to list, so
a set of them is stored as a reduced decision diagram: like a binary decision diagram (BDD), but a
variable may have more than two values. Each node of a diagram tests one variable and has a child
for each value.

A set is referred to by the index of its top node. Equal sets always get the same index, and the
empty set is 0, so `if states:` asks whether a set has any member.

Diagrams can grow exponentially. So every operation counts its steps, and raises TooComplex when the
budget given with `add_budget` is used up.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import reduce

States = int
"""A set of states: the index of its top node in a `StateSets`."""
NONE: States = 0
"""The empty set."""
ALL: States = 1
"""The set of every state."""

_MAX_UNSPENT_STEPS = 200_000
"""The most unspent steps that can pile up in the budget."""
_MAX_DEPTH = 250
"""Keeps recursion within Python's limit. Each level of a diagram takes two stack frames."""


class TooComplex(Exception):
    """The analysis used up its budget of steps, so its answer is unknown."""


class StateSets:
    """Holds the nodes of all the diagrams for one decision tree, and operates on them."""

    def __init__(self, sizes: Sequence[int]) -> None:
        """`sizes[v]` is how many values variable v has. Variables and values count from 0."""
        self._sizes = sizes
        # Each node is a variable and its children. The first two stand for NONE and ALL.
        self._nodes: list[tuple[int, tuple[States, ...]]] = [(len(sizes), ()), (len(sizes), ())]
        self._depths = [0, 0]
        self._index_of: dict[tuple[int, tuple[States, ...]], States] = {}
        self._cache: dict[tuple[States, States, States], States] = {}
        self._budget = 0
        self.spent = 0

    def add_budget(self, steps: int) -> None:
        """Add steps to the budget."""
        self._budget = min(max(self._budget, self.spent) + steps, self.spent + _MAX_UNSPENT_STEPS)

    def spend(self, steps: int) -> None:
        """Count steps of work. Raises TooComplex if they exceed the budget."""
        self.spent += steps
        if self.spent > self._budget:
            raise TooComplex

    def split(self, variable: int, children: Iterable[States]) -> States:
        """Return the set that equals `children[value]` for each value of the variable.

        The children may depend only on variables with higher numbers.
        """
        children = tuple(children)
        node = (variable, children)
        self.spend(1 + len(children) // 4)
        if len(set(children)) == 1:  # the variable makes no difference
            return children[0]
        if node not in self._index_of:
            depth = 1 + max(self._depths[child] for child in children)
            if depth > _MAX_DEPTH:
                raise TooComplex
            self._index_of[node] = len(self._nodes)
            self._nodes.append(node)
            self._depths.append(depth)
        return self._index_of[node]

    def where(self, variable: int, holds: Callable[[int], bool]) -> States:
        """Return the states in which `holds` is true of the variable's value."""
        values = range(self._sizes[variable])
        return self.split(variable, [ALL if holds(value) else NONE for value in values])

    def intersect(self, left: States, right: States) -> States:
        """Return the states that are in both sets."""
        return self._if_then_else(min(left, right), max(left, right), NONE)

    def unite(self, left: States, right: States) -> States:
        """Return the states that are in either set."""
        return self._if_then_else(min(left, right), ALL, max(left, right))

    def subtract(self, left: States, right: States) -> States:
        """Return the states that are in `left` and not in `right`."""
        if left == NONE:
            return NONE
        return self._if_then_else(right, NONE, left)

    def unite_all(self, sets: Iterable[States]) -> States:
        """Return the states that are in any of the sets."""
        return reduce(self.unite, sets, NONE)

    def intersect_all(self, sets: Iterable[States]) -> States:
        """Return the states that are in every one of the sets."""
        return reduce(self.intersect, sets, ALL)

    def values(self, states: States, variable: int) -> Collection[int]:
        """Return the values that the variable has in at least one of the states."""
        found: set[int] = set()
        queue = [states]
        seen = {NONE}
        for node in queue:  # the queue grows as it is read
            if node in seen:
                continue
            seen.add(node)
            tested, children = self._nodes[node]
            self.spend(1 + len(children) // 4)
            if tested > variable:  # this path skips the variable, so any value will do
                return range(self._sizes[variable])
            if tested == variable:
                found.update(value for value, child in enumerate(children) if child != NONE)
            else:
                queue.extend(children)
        return found

    def includes(self, states: States, value_of: Callable[[int], int | None]) -> bool:
        """Return True if the set contains every state that has the given values.

        `value_of(variable)` gives a variable's value, or None if it may have any.
        """
        pending = [states]
        seen = {ALL}
        while pending:
            node = pending.pop()
            if node == NONE:
                return False
            if node not in seen:
                seen.add(node)
                variable, children = self._nodes[node]
                value = value_of(variable)
                pending.extend(children if value is None else [children[value]])
        return True

    def variables(self, states: States) -> set[int]:
        """Return the variables that decide whether a state is in the set."""
        found = set()
        pending = [states]
        seen = {NONE, ALL}
        while pending:
            node = pending.pop()
            if node not in seen:
                seen.add(node)
                variable, children = self._nodes[node]
                found.add(variable)
                pending.extend(children)
        return found

    def forget(self, states: States, variables: Collection[int]) -> States:
        """Widen the set so that `variables` may have any values. The others are unchanged."""
        last = max(variables, default=-1)
        done: dict[States, States] = {}

        def visit(states: States) -> States:
            variable, children = self._nodes[states]
            if variable <= last and states not in done:
                self.spend(1 + len(children) // 4)
                parts = list(map(visit, children))
                if variable in variables:
                    done[states] = self.unite_all(parts)
                else:
                    done[states] = self.split(variable, parts)
            return done.get(states, states)

        return visit(states)

    def _if_then_else(
        self, test: States, then: States, otherwise: States, depth: int = 0
    ) -> States:
        """Return the set that equals `then` inside `test`, and `otherwise` outside it.

        Union, intersection and difference are all built on this. Results are cached.
        """
        if test == ALL or then == otherwise:
            return then
        if test == NONE:
            return otherwise
        if (then, otherwise) == (ALL, NONE):
            return test
        if depth > _MAX_DEPTH:
            raise TooComplex
        key = (test, then, otherwise)
        if key not in self._cache:
            nodes = [self._nodes[states] for states in key]
            # Split all three sets on the earliest variable that any of them tests. A set that
            # does not test it is the same for each of its values.
            first = min(nodes[0][0], nodes[1][0], nodes[2][0])
            columns = [
                children if variable == first else (states,) * self._sizes[first]
                for states, (variable, children) in zip(key, nodes, strict=True)
            ]
            rows = zip(*columns, strict=True)
            children = [self._if_then_else(a, b, c, depth + 1) for a, b, c in rows]
            self._cache[key] = self.split(first, children)
        return self._cache[key]
