"""Decide whether a mutant that no test caught really behaves wrongly.

A mutant is a simulated agent that follows the spec's decision tree except for one mistake. Some
mistakes change nothing: ignoring `not reserved` does no harm if an earlier branch has already dealt
with `reserved`. Such a mutant is called equivalent, and no test could catch it.

To tell, the correct agent and the mutant are both run in every situation (combination of values)
that the tree can distinguish, and their calls and answers are compared.

A spec (the YAML file that says what an LLM agent must do) may have a decision tree: nodes at which
the agent calls tools, joined by branches with conditions such as `days_late > 14`. An `Ending` is
what the agent answers at the end of a turn. A `Chooser` supplies the variables' values, and
`every_run` repeats a conversation with each combination of them.
"""

from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import islice, zip_longest
from typing import Any, Literal

from failfirst.prompt.simulating.agent import (
    ANY_ANSWER,
    NO_MISTAKE,
    Mistake,
    SimulatedAgent,
    ToolCall,
    Walk,
)
from failfirst.prompt.simulating.choices import Chooser, every_run
from failfirst.prompt.simulating.mutants import INVENTED_NUMBER
from failfirst.prompt.spec.conditions import is_number
from failfirst.prompt.spec.overlay import Ending
from failfirst.prompt.spec.tree import DecisionTree

MAX_LISTING_STEPS = 40_000
"""The most nodes entered to list the situations. Unlike a time limit, this is repeatable."""
MAX_COMPARING_STEPS = 120_000
"""The most nodes that all the mutants together may enter."""
_MAX_RUNS_PER_SITUATION = 64


@dataclass(frozen=True)
class MutantComparison:
    """Whether a mutant behaves differently. It is "undecided" if a limit on steps was reached."""

    status: Literal["differs", "equivalent", "undecided"]
    situation: dict[str, Any] = field(default_factory=dict)
    """If it differs, values at which it does."""


@dataclass
class _AgentTurn:
    """What an agent did in one turn."""

    calls: list[ToolCall] = field(default_factory=list)
    answer: Ending = ANY_ANSWER


@dataclass(frozen=True)
class _Behaviour:
    """What an agent did in a whole conversation."""

    walk: Walk
    turns: list[_AgentTurn]


@dataclass(frozen=True)
class _Situation:
    """One combination of values, and what the correct agent does in it."""

    values: dict[Hashable, Any]
    right: _Behaviour


class MutantComparer:
    """Compares mutants with the correct agent. `possible` lists each variable's values."""

    def __init__(self, tree: DecisionTree, possible: Mapping[str, list[Any]]) -> None:
        self._tree, self._possible = tree, possible
        self._steps = 0

    def compare(self, mistake: Mistake) -> MutantComparison:
        """Look for a situation in which the mutant does something that the tree does not allow."""
        situations, is_complete = self._situations
        for situation in situations:
            if self._steps > MAX_COMPARING_STEPS:
                return MutantComparison("undecided")
            if mistake.node is not None and mistake.node not in situation.right.walk.nodes:
                continue
            calls = (tool for turn in situation.right.turns for tool, _ in turn.calls)
            reads = Counter(filter(self._tree.is_read_only, calls))
            runs = every_run(partial(self._run, mistake, reads), situation.values)
            for wrong, chooser in islice(runs, _MAX_RUNS_PER_SITUATION):
                self._steps += len(wrong.walk.nodes)
                if not self._is_acceptable(wrong, situation.right):
                    return MutantComparison("differs", _values_by_name(chooser.chosen))
            is_complete = is_complete and next(runs, None) is None
        return MutantComparison("equivalent" if is_complete else "undecided")

    @cached_property
    def _situations(self) -> tuple[list[_Situation], bool]:
        """The situations in which the tree says what to do, and whether that is all of them."""
        limit = self._tree.spec.defaults.limits.max_tool_calls_per_turn
        found: list[_Situation] = []
        steps = 0
        for right, chooser in every_run(partial(self._run, NO_MISTAKE, {})):
            most_calls = max(len(turn.calls) for turn in right.turns)
            if right.walk.is_specified and (limit is None or most_calls <= limit):
                found.append(_Situation(chooser.chosen, right))
            steps += len(right.walk.nodes)
            if steps > MAX_LISTING_STEPS:
                return found, False
        return found, True

    @cached_property
    def _max_visits(self) -> int:
        """Enough passes of a loop to get beyond every number that a count is compared with."""
        counts = (name for name in self._possible if self._tree.declaration(name).counts)
        numbers = [n for name in counts for n in self._possible[name] if is_number(n)]
        return int(max([3, *numbers]))

    def _run(self, mistake: Mistake, reads: Mapping[str, int], chooser: Chooser) -> _Behaviour:
        """Run an agent with this mistake once, on the values that `chooser` picks."""
        environment = _FreeEnvironment(self._tree, self._possible, chooser, reads)
        walk = SimulatedAgent(self._tree, environment, mistake, self._max_visits).run()
        return _Behaviour(walk, environment.turns)

    def _is_acceptable(self, wrong: _Behaviour, right: _Behaviour) -> bool:
        """Return True if the mutant's calls and answers would do in place of the correct agent's.

        Extra calls of read-only or optional tools are allowed.
        """
        tree = self._tree
        nodes = [tree.nodes[name] for name in right.walk.nodes]
        optional = {tool for node in nodes for tool in node.requirements.may_call_tools}

        def changes(turn: _AgentTurn) -> list[ToolCall]:
            return [
                (tool, arguments)
                for tool, arguments in turn.calls
                if tool not in optional and not tree.is_read_only(tool)
            ]

        for given, wanted in zip_longest(wrong.turns, right.turns, fillvalue=_AgentTurn()):
            if changes(given) != changes(wanted) or not _satisfies(given.answer, wanted.answer):
                return False
        required = {tool for node in nodes for tool in node.calls}
        needed = [call for turn in right.turns for call in turn.calls if call[0] in required]
        made = iter(call for turn in wrong.turns for call in turn.calls)
        return all(call in made for call in needed)  # in order, since `in` consumes the iterator


