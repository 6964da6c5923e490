"""Validate data, such as a tool call's arguments, against a JSON Schema from a spec or a suite.

The schema may be untrusted. So a `$ref` is never fetched from the network, and regular expressions
are run by an engine that cannot hang; see `schema_patterns`.
"""

import functools
import json
from collections.abc import Mapping
from typing import Any

from jsonschema import Draft202012Validator, FormatChecker, ValidationError, validators
from jsonschema.exceptions import UnknownType
from referencing import Registry
from referencing.exceptions import Unresolvable

from failfirst.errors import InputError
from failfirst.prompt.suite import schema_patterns

# `_SCHEMAS` validates a schema itself. The only `format` that it checks is "regex".
_FORMATS = FormatChecker(formats=())
_FORMATS.checks("regex")(schema_patterns.is_pattern)
_SCHEMAS = Draft202012Validator(Draft202012Validator.META_SCHEMA, format_checker=_FORMATS)
_KEYWORDS = {
    "pattern": schema_patterns.pattern,
    "patternProperties": schema_patterns.pattern_properties,
    "additionalProperties": schema_patterns.additional_properties,
}
_Validator = validators.extend(Draft202012Validator, _KEYWORDS)  # type: ignore[no-untyped-call]
# jsonschema's `unevaluatedProperties` runs the patterns of `patternProperties` with Python's unsafe
# `re`. So for a schema that has such patterns, that keyword is replaced by one that checks nothing.
_Lenient = validators.extend(_Validator, {"unevaluatedProperties": lambda *_: None})  # type: ignore[no-untyped-call]
# What jsonschema may raise for a bad `$ref`. A `$ref` can point at any part of the document, even
# one that is not a schema, so the errors are of many types.
_BAD_REFERENCE = (Unresolvable, RecursionError, UnknownType, TypeError, ValueError, AttributeError)


def schema_error(schema: Mapping[str, Any]) -> ValidationError | None:
    """Return the first reason why this is not a valid JSON Schema, or None if it is one."""
    return next(_SCHEMAS.iter_errors(dict(schema)), None)


def schema_error_message(schema: Mapping[str, Any]) -> str | None:
    """Return what `schema_error` finds, as a short message."""
    error = schema_error(schema)
    return _described(error) if error else None


def schema_violation(data: object, schema: Mapping[str, Any]) -> str | None:
    """Return a message that says why the data does not fit the schema, or None if it fits.

    Raises InputError if the schema has a `$ref` that cannot be followed.
    """
    try:
        error = next(_validator(json.dumps(dict(schema))).iter_errors(data), None)
    except _BAD_REFERENCE as cause:
        raise InputError(
            f"A tool's schema has a $ref that leads to no schema ({str(cause)[:100]}).",
            "Write the definition into the schema itself.",
        ) from None
    return _described(error) if error else None


@functools.lru_cache(maxsize=256)
def _validator(text: str) -> Any:
    """Build the validator for a schema. It is given as JSON text so that it can be cached."""
    kind = _Lenient if '"patternProperties"' in text else _Validator
    return kind(json.loads(text, object_hook=_without_dialect), registry=Registry())


def _without_dialect(part: dict[str, Any]) -> dict[str, Any]:
    """Remove `$schema`, which would make jsonschema switch back to its own unsafe keywords."""
    if isinstance(part.get("$schema"), str):
        del part["$schema"]
    return part


def _described(error: ValidationError) -> str:
    """Format an error as "path: message", cut to 300 characters."""
    place = ".".join(map(str, error.absolute_path))
    return f"{place}: {error.message}".removeprefix(": ")[:300]
