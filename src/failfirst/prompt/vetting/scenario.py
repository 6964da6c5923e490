"""Turn a planned path through the decision tree into the contents of a test.

The plan gives the value of each variable along the path. A Scenario puts each value where the
spec's overlay says that it comes from: into one of the user's messages, or into the result of a
mocked tool call. It then adds what the agent is expected to do.

A spec (the YAML file that says what an LLM agent must do) may have a decision tree: nodes at which
the agent calls tools, joined by branches with conditions such as `days_late > 14`. A write is a
call of a tool that changes something. A detour is the path that a mistaken agent would take. A
test's `given` section states the values of the tree's variables in that test, such as `days_late:
15`.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from failfirst.prompt.spec.overlay import Value
from failfirst.prompt.spec.solver import Assignment
from failfirst.prompt.spec.tree import DecisionTree
from failfirst.prompt.suite.from_spec import suite_setup
from failfirst.prompt.suite.model import Mock
from failfirst.prompt.vetting.effects import PathStep
from failfirst.prompt.vetting.expecting import NodeCall, later_reads, turn_expectations
from failfirst.prompt.vetting.planning import PathPlan
from failfirst.prompt.vetting.sources import result_with_value, retry_count, wordings

_ANSWER_KEYS = ("decision", "fields", "mentions")


class UntestablePath(Exception):
    """No test can be made for this path. The message says why."""


@dataclass
class _PlannedCall:
    """One call of a tool that the agent makes, or may make, along the path."""

    node: str
    turn: int
    is_required: bool
    values: Assignment = field(default_factory=dict)
    """The variables that its result must give."""
    writes: int = 0
    """How many calls that change something have surely come before it."""


@dataclass
class _UserTurn:
    """One message of the user, and the nodes that the agent goes through in reply."""

    wordings: list[list[str]] = field(default_factory=list)
    """For each part of the user's message, the ways to say it."""
    nodes: list[str] = field(default_factory=list)


def build_scenario(tree: DecisionTree, plan: PathPlan) -> "Scenario":
    """Work out what the user and the tools must say to send an agent along a plan."""
    scenario = Scenario(tree)
    scenario.add_path(plan.steps)
    shared_path = plan.path[: plan.diverges_at + 1]
    questions = [edge for edge in shared_path if tree.waits_for_reply(edge.source)]
    scenario.add_detour(plan.detour, turn=len(questions))
    return scenario


