"""The decision tree as a graph: its edges, its loops, and how long a variable keeps its value."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from failfirst.prompt.document import Location
from failfirst.prompt.spec.clauses import branch_id
from failfirst.prompt.spec.conditions import (
    DEFAULT_WORDS,
    Comparison,
    Condition,
    ConditionError,
    comparisons,
    parse_condition,
)
from failfirst.prompt.spec.model import Node, Spec
from failfirst.prompt.spec.overlay import Ending, Variable

_UNDECLARED = Variable()


@dataclass(frozen=True, eq=False)
class Edge:
    """One branch."""

    source: str
    index: int
    target: str
    text: str
    condition: Condition | None
    """None for `otherwise`. Text that does not parse stands as a boolean of its own."""
    fault: str | None = None
    """Why the text does not parse."""

    @property
    def id(self) -> str:
        return branch_id(self.source, self.index)

    @property
    def name(self) -> str:
        """As the overlay writes it: `NODE#2`."""
        return self.id.removeprefix("branch:")

    @cached_property
    def comparisons(self) -> list[Comparison]:
        return list(comparisons(self.condition)) if self.condition else []

    @cached_property
    def variables(self) -> list[str]:
        return list(dict.fromkeys(name for part in self.comparisons for name in part.variables))


class Tree:
    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self.start = spec.decision_tree[0].node_id
        self.nodes = dict(spec.nodes)
        self._positions = {node.node_id: index for index, node in enumerate(spec.decision_tree)}
        self.edges = {name: self._edges(node) for name, node in self.nodes.items()}
        self.all_edges = [edge for edges in self.edges.values() for edge in edges]
        self.entries: dict[str, list[Edge]] = defaultdict(list)
        for edge in self.all_edges:
            self.entries[edge.target].append(edge)
            if edge.target not in self.nodes:
                self.nodes[edge.target], self.edges[edge.target] = Node(node_id=edge.target), []

        self.call_counts = {name: len(node.calls) for name, node in self.nodes.items()}
        self.reads: dict[str, list[str]] = {}
        self.readers: dict[str, list[str]] = defaultdict(list)
        for name, edges in self.edges.items():
            self.reads[name] = list(dict.fromkeys(v for edge in edges for v in edge.variables))
            for variable in self.reads[name]:
                self.readers[variable].append(name)

        self.order, self.back_edges = self._search()
        self.rank = {name: rank for rank, name in enumerate(self.order)}
        self.loops = self._loops()
        self.loop_of = {name: loop for loop in self.loops for name in loop}
        self.renewed = {edge: self._renewed(edge) for edge in self.all_edges}
        """The variables that have a new value once the edge's target has done its work."""
        self.live = self._live()
        """At each node, the variables whose present value is read there or later."""

    def location(self, part: str | Edge) -> Location:
        """Where a node or a branch is written."""
        if isinstance(part, Edge):
            return (*self.location(part.source), "branches", part.index)
        return ("decision_tree", self._positions[part])

    def declared(self, variable: str) -> Variable:
        return self.spec.overlay.variables.get(variable, _UNDECLARED)

    def has_source(self, variable: str) -> bool:
        known = self.declared(variable)
        return bool(known.says or known.tool or known.counts or len(known.values or ()) == 1)

    def tools(self, node: str) -> list[str]:
        """Those that it must call, then those that it may."""
        return [*self.nodes[node].calls, *self.nodes[node].requirements.may_call_tools]

    def arguments(self, node: str, tool: str) -> dict[str, Any]:
        """Return the arguments that the overlay requires of a call at this node."""
        overlay = self.spec.overlay
        usual = overlay.examples[tool].arguments if tool in overlay.examples else {}
        return usual | overlay.arguments.get(node, {}).get(tool, {})

    def is_read_only(self, tool: str) -> bool:
        declared = self.spec.tools_by_name.get(tool)
        return bool(declared and declared.read_only)

    @cached_property
    def required_tools(self) -> list[str]:
        """Those that some node must call."""
        return list(dict.fromkeys(tool for node in self.nodes.values() for tool in node.calls))

    @cached_property
    def binding_limit(self) -> int | None:
        """The call limit, unless the tree plainly has too few calls to pass it."""
        limit = self.spec.defaults.limits.max_tool_calls_per_turn
        repeats = any(self.call_counts[name] for name in self.loop_of)
        return limit if repeats or sum(self.call_counts.values()) > (limit or 0) else None

    def ending(self, node: str) -> Ending | None:
        """What the agent answers, if a turn ends here and the overlay says."""
        overlay = self.spec.overlay
        return (overlay.questions if self.edges[node] else overlay.leaves).get(node)

    def waits(self, name: str) -> bool:
        """Whether the turn ends at this node, and its branches read the user's reply."""
        return name in self._waiting

    def asks(self, name: str) -> bool:
        """Whether the spec says so outright, where `waits` also infers it."""
        return name in self.spec.overlay.questions or self.nodes[name].trigger == "user_reply"

    @cached_property
    def _waiting(self) -> set[str]:
        waiting = set()
        for name, node in self.nodes.items():
            clarifies = any(k.startswith("max_clarif") for k in node.requirements.model_extra or ())
            repeats = any(edge.target == name for edge in self.edges[name]) and not self.tools(name)
            is_counted = any(self.declared(variable).counts for variable in self.reads[name])
            if self.asks(name) or clarifies or (repeats and not is_counted):
                waiting.add(name)
        return {name for name in waiting if self.edges[name]}

    def _edges(self, node: Node) -> list[Edge]:
        edges = []
        for index, branch in enumerate(node.branches):
            text, condition, fault = " ".join(branch.when.split()), None, None
            if text.lower() not in DEFAULT_WORDS:
                try:
                    condition = parse_condition(branch.when, self._is_variable)
                except ConditionError as error:
                    condition, fault = Comparison(f"({text})", "==", True), str(error)
            edges.append(Edge(node.node_id, index, branch.next, text, condition, fault))
        return edges

    def _is_variable(self, variable: str, word: str) -> bool:
        known = self.declared(variable)
        if word in (*(known.values or ()), *(known.says or ()), *(known.outputs or ())):
            return False
        return "." in word or word in self.spec.overlay.variables

    def _search(self) -> tuple[list[str], set[Edge]]:
        """Nodes that the start leads to, each before those after it, and edges that go back."""
        finished, back_edges, is_open = [], set(), {self.start: True}
        stack = [(self.start, iter(self.edges[self.start]))]
        while stack:
            name, edges = stack[-1]
            if (edge := next(edges, None)) is None:
                is_open[name] = False
                finished.append(stack.pop()[0])
            elif edge.target not in is_open:
                is_open[edge.target] = True
                stack.append((edge.target, iter(self.edges[edge.target])))
            elif is_open[edge.target]:
                back_edges.add(edge)
        return finished[::-1], back_edges

    def _loops(self) -> list[frozenset[str]]:
        """The strongly connected sets of nodes, by Kosaraju's method."""
        loops, left = [], set(self.order)
        for first in self.order:
            members = [first] if first in left else []
            left.discard(first)
            for name in members:
                sources = {edge.source for edge in self.entries[name]} & left
                left -= sources
                members.extend(sources)
            if members and any(edge in self.back_edges for edge in self.entries[first]):
                loops.append(frozenset(members))
        return loops

    @cached_property
    def results(self) -> dict[str, set[str]]:
        """The variables that are declared to come from each tool."""
        results = defaultdict(set)
        for name, variable in self.spec.overlay.variables.items():
            if variable.tool:
                results[variable.tool].add(name)
        return results

    @cached_property
    def _loose(self) -> dict[frozenset[str], set[str]]:
        return {
            loop: {v for name in loop for v in self.reads[name] if not self.has_source(v)}
            for loop in self.loops
        }

    @cached_property
    def _read_only_after_calls(self) -> set[str]:
        return {v for v, readers in self.readers.items() if all(map(self.tools, readers))}

    def is_exact(self, loop: frozenset[str]) -> bool:
        """Whether every variable that the loop reads has a source."""
        return not self._loose[loop]

    def _renewed(self, edge: Edge) -> frozenset[str]:
        node = edge.target
        renewed = {variable for tool in self.tools(node) for variable in self.results[tool]}
        for variable in self.reads[node]:
            if self.has_source(variable):
                if self.declared(variable).says and self.waits(node):
                    renewed.add(variable)
            elif self.waits(node) or self._looks_like_result(variable, node):
                renewed.add(variable)
        if edge in self.back_edges:
            renewed |= self._loose[self.loop_of[node]]
        return frozenset(renewed)

    def _looks_like_result(self, variable: str, node: str) -> bool:
        tools = filter(None, map(self.spec.tools_by_name.get, self.tools(node)))
        is_field = any(tool.output_field(variable.rpartition(".")[2]) is not None for tool in tools)
        return is_field or variable in self._read_only_after_calls

    def _live(self) -> dict[str, frozenset[str]]:
        live = {name: frozenset(reads) for name, reads in self.reads.items()}
        stale = dict.fromkeys(self.order)
        while stale:
            name, _ = stale.popitem()
            for edge in self.entries[name]:
                if more := live[name] - self.renewed[edge] - live[edge.source]:
                    live[edge.source] |= more
                    stale[edge.source] = None
        return live
