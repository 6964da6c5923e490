"""Turning a typed Python function into a tool: its name, description and JSON schema, and a check
of the arguments that a model gives it."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any, Generic, TypeVar, cast

from pydantic import TypeAdapter, ValidationError
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import ErrorDetails, from_json

R = TypeVar("R", covariant=True)

MAX_PROBLEMS_SHOWN = 5


class BadArguments(Exception):
    """The arguments do not fit the function. The text is written for the model."""


class ToolSignature(Generic[R]):
    """Describes `function` and checks arguments for it, without calling it."""

    def __init__(self, function: Callable[..., R]) -> None:
        # Validating a stand-in keeps a ValidationError raised inside the function from being
        # blamed on the arguments.
        @functools.wraps(function)
        def collect(**arguments: object) -> dict[str, object]:
            return arguments

        self._adapter: TypeAdapter[dict[str, object]] = TypeAdapter(cast(Any, collect))
        self.function = function
        self.name = function.__name__
        self.description = inspect.getdoc(function) or ""
        self.schema: dict[str, Any] = self._adapter.json_schema(schema_generator=_Untitled)

    @property
    def offer(self) -> dict[str, object]:
        """The tool as the chat completions format lists a function."""
        return {"name": self.name, "description": self.description, "parameters": self.schema}

    def check(self, arguments: str | Mapping[str, object]) -> dict[str, object]:
        """Return the function's keyword arguments, from JSON text or a mapping. Raises
        BadArguments."""
        try:
            return self._adapter.validate_python(parse_arguments(arguments))
        except ValidationError as error:
            problems = "; ".join(map(_describe, error.errors()[:MAX_PROBLEMS_SHOWN]))
            takes = ", ".join(self.schema["properties"]) or "no arguments"
            raise BadArguments(f"{problems}. {self.name} takes: {takes}.") from None


def parse_arguments(arguments: str | Mapping[str, object]) -> dict[str, object]:
    """Return a call's arguments as a dict. Raises BadArguments unless they are one JSON object."""
    if not isinstance(arguments, str):
        return dict(arguments)
    try:
        parsed = from_json(arguments.strip().encode() or b"{}", allow_inf_nan=False)
    except ValueError as error:
        raise BadArguments(f"they are not valid JSON ({error}).") from None
    if not isinstance(parsed, dict):
        raise BadArguments("they must be one JSON object.")
    return parsed


def _describe(problem: ErrorDetails) -> str:
    """Say in a few words what is wrong with one argument."""
    place = ".".join(map(str, problem["loc"]))
    if problem["type"].startswith("missing"):
        return f"`{place}` is missing"
    if problem["type"] in ("unexpected_keyword_argument", "extra_forbidden"):
        return f"`{place}` is unknown"
    return f"`{place}`: {problem['msg']}"


class _Untitled(GenerateJsonSchema):
    """Makes schemas without the fields' titles, which only repeat their names and would cost tokens
    in every request."""

    def field_title_should_be_set(self, schema: object) -> bool:
        return False
