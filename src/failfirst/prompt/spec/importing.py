"""Read an agent's tools from OpenAI's, Anthropic's or MCP's format."""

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
    """Do as `import_tools`, but accept an empty list, which is what a run with no tools stores."""
    match load_document(path).data:
        case {"result": {"tools": [*entries]}} | {"tools": [*entries]} | [*entries]:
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
    hint = annotations.get("readOnlyHint") if isinstance(annotations, dict) else None
    for key in given:
        if key not in _SCHEMA_KEYS and (meant := get_close_matches(key, _SCHEMA_KEYS, 1, 0.85)):
            raise InputError(f"{place} has the key `{key}`.", f"Did you mean `{meant[0]}`?")
    fields = {
        # A provider's own tool, such as {"type": "web_search"}, has no name.
        "name": given.get("name") or (None if kind in ("function", "custom") else kind),
        "description": given.get("description"),
        "input_schema": _first(given, *_SCHEMA_KEYS),
        "output_schema": _first(given, "output_schema", "outputSchema"),
        "read_only": given.get("read_only", hint),
    }
    try:
        return Tool.model_validate(fields)
    except ValidationError as error:
        fault = error.errors()[0]
        shown = json.dumps(fault["input"])[:80]
        raise InputError(f"{place} has a bad {fault['loc'][0]}: {shown}.", _ADVICE) from None


def _first(entry: dict[str, Any], *keys: str) -> Any:
    return next((entry[key] for key in keys if key in entry), None)
