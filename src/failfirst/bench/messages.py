"""What the driver and a worker say to each other. They share no disk."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, JsonValue, TypeAdapter

from failfirst.bench.task import Answer, Task
from failfirst.runs.bench_record import FixScore, PatchDecision, TestScore
from failfirst.runs.record import Spend

Files = dict[str, bytes]
"""A run's folder, by name."""


class _Message(BaseModel, frozen=True, ser_json_bytes="base64", val_json_bytes="base64"):
    pass


class _Request(_Message, frozen=True):
    task: Task
    settings: dict[str, JsonValue]


class WriteTest(_Request, frozen=True):
    kind: Literal["test"] = "test"


class WriteFix(_Request, frozen=True):
    kind: Literal["fix"] = "fix"
    test_run: Files
    """Of the `WriteTest` that came first, whether or not it found a test."""


class TryPatches(_Request, frozen=True):
    """Run only a sealed test on each patch. No model is asked in its process."""

    kind: Literal["try"] = "try"
    test_run: Files
    patches: list[str]


class CheckPatch(_Request, frozen=True):
    kind: Literal["check"] = "check"
    test_run: Files
    """Empty if there is no sealed test."""
    patch: str
    challenge: bool


class Score(_Request, frozen=True):
    """The only request that holds the answer. No model is asked in its process."""

    kind: Literal["score"] = "score"
    answer: Answer
    tests: list[str]
    fixes: list[str]


class Spent(_Message, frozen=True):
    """This request's total so far."""

    kind: Literal["spent"] = "spent"
    spend: Spend


class Fault(_Message, frozen=True):
    source: Literal["input", "model", "machine"]
    text: str


class Response(_Message, frozen=True):
    kind: Literal["response"] = "response"
    fault: Fault | None = None
    run: Files = {}
    tests: list[TestScore] = []
    fixes: list[FixScore] = []
    decisions: list[PatchDecision] = []


Request = WriteTest | WriteFix | TryPatches | CheckPatch | Score
REQUEST: TypeAdapter[Request] = TypeAdapter(Annotated[Request, Field(discriminator="kind")])
REPLY: TypeAdapter[Spent | Response] = TypeAdapter(
    Annotated[Spent | Response, Field(discriminator="kind")]
)
