"""Load a YAML file, validate it against a pydantic model, and report errors with line numbers.

Specs, test suites and mutation packs are all read through this module.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from failfirst.errors import InputError
from failfirst.prompt.yaml_values import DocumentError, Located, read_yaml

__all__ = [
    "Document",
    "DocumentError",
    "Location",
    "format_location",
    "load_document",
    "parse_document",
]

MAX_BYTES = 2_000_000
_MAX_PROBLEMS_SHOWN = 10

Location = tuple[str | int, ...]
"""The keys and list indexes that lead to a value, such as `("tools", 0, "name")`."""
Model = TypeVar("Model", bound=BaseModel)


@dataclass(frozen=True)
class ValidationProblem:
    """One validation error, with its place in the file."""

    location: Location
    line: int
    message: str


@dataclass(frozen=True)
class Document:
    """A parsed YAML file that knows the line of each of its values."""

    name: str
    """What messages call the file, usually its path."""
    text: str
    _root: Located

    @property
    def data(self) -> Any:
        """The contents, as plain dicts, lists and scalars."""
        return self._root.data

    def line(self, *location: str | int) -> int:
        """Return the line of the value at a location, or of its nearest parent that exists."""
        return self._follow(location)[1]

    def validate(self, model: type[Model]) -> Model:
        """Return the contents as a `model`. Raises InputError, with a line for each problem."""
        try:
            return model.model_validate(self.data)
        except ValidationError as error:
            problems = self.problems(error)
        lines = [
            f"{self.name}:{problem.line}: {problem.message}"
            for problem in problems[:_MAX_PROBLEMS_SHOWN]
        ]
        if len(problems) > _MAX_PROBLEMS_SHOWN:
            lines.append(f"... and {len(problems) - _MAX_PROBLEMS_SHOWN} more.")
        raise InputError("\n".join(lines), "Correct the file, then run again.")

    def problems(self, error: ValidationError) -> list[ValidationProblem]:
        """Reword pydantic's errors for the file's author, and sort them by line.

        Pydantic reports a bad value once for each member of a union type, so only the first error
        at each location is kept. Missing keys share their parent's location, and are all kept.
        """
        found: dict[object, ValidationProblem] = {}
        for details in error.errors(include_url=False):
            location, line = self._follow(details["loc"])
            place = f"{format_location(location)}: " if location else "The file: "
            problem = ValidationProblem(location, line, place + _explain(details))
            found.setdefault(problem if details["type"] == "missing" else location, problem)
        return sorted(found.values(), key=lambda problem: problem.line)

    def _follow(self, location: Sequence[str | int]) -> tuple[Location, int]:
        """Return the steps of a location that exist in the file, and the line of the last."""
        value, line, followed = self._root, self._root.line, []
        for step in location:
            if step in value.children:  # pydantic adds steps of its own, such as a union's member
                line, value = value.children[step]
                followed.append(step)
        return tuple(followed), line


def format_location(location: Location) -> str:
    """Format a location for a message, such as `tools[0].name`."""
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in location)
    return "".join(steps).removeprefix(".")


def _explain(details: ErrorDetails) -> str:
    """Reword one pydantic error, as in "should be a list, but is a mapping"."""
    kind, given = details["type"], details["input"]
    if kind == "missing":
        return f"`{details['loc'][-1]}` is missing."
    if kind == "extra_forbidden":
        return "there is no such key."
    if kind == "value_error":
        return details["msg"].removeprefix("Value error, ").rstrip(".") + "."
    wanted = details["msg"].removeprefix("Input ").replace("a valid ", "a ")
    if kind in ("model_type", "dict_type", "model_attributes_type"):
        wanted = "should be a mapping of keys to values"
    elif kind == "tuple_type":
        wanted = "should be a list"
    wanted = wanted.partition(", unable to")[0].replace("a integer", "an integer")
    if kind == "too_short":
        return "should not be empty." if not given else f"{wanted}."
    shown = {dict: "a mapping", list: "a list", type(None): "empty"}.get(type(given))
    return f"{wanted}, but is {shown or repr(given)[:60]}."


def load_document(path: Path) -> Document:
    """Read and parse a YAML file. Raises InputError if it is missing, too big or not YAML."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.", "Check the path.") from None
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} is over {MAX_BYTES // 10**6} MB.", "Check the path, or split it.")
    try:
        return parse_document(content.decode("utf-8-sig"), str(path))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise DocumentError(str(path), line, "This is not UTF-8.", "Save it as UTF-8.") from None


def parse_document(text: str, name: str = "<text>") -> Document:
    """Parse YAML text. Raises DocumentError, whose message calls the text `name`."""
    return Document(name, text, read_yaml(text, name))
