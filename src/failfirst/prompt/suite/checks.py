"""A test's check on one JSON value: an argument of a tool call, or a field of a response.

In a test, `amount: 20` and `amount: {at_least: 10, at_most: 30}` are both checks. This module also
has the helpers that look up, compare and print such values.
"""

import functools
import json
import math
import unicodedata
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    JsonValue,
    StringConstraints,
    TypeAdapter,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_core import SchemaError

ABSENT: Any = object()
"""What `look_up` returns for a path that does not exist. Unlike None, it is not JSON's null."""
_TYPOGRAPHY = str.maketrans("\u2018\u2019\u201c\u201d\u2010", "''\"\"-")


class ValueCheck(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """All that is given must hold. A bare value is short for `equals`."""

    equals: JsonValue = None
    one_of: list[JsonValue] | None = None
    # The comparison of texts is case-insensitive.
    contains: JsonValue = None
    """Part of a text, in any case, or an item of a list."""
    # The opposite of `contains`.
    lacks: JsonValue = None
    matches: str | None = None
    """A regular expression, without look-around or back-references."""
    at_least: float | None = None
    at_most: float | None = None
    present: bool | None = None
    """Null counts as absent."""

    @model_validator(mode="before")
    @classmethod
    def _bare_value(cls, given: object) -> object:
        """Expand the short forms: null means `present: false`, and a bare value means `equals`."""
        if given is None:
            return {"present": False}
        return given if isinstance(given, Mapping | ValueCheck) else {"equals": given}

    @field_validator("matches")
    @classmethod
    def _compiles(cls, pattern: str | None) -> str | None:
        """Reject a `matches` that is not a valid regular expression."""
        try:
            _searcher(pattern or "")
        except SchemaError as error:
            cause = str(error).strip().rpartition("error: ")[2]
            raise ValueError(f"it is not a regular expression ({cause})") from None
        return pattern

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        """Reject a check in which no key is set."""
        if all(value is None for _, value in self):
            raise ValueError("it checks nothing; for null, write `present: false`")
        return self

    def holds(self, value: Any) -> bool:
        """Return True if the value meets every key that is set."""
        if value is ABSENT or value is None:
            return self.present is False
        return (
            self.present is not False
            and (self.equals is None or json_equal(value, self.equals))
            and (self.one_of is None or any(json_equal(value, each) for each in self.one_of))
            and (self.contains is None or _contains(value, self.contains))
            and (self.lacks is None or not _contains(value, self.lacks))
            and (self.matches is None or _is_found(self.matches, _text(value)))
            and (self.at_least is None or (_is_number(value) and value >= self.at_least))
            and (self.at_most is None or (_is_number(value) and value <= self.at_most))
        )

    def __str__(self) -> str:
        return " and ".join(
            f"{name.replace('_', ' ')} {short_json(value)}".removeprefix("equals ")
            for name, value in self
            if value is not None
        )


Checks = dict[str, ValueCheck]
"""A check for each of several paths, such as `amount`, `report.total` or `items.0.name`."""


def all_hold(checks: Checks, data: object) -> bool:
    """Return True if every check holds for the value at its path in the data."""
    return all(check.holds(look_up(data, path)) for path, check in checks.items())


def look_up(data: Any, path: str) -> Any:
    """Return the value at a dotted path, or ABSENT. A key that itself has dots is tried first."""
    if isinstance(data, Mapping) and path in data:
        return data[path]
    for key in path.split("."):
        if isinstance(data, list):
            data = {str(index): item for index, item in enumerate(data)}
        if not isinstance(data, Mapping) or key not in data:
            return ABSENT
        data = data[key]
    return data


def json_equal(actual: Any, wanted: Any) -> bool:
    """Compare two JSON values. 20 equals 20.0, but true is not 1 and "20" is not 20."""
    if isinstance(actual, float) and isinstance(wanted, float):
        return math.isclose(actual, wanted, rel_tol=1e-12)
    if isinstance(actual, list) and isinstance(wanted, list):
        return len(actual) == len(wanted) and all(map(json_equal, actual, wanted))
    if isinstance(actual, Mapping) and isinstance(wanted, Mapping):
        return actual.keys() == wanted.keys() and all(
            json_equal(actual[k], wanted[k]) for k in actual
        )
    return isinstance(actual, bool) == isinstance(wanted, bool) and bool(actual == wanted)


def normalise_text(text: str) -> str:
    """Normalise case, quotation marks and Unicode forms, so that texts can be compared."""
    return unicodedata.normalize("NFKC", text).casefold().translate(_TYPOGRAPHY)


def short_json(value: object, most: int = 120) -> str:
    """Format a value as JSON for a message, cut to at most `most` characters."""
    text = "absent" if value is ABSENT else json.dumps(value, ensure_ascii=False, default=str)
    return text if len(text) <= most else f"{text[: most - 3]}..."


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _text(value: object) -> str:
    """Return a string as it is, and any other value as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _contains(value: object, part: object) -> bool:
    """Return True if `part` is an item of a list, or occurs in the text of any other value."""
    if isinstance(value, list):
        return any(json_equal(item, part) for item in value)
    return normalise_text(_text(part)) in normalise_text(_text(value))


@functools.lru_cache(maxsize=256)
def _searcher(pattern: str) -> TypeAdapter[str]:
    """Compile a pattern into a validator that accepts the strings in which it is found."""
    # pydantic's engine takes linear time, so no pattern can hang a run, as one can with `re`.
    return TypeAdapter(Annotated[str, StringConstraints(pattern=pattern)])


def _is_found(pattern: str, text: str) -> bool:
    """Return True if the regular expression matches anywhere in the text."""
    try:
        _searcher(pattern).validate_python(text.encode(errors="replace").decode())
    except ValidationError:
        return False
    return True
