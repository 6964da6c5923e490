"""The JSON Schema that editors use to complete and check a spec.

A spec is the YAML file that says what an LLM agent must do. Its overlay section, which explains the
variables of its decision tree, may be kept in a separate file. `failfirst prompt schema` prints
this.
"""

import json

from failfirst.prompt.spec.model import Spec
from failfirst.prompt.spec.overlay import Overlay


def schema_text(*, overlay: bool = False) -> str:
    """Return the JSON Schema of a spec as text or, with `overlay`, that of an overlay file."""
    schema = (Overlay if overlay else Spec).model_json_schema()
    for part in (schema, *schema["$defs"].values()):
        for field in part["properties"].values():
            field.pop("title", None)
            if "$ref" in field:
                field.pop("default", None)
    # Tell editors which version of JSON Schema this is.
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(dialect | schema, indent=2) + "\n"
