"""`failfirst prompt schema`: prints the JSON Schema with which an editor can check a spec.

The output is always JSON. --json is accepted only because every command takes it.

A spec is a YAML file that says what an agent must do. Its overlay ties the spec's decision tree to
what users say and what tools return.
"""

from typing import Annotated

import typer

from failfirst.cli import options


def schema(
    overlay: Annotated[
        bool, typer.Option("--overlay", help="The schema of a separate overlay file.")
    ] = False,
    json: options.Json = False,
) -> None:
    """Print the JSON Schema of a spec, for an editor.

    Example: failfirst prompt schema > spec.schema.json
    """
    from failfirst.prompt.spec.schema import schema_text

    print(schema_text(overlay=overlay), end="")
