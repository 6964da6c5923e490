"""Read tool definitions from a file in OpenAI's, Anthropic's or MCP's format.

The tools are those that an LLM agent can call. MCP is the Model Context Protocol. The file is the
one that the user gives as --tools, or the tools.json that an earlier command saved.
"""

import json
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from failfirst.errors import InputError
from failfirst.prompt.document import load_document
from failfirst.prompt.spec.model import Tool

_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema")
_ADVICE = "Give a list of tools in OpenAI's or Anthropic's format, or MCP's answer to tools/list."


def import_tools(path: Path) -> list[Tool]:
    """Return the tools in a JSON or YAML file. Raises InputError if it has none."""
    if tools := read_tools(path):
        return tools
    raise InputError(f"{path} has no list of tools.", _ADVICE)


def read_tools(path: Path) -> list[Tool]:
    """Return the tools in a JSON or YAML file. Raises InputError if it has no list of tools.

    Unlike `import_tools` this accepts an empty list, which is what a run with no tools stores.
    """
    match load_document(path).data:
        case {"result": {"tools": [*entries]}} | {"tools": [*entries]} | [*entries]:
            return [_tool(entry, f"Tool {n} in {path}") for n, entry in enumerate(entries, 1)]
    raise InputError(f"{path} has no list of tools.", _ADVICE)


def _tool(entry: Any, place: str) -> Tool:
    """Convert one entry of the list to a Tool. `place` names the entry in error messages."""
    if not isinstance(entry, dict):
        raise InputError(f"{place} is not an object.", _ADVICE)
    kind = entry.get("type")
    definition = entry
    if kind in (None, "function", "custom"):
        # OpenAI's chat format nests the definition: {"type": "function", "function": {...}}.
        nested = entry.get(kind or "function")
        if isinstance(nested, dict):
            definition = nested
    annotations = definition.get("annotations")
    read_only_hint = annotations.get("readOnlyHint") if isinstance(annotations, dict) else None
    for key in definition:
        # Catch a misspelt key such as `paramters`: at most 1 match, at least 85% alike.
        if key not in _SCHEMA_KEYS and (meant := get_close_matches(key, _SCHEMA_KEYS, 1, 0.85)):
            raise InputError(f"{place} has the key `{key}`.", f"Did you mean `{meant[0]}`?")
    fields = {
        # A provider's own tool, such as {"type": "web_search"}, has no name.
        "name": definition.get("name") or (None if kind in ("function", "custom") else kind),
        "description": definition.get("description"),
        "input_schema": _first(definition, *_SCHEMA_KEYS),
        "output_schema": _first(definition, "output_schema", "outputSchema"),
        "read_only": definition.get("read_only", read_only_hint),
    }
    try:
        return Tool.model_validate(fields)
    except ValidationError as error:
        fault = error.errors()[0]
        shown = json.dumps(fault["input"])[:80]
        raise InputError(f"{place} has a bad {fault['loc'][0]}: {shown}.", _ADVICE) from None


def _first(entry: dict[str, Any], *keys: str) -> Any:
    """Return the value of the first of the keys that the entry has, or None."""
    return next((entry[key] for key in keys if key in entry), None)
