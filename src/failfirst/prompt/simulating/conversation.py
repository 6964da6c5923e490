"""Runs a test against a simulated agent, on the same stage and assertions as a real one."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

from failfirst.prompt.running.environment import environment_for
from failfirst.prompt.simulating.agent import ANY_ANSWER, NO_MISTAKE, Mistake, SimulatedAgent, Walk
from failfirst.prompt.simulating.choices import Chooser, every_run, keyed, possible_values
from failfirst.prompt.simulating.listening import Listener
from failfirst.prompt.spec.clauses import spec_text
from failfirst.prompt.spec.fields import laid_over, read_field
from failfirst.prompt.spec.overlay import Ending
from failfirst.prompt.spec.tree import Tree
from failfirst.prompt.suite.assertions import Miss, misses
from failfirst.prompt.suite.model import PromptTest, Suite, Tool

_MAX_VISITS = 100
_MAX_GUESSES = 32
_FILLER = "\N{HORIZONTAL ELLIPSIS}"
"""Stands for words that the spec leaves to the agent."""


@dataclass(frozen=True)
class Sample:
    """One conversation between a test and a simulated agent."""

    walk: Walk
    misses: list[Miss]
    guessed: list[str]
    """The names whose values the agent needed, and that neither the test nor the overlay gives."""


class TestPlayer:
    __test__ = False  # despite its name, pytest must not collect it

    def __init__(self, tree: Tree, suite: Suite) -> None:
        """`suite` gives the tools, the contract and the shared mocks."""
        self.tree, self._suite = tree, suite

    @cached_property
    def possible(self) -> dict[str, list[Any]]:
        return possible_values(self.tree)

    @cached_property
    def listener(self) -> Listener:
        return Listener(self.tree.spec.overlay, self.possible)

    @cached_property
    def suite(self) -> Suite:
        """The suite, made to accept any argument or decision that the overlay leaves open."""
        tools = [Tool(name=tool.name, read_only=tool.read_only) for tool in self._suite.tools]
        contract = self._suite.contract.model_copy(update={"decisions": []})
        return self._suite.model_copy(update={"tools": tools, "contract": contract})

    @cached_property
    def instructions(self) -> str:
        return spec_text(self.tree.spec)

    def follow(self, test: PromptTest) -> Sample:
        """Run the test against the agent that follows the tree."""
        return self._sample(test, NO_MISTAKE, Chooser({}))

    def why_failed(self, test: PromptTest) -> str | None:
        """Say how the agent that follows the tree fails the test. Returns None if it passes."""
        sample = self.follow(test)
        if sample.guessed:
            return f"it cannot tell the value of `{sample.guessed[0]}`"
        return f"it {sample.misses[0]}" if sample.misses else None

    def catches(self, test: PromptTest, mistake: Mistake) -> bool:
        """Return True if the mutant fails, whatever it guesses where the test tells it nothing."""
        runs = every_run(lambda chooser: self._sample(test, mistake, chooser))
        return all(sample.misses for sample, _ in islice(runs, _MAX_GUESSES))

    def _sample(self, test: PromptTest, mistake: Mistake, chooser: Chooser) -> Sample:
        world = _TestWorld(self, test, chooser)
        world.begin_turn()
        walk = SimulatedAgent(self.tree, world, mistake, _MAX_VISITS).run()
        # The agent has finished. If the user goes on, it only makes conversation.
        while world.begin_turn():
            world.reply(ANY_ANSWER)
        return Sample(walk, misses(test, world.environment.trace), world.guessed)


class _TestWorld:
    """The agent's `World` in a test: the user's words as written, and the mocks."""

    def __init__(self, player: TestPlayer, test: PromptTest, chooser: Chooser) -> None:
        self._player, self._test, self._chooser = player, test, chooser
        self.environment = environment_for(player.suite, test, player.instructions)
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
        self._results[tool] = self.environment.call(tool, arguments)
        made = self.environment.turn.calls[-1:]
        return str(made[0].result["error"]) if made and made[0].failed else None

    def answer(self, ending: Ending, *, is_question: bool) -> bool:
        self.reply(ending)
        return is_question and self.begin_turn()

    def reply(self, ending: Ending) -> None:
        """End the turn in the form that the contract asks for: a response, or else prose."""
        suite = self._player.suite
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
        turns, current = self._test.user, len(self.environment.trace) - 1
        is_last = current == len(turns) - 1
        return bool(turns[current].expect.decision or (is_last and self._test.expect.decision))

    def from_user(self, variable: str, *, is_reply: bool) -> Any:
        listener, turns = self._player.listener, self.environment.trace
        heard = [listener.hear(turn.user) for turn in (turns[-1:] if is_reply else turns[::-1])]
        values = next((each.values[variable] for each in heard if variable in each.values), [])
        if not values and all(each.is_understood for each in heard):
            # The words are all the overlay's, so `given` can add nothing to them.
            return self._settle(variable, listener.unsaid(variable), given=[])
        return self._settle(variable, values, self._given(variable))

    def from_tool(self, variable: str) -> Any:
        tree = self._player.tree
        declared = tree.declared(variable)
        if declared.tool not in self._results:
            return self._settle(variable, [], given=[])
        result = self._results[declared.tool]
        if declared.field:
            return read_field(result, declared.field)
        # Several values fit if one of them changes nothing. The one that says the most is meant.
        outputs = keyed(declared, declared.outputs or {})
        fitting = [(v, output) for v, output in outputs if laid_over(result, output) == result]
        telling = [value for value, output in fitting if output]
        values = telling or [value for value, _ in fitting]
        return self._settle(variable, values, self._given(variable))

    def from_nowhere(self, variable: str) -> Any:
        return self._settle(variable, [], self._given(variable))

    def _given(self, variable: str) -> list[Any]:
        """Return the variable's next value under the test's `given`, as a list of one or none."""
        given = self._test.given.get(variable, [])
        sequence = given if isinstance(given, list) else [given]
        self._reads[variable] += 1
        return sequence[: self._reads[variable]][-1:]

    def _settle(self, variable: str, shown: list[Any], given: list[Any]) -> Any:
        """Take the one value that the conversation shows, or else the given one, or else guess."""
        if len(shown) == 1:
            return shown[0]
        if given:
            return given[0]
        self.guessed.append(variable)
        return self._chooser.choose(variable, shown or self._player.possible[variable])
