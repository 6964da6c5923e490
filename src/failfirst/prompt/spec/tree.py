"""A spec's decision tree as a graph, with the facts about it that lint and test derivation need.

A spec is the YAML file that says what an LLM agent must do. At each node of its tree the agent
calls the node's tools, and then takes the first branch whose condition holds. Here a branch is
called an edge. Despite the name "tree", edges may rejoin and may form loops.

The variables are the names in the conditions, such as `days_late` in `days_late > 14`. A variable
has a source if the spec's `overlay` section says where its value comes from: the user, a tool, or a
count of visits. The overlay also says what the agent answers at each leaf.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from failfirst.prompt.document import Location
from failfirst.prompt.spec.clauses import branch_id
from failfirst.prompt.spec.conditions import (
    DEFAULT_WORDS,
    Condition,
    ConditionError,
    ValueComparison,
    comparisons,
    parse_condition,
)
from failfirst.prompt.spec.model import Node, Spec
from failfirst.prompt.spec.overlay import Ending, Variable

_UNDECLARED = Variable()


@dataclass(frozen=True, eq=False)
class Edge:
    """One branch, from the node `source` to the node `target`. Edges compare by identity."""

    source: str
    index: int
    """Its position among the node's branches, from 0."""
    target: str
    text: str
    """The condition as the spec writes it."""
    condition: Condition | None
    """None for `otherwise`. Text that does not parse is treated as one boolean variable."""
    parse_error: str | None = None
    """Why the text does not parse, or None if it does."""

    @property
    def id(self) -> str:
        """The id by which a test cites it, such as `branch:NODE#2`."""
        return branch_id(self.source, self.index)

    @property
    def name(self) -> str:
        """Its name in the overlay and in messages, such as `NODE#2`."""
        return self.id.removeprefix("branch:")

    @cached_property
    def comparisons(self) -> list[ValueComparison]:
        """The comparisons in its condition, from left to right."""
        return list(comparisons(self.condition)) if self.condition else []

    @cached_property
    def variables(self) -> list[str]:
        """The names that its condition reads, each once."""
        return list(dict.fromkeys(name for part in self.comparisons for name in part.variables))


