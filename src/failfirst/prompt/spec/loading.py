"""Load a spec from a YAML file. This checks the format only; `lint` checks the meaning.

A spec is the YAML file that says what an LLM agent must do. Its overlay is the section that says
where the variables of its decision tree get their values.
"""

from pathlib import Path

from failfirst.errors import InputError
from failfirst.prompt.document import load_document
from failfirst.prompt.spec.model import Spec
from failfirst.prompt.spec.overlay import Overlay


def load_spec(path: Path, overlay: Path | None = None) -> Spec:
    """Return the spec at `path`. Raises InputError if a file is not valid.

    `overlay` is an optional second file, which replaces the spec's own `overlay` section.
    """
    document = load_document(path)
    keys = document.data if isinstance(document.data, dict) else {}
    if isinstance(keys.get("tests"), list) and "spec_id" not in keys:
        raise InputError(f"{path} holds tests, and is not a spec.", "Give it as --tests.")
    spec = document.validate(Spec)
    if overlay is None:
        return spec
    return spec.model_copy(update={"overlay": load_document(overlay).validate(Overlay)})
