"""Work out a test's route: the path through the decision tree that a correct agent takes in it.

No agent is run. The variables get their values from the test's mocks and from its `given` section.
A test may leave values out, so a route is often known only up to some node.

A spec (the YAML file that says what an LLM agent must do) may have a decision tree: nodes at which
the agent calls tools, joined by branches with conditions such as `days_late > 14`. The overlay is
the section of the spec that says where each variable in those conditions gets its value, and what
the agent answers at each leaf. A test's `given` section states the values of the tree's variables
in that test, such as `days_late: 15`.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from failfirst.prompt.spec.conditions import values_equal
from failfirst.prompt.spec.domains import MAX_COUNT
from failfirst.prompt.spec.evaluation import ABSENT, evaluate
from failfirst.prompt.spec.lint.findings import format_value
from failfirst.prompt.spec.tree import DecisionTree, Edge
from failfirst.prompt.suite.model import Mock, Mocks, PromptTest
from failfirst.prompt.vetting.sources import UNKNOWN, retry_count, value_from_mock

_MAX_VISITS = 5 * MAX_COUNT
"""A walk that enters a node this often is taken to have no end."""


@dataclass
class Route:
    """What is known about the path that one test takes through the tree."""

    turns: list[list[str]]
    """The nodes that are surely entered, turn by turn."""
    edges: list[Edge] = field(default_factory=list)
    """The branches that are surely taken."""
    end: str | None = None
    """The leaf or the unanswered question at which it ends. None if that is not known."""
    unsettled: list[str] = field(default_factory=list)
    """If the end is not known, the variables whose values are missing at the last node."""
    possible: set[Edge] = field(default_factory=set)
    """Every branch that may be taken."""
    leaves_tree: bool = False
    """The tree has no branch for what happens, so it allows anything from there."""
    mismatches: list[str] = field(default_factory=list)
    """A message for each variable that has one value under `given` and another in a mock."""

    @property
    def nodes(self) -> list[str]:
        """The nodes that are surely entered, in order."""
        return [node for turn in self.turns for node in turn]


def trace_route(tree: DecisionTree, test: PromptTest, shared: Mocks) -> Route:
    """Return the test's route. `shared` are the suite's mocks, which the test's own override.

    A value comes from a mock if it can, and otherwise from `given`. If the values allow several
    branches, the one that the test cites is taken.
    """
    if not test.is_fixed_script:
        return Route([[]], possible=set(tree.all_edges))
    return _RouteTracer(tree, test, {**shared, **test.mocks}).route()


class _RouteTracer:
    """Follows one test through the tree, node by node."""

    def __init__(self, tree: DecisionTree, test: PromptTest, mocks: Mocks) -> None:
        self._tree, self._test, self._mocks = tree, test, mocks
        self._cites = set(test.cites)
        self._route = Route([[]])
        self._values: dict[str, Any] = {}
        self._answers: dict[str, Mock | None] = {}
        """Each tool's latest answer, or None if it cannot be known."""
        self._visits: Counter[str] = Counter()  # by node
        self._calls: Counter[str] = Counter()  # by tool
        self._reads: Counter[str] = Counter()  # by variable, the values taken from `given`

    def route(self) -> Route:
        """Go as far as the test determines, then add the branches that may follow."""
        route, tree, node = self._route, self._tree, self._tree.start
        while edge := self._step(node):
            route.edges.append(edge)
            for name in tree.reassigned[edge]:
                self._values.pop(name, None)
            node = edge.target
        route.possible.update(route.edges)
        # If a loop reads variables with no source, nothing says which pass a given value belongs
        # to. So any branch inside that loop may be taken.
        for loop in {tree.loop_of[name] for name in route.nodes if name in tree.loop_of}:
            if not tree.all_have_sources(loop):
                route.possible.update(e for n in loop for e in tree.edges[n] if e.target in loop)
        if route.end is None:
            route.possible |= self._possible_edges_from(node)
        return route

    def _step(self, node: str) -> Edge | None:
        """Enter a node and return the branch taken, or None if there is none or it is unknown."""
        route, tree = self._route, self._tree
        self._enter(node)
        has_reply = len(route.turns) < len(self._test.user)
        if not tree.edges[node] or (tree.is_declared_question(node) and not has_reply):
            route.end = node
            return None
        values = self._read(node)
        route.unsettled = [name for name in tree.reads[node] if name not in values]
        edges = _possible_edges(tree, node, values)
        cited = [edge for edge in edges if edge.id in self._cites]
        is_unanswered = tree.waits_for_reply(node) and not has_reply
        if not edges or self._has_unhandled_failure(node, is_cited=bool(cited)):
            route.leaves_tree = True
            return None
        candidates = cited or edges
        if len(candidates) > 1 or self._visits[node] >= _MAX_VISITS:
            return None
        if is_unanswered and route.unsettled and not cited:
            return None  # the branch depends on a reply that the test never gives
        if tree.waits_for_reply(node) and has_reply:
            route.turns.append([])
        route.unsettled = []
        return candidates[0]

    def _enter(self, node: str) -> None:
        """Record a visit to the node, and take the next mocked answer of each of its tools."""
        tree = self._tree
        self._route.turns[-1].append(node)
        self._visits[node] += 1
        for tool in filter(None, map(tree.spec.tools_by_name.get, tree.allowed_tools(node))):
            mocks = self._mocks.get(tool.name, [])
            is_optional = tool.name not in tree.nodes[node].calls
            is_conditional = any(mock.when or mock.after or mock.from_arguments for mock in mocks)
            if not mocks or is_conditional or (is_optional and len(mocks) > 1):
                self._answers[tool.name] = None  # it depends on what the agent does
                continue
            for attempt in range(_MAX_VISITS):
                answer = mocks[min(self._calls[tool.name], len(mocks) - 1)]
                self._calls[tool.name] += 1
                if node in tree.loop_of or attempt >= retry_count(tool, answer):
                    break
            self._answers[tool.name] = answer

    def _has_unhandled_failure(self, node: str, *, is_cited: bool) -> bool:
        """Return True if a call fails here in a way for which the tree has no known branch."""
        tree = self._tree
        lacks_sources = not all(map(tree.has_source, tree.reads[node]))
        if lacks_sources and (is_cited or not self._route.unsettled):
            return False
        for tool in tree.nodes[node].calls:
            answer = self._answers.get(tool)
            handled: set[str] = set()
            for name in tree.variables_from_tool[tool]:
                handled.update(tree.declaration(name).fails or ())
            if answer and answer.fails and answer.fails not in handled:
                return True
        return False

    def _read(self, node: str) -> dict[str, Any]:
        """Return the known values of the variables that the node reads."""
        for name in self._tree.reads[node]:
            if counted := self._tree.declaration(name).counts:
                self._values[name] = self._visits[counted]
            elif name not in self._values:
                self._values[name] = self._next_value(name)
        values = {name: self._values[name] for name in self._tree.reads[node]}
        return {name: value for name, value in values.items() if value is not UNKNOWN}

    def _next_value(self, name: str) -> Any:
        """Return a variable's next value, from its tool's mock or from `given`, or else UNKNOWN.

        If the two disagree, the mock wins and the mismatch is recorded.
        """
        variable, from_mock = self._tree.declaration(name), UNKNOWN
        if variable.tool and (answer := self._answers.get(variable.tool)):
            example = self._tree.spec.overlay.examples.get(variable.tool)
            from_mock = value_from_mock(variable, answer, example.output if example else {})
            if from_mock is ABSENT:
                return ABSENT
        given = self._test.given.get(name, [])
        sequence = given if isinstance(given, list) else [given]
        if sequence:  # each read takes the next value, and the last one repeats
            value = sequence[min(self._reads[name], len(sequence) - 1)]
            self._reads[name] += 1
            if from_mock is UNKNOWN:
                return value
            if not values_equal(from_mock, value):
                self._route.mismatches.append(
                    f"It gives {name} = {format_value(value)}, but the mock of "
                    f"`{variable.tool}` makes it {format_value(from_mock)}."
                )
        if variable.values and len(variable.values) == 1:
            return variable.values[0]
        return from_mock

    def _possible_edges_from(self, node: str) -> set[Edge]:
        """Return the branches from this node onwards that the test's `given` does not rule out."""
        tree = self._tree
        changing = {name for inner in tree.loop_of for name in tree.reads[inner]}
        fixed = {
            name: value
            for name, value in self._test.given.items()
            if name not in changing and not isinstance(value, list)
        }
        found: set[Edge] = set()
        nodes = [node]
        seen = {node}
        for name in nodes:  # the list grows as it is read
            for edge in _possible_edges(tree, name, fixed):
                found.add(edge)
                if edge.target not in seen:
                    seen.add(edge.target)
                    nodes.append(edge.target)
        return found


def _possible_edges(tree: DecisionTree, node: str, values: Mapping[str, Any]) -> list[Edge]:
    """Return the node's branches that may be taken, given the values that are known."""
    found = []
    for edge in tree.edges_by_priority(node):
        holds = evaluate(edge.condition, values) if edge.condition else True
        if holds is not False:
            found.append(edge)
        if holds:
            break
    return found