class DecisionTree:
    """The graph of a spec that has a `decision_tree`. Nodes are referred to by their ids."""

    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self.start = spec.decision_tree[0].node_id
        self.nodes = dict(spec.nodes)
        """Every node, including leaves that a branch names and the spec does not declare."""
        self._positions = {node.node_id: index for index, node in enumerate(spec.decision_tree)}
        self.edges = {name: self._parse_edges(node) for name, node in self.nodes.items()}
        """The edges that leave each node. A leaf has none."""
        self.all_edges = [edge for edges in self.edges.values() for edge in edges]
        self.incoming: dict[str, list[Edge]] = defaultdict(list)
        for edge in self.all_edges:
            self.incoming[edge.target].append(edge)
            if edge.target not in self.nodes:
                self.nodes[edge.target], self.edges[edge.target] = Node(node_id=edge.target), []

        self.call_counts = {name: len(node.calls) for name, node in self.nodes.items()}
        """How many tool calls each node requires."""
        self.reads: dict[str, list[str]] = {}
        """For each node, the variables that its conditions read."""
        self.readers: dict[str, list[str]] = defaultdict(list)
        """For each variable, the nodes that read it."""
        for name, edges in self.edges.items():
            self.reads[name] = list(dict.fromkeys(v for edge in edges for v in edge.variables))
            for variable in self.reads[name]:
                self.readers[variable].append(name)

        # `order` lists the nodes that the start leads to. Every edge goes forward in that list,
        # except the `back_edges`, each of which closes a loop.
        self.order, self.back_edges = self._order_nodes()
        self.rank = {name: rank for rank, name in enumerate(self.order)}
        """Each node's index in `order`. A node that no edge leads to from the start has none."""
        self.loops = self._find_loops()
        self.loop_of = {name: loop for loop in self.loops for name in loop}
        self.reassigned = {edge: self._reassigned_by(edge) for edge in self.all_edges}
        """For each edge, the variables that get a new value when its target is entered."""
        self.live = self._find_live_variables()
        """For each node, the variables whose current value is read there or later."""

    def edges_by_priority(self, node: str) -> list[Edge]:
        """Return the node's edges in the order in which they are tried, with `otherwise` last."""
        return sorted(self.edges[node], key=lambda edge: edge.condition is None)

    def location(self, part: str | Edge) -> Location:
        """Return where a node or an edge is written in the spec, as keys and indexes."""
        if isinstance(part, Edge):
            return (*self.location(part.source), "branches", part.index)
        return ("decision_tree", self._positions[part])

    def declaration(self, variable: str) -> Variable:
        """Return the overlay's entry for a variable, or an empty entry if it has none."""
        return self.spec.overlay.variables.get(variable, _UNDECLARED)

    def has_source(self, variable: str) -> bool:
        """Return True if the overlay says where the variable comes from, or allows one value."""
        known = self.declaration(variable)
        return bool(known.says or known.tool or known.counts or len(known.values or ()) == 1)

    def allowed_tools(self, node: str) -> list[str]:
        """Return the tools that the node must call, then those that it may call."""
        return [*self.nodes[node].calls, *self.nodes[node].requirements.may_call_tools]

    def arguments(self, node: str, tool: str) -> dict[str, Any]:
        """Return the arguments that the overlay requires of a call at this node."""
        overlay = self.spec.overlay
        usual = overlay.examples[tool].arguments if tool in overlay.examples else {}
        return usual | overlay.arguments.get(node, {}).get(tool, {})

    def is_read_only(self, tool: str) -> bool:
        """Return True if the spec says that calling the tool changes nothing."""
        declared = self.spec.tools_by_name.get(tool)
        return bool(declared and declared.read_only)

    @cached_property
    def required_tools(self) -> list[str]:
        """The tools that at least one node must call."""
        return list(dict.fromkeys(tool for node in self.nodes.values() for tool in node.calls))

    @cached_property
    def effective_call_limit(self) -> int | None:
        """The spec's limit on tool calls in a turn, or None if no path could exceed it."""
        limit = self.spec.defaults.limits.max_tool_calls_per_turn
        repeats = any(self.call_counts[name] for name in self.loop_of)
        return limit if repeats or sum(self.call_counts.values()) > (limit or 0) else None

    def ending(self, node: str) -> Ending | None:
        """Return the overlay's answer at a leaf, or its question at another node, if it has one."""
        overlay = self.spec.overlay
        return (overlay.questions if self.edges[node] else overlay.leaves).get(node)

    def waits_for_reply(self, name: str) -> bool:
        """Return True if the agent ends its turn at this node, and branches on the user's reply."""
        return name in self._waiting_nodes

    def is_declared_question(self, name: str) -> bool:
        """Return True if the spec says outright that the node asks the user a question."""
        return name in self.spec.overlay.questions or self.nodes[name].trigger == "user_reply"

    @cached_property
    def _waiting_nodes(self) -> set[str]:
        """The nodes that wait for the user's reply, whether the spec says so or only implies it."""
        waiting = set()
        for name, node in self.nodes.items():
            if not self.edges[name]:
                continue
            extra_keys = node.requirements.model_extra or ()
            limits_questions = any(key.startswith("max_clarif") for key in extra_keys)
            # If a node leads back to itself with no tool call and no counter, only a new message
            # from the user could ever end the loop.
            loops_to_itself = any(edge.target == name for edge in self.edges[name])
            reads_counter = any(self.declaration(variable).counts for variable in self.reads[name])
            needs_user = loops_to_itself and not self.allowed_tools(name) and not reads_counter
            if self.is_declared_question(name) or limits_questions or needs_user:
                waiting.add(name)
        return waiting

    def _parse_edges(self, node: Node) -> list[Edge]:
        """Parse a node's branches. One that does not parse is kept, with the error noted on it."""
        edges = []
        for index, branch in enumerate(node.branches):
            text, condition, parse_error = " ".join(branch.when.split()), None, None
            if text.lower() not in DEFAULT_WORDS:
                try:
                    condition = parse_condition(branch.when, self._is_variable)
                except ConditionError as error:
                    condition, parse_error = ValueComparison(f"({text})", "==", True), str(error)
            edges.append(Edge(node.node_id, index, branch.next, text, condition, parse_error))
        return edges

    def _is_variable(self, variable: str, word: str) -> bool:
        """Decide whether `word` in `variable == word` is a second variable, or a string."""
        known = self.declaration(variable)
        if word in (*(known.values or ()), *(known.says or ()), *(known.outputs or ())):
            return False
        return "." in word or word in self.spec.overlay.variables

    def _order_nodes(self) -> tuple[list[str], set[Edge]]:
        """Search depth-first from the start. Returns `order` and `back_edges`."""
        finished = []
        back_edges = set()
        is_open = {self.start: True}  # for each node seen so far, whether it is still on the stack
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

    def _find_loops(self) -> list[frozenset[str]]:
        """Return each set of nodes that can all reach one another, by Kosaraju's algorithm."""
        loops = []
        left = set(self.order)  # the nodes that are not yet in any set
        for first in self.order:
            members = [first] if first in left else []
            left.discard(first)
            for name in members:  # the list grows with each node that leads to a member
                sources = {edge.source for edge in self.incoming[name]} & left
                left -= sources
                members.extend(sources)
            # A node alone in its set is a loop only if it has an edge to itself.
            if members and any(edge in self.back_edges for edge in self.incoming[first]):
                loops.append(frozenset(members))
        return loops

    @cached_property
    def variables_from_tool(self) -> dict[str, set[str]]:
        """For each tool, the variables that the overlay says come from its calls."""
        results = defaultdict(set)
        for name, variable in self.spec.overlay.variables.items():
            if variable.tool:
                results[variable.tool].add(name)
        return results

    @cached_property
    def _variables_without_source(self) -> dict[frozenset[str], set[str]]:
        """For each loop, the variables that it reads and that have no source."""
        return {
            loop: {v for name in loop for v in self.reads[name] if not self.has_source(v)}
            for loop in self.loops
        }

    @cached_property
    def _read_after_calls(self) -> set[str]:
        """The variables that are read only at nodes that can call a tool."""
        return {v for v, readers in self.readers.items() if all(map(self.allowed_tools, readers))}

    def all_have_sources(self, loop: frozenset[str]) -> bool:
        """Return True if every variable that the loop reads has a source."""
        return not self._variables_without_source[loop]

    def _reassigned_by(self, edge: Edge) -> frozenset[str]:
        """Return the variables that get a new value when the edge's target is entered.

        They are the results of the target's tools, and the user's reply if it asks a question. For
        a variable with no source this is a guess, and it may also change on each pass of a loop.
        """
        node = edge.target
        reassigned = {
            variable
            for tool in self.allowed_tools(node)
            for variable in self.variables_from_tool[tool]
        }
        for variable in self.reads[node]:
            if self.has_source(variable):
                if self.declaration(variable).says and self.waits_for_reply(node):
                    reassigned.add(variable)
            elif self.waits_for_reply(node) or self._looks_like_result(variable, node):
                reassigned.add(variable)
        if edge in self.back_edges:
            reassigned |= self._variables_without_source[self.loop_of[node]]
        return frozenset(reassigned)

    def _looks_like_result(self, variable: str, node: str) -> bool:
        """Guess whether a variable with no source comes from one of the node's tool calls."""
        tools = filter(None, map(self.spec.tools_by_name.get, self.allowed_tools(node)))
        is_field = any(tool.output_field(variable.rpartition(".")[2]) is not None for tool in tools)
        return is_field or variable in self._read_after_calls

    def _find_live_variables(self) -> dict[str, frozenset[str]]:
        """Compute `live`, by passing each node's variables back along the edges that lead to it."""
        live = {name: frozenset(reads) for name, reads in self.reads.items()}
        to_visit = dict.fromkeys(self.order)
        while to_visit:
            name, _ = to_visit.popitem()
            for edge in self.incoming[name]:
                if more := live[name] - self.reassigned[edge] - live[edge.source]:
                    live[edge.source] |= more
                    to_visit[edge.source] = None
        return live
