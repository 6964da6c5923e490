"""What the probe reports of a comparison. The project's code can write there too."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, StringConstraints, TypeAdapter

StepKey = Annotated[str, StringConstraints(pattern=r"^[0-9]{1,9}#[0-9]{1,12}(:\*{0,2}\w+)?$")]
"""The number of a place, which time it was reached, and for an argument its name: `3#1:size`."""


def number_of(key: str) -> int:
    return int(key.partition("#")[0])


def place_of(key: str) -> str:
    return key.partition(":")[0]


def parameter_of(key: str) -> str:
    return key.partition(":")[2]


class CalleeParameter(BaseModel):
    name: str
    kind: str
    """As `inspect.CalleeParameter` names it."""
    default: str | None
    """None if it has no default, or one that is not a literal."""
    annotation: str


class Input(BaseModel):
    """A value that a trial could change, or a function to which it could give more options."""

    key: StepKey
    kind: str
    """It is "literal", "callee", or one of the kinds in the probe's `describe.py`."""
    text: str = ""
    parameters: list[CalleeParameter] = []


class ReportedError(BaseModel):
    type: str
    module: str
    message: str
    is_hang: bool
    is_deliberate: bool
    is_in_source: bool

    @property
    def text(self) -> str:
        if self.is_hang:
            return "does not return"
        return f"raises {self.type}: {self.message}" if self.message else f"raises {self.type}"


class ReportedStep(BaseModel):
    """The probe's `steps.py` describes the fields."""

    key: StepKey
    is_call: bool
    is_outermost: bool
    marks: list[int]
    names: dict[str, str]
    inputs: list[Input]
    given: dict[str, int]
    aspects: dict[str, dict[str, str]]
    error: ReportedError | None
    seconds: Annotated[float, Field(ge=0, allow_inf_nan=False)]


class ReportedSteps(BaseModel):
    """One test, or one trial."""

    event: Literal["steps"]
    test: str
    trial: int | None
    steps: list[ReportedStep]
    """In the order in which they ended."""
    marks: list[int]
    """All that the test had reached by its end."""
    names: dict[str, str]
    """The literal of each of the test's arguments that has one."""
    times: dict[int, int]
    """How often each numbered place was reached."""


class TestStarted(BaseModel):
    event: Literal["test"]
    file: str
    name: str
    clock: Annotated[float, Field(allow_inf_nan=False)]
    """In seconds, from any origin."""


class MarkReached(BaseModel):
    event: Literal["mark"]
    mark: int
    stack: list[tuple[str, int]]


Message = ReportedSteps | TestStarted | MarkReached
MESSAGE: TypeAdapter[Message] = TypeAdapter(Annotated[Message, Field(discriminator="event")])
