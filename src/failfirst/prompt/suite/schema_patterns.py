"""Safe replacements for the three JSON Schema keywords that run regular expressions.

`schemas.py` installs these in the jsonschema library, to validate a tool's arguments against a
schema that may be untrusted. jsonschema itself uses Python's `re`, in which a pattern such as
`^(a+)+$` can run for years. These versions use pydantic's regex engine (the safe engine), which
takes linear time. The safe engine has no look-around or back-references, so a pattern that needs
those is not enforced.

jsonschema calls a keyword's function with four arguments: the validator, the keyword's value, the
data, and the schema that holds the keyword. The function yields an error for each violation.
"""

import re
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

from jsonschema import ValidationError

from failfirst.prompt.suite.checks import ValueCheck

Errors = Iterator[ValidationError]


def is_pattern(given: object) -> bool:
    """Return True if a value in a schema is a valid regular expression.

    This is used to check the schema itself. A pattern is valid if either the safe engine or
    Python's `re` can compile it. Compiling with `re` is harmless, since the pattern is never run
    there. A value that is not a string also gives True, because the schema's type check reports
    that.
    """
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
    """The keyword `additionalProperties`: any other key's value must fit `schema`.

    The other keys are those that `parent` neither lists under `properties` nor matches under
    `patternProperties`. If `schema` is False, no other key is allowed.
    """
    named, patterns = parent.get("properties", {}), parent.get("patternProperties", {})
    if not isinstance(value, dict):
        return
    for key, item in value.items():
        # None means that the safe engine cannot run the pattern. The key may match, so allow it.
        if key in named or any(_search(regex, key) is not False for regex in patterns):
            continue
        if schema is False:
            yield ValidationError(f"{key!r} is not an allowed property")
        else:
            yield from validator.descend(item, schema, path=key)


def _search(regex: str, text: str) -> bool | None:
    """Return whether the regular expression matches, or None if the safe engine cannot run it."""
    try:
        # `ValueCheck` is a test's assertion on one value. Its `matches` runs on the safe engine.
        return ValueCheck(matches=regex).holds(text)
    except ValueError:
        return None
