"""Finding tool calls that a model wrote in its text, and that its server did not recognise."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.tools import ToolDefinition

# How many `{` in one reply are tried as the start of a call.
_MAX_STARTS = 200
_TAGGED_CALL = re.compile(r"<function=([\w.-]+)>")
_TAGGED_ARGUMENT = re.compile(r"<parameter=(\w+)>\n?")
_DECODER = json.JSONDecoder(strict=False)  # small models put raw line breaks in strings


def with_written_calls(reply: ModelResponse, tools: Sequence[ToolDefinition]) -> ModelResponse:
    """Return the reply with the calls in its text as real tool calls, or unchanged if it has none.
    Anything inside <think> tags is ignored."""
    if reply.tool_calls or not reply.text:
        return reply
    text = reply.text.rpartition("</think>")[2].partition("<think>")[0]
    calls = list(_tagged(text, tools)) or list(_in_json(text))
    if not {call.tool_name for call in calls} & {tool.name for tool in tools}:
        return reply
    others = [part for part in reply.parts if not isinstance(part, TextPart)]
    return replace(reply, parts=[*others, *calls])


def _in_json(text: str) -> Iterator[ToolCallPart]:
    """Yield each JSON object in the text that looks like a call. What is around it does not matter:
    Hermes's tags, Mistral's list, a code fence or nothing."""
    position = 0
    for _ in range(_MAX_STARTS):
        if (position := text.find("{", position)) < 0:
            return
        try:
            value, end = _DECODER.raw_decode(text, position)
        except (ValueError, RecursionError):
            position += 1
            continue
        name = value.get("name")
        arguments = value.get("arguments", value.get("parameters"))  # Llama says the latter
        # An object with a description is not a call: the model is repeating a tool's definition.
        if isinstance(name, str) and isinstance(arguments, dict | str):
            if "description" not in value:
                written = arguments if isinstance(arguments, str) else json.dumps(arguments)
                yield ToolCallPart(name, written)
            position = end
        else:
            position += 1  # a call may be inside it


def _tagged(text: str, tools: Sequence[ToolDefinition]) -> Iterator[ToolCallPart]:
    """Yield the calls that are written as Qwen's coding models write them:
    `<function=name><parameter=key>value</parameter></function>`."""
    schemas = {tool.name: tool.parameters_json_schema.get("properties", {}) for tool in tools}
    for name, body in _sections(_TAGGED_CALL, text, "</function>"):
        if body.lstrip().startswith("{"):  # Llama's form of the same tag
            yield ToolCallPart(name, body)
            continue
        arguments = {
            key: _typed(value.removesuffix("\n"), schemas.get(name, {}).get(key, {}).get("type"))
            for key, value in _sections(_TAGGED_ARGUMENT, body, "</parameter>")
        }
        yield ToolCallPart(name, json.dumps(arguments))


def _sections(opening: re.Pattern[str], text: str, closing: str) -> Iterator[tuple[str, str]]:
    """Yield the name and the content of each tag that is both opened and closed."""
    _, *pieces = opening.split(text)
    for name, rest in zip(pieces[::2], pieces[1::2], strict=True):
        body, closed, _ = rest.partition(closing)
        if closed:
            yield name, body


def _typed(text: str, kind: str | None) -> object:
    """Return an argument's text as a JSON value, unless the schema wants a string or it is no
    JSON."""
    try:
        return text if kind == "string" else json.loads(text)
    except (ValueError, RecursionError):
        return text
