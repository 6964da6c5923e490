"""Runs a model as the agent under test, with the prompt under test as its system prompt.

In each turn, the model is asked again after every tool call until it gives a reply.

A turn is one user message and all that the agent does about it. The environment answers tool calls
from the test's mocks, and records what happens. The meter counts requests against the command's
budget. A version is a system prompt with its tools' descriptions.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass

from pydantic_ai.messages import ModelResponse, ModelResponsePart, TextPart, ToolCallPart
from pydantic_ai.models import Model
from pydantic_ai.tools import ToolDefinition

from failfirst.agents.budget import Meter
from failfirst.agents.history import MessageHistory
from failfirst.agents.requester import Requester, UnderTest
from failfirst.prompt.logs.conversation import Message
from failfirst.prompt.running.environment import MockEnvironment
from failfirst.prompt.running.rate_limit import RateLimiter
from failfirst.prompt.running.versions import PromptVersion
from failfirst.runs.events import Emit, discard


@dataclass
class ModelAgent:
    """An AgentUnderTest that is a model. `reply_limit` is the most tokens in one reply."""

    model: Model
    meter: Meter
    emit: Emit
    reply_limit: int
    temperature: float | None

    def requests(self, turns: int, calls: int) -> int:
        """Estimate one request for each tool call, and one for each turn's reply."""
        return turns + calls

    def start(
        self, version: PromptVersion, environment: MockEnvironment, limiter: RateLimiter
    ) -> Callable[[str], None]:
        """Start a conversation, and return the function that plays one turn of it."""
        history = MessageHistory(discard)
        if version.prompt.strip():
            history.add_system(version.prompt)
        request_options = UnderTest(self.reply_limit, self.temperature, limiter.wait_for_slot)
        requester = Requester(self.model, self.meter, self.emit, limiter.sleep, request_options)
        tools = [
            ToolDefinition(
                name=tool.name,
                description=tool.description,
                parameters_json_schema=dict(tool.input_schema),
                strict=False,
            )
            for tool in version.tools
        ]

        def play_turn(message: str) -> None:
            if len(environment.trace) == 1:
                environment.resume()
                for earlier in environment.messages():
                    _add_message(history, earlier)
            else:
                history.add_user(message)
            while not environment.is_turn_over:
                reply = requester.ask(history, tools)
                calls = history.add_reply(reply)
                text = reply.text or ""
                if reply.finish_reason == "length":
                    environment.turn.asides.append(text)
                    environment.fault(f"was cut off: --max-reply-tokens is {self.reply_limit}")
                    return
                if not calls:
                    environment.end(text)
                    return
                environment.begin_message(text)
                for call in calls:
                    result = environment.call(call.tool_name, call.args or {})
                    history.add_result(call, _as_text(result), refused=False)

        return play_turn


def _add_message(history: MessageHistory, message: Message) -> None:
    """Add a message that the test gives, as if it had been said in this conversation."""
    if message.role == "user":
        history.add_user(message.text)
        return
    # The text of a response is already among the arguments of its call.
    parts: list[ModelResponsePart] = []
    if message.text.strip() and not message.response:
        parts.append(TextPart(message.text))
    calls = [call for call in (*message.calls, message.response) if call]
    for index, call in enumerate(calls):
        call_id = f"call_{len(history.messages)}_{index}"
        parts.append(ToolCallPart(call.tool, call.arguments, call_id))
    for sent, call in zip(history.add_reply(ModelResponse(parts)), calls, strict=True):
        history.add_result(sent, _as_text(call.result), refused=False)


def _as_text(result: object) -> str:
    """Return a tool's result as the text that the model is sent."""
    is_text = isinstance(result, str) and result.strip()
    return str(result) if is_text else json.dumps(result, ensure_ascii=False)
