"""Read an agent's tools from OpenAI's, Anthropic's or MCP's format, for a new spec."""

import json
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from failfirst.errors import InputError
from failfirst.prompt.document import load_document
from failfirst.prompt.spec.model import Tool

_ADVICE = "Give a list of tools in OpenAI's or Anthropic's format, or MCP's answer to tools/list."


def import_tools(path: Path) -> list[Tool]:
    """Return the tools in a JSON or YAML file. Raises InputError."""
    match load_document(path).data:
        case {"result": {"tools": [*entries]}} | {"tools": [*entries]} | [*entries] if entries:
            return [_tool(entry, f"Tool {n} in {path}") for n, entry in enumerate(entries, 1)]
    raise InputError(f"{path} has no list of tools.", _ADVICE)


def _tool(entry: Any, place: str) -> Tool:
    if not isinstance(entry, dict):
        raise InputError(f"{place} is not an object.", _ADVICE)
    kind = entry.get("type")
    is_nested = kind in (None, "function", "custom") and isinstance(
        entry.get(kind or "function"), dict
    )
    given = entry[kind or "function"] if is_nested else entry
    annotations = given.get("annotations")
    fields = {
        # A provider's own tool, such as {"type": "web_search"}, has no name.
        "name": given.get("name") or (None if kind in ("function", "custom") else kind),
        "description": given.get("description"),
        "input_schema": _first(given, "parameters", "input_schema", "inputSchema"),
        "output_schema": _first(given, "output_schema", "outputSchema"),
        "read_only": annotations.get("readOnlyHint") if isinstance(annotations, dict) else None,
    }
    try:
        return Tool.model_validate(fields)
    except ValidationError as error:
        fault = error.errors()[0]
        shown = json.dumps(fault["input"])[:80]
        raise InputError(f"{place} has a bad {fault['loc'][0]}: {shown}.", _ADVICE) from None


def _first(entry: dict[str, Any], *keys: str) -> Any:
    return next((entry[key] for key in keys if key in entry), None)
