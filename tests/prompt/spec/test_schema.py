"""The JSON Schema of a spec, which editors use."""

import json

import pytest
from jsonschema import Draft202012Validator

from failfirst.prompt import example
from failfirst.prompt.document import load_document
from failfirst.prompt.spec.schema import schema_text


def test_the_published_schema_is_current():
    renew = f"Run: failfirst prompt schema > {example.SCHEMA}"
    assert example.SCHEMA.read_text("utf-8") == schema_text(), renew


@pytest.mark.parametrize("path", [example.SPEC, example.SPEC_V2])
def test_an_editor_accepts_the_example_and_not_a_broken_one(path):
    data, validator = load_document(path).data, Draft202012Validator(json.loads(schema_text()))
    validator.validate(data)
    Draft202012Validator(json.loads(schema_text(overlay=True))).validate(data["overlay"])
    del data["decision_tree"][0]["branches"][0]["next"]
    assert not validator.is_valid(data)
