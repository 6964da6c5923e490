"""The messages between a benchmark's driver (`job.py`) and its worker processes.

The driver sends one request. The worker sends any number of `Spent`, and then one `Response`. They
may be on different machines, so files travel inside the messages.

A task is one bug. A run is the folder in which `repro`, `fix` or `check` saved its results. A
sealed test is one that `repro` showed to fail on the buggy code, and stored with a hash.
"""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, JsonValue, TypeAdapter

from failfirst.bench.task import Answer, Task
from failfirst.runs.bench_record import FixScore, PatchDecision, TestScore
from failfirst.runs.record import Spend

Files = dict[str, bytes]
"""The contents of the files in a run's folder, by file name."""


class _WorkerMessage(BaseModel, frozen=True, ser_json_bytes="base64", val_json_bytes="base64"):
    """The base of all messages. They are immutable, and bytes are base64 in their JSON."""


class _TaskRequest(_WorkerMessage, frozen=True):
    """What every request has: the task, and the settings to use."""

    task: Task
    settings: dict[str, JsonValue]


class WriteTest(_TaskRequest, frozen=True):
    """Run `repro` on the task's bug report."""

    kind: Literal["test"] = "test"


class WriteFix(_TaskRequest, frozen=True):
    """Run `fix`, continuing from the run that tried to write a test."""

    kind: Literal["fix"] = "fix"
    test_run: Files
    """The files of the earlier `WriteTest` run, whether or not it found a test."""


class TryPatches(_TaskRequest, frozen=True):
    """Run only a sealed test on each patch. No model is asked in its process."""

    kind: Literal["try"] = "try"
    test_run: Files
    patches: list[str]


class CheckPatch(_TaskRequest, frozen=True):
    """Run `check` on one patch."""

    kind: Literal["check"] = "check"
    test_run: Files
    """Empty if there is no sealed test."""
    patch: str
    challenge: bool


class Score(_TaskRequest, frozen=True):
    """Score test patches and fixes. Only this request holds the real fix, and it calls no model."""

    kind: Literal["score"] = "score"
    answer: Answer
    tests: list[str]
    fixes: list[str]


class Spent(_WorkerMessage, frozen=True):
    """What this request has spent so far, in total."""

    kind: Literal["spent"] = "spent"
    spend: Spend


class Fault(_WorkerMessage, frozen=True):
    """Why a request could not be carried out, and whether the input, the model's service or the
    machine is to blame."""

    source: Literal["input", "model", "machine"]
    text: str


class Response(_WorkerMessage, frozen=True):
    """A worker's last message. Which fields are filled depends on the request."""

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
