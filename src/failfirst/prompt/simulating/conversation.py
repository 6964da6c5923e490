"""Run one test against a simulated agent, which follows the spec's decision tree without a model.

The mocked tools and the assertions are the same code that a real agent is tested with. The agent
gets each variable's value as a real one would: from the user's words or from a tool's result. If
neither has it, the test's `given` section is used, and failing that the agent has to guess.

A spec (the YAML file that says what an LLM agent must do) may have a decision tree: nodes at which
the agent calls tools, joined by branches with conditions such as `days_late > 14`. The overlay is
the section of the spec that says where each variable in those conditions gets its value, and what
the agent answers at each leaf. A test's `given` section states the values of the tree's variables
in that test, such as `days_late: 15`. The contract is the required form of the agent's reply.
"""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

from failfirst.prompt.running.environment import environment_for
from failfirst.prompt.simulating.agent import ANY_ANSWER, NO_MISTAKE, Mistake, SimulatedAgent, Walk
from failfirst.prompt.simulating.choices import (
    Chooser,
    entries_by_value,
    every_run,
    possible_values,
)
from failfirst.prompt.simulating.message_parser import MessageParser
from failfirst.prompt.spec.clauses import spec_text
from failfirst.prompt.spec.fields import deep_merge, read_field
from failfirst.prompt.spec.overlay import Ending
from failfirst.prompt.spec.tree import DecisionTree
from failfirst.prompt.suite.assertions import UnmetExpectation, unmet_expectations
from failfirst.prompt.suite.model import PromptTest, Suite, SuiteTool

_MAX_VISITS = 100
_MAX_GUESSES = 32
"""The most combinations of guessed values that are tried for one mutant in one test."""
_FILLER = "\N{HORIZONTAL ELLIPSIS}"
"""Stands for words that the spec leaves to the agent."""


@dataclass(frozen=True)
class SimulatedRun:
    """The outcome of running one test against a simulated agent."""

    walk: Walk
    failures: list[UnmetExpectation]
    guessed: list[str]
    """The names whose values the agent needed, and that neither the test nor the overlay gives."""


class Simulator:
    """Runs tests against the agent that follows a tree, and against its mutants.

    A mutant is the same agent with one mistake.
    """

    def __init__(self, tree: DecisionTree, suite: Suite) -> None:
        """`suite` gives the tools, the contract and the shared mocks."""
        self.tree, self._suite = tree, suite

    @cached_property
    def possible(self) -> dict[str, list[Any]]:
        """The values that each variable can have."""
        return possible_values(self.tree)

    @cached_property
    def parser(self) -> MessageParser:
        """Reads the values of variables out of the user's messages."""
        return MessageParser(self.tree.spec.overlay, self.possible)

    @cached_property
    def suite(self) -> Suite:
        """The suite, made to accept any argument or decision that the overlay leaves open."""
        tools = [SuiteTool(name=tool.name, read_only=tool.read_only) for tool in self._suite.tools]
        contract = self._suite.contract.model_copy(update={"decisions": []})
        return self._suite.model_copy(update={"tools": tools, "contract": contract})

    @cached_property
    def instructions(self) -> str:
        """The spec's text, which stands in for a system prompt when numbers are checked."""
        return spec_text(self.tree.spec)

    def follow(self, test: PromptTest) -> SimulatedRun:
        """Run the test against the agent that follows the tree."""
        return self._run(test, NO_MISTAKE, Chooser({}))

    def why_failed(self, test: PromptTest) -> str | None:
        """Say how the agent that follows the tree fails the test. Returns None if it passes."""
        run = self.follow(test)
        if run.guessed:
            return f"it cannot tell the value of `{run.guessed[0]}`"
        return f"it {run.failures[0]}" if run.failures else None

    def catches(self, test: PromptTest, mistake: Mistake) -> bool:
        """Return True if the agent with this mistake fails the test, whatever it has to guess."""
        runs = every_run(lambda chooser: self._run(test, mistake, chooser))
        return all(run.failures for run, _ in islice(runs, _MAX_GUESSES))

    def _run(self, test: PromptTest, mistake: Mistake, chooser: Chooser) -> SimulatedRun:
        """Run the whole test once. `chooser` supplies the values that the agent must guess."""
        environment = _TestEnvironment(self, test, chooser)
        environment.begin_turn()
        walk = SimulatedAgent(self.tree, environment, mistake, _MAX_VISITS).run()
        # The agent has finished. It gives a filler reply to any further message.
        while environment.begin_turn():
            environment.reply(ANY_ANSWER)
        return SimulatedRun(
            walk, unmet_expectations(test, environment.environment.trace), environment.guessed
        )


