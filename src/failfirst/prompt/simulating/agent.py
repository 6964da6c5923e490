"""A simulated agent: plain code that follows a spec's decision tree, with no model.

Given a Mistake, it becomes a mutant, which follows the tree except for that one error. It reaches
the user and the tools through an AgentEnvironment, so the same agent can run in a test
(`conversation`) or with freely chosen values (`differences`).

A spec (the YAML file that says what an LLM agent must do) may have a decision tree: nodes at which
the agent calls tools, joined by branches with conditions such as `days_late > 14`. The overlay is
the section of the spec that says where each variable in those conditions gets its value, and what
the agent answers at each leaf. An `Ending` is such an answer. Running this agent against a suite
shows whether the tests pass correct behaviour and catch mistakes.
"""

import operator
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Protocol

from failfirst.prompt.spec.conditions import AllOf, Condition, Not, ValueComparison, VariableRef
from failfirst.prompt.spec.overlay import Ending
from failfirst.prompt.spec.tree import DecisionTree, Edge

NO_VALUE: Any = object()
"""The value of a field of a call that failed. No comparison with it holds."""
ANY_ANSWER = Ending()
"""An answer of which the overlay demands nothing."""
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}

ToolCall = tuple[str, dict[str, Any]]
"""A tool's name, and the arguments."""


@dataclass(frozen=True)
class Mistake:
    """How a mutant differs from the agent that follows the tree. Each field replaces one thing."""

    description: str = ""
    node: str | None = None
    """Where it goes wrong. None means before the last answer, wherever that is."""
    condition: tuple[Edge, Condition] | None = None
    """A branch of the node, and the condition that the mutant reads there."""
    calls: list[ToolCall] | None = None
    """The calls that it makes at the node."""
    answer: Ending | None = None
    """What it answers at the node."""
    skips_question: bool = False
    """It takes the node's first branch without waiting for the user."""


NO_MISTAKE = Mistake()


@dataclass
class Walk:
    """The nodes that an agent went through in one conversation."""

    nodes: list[str] = field(default_factory=list)
    is_specified: bool = True
    """False if it met a case that the tree has no branch for, or could not get out of a loop."""


class AgentEnvironment(Protocol):
    """The user and the tools, as the simulated agent sees them."""

    def call(self, tool: str, arguments: dict[str, Any]) -> str | None:
        """Call a tool. Returns the way in which the call failed, or None."""

    def answer(self, ending: Ending, *, is_question: bool) -> bool:
        """End the turn. Returns True if it was a question and the user has replied."""

    def from_user(self, variable: str, *, is_reply: bool) -> Any:
        """Return the value that the user has given: with `is_reply`, in the latest message."""

    def from_tool(self, variable: str) -> Any:
        """Return the value that the latest call of the variable's tool gave."""

    def without_source(self, variable: str) -> Any:
        """Return the value of a variable for which the spec's overlay gives no source."""


def required_calls(tree: DecisionTree, node: str) -> list[ToolCall]:
    """Return the calls that the node requires, with the arguments that the overlay gives."""
    return [(tool, tree.arguments(node, tool)) for tool in tree.nodes[node].calls]