def _satisfies(given: Ending, wanted: Ending) -> bool:
    """Return True if the answer `given` meets everything that `wanted` demands."""
    return (
        wanted.decision in (None, given.decision)
        and all(given.fields.get(name) == value for name, value in wanted.fields.items())
        and set(wanted.mentions) <= set(given.mentions)
        and set(wanted.never_mentions).isdisjoint(given.mentions)
        and INVENTED_NUMBER not in given.mentions
    )


def _values_by_name(chosen: Mapping[Any, Any]) -> dict[str, Any]:
    """Turn a Chooser's choices into a mapping for the report, from each name to its value.

    A variable that had several values in turn gets the list of them.
    """
    values: dict[str, list[Any]] = {}
    for (name, _), value in chosen.items():
        values.setdefault(name, []).append(value)
    shown = {name: each for name, each in values.items() if any(v is not None for v in each)}
    return {name: each if len(each) > 1 else each[0] for name, each in shown.items()}


class _FreeEnvironment:
    """An AgentEnvironment with no test: the user and the tools give what the Chooser picks."""

    def __init__(
        self,
        tree: DecisionTree,
        possible: Mapping[str, list[Any]],
        chooser: Chooser,
        reads: Mapping[str, int],
    ) -> None:
        """`reads` counts the correct agent's calls of each read-only tool.

        If a mutant makes more such calls than that, it gets the last answer again.
        """
        self._tree, self._possible, self._chooser, self._reads = tree, possible, chooser, reads
        self.turns = [_AgentTurn()]
        self._calls: Counter[str] = Counter()

    def call(self, tool: str, arguments: dict[str, Any]) -> str | None:
        """Record a call, and choose how it fails. Returns None if it succeeds."""
        self.turns[-1].calls.append((tool, arguments))
        if self._calls[tool] != self._reads.get(tool):
            self._calls[tool] += 1
        # The tree says what to do only about the failures that its conditions read.
        tree = self._tree
        variables = (
            tree.declaration(name)
            for name in tree.variables_from_tool[tool]
            if name in tree.readers
        )
        modes = sorted({mode for variable in variables for mode in variable.fails or ()})
        failure: str | None = self._chooser.choose((tool, self._calls[tool]), [None, *modes])
        return failure

    def answer(self, ending: Ending, *, is_question: bool) -> bool:
        """Record the turn's answer. The user always replies to a question."""
        self.turns[-1].answer = ending
        if is_question:
            self.turns.append(_AgentTurn())
        return is_question

    def from_user(self, variable: str, *, is_reply: bool) -> Any:
        """Choose the user's value. A reply to a question may give a new one."""
        return self._choose(variable, len(self.turns) if is_reply else 0)

    def from_tool(self, variable: str) -> Any:
        """Choose the value in the tool's latest result. Each call may give a new one."""
        return self._choose(variable, self._calls[self._tree.declaration(variable).tool or ""])

    def without_source(self, variable: str) -> Any:
        """Choose one value for the whole conversation."""
        return self._choose(variable, 0)

    def _choose(self, variable: str, occasion: int) -> Any:
        """Choose a value. The same variable and `occasion` always get the same one."""
        return self._chooser.choose((variable, occasion), self._possible[variable])
