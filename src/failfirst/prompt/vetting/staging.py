"""One path through the tree as a test: what the user says, what tools answer, what must follow."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from failfirst.prompt.spec.overlay import Value
from failfirst.prompt.spec.solver import Assignment
from failfirst.prompt.spec.tree import Tree
from failfirst.prompt.suite.frame import frame_of
from failfirst.prompt.suite.model import Mock
from failfirst.prompt.vetting.effects import Step
from failfirst.prompt.vetting.expecting import NodeCall, later_reads, turn_expectations
from failfirst.prompt.vetting.planning import Plan
from failfirst.prompt.vetting.sources import retries, showing, wordings

_ABOUT_THE_ANSWER = ("decision", "fields", "mentions")


class Unstageable(Exception):
    """No test can put an agent on this path. The text says why."""


@dataclass
class _Call:
    node: str
    turn: int
    is_required: bool
    values: Assignment = field(default_factory=dict)
    """The variables that its result must give."""
    writes: int = 0
    """How many calls that change something have surely come before it."""


@dataclass
class _Turn:
    wordings: list[list[str]] = field(default_factory=list)
    """For each part of the user's message, the ways to say it."""
    nodes: list[str] = field(default_factory=list)


def stage_plan(tree: Tree, plan: Plan) -> "Scene":
    """Work out what the user and the tools must say to send an agent along a plan."""
    scene = Scene(tree)
    scene.follow(plan.steps)
    turns_before_fork = sum(tree.waits(edge.source) for edge in plan.path[: plan.fork_at + 1])
    scene.offer(plan.detour, turns_before_fork)
    return scene


