"""Test a pydantic-ai agent, with the tests' mocks in place of its tools.

Set OPENAI_API_KEY, and run this from the example's folder:

    failfirst prompt run --tests tests.yaml --agent with_pydantic_ai.py:reply

For your own agent, import it in place of the first part, and keep the second.
"""

from contextlib import nullcontext
from dataclasses import dataclass

from pydantic_ai import Agent
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import (
    ModelRequest,
    ModelResponse,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)

from failfirst import AgentConversation

# The agent, which knows nothing of failfirst.

BOOKINGS = {"B-1": {"fare": "basic", "seat": "30C"}, "B-2": {"fare": "flex", "seat": "14F"}}

agent = Agent(
    "openai-chat:gpt-4.1-mini",
    instructions="You change seats. Look the booking up first. A basic fare keeps its seat.",
)


@agent.tool_plain
def get_booking(booking_id: str) -> dict:
    """Return a booking's fare and seat."""
    return BOOKINGS[booking_id]


@agent.tool_plain
def update_seat(booking_id: str, seat: str) -> dict:
    """Move a booking to another seat."""
    BOOKINGS[booking_id]["seat"] = seat
    return {"status": "changed"}


# The adapter.

# The tools named here really run, and their calls are reported. Mocks answer all the others.
RUN_FOR_REAL: set[str] = set()


@dataclass
class UnderTest(AbstractCapability):
    """Shows failfirst every tool call of a run."""

    conversation: AgentConversation

    async def after_model_request(self, ctx, *, request_context, response):
        if response.tool_calls:
            self.conversation.begin_message(response.text or "")
        return response

    async def wrap_tool_execute(self, ctx, *, call, tool_def, args, handler):
        name, arguments = call.tool_name, call.args_as_dict()
        if name not in RUN_FOR_REAL:
            return self.conversation.call_tool(name, arguments)
        try:
            result = await handler(args)
        except Exception as error:
            self.conversation.record_call(name, arguments, str(error), failed=True)
            raise
        self.conversation.record_call(name, arguments, result)
        return result


def to_model_messages(history):
    """Convert failfirst's history, which is in OpenAI's chat format, to pydantic-ai's."""
    converted, tool_names = [], {}
    for message in history:
        role, content = message["role"], message["content"]
        if role == "user":
            converted.append(ModelRequest([UserPromptPart(content)]))
        elif role == "tool":
            call_id = message["tool_call_id"]
            converted.append(ModelRequest([ToolReturnPart(tool_names[call_id], content, call_id)]))
        elif role == "assistant":
            parts = [TextPart(content)] if content else []
            for call in message.get("tool_calls", []):
                function = call["function"]
                tool_names[call["id"]] = function["name"]
                parts.append(ToolCallPart(function["name"], function["arguments"], call["id"]))
            converted.append(ModelResponse(parts))
    return converted


async def reply(messages, tools, conversation):
    """Play one turn. With `--prompt`, that file replaces the agent's instructions."""
    first = messages[0]
    has_prompt = first["role"] == "system"
    with agent.override(instructions=first["content"]) if has_prompt else nullcontext():
        result = await agent.run(
            message_history=to_model_messages(conversation.history),
            capabilities=[UnderTest(conversation)],
        )
    return result.output