class SimulatedAgent:
    """Follows the tree for one conversation, entering no node more than `max_visits` times."""

    def __init__(
        self, tree: DecisionTree, environment: AgentEnvironment, mistake: Mistake, max_visits: int
    ) -> None:
        self._tree, self._environment, self._mistake = tree, environment, mistake
        self._max_visits = max_visits
        self._visits: Counter[str] = Counter()
        self._facts: dict[str, Any] = {}
        """What the user has said. It stands until a question asks for it again."""
        self._failures: dict[str, str | None] = {}
        self._optional: dict[str, str] = {}
        """Optional calls that it has not made, each with the node that allows it."""

    def run(self) -> Walk:
        """Go from the start of the tree to the final answer, and return the nodes visited."""
        tree, walk = self._tree, Walk()
        node: str | None = tree.start
        while node is not None and self._visits[node] < self._max_visits:
            walk.nodes.append(node)
            self._visits[node] += 1
            self._make_calls(node)
            mistake = self._mistake_at(node)
            ending = mistake.answer or tree.ending(node) or ANY_ANSWER
            if not tree.edges[node]:
                self._finish(ending)
                return walk
            if mistake.skips_question:
                node = tree.edges[node][0].target
                continue
            if tree.waits_for_reply(node):
                has_replied = self._environment.answer(ending, is_question=True)
                if not has_replied:
                    return walk
            node = self._next_node(node)
        walk.is_specified = False
        self._finish(ANY_ANSWER)
        return walk

    def _mistake_at(self, node: str | None) -> Mistake:
        """Return the agent's mistake if it is made at this node, and otherwise NO_MISTAKE."""
        return self._mistake if self._mistake.node == node else NO_MISTAKE

    def _finish(self, ending: Ending) -> None:
        """Give the final answer, after any extra calls that a mutant makes first."""
        for tool, arguments in self._mistake_at(None).calls or []:
            self._environment.call(tool, arguments)
        self._environment.answer(ending, is_question=False)

    def _make_calls(self, node: str) -> None:
        """Make the node's required calls, or the mutant's instead, and note the optional ones."""
        tree, calls = self._tree, self._mistake_at(node).calls
        for tool in tree.nodes[node].requirements.may_call_tools:
            self._optional[tool] = node
        for tool, arguments in required_calls(tree, node) if calls is None else calls:
            self._call(node, tool, arguments)

    def _call(self, node: str, tool: str, arguments: dict[str, Any]) -> None:
        """Make a call, and repeat it as its retry policy says. In a loop, the loop is the retry."""
        policy = self._tree.spec.tools_by_name[tool].retry_policy
        retries = 0 if node in self._tree.loop_of else policy.retries
        for _ in range(1 + retries):
            failure = self._failures[tool] = self._environment.call(tool, arguments)
            if failure is None or (policy.on and failure not in policy.on):
                break
        self._optional.pop(tool, None)

    def _next_node(self, node: str) -> str | None:
        """Return the target of the first true branch, or else of `otherwise`, or else None."""
        tree, misread = self._tree, self._mistake_at(node).condition
        values = {name: self._read(name, node) for name in tree.reads[node]}
        for edge in tree.edges[node]:
            condition = misread[1] if misread and misread[0] is edge else edge.condition
            if condition is not None and _holds(condition, values):
                return edge.target
        return next((edge.target for edge in tree.edges[node] if edge.condition is None), None)

    def _read(self, name: str, node: str) -> Any:
        """Return a variable's current value, from a visit count, a tool or the user."""
        tree, variable = self._tree, self._tree.declaration(name)
        if variable.counts:
            return self._visits[variable.counts]
        if tool := variable.tool:
            if allowed_at := self._optional.get(tool):  # it makes such a call only when it must
                self._call(allowed_at, tool, tree.arguments(allowed_at, tool))
            failure = self._failures.get(tool)
            if variable.fails:
                return failure in variable.fails
            return NO_VALUE if failure else self._environment.from_tool(name)
        if variable.says:
            if tree.waits_for_reply(node) or name not in self._facts:
                self._facts[name] = self._environment.from_user(
                    name, is_reply=tree.waits_for_reply(node)
                )
            return self._facts[name]
        if variable.values and len(variable.values) == 1:
            return variable.values[0]
        return self._environment.without_source(name)


def _holds(condition: Condition, values: dict[str, Any]) -> bool:
    """Evaluate a condition. On purpose, this shares no code with `spec/evaluation.py`."""
    if isinstance(condition, ValueComparison):
        other = condition.other
        right = values[other.name] if isinstance(other, VariableRef) else other
        return _compare(values[condition.variable], condition.operator, right)
    if isinstance(condition, Not):
        return not _holds(condition.part, values)
    results = [_holds(part, values) for part in condition.parts]
    return all(results) if isinstance(condition, AllOf) else any(results)


def _compare(left: Any, sign: str, right: Any) -> bool:
    """Apply a comparison operator. Only numbers are ordered, and true does not equal 1."""
    if left is NO_VALUE or right is NO_VALUE:
        return False
    if sign in _ORDERS:
        are_numbers = {type(left), type(right)} <= {int, float}
        return are_numbers and bool(_ORDERS[sign](left, right))
    is_equal = left == right and isinstance(left, bool) == isinstance(right, bool)
    return bool(is_equal) == (sign == "==")
