"""Guesses the JSON Schema of a tool's arguments from the calls in recorded conversations.

A spec that was written only to grade logs may list its tools without schemas. But a live agent
needs them, in order to call the tools in a test.

A spec is the YAML file that says what an LLM agent must do. `prompt pin` uses these guesses when it
turns a log into a test.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from failfirst.prompt.logs.conversation import RecordedConversation

_JSON_TYPES = {
    bool: "boolean",
    int: "number",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
}


def guessed_schemas(logs: Sequence[RecordedConversation]) -> dict[str, dict[str, Any]]:
    """Guess a schema for each tool that is called with arguments. Other arguments stay allowed."""
    seen: dict[str, dict[str, list[Any]]] = {}
    for call in (call for log in logs for message in log.messages for call in message.calls):
        for name, value in (call.arguments or {}).items():
            seen.setdefault(call.tool, {}).setdefault(name, []).append(value)
    return {
        tool: {
            "type": "object",
            "properties": {name: _schema_of(values) for name, values in arguments.items()},
            "additionalProperties": True,
        }
        for tool, arguments in seen.items()
    }


def _schema_of(values: Iterable[Any]) -> dict[str, Any]:
    """Return a schema with the values' JSON type, or an empty one if they have no single type."""
    types = {_JSON_TYPES.get(type(value)) for value in values}
    if len(types) > 1 or None in types:
        return {}
    kind = types.pop()
    return {"type": kind, "items": {}} if kind == "array" else {"type": kind}
