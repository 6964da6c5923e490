"""Decides whether a mutant that no test caught is wrong at all.

Some mutants behave just as the tree asks. One that ignores `not reserved` does no harm if an
earlier branch has already dealt with `reserved`. So both agents are run in every situation that
the tree can tell apart, with no test involved, and what they do is compared.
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
from failfirst.prompt.spec.tree import Tree

MAX_LISTING_STEPS = 40_000
"""Nodes entered in listing the situations. Work is counted and not timed, so results repeat."""
MAX_COMPARING_STEPS = 120_000
"""Nodes entered by all the mutants together."""
_MAX_RUNS_A_SITUATION = 64


@dataclass(frozen=True)
class Finding:
    status: Literal["differs", "equivalent", "undecided"]
    situation: dict[str, Any] = field(default_factory=dict)
    """If it differs, values at which it does."""


@dataclass
class _Turn:
    calls: list[ToolCall] = field(default_factory=list)
    answer: Ending = ANY_ANSWER


@dataclass(frozen=True)
class _Behaviour:
    walk: Walk
    turns: list[_Turn]


@dataclass(frozen=True)
class _Situation:
    values: dict[Hashable, Any]
    right: _Behaviour


class Comparer:
    def __init__(self, tree: Tree, possible: Mapping[str, list[Any]]) -> None:
        self._tree, self._possible = tree, possible
        self._steps = 0

    def compare(self, mistake: Mistake) -> Finding:
        """Look for a situation in which the mutant does something that the tree does not allow."""
        situations, is_complete = self._situations
        for situation in situations:
            if self._steps > MAX_COMPARING_STEPS:
                return Finding("undecided")
            if mistake.node is not None and mistake.node not in situation.right.walk.nodes:
                continue
            calls = (tool for turn in situation.right.turns for tool, _ in turn.calls)
            reads = Counter(filter(self._tree.is_read_only, calls))
            runs = every_run(partial(self._run, mistake, reads), situation.values)
            for wrong, chooser in islice(runs, _MAX_RUNS_A_SITUATION):
                self._steps += len(wrong.walk.nodes)
                if not self._is_acceptable(wrong, situation.right):
                    return Finding("differs", _named(chooser.chosen))
            is_complete = is_complete and next(runs, None) is None
        return Finding("equivalent" if is_complete else "undecided")

    @cached_property
    def _situations(self) -> tuple[list[_Situation], bool]:
        """The situations in which the tree says what to do, and whether that is all of them."""
        limit = self._tree.spec.defaults.limits.max_tool_calls_per_turn
        found, steps = list[_Situation](), 0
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
        counts = (name for name in self._possible if self._tree.declared(name).counts)
        numbers = [n for name in counts for n in self._possible[name] if is_number(n)]
        return int(max([3, *numbers]))

    def _run(self, mistake: Mistake, reads: Mapping[str, int], chooser: Chooser) -> _Behaviour:
        world = _OpenWorld(self._tree, self._possible, chooser, reads)
        walk = SimulatedAgent(self._tree, world, mistake, self._max_visits).run()
        return _Behaviour(walk, world.turns)

    def _is_acceptable(self, wrong: _Behaviour, right: _Behaviour) -> bool:
        """Return True if the mutant makes the right calls and only those, and answers right."""
        tree = self._tree
        nodes = [tree.nodes[name] for name in right.walk.nodes]
        optional = {tool for node in nodes for tool in node.requirements.may_call_tools}

        def changes(turn: _Turn) -> list[ToolCall]:
            return [c for c in turn.calls if c[0] not in optional and not tree.is_read_only(c[0])]

        for given, wanted in zip_longest(wrong.turns, right.turns, fillvalue=_Turn()):
            if changes(given) != changes(wanted) or not _satisfies(given.answer, wanted.answer):
                return False
        required = {tool for node in nodes for tool in node.calls}
        needed = [call for turn in right.turns for call in turn.calls if call[0] in required]
        made = iter(call for turn in wrong.turns for call in turn.calls)
        return all(call in made for call in needed)  # in order, since `in` consumes the iterator


def _satisfies(given: Ending, wanted: Ending) -> bool:
    return (
        wanted.decision in (None, given.decision)
        and all(given.fields.get(name) == value for name, value in wanted.fields.items())
        and set(wanted.mentions) <= set(given.mentions)
        and set(wanted.never_mentions).isdisjoint(given.mentions)
        and INVENTED_NUMBER not in given.mentions
    )


def _named(chosen: Mapping[Any, Any]) -> dict[str, Any]:
    """Give each variable its value, or its list of values if it has several in turn."""
    values: dict[str, list[Any]] = {}
    for (name, _), value in chosen.items():
        values.setdefault(name, []).append(value)
    shown = {name: each for name, each in values.items() if any(v is not None for v in each)}
    return {name: each if len(each) > 1 else each[0] for name, each in shown.items()}


class _OpenWorld:
    """The agent's `World` with no test: the user and the tools say whatever the chooser picks."""

    def __init__(
        self,
        tree: Tree,
        possible: Mapping[str, list[Any]],
        chooser: Chooser,
        reads: Mapping[str, int],
    ) -> None:
        """`reads` counts the right agent's read-only calls. A further one gets the same answer."""
        self._tree, self._possible, self._chooser, self._reads = tree, possible, chooser, reads
        self.turns = [_Turn()]
        self._calls: Counter[str] = Counter()

    def call(self, tool: str, arguments: dict[str, Any]) -> str | None:
        self.turns[-1].calls.append((tool, arguments))
        if self._calls[tool] != self._reads.get(tool):
            self._calls[tool] += 1
        # The tree says what to do only about the failures that its conditions read.
        tree = self._tree
        variables = (tree.declared(name) for name in tree.results[tool] if name in tree.readers)
        modes = sorted({mode for variable in variables for mode in variable.fails or ()})
        failure: str | None = self._chooser.choose((tool, self._calls[tool]), [None, *modes])
        return failure

    def answer(self, ending: Ending, *, is_question: bool) -> bool:
        self.turns[-1].answer = ending
        if is_question:
            self.turns.append(_Turn())
        return is_question

    def from_user(self, variable: str, *, is_reply: bool) -> Any:
        return self._choose(variable, len(self.turns) if is_reply else 0)

    def from_tool(self, variable: str) -> Any:
        return self._choose(variable, self._calls[self._tree.declared(variable).tool or ""])

    def from_nowhere(self, variable: str) -> Any:
        return self._choose(variable, 0)

    def _choose(self, variable: str, occasion: int) -> Any:
        return self._chooser.choose((variable, occasion), self._possible[variable])
