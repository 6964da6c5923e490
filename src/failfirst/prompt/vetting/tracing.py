"""Where the tree sends an agent in a test's scene, as far as the test says."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from failfirst.prompt.spec.conditions import same
from failfirst.prompt.spec.domains import MAX_COUNT
from failfirst.prompt.spec.evaluation import ABSENT, evaluate
from failfirst.prompt.spec.lint.findings import shown
from failfirst.prompt.spec.tree import Edge, Tree
from failfirst.prompt.suite.model import Mock, Mocks, PromptTest
from failfirst.prompt.vetting.sources import UNKNOWN, observed, retries

_MOST_VISITS = 5 * MAX_COUNT
"""A walk that enters a node this often is taken to have no end."""


@dataclass
class Route:
    turns: list[list[str]]
    """The nodes that are surely entered, turn by turn."""
    edges: list[Edge] = field(default_factory=list)
    """The branches that are surely taken."""
    end: str | None = None
    """The leaf, or the question that the user leaves unanswered, if the test settles it."""
    unsettled: list[str] = field(default_factory=list)
    """Otherwise, the variables that it would have to give next."""
    possible: set[Edge] = field(default_factory=set)
    """Every branch that may be taken."""
    leaves_tree: bool = False
    """The tree has no branch for what happens, so it allows anything from there."""
    mismatches: list[str] = field(default_factory=list)
    """Where `given` says one thing and a mock another."""

    @property
    def nodes(self) -> list[str]:
        return [node for turn in self.turns for node in turn]


def trace_route(tree: Tree, test: PromptTest, shared: Mocks) -> Route:
    """Values come from mocks, then from `given`. Cited branches settle what those leave open."""
    if not test.is_fixed_script:
        return Route([[]], possible=set(tree.all_edges))
    return _Walk(tree, test, {**shared, **test.mocks}).route()


class _Walk:
    def __init__(self, tree: Tree, test: PromptTest, mocks: Mocks) -> None:
        self._tree, self._test, self._mocks = tree, test, mocks
        self._cites = set(test.cites)
        self._route = Route([[]])
        self._values: dict[str, Any] = {}
        self._answers: dict[str, Mock | None] = {}
        self._visits, self._calls, self._reads = Counter[str](), Counter[str](), Counter[str]()

    def route(self) -> Route:
        route, tree, node = self._route, self._tree, self._tree.start
        while edge := self._step(node):
            route.edges.append(edge)
            for name in tree.renewed[edge]:
                self._values.pop(name, None)
            node = edge.target
        route.possible.update(route.edges)
        # Nothing says which pass of such a loop a given value belongs to.
        for loop in {tree.loop_of[name] for name in route.nodes if name in tree.loop_of}:
            if not tree.is_exact(loop):
                route.possible.update(e for n in loop for e in tree.edges[n] if e.target in loop)
        if route.end is None:
            route.possible |= self._ahead(node)
        return route

    def _step(self, node: str) -> Edge | None:
        route, tree = self._route, self._tree
        self._enter(node)
        has_reply = len(route.turns) < len(self._test.user)
        if not tree.edges[node] or (tree.asks(node) and not has_reply):
            route.end = node
            return None
        values = self._read(node)
        route.unsettled = [name for name in tree.reads[node] if name not in values]
        edges = _open_edges(tree.edges[node], values)
        cited = [edge for edge in edges if edge.id in self._cites]
        is_unanswered = tree.waits(node) and not has_reply
        if not edges or self._fails_unforeseen(node, is_cited=bool(cited)):
            route.leaves_tree = True
        elif len(cited or edges) == 1 and self._visits[node] < _MOST_VISITS:
            if cited or not (is_unanswered and route.unsettled):
                if tree.waits(node) and has_reply:
                    route.turns.append([])
                route.unsettled = []
                return (cited or edges)[0]
        return None

    def _enter(self, node: str) -> None:
        tree = self._tree
        self._route.turns[-1].append(node)
        self._visits[node] += 1
        for tool in filter(None, map(tree.spec.tools_by_name.get, tree.tools(node))):
            mocks = self._mocks.get(tool.name, [])
            is_optional = tool.name not in tree.nodes[node].calls
            is_conditional = any(mock.when or mock.after or mock.from_arguments for mock in mocks)
            if not mocks or is_conditional or (is_optional and mocks[1:]):
                self._answers[tool.name] = None  # it depends on what the agent does
                continue
            for attempt in range(_MOST_VISITS):
                answer = mocks[min(self._calls[tool.name], len(mocks) - 1)]
                self._calls[tool.name] += 1
                if node in tree.loop_of or attempt >= retries(tool, answer):
                    break
            self._answers[tool.name] = answer

    def _fails_unforeseen(self, node: str, *, is_cited: bool) -> bool:
        """Whether a call fails here in a way that neither the overlay nor the test places."""
        tree = self._tree
        is_guessed = not all(map(tree.has_source, tree.reads[node]))
        if is_guessed and (is_cited or not self._route.unsettled):
            return False
        for tool in tree.nodes[node].calls:
            answer = self._answers.get(tool)
            foreseen = {m for name in tree.results[tool] for m in tree.declared(name).fails or ()}
            if answer and answer.fails and answer.fails not in foreseen:
                return True
        return False

    def _read(self, node: str) -> dict[str, Any]:
        for name in self._tree.reads[node]:
            if counted := self._tree.declared(name).counts:
                self._values[name] = self._visits[counted]
            elif name not in self._values:
                self._values[name] = self._fresh(name)
        values = {name: self._values[name] for name in self._tree.reads[node]}
        return {name: value for name, value in values.items() if value is not UNKNOWN}

    def _fresh(self, name: str) -> Any:
        variable, seen = self._tree.declared(name), UNKNOWN
        if variable.tool and (answer := self._answers.get(variable.tool)):
            example = self._tree.spec.overlay.examples.get(variable.tool)
            if (seen := observed(variable, answer, example.output if example else {})) is ABSENT:
                return ABSENT
        given = self._test.given.get(name, [])
        if sequence := given if isinstance(given, list) else [given]:
            value = sequence[min(self._reads[name], len(sequence) - 1)]
            self._reads[name] += 1
            if seen is UNKNOWN:
                return value
            if not same(seen, value):
                self._route.mismatches.append(
                    f"It gives {name} = {shown(value)}, but the mock of `{variable.tool}` makes "
                    f"it {shown(seen)}."
                )
        return variable.values[0] if variable.values and not variable.values[1:] else seen

    def _ahead(self, node: str) -> set[Edge]:
        tree = self._tree
        changing = {name for inner in tree.loop_of for name in tree.reads[inner]}
        fixed = {
            name: value
            for name, value in self._test.given.items()
            if name not in changing and not isinstance(value, list)
        }
        found, nodes, seen = set[Edge](), [node], {node}
        for name in nodes:
            for edge in _open_edges(tree.edges[name], fixed):
                found.add(edge)
                if edge.target not in seen:
                    seen.add(edge.target)
                    nodes.append(edge.target)
        return found


def _open_edges(edges: list[Edge], values: Mapping[str, Any]) -> list[Edge]:
    """Those that the values do not rule out."""
    found = []
    for edge in sorted(edges, key=lambda edge: edge.condition is None):
        holds = evaluate(edge.condition, values) if edge.condition else True
        if holds is not False:
            found.append(edge)
        if holds:
            break
    return found
