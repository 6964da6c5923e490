"""The object that the user's own agent function can take as its third argument.

It gives the agent the conversation so far, and lets it call the test's mocked tools or report calls
that it ran itself. The class is public, and docs/agents.md shows how to use it.

A sample is one run of a test. A turn is one user message and all that the agent does about it. Some
suites require the agent to reply by calling a response tool, such as `respond`; that is part of the
suite's contract. A fault is an invalid turn, such as one with too many tool calls.
"""

import itertools
import json
import uuid
from collections.abc import Mapping
from typing import Any

from pydantic_core import to_jsonable_python

from failfirst.prompt.logs.conversation import NO_RESULT, ToolCall
from failfirst.prompt.running.environment import MockEnvironment


class TurnAborted(Exception):
    """Raised into an agent whose turn has already failed, in case it would never stop."""


class AgentConversation:
    """One run of one test, as the user's own agent sees it."""

    def __init__(self, environment: MockEnvironment, system_prompt: str) -> None:
        self.id = uuid.uuid4().hex
        """The same in every turn, and different in every sample."""
        self._environment = environment
        self._system_prompt = system_prompt

    @property
    def history(self) -> list[dict[str, Any]]:
        """The conversation so far in OpenAI's chat format, with every call and its result."""
        history = self._system_messages()
        call_ids = (f"call_{number}" for number in itertools.count(1))
        for message in self._environment.messages():
            if message.calls:
                calls = {next(call_ids): call for call in message.calls}
                history += _call_messages(message.text, calls)
            elif message.text:
                history.append({"role": message.role, "content": message.text})
        return history

    @property
    def is_turn_over(self) -> bool:
        """True once the agent has answered by calling the contract's response tool."""
        return self._environment.is_turn_over

    def call_tool(self, name: str, arguments: Mapping[str, Any] | str) -> Any:
        """Call one of the test's mocks, and return its result. `arguments` may be JSON text.

        A tool that the test does not know answers with an error, and the call is still recorded.
        """
        if not isinstance(arguments, str):
            arguments = json.dumps(to_jsonable_python(arguments))
        result = self._environment.call(name, arguments)
        self._abort_after_fault()
        return result

    def record_call(
        self, name: str, arguments: Mapping[str, Any], result: object, *, failed: bool = False
    ) -> None:
        """Report a call that the agent ran itself, so that the test's checks see it."""
        plain_arguments = to_jsonable_python(dict(arguments), serialize_unknown=True)
        plain_result = to_jsonable_python(result, serialize_unknown=True)
        self._environment.record_call(name, plain_arguments, plain_result, failed=failed)
        self._abort_after_fault()

    def begin_message(self, text: str = "") -> None:
        """Report what the agent says along with its next calls, which count as made together.

        An agent that uses this must use it before every group of calls.
        """
        self._environment.begin_message(text)

    def _system_messages(self) -> list[dict[str, Any]]:
        """Return the system prompt as a list of one message, or an empty list if there is none."""
        return [{"role": "system", "content": self._system_prompt}] if self._system_prompt else []

    def _abort_after_fault(self) -> None:
        """Raise TurnAborted if the turn has failed, for example through too many tool calls."""
        if self._environment.turn.fault:
            raise TurnAborted(self._environment.turn.fault)


def _call_messages(text: str, calls: Mapping[str, ToolCall]) -> list[dict[str, Any]]:
    """Return the agent's message that makes these calls, and then one message for each result."""
    requests, results = [], []
    for call_id, call in calls.items():
        function = {"name": call.tool, "arguments": _as_text(call.arguments or {})}
        requests.append({"id": call_id, "type": "function", "function": function})
        results.append({"role": "tool", "tool_call_id": call_id, "content": _as_text(call.result)})
    return [{"role": "assistant", "content": text, "tool_calls": requests}, *results]


def _as_text(value: object) -> str:
    """Return a tool's arguments or result as the text of a chat message."""
    if value is NO_RESULT:  # a recorded history may leave a call unanswered
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
