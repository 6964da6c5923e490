"""Safe replacements for the three JSON Schema keywords that run regular expressions.

The jsonschema library uses Python's `re`, in which a pattern such as `^(a+)+$` can run for years.
These versions use pydantic's engine, which takes linear time. It has no look-around or
back-references, so a pattern that needs those is not enforced.

jsonschema calls a keyword's function with the validator, the keyword's value, the data, and the
schema that holds the keyword.
"""

import re
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

from jsonschema import ValidationError

from failfirst.prompt.suite.checks import Check

Errors = Iterator[ValidationError]


def is_pattern(given: object) -> bool:
    """Return False if `given` is a string that neither engine accepts as a regular expression."""
    if not isinstance(given, str) or _search(given, "") is not None:
        return True
    try:
        with warnings.catch_warnings(action="ignore"):
            re.compile(given)
    except (re.error, OverflowError, RecursionError):
        return False
    return True


def pattern(_: Any, regex: str, value: object, __: object) -> Errors:
    """The keyword `pattern`: a string must match the regular expression."""
    if isinstance(value, str) and _search(regex, value) is False:
        yield ValidationError(f"{value!r} does not match {regex!r}")


def pattern_properties(
    validator: Any, schemas: Mapping[str, Any], value: object, _: object
) -> Errors:
    """The keyword `patternProperties`: a key that matches a pattern must fit its schema."""
    if not isinstance(value, dict):
        return
    for key, item in value.items():
        for regex, schema in schemas.items():
            if _search(regex, key):
                yield from validator.descend(item, schema, path=key)


def additional_properties(
    validator: Any, schema: object, value: object, parent: Mapping[str, Any]
) -> Errors:
    """The keyword `additionalProperties`, for the keys that no name or pattern covers."""
    named, patterns = parent.get("properties", {}), parent.get("patternProperties", {})
    if not isinstance(value, dict):
        return
    for key, item in value.items():
        if key in named or any(_search(regex, key) is not False for regex in patterns):
            continue
        if schema is False:
            yield ValidationError(f"{key!r} is not an allowed property")
        else:
            yield from validator.descend(item, schema, path=key)


def _search(regex: str, text: str) -> bool | None:
    """Return whether the regular expression matches, or None if the safe engine cannot run it."""
    try:
        return Check(matches=regex).holds(text)
    except ValueError:
        return None
