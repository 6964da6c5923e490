"""The messages that the probe sends while behaviour is compared, as models that validate them.

The *probe* is failfirst's code inside the test process. The project's code can write to the same
file, so nothing in it is trusted. A *step* is one statement of a test, or one call of a watched
function. A *trial* is a test with some inputs changed. A *mark* is a place in the changed code.
"""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, StringConstraints, TypeAdapter

StepKey = Annotated[str, StringConstraints(pattern=r"^[0-9]{1,9}#[0-9]{1,12}(:\*{0,2}\w+)?$")]
"""Identifies a step or an input. In `3#1:size`, 3 is the number of a function, statement or
expression, 1 counts the times that it has been reached, and `size` is the name of an argument."""


def number_of(key: str) -> int:
    """Return 3 for `3#1:size`: the number of the function, statement or expression."""
    return int(key.partition("#")[0])


def place_of(key: str) -> str:
    """Return `3#1` for `3#1:size`."""
    return key.partition(":")[0]


def parameter_of(key: str) -> str:
    """Return `size` for `3#1:size`, or an empty string if the key names no parameter."""
    return key.partition(":")[2]


class CalleeParameter(BaseModel):
    """A parameter of a function that a test calls."""

    name: str
    kind: str
    """The name of its `inspect.Parameter.kind`, such as "KEYWORD_ONLY"."""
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
    """An exception that a step raised.

    `is_hang` says that the step was stopped for taking too long. `is_deliberate` says that a
    `raise` in the project raised it, and `is_in_source` that it passed through the project's
    source.
    """

    type: str
    module: str
    message: str
    is_hang: bool
    is_deliberate: bool
    is_in_source: bool

    @property
    def text(self) -> str:
        """The error as a person is shown it, such as "raises KeyError: 'a'"."""
        if self.is_hang:
            return "does not return"
        return f"raises {self.type}: {self.message}" if self.message else f"raises {self.type}"


class ReportedStep(BaseModel):
    """One step. The probe's `steps.py` describes the fields."""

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
    """All the steps of one test, or of one trial."""

    event: Literal["steps"]
    test: str
    trial: int | None
    steps: list[ReportedStep]
    """In the order in which they ended."""
    marks: list[int]
    """All the marks that the test had reached by its end."""
    names: dict[str, str]
    """The literal of each of the test's arguments that has one."""
    times: dict[int, int]
    """How often each numbered place was reached."""


class TestStarted(BaseModel):
    """Says that a test has begun."""

    event: Literal["test"]
    file: str
    name: str
    clock: Annotated[float, Field(allow_inf_nan=False)]
    """In seconds, from any origin."""


class MarkReached(BaseModel):
    """Says that a mark was reached. `stack` has the file and line of each caller, innermost
    first."""

    event: Literal["mark"]
    mark: int
    stack: list[tuple[str, int]]


Message = ReportedSteps | TestStarted | MarkReached
MESSAGE: TypeAdapter[Message] = TypeAdapter(Annotated[Message, Field(discriminator="event")])