class Scenario:
    """The user's turns and the tools' calls along a path, with the values that each must give."""

    def __init__(self, tree: DecisionTree) -> None:
        self._tree, self._overlay = tree, tree.spec.overlay
        self._turns = [_UserTurn([self._overlay.opening] if self._overlay.opening else [])]
        self._calls: dict[str, list[_PlannedCall]] = defaultdict(list)
        self._given: dict[str, list[Value]] = defaultdict(list)
        """For each variable, the values that it gets, in order."""
        self._writes = 0

    def add_path(self, steps: list[PathStep]) -> None:
        """Add the path that a correct agent takes, from the start to a leaf."""
        tree = self._tree
        self._enter(tree.start)
        settled: set[str] = set()
        for step in steps:
            if tree.waits_for_reply(step.edge.source):
                self._turns.append(_UserTurn())
            for name in (name for name in step.values if name not in settled):
                self._set(name, step.values[name], step.edge.source)
            settled.update(step.values)
            settled -= tree.reassigned[step.edge]
            self._enter(step.edge.target)

    def add_detour(self, detour: list[PathStep], turn: int) -> None:
        """Add what only a mistaken agent would read, on a detour that starts in this turn.

        If the mistaken agent asks a question after the right one has finished, the user answers it
        all the same. An agent that wrongly asks "Shall I cancel?" then goes on to cancel.
        """
        for step in detour:
            node = step.edge.source
            values = {name: v for name, v in step.values.items() if name not in self._given}
            if self._tree.waits_for_reply(node):
                turn += 1
                if turn < len(self._turns) or not self._add_reply(step.values):
                    return
                values = {name: v for name, v in values.items() if name not in self._given}
            for name, value in values.items():
                self._set_for_detour(name, value, node, turn)

    @property
    def wording_count(self) -> int:
        """How many different wordings `as_test` can produce."""
        return max((len(each) for turn in self._turns for each in turn.wordings), default=1)

    @cached_property
    def constant_values(self) -> dict[str, Value]:
        """The variables that have one value throughout."""
        distinct = {name: _drop_trailing_repeats(values) for name, values in self._given.items()}
        return {name: values[0] for name, values in distinct.items() if len(values) == 1}

    def as_test(self, wording: int = 0) -> dict[str, Any]:
        """Return a test's `given`, `user`, `mocks` and `expect`, in one of the wordings."""
        turns: list[dict[str, Any]] = []
        for index, turn in enumerate(self._turns):
            words = " ".join(filter(None, (each[wording % len(each)] for each in turn.wordings)))
            if not words.strip():
                raise UntestablePath(
                    f"The user says nothing before {(turn.nodes or ['the end'])[0]}. Give the "
                    "overlay an `opening`, and words for each reply."
                )
            retry_counts = self._retries_in(index)
            expect = turn_expectations(self._tree, turn.nodes, retry_counts, is_first=index == 0)
            turns.append({"say": words, "expect": expect})
        # A test's own `expect` covers every turn's calls, but only the last turn's answer.
        if len(turns) == 1:
            whole = turns[0].pop("expect")
        else:
            last = turns[-1]["expect"]
            whole = {key: last.pop(key) for key in _ANSWER_KEYS if key in last}
            whole |= later_reads(self._tree, [turn.nodes for turn in self._turns])
        changing = {name: _drop_trailing_repeats(values) for name, values in self._given.items()}
        return {
            "given": changing | self.constant_values,
            "user": turns,
            "mocks": {tool: self._mocks(tool, calls) for tool, calls in self._calls.items()},
            "expect": whole,
        }

    def _enter(self, node: str) -> None:
        """Add a node to the current turn, with a call for each of its tools."""
        self._turns[-1].nodes.append(node)
        required = self._tree.nodes[node].calls
        ordered = self._tree.nodes[node].requirements.must_call_tools_in_order
        for tool in self._tree.allowed_tools(node):
            if tool in self._tree.spec.tools_by_name:
                call = _PlannedCall(
                    node, len(self._turns) - 1, tool in required, writes=self._writes
                )
                self._calls[tool].append(call)
                # Count a write only if the spec fixes its position among the node's calls.
                has_fixed_position = required == [tool] or (
                    tool in ordered and set(required) <= set(ordered)
                )
                if has_fixed_position and not self._tree.is_read_only(tool):
                    self._writes += 1

    def _set(self, name: str, value: Value, node: str) -> None:
        """Give a variable its value, in the current turn or in its tool's latest call."""
        variable = self._tree.declaration(name)
        if variable.says:
            self._turns[-1].wordings.append(wordings(variable, value))
        elif variable.tool in self._calls:
            self._calls[variable.tool][-1].values[name] = value
        elif variable.tool:
            raise UntestablePath(f"{node} reads `{name}` before `{variable.tool}` is called.")
        if variable.says or variable.tool:
            self._given[name].append(value)

    def _set_for_detour(self, name: str, value: Value, node: str, turn: int) -> None:
        """Give a value to a variable that only a mistaken agent would read."""
        variable = self._tree.declaration(name)
        if variable.says:
            self._turns[turn].wordings.append(wordings(variable, value))
            self._given[name].append(value)
        elif variable.tool:
            calls = self._calls[variable.tool]
            if not calls:
                calls.append(_PlannedCall(node, turn, is_required=False))
            # A failure would change the right path too, and a call that fails has no fields.
            is_harmless = not (variable.fails and value) or not calls[-1].is_required
            if is_harmless and not self._mock(variable.tool, calls[-1]).fails:
                calls[-1].values[name] = value
                self._given[name].append(value)

    def _add_reply(self, values: Assignment) -> bool:
        """Add a turn in which the user answers a question. Returns False if that cannot be."""
        tree, contract = self._tree, suite_setup(self._tree.spec).contract
        said = {name: value for name, value in values.items() if tree.declaration(name).says}
        ways = [wordings(tree.declaration(name), value) for name, value in said.items()]
        tools = (tool for node in self._turns[-1].nodes for tool in tree.allowed_tools(node))
        if any(map(contract.is_handoff, tools)) or not any(all(each) for each in ways):
            return False
        self._turns.append(_UserTurn(ways))
        for name, value in said.items():
            self._given[name].append(value)
        return True

    def _retries_in(self, turn: int) -> Counter[NodeCall]:
        """Count the repeats that the tools' retry policies allow in a turn."""
        counts: Counter[NodeCall] = Counter()
        for name, calls in self._calls.items():
            tool = self._tree.spec.tools_by_name[name]
            for call in (call for call in calls if call.turn == turn):
                counts[call.node, name] += retry_count(tool, self._mock(name, call))
        return counts

    def _mocks(self, name: str, calls: list[_PlannedCall]) -> list[Mock]:
        """Return the sequence of answers that the tool gives to its calls along the path."""
        tool, mocks = self._tree.spec.tools_by_name[name], []
        moments = []  # for each mock, its turn and the number of writes before it
        for call in (call for call in calls if call.is_required or call.values):
            mock = self._mock(name, call)
            # A loop in the tree is the retry. Elsewhere the failure must outlast the retries.
            repeats = 0 if call.node in self._tree.loop_of else retry_count(tool, mock)
            mocks += [mock] * (1 + repeats)
            moments += [(call.turn, call.writes)] * (1 + repeats)
        mocks = _drop_trailing_repeats(mocks)
        for index, mock in enumerate(mocks[:-1]):
            # The path reads again with no write and no turn between, as when it polls.
            if tool.read_only and not mock.fails and moments[index] == moments[index + 1]:
                mocks[index] = mock.model_copy(update={"once": True})
        if len(mocks) > 1 and not all(call.is_required for call in calls):
            raise UntestablePath(
                f"A call of `{name}` is optional, so its answers have no set order."
            )
        return mocks

    def _mock(self, tool: str, call: _PlannedCall) -> Mock:
        """Return an answer of the tool that gives the call's variables their values."""
        example = self._overlay.examples.get(tool)
        result = example.output if example else {}
        modes: list[str | None] = [None, *self._tree.spec.tools_by_name[tool].failure_modes]
        for name, value in call.values.items():
            if fails := self._tree.declaration(name).fails:
                modes = [mode for mode in modes if (mode in fails) == value]
            else:
                result = result_with_value(result, self._tree.declaration(name), value)
                modes = [mode for mode in modes if mode is None]
        if not modes:
            raise UntestablePath(
                f"No answer of `{tool}` gives {', '.join(call.values)} their values."
            )
        return Mock(fails=modes[0]) if modes[0] else Mock(returns=result)


def _drop_trailing_repeats(sequence: list[Any]) -> list[Any]:
    """Drop repeats from the end of a sequence, since its last item goes on applying."""
    # Compared as text, because to Python true equals 1.
    while len(sequence) > 1 and repr(sequence[-1]) == repr(sequence[-2]):
        sequence = sequence[:-1]
    return sequence
