"""Plays one sample of a test: answers the agent's tool calls from mocks, and records a trace.

- A sample is one run of a test's conversation, and its trace lists what happened in each turn.
- The suite's contract says how the agent must reply: in plain text, or by calling a response tool
  such as `respond`, and with which fields.
- A fault is a breach of that contract, such as an empty reply. It fails the sample.
"""

import copy
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from failfirst.agents.signature import BadArguments, parse_arguments
from failfirst.prompt.logs.conversation import Message, ToolCall
from failfirst.prompt.logs.responses import response_text
from failfirst.prompt.running.mocking import MockedTools
from failfirst.prompt.running.user import UserModel, is_finished, reply_by_rules
from failfirst.prompt.suite.checks import short_json
from failfirst.prompt.suite.history import as_messages
from failfirst.prompt.suite.model import Mocks, PromptTest, Suite
from failfirst.prompt.suite.schemas import schema_violation
from failfirst.prompt.suite.trace import Exchange, MadeCall, Trace

_FENCED = re.compile(r"```(?:json)?\s*(\{[^`]*)```\s*$")

# These stop an agent that would call tools for ever. In one turn it may make SPARE_CALLS more
# calls than the test gives it reason to, and SPARE_READS more again of read-only tools.
SPARE_CALLS = 10
SPARE_READS = 40
ACKNOWLEDGED = {"acknowledged": True}
"""The result of a call of `respond`."""


def expected_calls(test: PromptTest) -> int:
    """Count the calls that an agent must make to pass the test."""
    counts = []
    for expect in test.expectations:
        required = sum(1 if call.times is None else call.times for call in expect.calls)
        counts.append(max(len(expect.order), required))
    *each_turn, whole_conversation = counts
    return max(sum(each_turn), whole_conversation)


def environment_for(suite: Suite, test: PromptTest, instructions: str = "") -> "MockEnvironment":
    """Set up one sample of a test, with a limit on calls that a correct agent will not reach.

    `instructions` is the text of the agent's prompt and tool descriptions.
    """
    call_limits = [2 * expected_calls(test)]
    for expect in test.expectations:
        call_limits.append(expect.max_calls or 0)
        call_limits.append(expected_calls(test) + sum(call.times or 0 for call in expect.may_call))
    history = as_messages(test.history, suite.contract)
    resume_after = as_messages(test.resume_after, suite.contract)
    max_calls = max(call_limits) + SPARE_CALLS
    return MockEnvironment(suite, test.mocks, max_calls, instructions, history, resume_after)


def run_conversation(
    test: PromptTest,
    environment: "MockEnvironment",
    play_turn: Callable[[str], None],
    user_model: UserModel | None = None,
) -> Trace:
    """Send the agent the test's own messages, then the simulated user's, and return the trace.

    `play_turn` has the agent answer one message. A fault or a handoff to a person ends it early.
    """
    for turn in test.user:
        environment.begin(turn.say)
        play_turn(turn.say)
        if environment.is_conversation_over:
            return environment.trace
    user = test.simulated_user
    while (
        user and not environment.is_conversation_over and not is_finished(user, environment.trace)
    ):
        if user.played_by == "model":
            assert user_model is not None
            message = user_model(user, environment.messages())
        else:
            message = reply_by_rules(user, environment.trace)
        if message is None:
            break
        environment.begin(message, is_scripted=False)
        play_turn(message)
    return environment.trace


