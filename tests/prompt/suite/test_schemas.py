"""A tool's schema is the user's, and the arguments are a model's: neither may hang a run."""

import pytest

from failfirst.errors import InputError
from failfirst.prompt.suite.schemas import schema_error_message, schema_violation

SLOW = "^(a+)+$"  # `re` would take 2 ** 60 steps on ALMOST
ALMOST = "a" * 60 + "!"
NUMBERS = {"patternProperties": {SLOW: {"type": "number"}}}
CLOSED = {"additionalProperties": False}
DRAFT_7 = {"$schema": "http://json-schema.org/draft-07/schema#"}


@pytest.mark.parametrize(
    ("schema", "fits", "does_not"),
    [
        ({"pattern": SLOW}, "aa", ALMOST),
        (NUMBERS, {ALMOST: "x"}, {"aa": "x"}),
        (NUMBERS | CLOSED, {"aa": 1}, {ALMOST: 1}),
        (NUMBERS | {"additionalProperties": {"type": "string"}}, {ALMOST: "x"}, {ALMOST: 1}),
        ({"allOf": [NUMBERS], "unevaluatedProperties": False}, {ALMOST: 1}, {"aa": "x"}),
        ({"properties": {"a": {}}, "unevaluatedProperties": False}, {"a": 1}, {"b": 1}),
        ({"propertyNames": {"pattern": SLOW}}, {"aa": 1}, {ALMOST: 1}),
        ({"items": DRAFT_7 | {"pattern": SLOW}}, ["aa"], [ALMOST]),
        (DRAFT_7 | {"pattern": SLOW, "items": {"$ref": "#"}}, ["aa"], [ALMOST]),
        ({"properties": {"$schema": {"type": "number"}}} | CLOSED, {"$schema": 1}, {"b": 1}),
        ({"pattern": r"^\p{L}+$"}, "é", "1"),
        ({"patternProperties": {f"(?=a){SLOW}": False}, "type": "object"} | CLOSED, {ALMOST: 1}, 1),
    ],
)
def test_patterns_are_answered(schema, fits, does_not):
    assert (schema_error_message(schema), schema_violation(fits, schema)) == (None, None)
    assert schema_violation(does_not, schema)


@pytest.mark.parametrize("pattern", ["(", "a{99999999999999999999}", "(" * 2000 + ")" * 2000])
def test_what_no_engine_compiles_is_a_fault(pattern):
    assert schema_error_message({"pattern": pattern}).startswith("pattern: ")


@pytest.mark.parametrize("target", ["#/gone", "#", "#/number", "#/odd", "#/required/a"])
def test_a_reference_to_no_schema_is_bad_input(target):
    with pytest.raises(InputError, match="leads to no schema"):
        schema_violation({}, {"$ref": target, "number": 3, "odd": {"type": "text"}, "required": []})
