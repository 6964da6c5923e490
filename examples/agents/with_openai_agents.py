"""Test an agent of the OpenAI Agents SDK, with the tests' mocks in place of its tools.

Install `openai-agents` beside failfirst, set OPENAI_API_KEY, and run this from this folder:

    failfirst prompt run --tests tests.yaml --agent with_openai_agents.py:reply

For your own agent, import it in place of the first part, and keep the second.
"""

import copy
import json

from agents import (
    Agent,
    FunctionTool,
    Handoff,
    ItemHelpers,
    RunHooks,
    Runner,
    function_tool,
    set_tracing_disabled,
)

# The agent, which knows nothing of failfirst.

BOOKINGS = {"B-1": {"fare": "basic", "seat": "30C"}, "B-2": {"fare": "flex", "seat": "14F"}}


@function_tool
def get_booking(booking_id: str) -> dict:
    """Return a booking's fare and seat."""
    return BOOKINGS[booking_id]


@function_tool
def update_seat(booking_id: str, seat: str) -> dict:
    """Move a booking to another seat."""
    BOOKINGS[booking_id]["seat"] = seat
    return {"status": "changed"}


agent = Agent(
    name="Seats",
    model="gpt-4.1-mini",
    instructions="You change seats. Look the booking up first. A basic fare keeps its seat.",
    tools=[get_booking, update_seat],
)


# The adapter.

# The SDK would otherwise upload a trace of each test to OpenAI.
set_tracing_disabled(True)

# The tools named here really run, and their calls are reported. Mocks answer all the others.
RUN_FOR_REAL: set[str] = set()


def watched_tool(tool, conversation):
    """Return a copy of a function tool whose calls failfirst sees."""

    async def invoke(context, arguments):
        if tool.name in RUN_FOR_REAL:
            result = await tool.on_invoke_tool(context, arguments)
            conversation.record_call(tool.name, json.loads(arguments or "{}"), result)
            return result
        result = conversation.call_tool(tool.name, arguments or "{}")
        return result if isinstance(result, str) else json.dumps(result)

    watched = copy.copy(tool)
    watched.on_invoke_tool = invoke
    return watched


def watched_agent(original, conversation, copies):
    """Return a copy of an agent, and of those that it hands off to, with every tool watched.

    `copies` has the copies so far, by the original's id, since agents may hand off in a circle.
    """
    if id(original) in copies:
        return copies[id(original)]
    if (
        original.mcp_servers
        or not all(isinstance(tool, FunctionTool) for tool in original.tools)
        or not all(isinstance(target, Agent) for target in original.handoffs)
    ):
        # These would run for real and unseen, so a test that forbids their calls would pass.
        raise TypeError(f"{original.name} has an MCP server, a hosted tool or a handoff() object.")
    watched = original.clone(tools=[watched_tool(tool, conversation) for tool in original.tools])
    copies[id(original)] = watched
    watched.handoffs = [watched_agent(each, conversation, copies) for each in original.handoffs]
    return watched


class ReportMessages(RunHooks):
    """Tells failfirst what the model says along with its calls, and where it hands off."""

    def __init__(self, conversation):
        self.conversation = conversation

    async def on_llm_end(self, context, agent, response):
        if any(item.type == "function_call" for item in response.output):
            texts = [ItemHelpers.extract_text(item) or "" for item in response.output]
            self.conversation.begin_message("".join(texts))

    async def on_handoff(self, context, from_agent, to_agent):
        name = Handoff.default_tool_name(to_agent)
        self.conversation.record_call(name, {}, {"assistant": to_agent.name})


def to_input_items(history):
    """Convert failfirst's history, which is in OpenAI's chat format, to the Responses format."""
    items = []
    for message in history:
        role, content = message["role"], message["content"]
        if role == "tool":
            call_id = message["tool_call_id"]
            items.append({"type": "function_call_output", "call_id": call_id, "output": content})
        elif role != "system" and content:
            items.append({"role": role, "content": content})
        for call in message.get("tool_calls", []):
            items.append({"type": "function_call", "call_id": call["id"], **call["function"]})
    return items


async def reply(messages, tools, conversation):
    """Play one turn. With `--prompt`, that file replaces the first agent's instructions."""
    watched = watched_agent(agent, conversation, {})
    if messages[0]["role"] == "system":
        watched.instructions = messages[0]["content"]
    items = to_input_items(conversation.history)
    # failfirst stops an agent that goes on calling tools, and counts that as a failed test.
    result = await Runner.run(watched, items, hooks=ReportMessages(conversation), max_turns=None)
    return result.final_output
