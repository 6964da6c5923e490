"""The ways of offering tools to a model. Some local servers have no tool calls of their own, and
then the tools are described, and called, in ordinary text."""

import json
from collections.abc import Sequence
from enum import Enum
from typing import Any

from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    SystemPromptPart,
    TextPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.tools import ToolDefinition

from failfirst.agents.history import arguments_of

_HOW = """\
To call a tool, reply with one JSON object and nothing else:
{"name": "the tool's name", "arguments": {"each argument": "its value"}}
Its result comes back in the next message. These are the tools:"""


class Dialect(Enum):
    """Listed from best to worst. `Requester.fall_back` moves to the next."""

    NATIVE = "the server's own tool calls"
    SCHEMA = "tool calls in text, held to a JSON schema"
    TEXT = "tool calls in plain text"


def in_plain_messages(
    messages: Sequence[ModelMessage], tools: Sequence[ToolDefinition]
) -> list[ModelMessage]:
    """Return the conversation with its tools, calls and results written as text.

    The result is one system message and then alternating turns, which is all that the strictest
    chat templates accept.
    """
    system = [str(p.content) for p in messages[0].parts if isinstance(p, SystemPromptPart)]
    listing = (
        f"- {tool.name}: {' '.join((tool.description or '').split())}\n"
        f"  Arguments: {json.dumps(tool.parameters_json_schema)}"
        for tool in tools
    )
    plain: list[ModelMessage] = [
        ModelRequest([SystemPromptPart("\n".join([*system, _HOW, *listing]))])
    ]
    for message in messages:
        if isinstance(message, ModelResponse):
            calls = (
                {"name": c.tool_name, "arguments": arguments_of(c)} for c in message.tool_calls
            )
            said = filter(None, [message.text, *map(json.dumps, calls)])
            plain.append(ModelResponse([TextPart("\n".join(said))]))
        else:
            told = (
                f"Result of {part.tool_name}:\n{part.content}"
                if isinstance(part, ToolReturnPart)
                else str(part.content)
                for part in message.parts
                if isinstance(part, ToolReturnPart | UserPromptPart)
            )
            plain.append(ModelRequest([UserPromptPart("\n\n".join(told))]))
    return plain


def response_format(tools: Sequence[ToolDefinition]) -> dict[str, Any]:
    """Return a `response_format` whose JSON schema allows exactly one call of one of the tools."""
    choices, definitions = [], dict[str, Any]()
    for tool in tools:
        arguments = dict(tool.parameters_json_schema)
        definitions |= arguments.pop("$defs", {})  # references start from the root
        choices.append(
            {
                "type": "object",
                "properties": {"name": {"const": tool.name}, "arguments": arguments},
                "required": ["name", "arguments"],
                "additionalProperties": False,
            }
        )
    schema = {"anyOf": choices, **({"$defs": definitions} if definitions else {})}
    return {"type": "json_schema", "json_schema": {"name": "tool_call", "schema": schema}}
