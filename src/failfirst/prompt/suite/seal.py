"""Seal a suite of tests: store in it a hash of its own contents, so that edits can be detected.

The hash covers the parsed data, so comments and layout in the YAML file do not affect it.
"""

import hashlib
import json

from pydantic import BaseModel

from failfirst.prompt.suite.model import Suite


def digest(data: object) -> str:
    """Return the SHA-256 hash of JSON data, which may contain pydantic models."""
    # Users' files hold these hashes, so this encoding must never change. Defaults are left
    # out, which lets the format gain optional fields.
    text = json.dumps(data, sort_keys=True, default=_plain)
    return "sha256:" + hashlib.sha256(text.encode()).hexdigest()


def sealed(suite: Suite) -> Suite:
    """Return a copy of the suite whose `seal` is the hash of all its other fields."""
    return suite.model_copy(update={"seal": digest(suite.model_copy(update={"seal": None}))})


def is_intact(suite: Suite) -> bool:
    """Return True if the suite has a seal, and has not changed since it was sealed."""
    return suite.seal == sealed(suite).seal


def _plain(model: BaseModel) -> object:
    """Convert a model to JSON data, without the fields that have their default values."""
    return model.model_dump(mode="json", exclude_defaults=True)
