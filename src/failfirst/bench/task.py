"""One row of a benchmark, split into the task that agents see and the answer that they must not.

A row describes one bug, in SWE-bench's format. The agents are the models that write the test and
the fix. The buggy code comes from a `release`, a `planted` bug, or a container `image`.
"""

import json
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, JsonValue, StringConstraints

from failfirst.settings import RunnerName


def _matching(pattern: str) -> StringConstraints:
    """Return the constraint that a whole string matches the pattern, and is short."""
    return StringConstraints(pattern=f"^{pattern}$", max_length=200)


def _as_list(value: Any) -> Any:
    """Decode a list that is stored as a JSON string, as in SWE-bench's own files."""
    return json.loads(value) if isinstance(value, str) else value


def _require_encodable(text: str) -> str:
    """Return the text, or raise ValueError if it cannot be written as UTF-8."""
    text.encode()  # JSON can spell half of a surrogate pair
    return text


_NAME, _VERSION = "[A-Za-z0-9][A-Za-z0-9._-]*", "[0-9][A-Za-z0-9.!+_-]*"
Text = Annotated[str, AfterValidator(_require_encodable)]
TestNames = Annotated[list[Text], BeforeValidator(_as_list)]
InstanceId = Annotated[str, _matching(_NAME)]


class Release(BaseModel, frozen=True):
    """A source release on PyPI that stands in for the row's commit."""

    package: Annotated[str, _matching(_NAME)]
    version: Annotated[str, _matching(_VERSION)]
    sha256: Annotated[str, _matching("[0-9a-f]{64}")]
    python: Annotated[str, _matching(r"3\.[0-9]+")]
    requirements: list[Annotated[str, _matching(f"{_NAME}=={_VERSION}")]] = []
    runner: RunnerName | None = None
    test_command: list[Text] = []
    """The interpreter's arguments."""
    env: dict[str, Text | None] = {}
    """Parquet gives every row each name that any row has, with None for its value."""


class Planted(BaseModel, frozen=True):
    """A bug that `train tasks` put in one of the user's own projects."""

    tree: Annotated[str, _matching("[0-9a-f]{40}")]
    """The id of the project's stored copy. Rows are untrusted, so they cannot give a path."""
    function: Text
    patch: Text
    """The patch that adds the bug, and removes the tests that would catch it."""


class Task(BaseModel, frozen=True):
    """All that the agents' side is given. It has no field for the real fix or its tests."""

    instance_id: InstanceId
    problem_statement: Text
    release: Release | None = None
    image: Annotated[str, _matching("[a-z0-9][A-Za-z0-9._:/@-]*")] | None = None
    planted: Planted | None = Field(default=None, repr=False)  # a plan's digest is of the repr
    """Its patch, reversed, is the fix. Only what makes the checkout may read that."""
    repo: JsonValue = Field(default=None, repr=False)
    """The repository's name, used only to keep its tasks together in a train/test split."""


class Answer(BaseModel, frozen=True):
    """The real fix, the real tests, and the names of the tests that must pass with a fix: those
    that failed before it, and those that passed."""

    patch: Annotated[Text, Field(min_length=1)]
    test_patch: Annotated[Text, Field(min_length=1)]
    fail_to_pass: Annotated[TestNames, Field(validation_alias="FAIL_TO_PASS", min_length=1)]
    pass_to_pass: Annotated[TestNames, Field(validation_alias="PASS_TO_PASS")]

    model_config = {"validate_by_name": True}
