"""Read and change values inside a tool's JSON result, by paths such as `items.0.sku`."""

from typing import Any


def read_field(data: Any, path: str) -> Any:
    """Return the value at a dotted path, or None if there is none."""
    for step in path.split("."):
        if isinstance(data, list) and step.isdecimal() and int(step) < len(data):
            data = data[int(step)]
        else:
            data = data.get(step) if isinstance(data, dict) else None
    return data


def with_field(data: Any, path: str, value: Any) -> Any:
    """Return a copy of the data with the value at a dotted path set. Missing parents are made."""
    step, dot, rest = path.partition(".")
    new = with_field(read_field(data, step), rest, value) if dot else value
    if isinstance(data, list) and step.isdecimal():
        return [*data[: int(step)], new, *data[int(step) + 1 :]]
    return {**(data if isinstance(data, dict) else {}), step: new}


def deep_merge(data: Any, changes: Any) -> Any:
    """Return the data with `changes` merged in. Mappings merge key by key; all else is replaced."""
    if not (isinstance(data, dict) and isinstance(changes, dict)):
        return changes
    return data | {key: deep_merge(data.get(key), value) for key, value in changes.items()}
