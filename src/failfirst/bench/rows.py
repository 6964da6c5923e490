"""Reading a table's rows from JSON, JSON Lines, Parquet or the Hugging Face Hub."""

import importlib
import json
import re
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from failfirst.errors import InputError, SetupError

M = TypeVar("M", bound=BaseModel)
Row = tuple[str, Any]
"""A row's place for error messages, such as "tasks.jsonl, line 3", and its parsed value."""

_FORMAT_ADVICE = "Give a .json, .jsonl or .parquet file with one object for each instance."
_DATASET = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_BLANK = re.compile(r"\s*")


def read_rows(source: str, split: str = "test") -> list[Row]:
    """Return the rows of a file, or of a split of the dataset `owner/name`. Raises InputError."""
    path = Path(source).expanduser()
    is_file = path.exists() or path.suffix in (".json", ".jsonl", ".parquet")
    if not is_file and _DATASET.fullmatch(source):
        return _numbered(source, _from_hub(source, split))
    try:
        if path.suffix == ".parquet":
            return _numbered(source, _from_parquet(path))
        return _from_json(source, path.read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(
            f"Cannot read {source}: {error.strerror or error}.", _FORMAT_ADVICE
        ) from error
    except UnicodeDecodeError as error:
        raise InputError(f"{source} is not UTF-8 text.", _FORMAT_ADVICE) from error


def validated(model: type[M], row: Row) -> M:
    """Return the row as an instance of `model`. Raises InputError, naming the row and the field."""
    where, value = row
    try:
        return model.model_validate(value)
    except ValidationError as error:
        fault = error.errors()[0]
        field = ".".join(map(str, fault["loc"]))
        if not field:
            raise InputError(f"{where} is not an object.", _FORMAT_ADVICE) from error
        what = "is missing" if fault["type"] == "missing" else f"is wrong: {fault['msg']}"
        raise InputError(
            f"{where}: `{field}` {what}.", "Correct the row. docs/bench.md lists the fields."
        ) from error


def _from_json(source: str, text: str) -> list[Row]:
    """Return the rows of a JSON list, of an object keyed by instance id, or of JSON Lines."""
    try:
        values = list(_json_values(text))
    except json.JSONDecodeError as error:
        raise InputError(f"{source}, line {error.lineno}: {error.msg}.", _FORMAT_ADVICE) from error
    except (RecursionError, ValueError) as error:
        raise InputError(
            f"{source} is not JSON that can be read: {error}.", _FORMAT_ADVICE
        ) from error
    whole = values[0][1] if len(values) == 1 else None
    if isinstance(whole, list):
        return _numbered(source, whole)
    if isinstance(whole, dict) and all(isinstance(value, dict) for value in whole.values()):
        return [(f"{source}, {key}", {"instance_id": key} | row) for key, row in whole.items()]
    return [(f"{source}, line {line}", value) for line, value in values]


def _json_values(text: str) -> Iterator[tuple[int, Any]]:
    """Yield each top-level JSON value in the text, after the number of its first line."""
    decoder, start, end, line = json.JSONDecoder(), 0, 0, 1
    while (blank := _BLANK.match(text, end)) and blank.end() < len(text):
        line += text.count("\n", start, blank.end())
        start = blank.end()
        value, end = decoder.raw_decode(text, start)
        yield line, value


def _from_parquet(path: Path) -> list[Any]:
    """Return the rows of a Parquet file."""
    parquet = _import_optional("pyarrow.parquet", "Reading Parquet")
    with path.open("rb") as file:
        try:
            return list(parquet.ParquetFile(file).read().to_pylist())
        except ValueError as error:
            raise InputError(f"{path} is not a Parquet file: {error}", _FORMAT_ADVICE) from error


def _from_hub(name: str, split: str) -> list[Any]:
    """Download one split of a Hugging Face dataset, and return its rows."""
    datasets = _import_optional("datasets", f"There is no file {name}, and loading it as a dataset")
    try:
        return list(datasets.load_dataset(name, split=split).to_list())
    except Exception as error:  # the Hub, its client and Arrow each have their own classes
        raise InputError(
            f"There is no file {name}, and no such dataset could be loaded: {str(error)[:500]}",
            "Check the name, --split and the network, or download its Parquet file and give that.",
        ) from error


def _import_optional(module: str, purpose: str) -> ModuleType:
    """Import an optional dependency. Raises SetupError, saying that `purpose` needs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise SetupError(
            f"{purpose} needs an extra.", "Install it: pip install 'failfirst[datasets]'"
        ) from error


def _numbered(source: str, values: list[Any]) -> list[Row]:
    """Pair each value with its place, as "SOURCE, row N"."""
    return [(f"{source}, row {number}", value) for number, value in enumerate(values, 1)]