class MockEnvironment:
    """The mocked tools and the growing trace of one sample of a test.

    An adapter (an `AgentUnderTest`) plays a turn with these methods:

    - `call` asks a mock for a tool's result, and `record_call` reports a call that the agent ran
      itself. Assertions and rules see both alike.
    - `begin_message` is optional. It gives what the agent says along with its next calls.
    - `end` gives the final reply.
    - `messages` returns the conversation so far, which may start with the test's history.
    - `resume` is for an agent that can go on from the middle of a turn.
    """

    def __init__(
        self,
        suite: Suite,
        mocks: Mocks,
        max_calls: int,
        instructions: str = "",
        history: Sequence[Message] = (),
        resume_after: Sequence[Message] = (),
    ) -> None:
        self.trace: Trace = []
        self._contract = suite.contract
        self._schemas = {tool.name: tool.input_schema for tool in suite.tools}
        self._read_only = {tool.name for tool in suite.tools if tool.read_only}
        self._history = history
        self._resume_after = resume_after
        self.given_messages = len(history)
        """How many of `messages` come before the agent's own work."""
        said_earlier = [message.text for message in history if message.role == "user"]
        self._instructions = "\n".join([instructions, *said_earlier])
        self._tools = MockedTools((mocks, suite.mocks))
        self._max_calls = max_calls
        self._groups_calls = False

    @property
    def turn(self) -> Exchange:
        """The record of the current turn."""
        return self.trace[-1]

    @property
    def is_turn_over(self) -> bool:
        """True once the agent has called the response tool, or has broken the contract."""
        return bool(self.turn.fault or self.turn.response)

    @property
    def is_conversation_over(self) -> bool:
        """True once the agent has handed the user over to a person, or has broken the contract."""
        return bool(self.turn.fault or self.turn.handed_off)

    def begin(self, message: str, *, is_scripted: bool = True) -> None:
        """Start a turn with this message from the user."""
        self.trace.append(Exchange(message, instructions=self._instructions))
        self._groups_calls = False
        if len(self.trace) == 1:
            self.turn.earlier_results = [c.result for m in self._history for c in m.calls]
        if is_scripted:  # one more question to a simulated user must not change a tool's answer
            self._tools.note_change()

    def resume(self) -> None:
        """Add the test's `resume_after` to `messages`. Call it as the first turn starts.

        Those are recorded steps that the agent is treated as having already taken in that turn.
        """
        self.turn.messages += self._resume_after
        self.given_messages += 1 + len(self._resume_after)
        for call in (call for message in self._resume_after for call in message.calls):
            made = MadeCall(call.tool, call.arguments or {}, call.result, failed=call.failed)
            self._tools.note_call(replace(made, read_only=call.tool in self._read_only))
            self.turn.earlier_results.append(call.result)

    def begin_message(self, text: str = "") -> None:
        """Start a message of the agent's. The calls that follow belong to it.

        So they count as made together, before the agent saw any of their results. If an adapter
        never calls this, each call is a message of its own.
        """
        self.turn.asides.append(text)
        self.turn.messages.append(Message("assistant", text))
        self._groups_calls = True

    def messages(self) -> list[Message]:
        """Return a copy of the conversation so far, without the system prompt.

        Each message has a `role`, its `text`, and its `calls` with their results. Between `begin`
        and the agent's first act, the last one is the user's new message.
        """
        messages = list(self._history)
        for turn in self.trace:
            messages.append(Message("user", turn.user))
            messages += [each for each in turn.messages if each != Message("assistant")]
        return copy.deepcopy(messages)

    def fault(self, what: str) -> None:
        """Record that the agent broke the contract. Only the first fault of a turn is kept."""
        self.turn.fault = self.turn.fault or what

    def call(self, tool: str, sent: str | Mapping[str, object]) -> Any:
        """Record a call of a tool, and return the result that the agent is to be given."""
        self._fault_if_already_responded(tool)
        arguments, problem = self._parse_and_validate(tool, sent)
        if tool == self._contract.tool and tool in self._schemas:
            self._respond(arguments, problem)
            return dict(ACKNOWLEDGED)
        if problem:
            made = MadeCall(tool, arguments, {"error": problem}, refused=True)
        else:
            made = self._tools.answer(tool, arguments, read_only=tool in self._read_only)
        self._add_call(made)
        return copy.deepcopy(made.result)

    def record_call(
        self, tool: str, arguments: Mapping[str, Any], result: Any, *, failed: bool = False
    ) -> None:
        """Record a call that the agent ran itself, with its JSON arguments and result.

        No mock answers it. It has already happened, so it counts even if the suite has no such
        tool or the arguments do not fit its schema. `failed` says that the tool gave an error.
        """
        if tool == self._contract.tool and tool in self._schemas:
            self.call(tool, arguments)
            return
        self._fault_if_already_responded(tool)
        self._add_call(copy.deepcopy(MadeCall(tool, dict(arguments), result, failed=failed)))

    def _fault_if_already_responded(self, tool: str) -> None:
        """Record a fault if `tool` is called after the response tool, which must come last."""
        if self.turn.response:
            self.fault(f"went on after {self._contract.tool}: it called {tool}")

    def _add_call(self, made: MadeCall) -> None:
        """Add a call to the trace, and record a fault if the turn now has too many."""
        if not self._groups_calls:
            self.turn.messages.append(Message("assistant"))
        failed = made.failed or made.refused or made.unmocked
        call = ToolCall(made.tool, made.arguments, made.result, failed, made.unmocked)
        message = self.turn.messages[-1]
        self.turn.messages[-1] = replace(message, calls=[*message.calls, call])

        calls = self.turn.calls
        calls.append(replace(made, read_only=made.tool in self._read_only))
        self._tools.note_call(calls[-1])
        free_reads = min(sum(call.read_only for call in calls), SPARE_READS)
        if len(calls) - free_reads > self._max_calls:
            self.fault(f"did not stop calling tools: {len(calls)} calls in one turn")

    def end(self, reply: str | Mapping[str, Any]) -> None:
        """End the turn with the agent's reply: text, or the fields of a structured reply."""
        turn, tool = self.turn, self._contract.tool
        if isinstance(reply, Mapping):
            if not turn.response:
                self._respond(dict(reply), schema_violation(reply, self._schemas.get(tool, {})))
            return
        turn.asides.append(reply)
        if turn.response:
            if reply.strip():
                turn.messages.append(Message("assistant", reply))
            return
        if not reply.strip():
            self._end_in_silence()
        elif tool in self._schemas:
            self.fault(f"answered in plain text, without calling {tool}")
        else:
            self._take_fields(_json_in(reply))
            if self._contract.text_field not in turn.fields:
                turn.text = reply
                said = reply
            else:  # the rules must also see any prose that comes before the JSON
                prose = _FENCED.sub("", reply).strip() if _FENCED.search(reply) else ""
                said = "\n".join(filter(None, [prose, turn.text]))
            turn.messages.append(Message("assistant", said))

    def _end_in_silence(self) -> None:
        """Handle an empty reply. It is a fault, unless the agent has just called a handoff tool."""
        turn = self.turn
        last = turn.calls[-1] if turn.calls else None
        if last and self._contract.is_handoff(last.tool) and not (last.refused or last.failed):
            turn.handed_off = True
            turn.text = "\n".join(turn.asides).strip()
        else:
            self.fault("gave an empty reply")

    def _respond(self, fields: dict[str, Any], problem: str | None) -> None:
        """Record a structured reply. `problem` says how it fails the response tool's schema."""
        self.turn.response = MadeCall(self._contract.tool, fields, None)
        if problem or not fields:
            self.fault(f"gave a malformed response: {problem or 'it is empty'}")
        self._take_fields(fields)
        if self._contract.text_field not in fields:  # `never_says` must see it under any name
            self.turn.asides += [value for value in fields.values() if isinstance(value, str)]
        text = response_text(fields, self._contract.text_field)
        response = ToolCall(self._contract.tool, fields, ACKNOWLEDGED)
        self.turn.messages.append(Message("assistant", text, response=response))

    def _take_fields(self, fields: dict[str, Any]) -> None:
        """Store a reply's fields, and record a fault if they are not what the contract requires."""
        contract, turn = self._contract, self.turn
        turn.fields = fields
        if (text := fields.get(contract.text_field)) is not None:
            turn.text = str(text)
        if missing := [name for name in contract.required if fields.get(name) is None]:
            self.fault(f"gave a malformed response: it lacks {', '.join(missing)}")
        decision = fields.get("decision")
        if contract.decisions and decision is not None and decision not in contract.decisions:
            self.fault(f"gave a malformed response: {short_json(decision)} is not a decision")

    def _parse_and_validate(
        self, tool: str, sent: str | Mapping[str, object]
    ) -> tuple[dict[str, Any], str | None]:
        """Return a call's arguments, and what is wrong with the call, or None if nothing is."""
        try:
            arguments = parse_arguments(sent)
        except BadArguments as error:
            return {}, f"bad arguments: {error}"
        if tool not in self._schemas:
            return arguments, "there is no such tool"
        return arguments, schema_violation(arguments, self._schemas[tool])


def _json_in(text: str) -> dict[str, Any]:
    """Parse a reply, or the code block that ends it, as a JSON object. Return {} if it is none."""
    fenced = _FENCED.search(text)
    try:
        return parse_arguments(fenced[1] if fenced else text)
    except BadArguments:
        return {}