class _TestEnvironment:
    """The AgentEnvironment in a test: the user says the test's words, and mocks answer calls."""

    def __init__(self, simulator: Simulator, test: PromptTest, chooser: Chooser) -> None:
        self._simulator, self._test, self._chooser = simulator, test, chooser
        self.environment = environment_for(simulator.suite, test, simulator.instructions)
        self.guessed: list[str] = []
        self._results: dict[str, Any] = {}
        self._reads: Counter[str] = Counter()

    def begin_turn(self) -> bool:
        """Take the user's next message. Returns False if there is none."""
        done = len(self.environment.trace)
        if done == len(self._test.user) or (done and self.environment.is_conversation_over):
            return False
        self.environment.begin(self._test.user[done].say)
        return True

    def call(self, tool: str, arguments: dict[str, Any]) -> str | None:
        """Call a mocked tool. Returns the way in which the call failed, or None."""
        self._results[tool] = self.environment.call(tool, arguments)
        made = self.environment.turn.calls[-1:]
        return str(made[0].result["error"]) if made and made[0].failed else None

    def answer(self, ending: Ending, *, is_question: bool) -> bool:
        """End the turn. Returns True if it was a question, and the test has a reply to it."""
        self.reply(ending)
        return is_question and self.begin_turn()

    def reply(self, ending: Ending) -> None:
        """End the turn in the form that the contract asks for: a response, or else prose."""
        suite = self._simulator.suite
        contract = suite.contract
        text = " ".join([_FILLER, *(f"{phrase} {_FILLER}" for phrase in ending.mentions)])
        fields: dict[str, Any] = dict.fromkeys(contract.required, _FILLER)
        if ending.decision:
            fields["decision"] = ending.decision
        elif self._is_decision_expected():
            self.guessed.append("decision")
        if fields or ending.fields or any(tool.name == contract.tool for tool in suite.tools):
            self.environment.end(fields | {contract.text_field: text} | ending.fields)
        else:
            self.environment.end(text)

    def _is_decision_expected(self) -> bool:
        """Return True if the test checks the decision of the current turn."""
        turns, current = self._test.user, len(self.environment.trace) - 1
        is_last = current == len(turns) - 1
        return bool(turns[current].expect.decision or (is_last and self._test.expect.decision))

    def from_user(self, variable: str, *, is_reply: bool) -> Any:
        """Return the value that the user's messages give the variable, the latest first."""
        parser, turns = self._simulator.parser, self.environment.trace
        parsed = [parser.parse(turn.user) for turn in (turns[-1:] if is_reply else turns[::-1])]
        values = next((each.values[variable] for each in parsed if variable in each.values), [])
        if not values and all(each.is_understood for each in parsed):
            # The words are all the overlay's, so `given` can add nothing to them.
            return self._resolve(variable, parser.unsaid(variable), given=[])
        return self._resolve(variable, values, self._given(variable))

    def from_tool(self, variable: str) -> Any:
        """Return the value that the latest result of the variable's tool gives it."""
        tree = self._simulator.tree
        declared = tree.declaration(variable)
        if declared.tool not in self._results:
            return self._resolve(variable, [], given=[])
        result = self._results[declared.tool]
        if declared.field:
            return read_field(result, declared.field)
        # A value with an empty entry under `outputs` fits any result, so prefer the others.
        outputs = entries_by_value(declared, declared.outputs or {})
        fitting = [(v, output) for v, output in outputs if deep_merge(result, output) == result]
        specific = [value for value, output in fitting if output]
        values = specific or [value for value, _ in fitting]
        return self._resolve(variable, values, self._given(variable))

    def without_source(self, variable: str) -> Any:
        """Return the value under `given`, or a guess, for a variable that has no source."""
        return self._resolve(variable, [], self._given(variable))

    def _given(self, variable: str) -> list[Any]:
        """Return the variable's next value under the test's `given`, as a list of one or none."""
        given = self._test.given.get(variable, [])
        sequence = given if isinstance(given, list) else [given]
        self._reads[variable] += 1
        return sequence[: self._reads[variable]][-1:]

    def _resolve(self, variable: str, shown: list[Any], given: list[Any]) -> Any:
        """Return the value in `shown` if there is just one, or else the given one, or a guess."""
        if len(shown) == 1:
            return shown[0]
        if given:
            return given[0]
        self.guessed.append(variable)
        return self._chooser.choose(variable, shown or self._simulator.possible[variable])