class Scene:
    """The user's turns and the tools' calls along a path, with the values that each must give."""

    def __init__(self, tree: Tree) -> None:
        self._tree, self._overlay = tree, tree.spec.overlay
        self._turns = [_Turn([self._overlay.opening] if self._overlay.opening else [])]
        self._calls: dict[str, list[_Call]] = defaultdict(list)
        self._given: dict[str, list[Value]] = defaultdict(list)
        self._writes = 0

    def follow(self, steps: list[Step]) -> None:
        """Add the right path, from the start to a leaf."""
        tree = self._tree
        self._enter(tree.start)
        settled: set[str] = set()
        for step in steps:
            if tree.waits(step.edge.source):
                self._turns.append(_Turn())
            for name in (name for name in step.values if name not in settled):
                self._set(name, step.values[name], step.edge.source)
            settled.update(step.values)
            settled -= tree.renewed[step.edge]
            self._enter(step.edge.target)

    def offer(self, detour: list[Step], turn: int) -> None:
        """Add what only a mistaken agent would read, on a detour that starts in this turn.

        If the mistaken agent asks a question after the right one has finished, the user answers it
        all the same. An agent that wrongly asks "Shall I cancel?" then goes on to cancel.
        """
        for step in detour:
            node = step.edge.source
            values = {name: v for name, v in step.values.items() if name not in self._given}
            if self._tree.waits(node):
                turn += 1
                if turn < len(self._turns) or not self._add_reply(step.values):
                    return
                values = {name: v for name, v in values.items() if name not in self._given}
            for name, value in values.items():
                self._set_aside(name, value, node, turn)

    @property
    def wording_count(self) -> int:
        return max((len(each) for turn in self._turns for each in turn.wordings), default=1)

    @cached_property
    def steady_values(self) -> dict[str, Value]:
        """The variables that have one value throughout."""
        distinct = {name: _shortest(values) for name, values in self._given.items()}
        return {name: values[0] for name, values in distinct.items() if len(values) == 1}

    def as_test(self, wording: int = 0) -> dict[str, Any]:
        """Return a test's `given`, `user`, `mocks` and `expect`, in one of the wordings."""
        turns: list[dict[str, Any]] = []
        for index, turn in enumerate(self._turns):
            words = " ".join(filter(None, (each[wording % len(each)] for each in turn.wordings)))
            if not words.strip():
                raise Unstageable(
                    f"The user says nothing before {(turn.nodes or ['the end'])[0]}. Give the "
                    "overlay an `opening`, and words for each reply."
                )
            spare = self._retries_in(index)
            expect = turn_expectations(self._tree, turn.nodes, spare, is_first=index == 0)
            turns.append({"say": words, "expect": expect})
        # A test's own `expect` covers every turn's calls, but only the last turn's answer.
        if len(turns) == 1:
            whole = turns[0].pop("expect")
        else:
            last = turns[-1]["expect"]
            whole = {key: last.pop(key) for key in _ABOUT_THE_ANSWER if key in last}
            whole |= later_reads(self._tree, [turn.nodes for turn in self._turns])
        changing = {name: _shortest(values) for name, values in self._given.items()}
        return {
            "given": changing | self.steady_values,
            "user": turns,
            "mocks": {tool: self._mocks(tool, calls) for tool, calls in self._calls.items()},
            "expect": whole,
        }

    def _enter(self, node: str) -> None:
        self._turns[-1].nodes.append(node)
        required = self._tree.nodes[node].calls
        ordered = self._tree.nodes[node].requirements.must_call_tools_in_order
        for tool in self._tree.tools(node):
            if tool in self._tree.spec.tools_by_name:
                call = _Call(node, len(self._turns) - 1, tool in required, writes=self._writes)
                self._calls[tool].append(call)
                has_its_place = required == [tool] or (
                    tool in ordered and set(required) <= set(ordered)
                )
                if has_its_place and not self._tree.is_read_only(tool):
                    self._writes += 1

    def _set(self, name: str, value: Value, node: str) -> None:
        """Give a variable its value, in the current turn or in its tool's latest call."""
        variable = self._tree.declared(name)
        if variable.says:
            self._turns[-1].wordings.append(wordings(variable, value))
        elif variable.tool in self._calls:
            self._calls[variable.tool][-1].values[name] = value
        elif variable.tool:
            raise Unstageable(f"{node} reads `{name}` before `{variable.tool}` is called.")
        if variable.says or variable.tool:
            self._given[name].append(value)

    def _set_aside(self, name: str, value: Value, node: str, turn: int) -> None:
        """Give a value to a variable that the right path never reads."""
        variable = self._tree.declared(name)
        if variable.says:
            self._turns[turn].wordings.append(wordings(variable, value))
            self._given[name].append(value)
        elif variable.tool:
            calls = self._calls[variable.tool]
            if not calls:
                calls.append(_Call(node, turn, is_required=False))
            # A failure would change the right path too, and a call that fails has no fields.
            is_harmless = not (variable.fails and value) or not calls[-1].is_required
            if is_harmless and not self._mock(variable.tool, calls[-1]).fails:
                calls[-1].values[name] = value
                self._given[name].append(value)

    def _add_reply(self, values: Assignment) -> bool:
        """Add a turn in which the user answers a question. Returns False if that cannot be."""
        tree, contract = self._tree, frame_of(self._tree.spec).contract
        said = {name: value for name, value in values.items() if tree.declared(name).says}
        ways = [wordings(tree.declared(name), value) for name, value in said.items()]
        tools = (tool for node in self._turns[-1].nodes for tool in tree.tools(node))
        if any(map(contract.is_handoff, tools)) or not any(all(each) for each in ways):
            return False
        self._turns.append(_Turn(ways))
        for name, value in said.items():
            self._given[name].append(value)
        return True

    def _retries_in(self, turn: int) -> Counter[NodeCall]:
        """Count the repeats that the tools' retry policies allow in a turn."""
        counts: Counter[NodeCall] = Counter()
        for name, calls in self._calls.items():
            tool = self._tree.spec.tools_by_name[name]
            for call in (call for call in calls if call.turn == turn):
                counts[call.node, name] += retries(tool, self._mock(name, call))
        return counts

    def _mocks(self, name: str, calls: list[_Call]) -> list[Mock]:
        tool, mocks = self._tree.spec.tools_by_name[name], []
        moments = []
        for call in (call for call in calls if call.is_required or call.values):
            mock = self._mock(name, call)
            # A loop in the tree is the retry. Elsewhere the failure must outlast the retries.
            repeats = 0 if call.node in self._tree.loop_of else retries(tool, mock)
            mocks += [mock] * (1 + repeats)
            moments += [(call.turn, call.writes)] * (1 + repeats)
        mocks = _shortest(mocks)
        for index, mock in enumerate(mocks[:-1]):
            # The path reads again with no write and no turn between, as when it polls.
            if tool.read_only and not mock.fails and moments[index] == moments[index + 1]:
                mocks[index] = mock.model_copy(update={"once": True})
        if len(mocks) > 1 and not all(call.is_required for call in calls):
            raise Unstageable(f"A call of `{name}` is optional, so its answers have no set order.")
        return mocks

    def _mock(self, tool: str, call: _Call) -> Mock:
        """Return an answer of the tool that gives the call's variables their values."""
        example = self._overlay.examples.get(tool)
        result = example.output if example else {}
        modes: list[str | None] = [None, *self._tree.spec.tools_by_name[tool].failure_modes]
        for name, value in call.values.items():
            if fails := self._tree.declared(name).fails:
                modes = [mode for mode in modes if (mode in fails) == value]
            else:
                result = showing(result, self._tree.declared(name), value)
                modes = [mode for mode in modes if mode is None]
        if not modes:
            raise Unstageable(f"No answer of `{tool}` gives {', '.join(call.values)} their values.")
        return Mock(fails=modes[0]) if modes[0] else Mock(returns=result)


def _shortest(sequence: list[Any]) -> list[Any]:
    """Drop repeats from the end of a sequence, since its last item goes on applying."""
    # Compared as text, because to Python true equals 1.
    while len(sequence) > 1 and repr(sequence[-1]) == repr(sequence[-2]):
        sequence = sequence[:-1]
    return sequence
