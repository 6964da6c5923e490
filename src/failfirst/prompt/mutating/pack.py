"""The format of mutations.yaml, a "pack" that lists the faults for `prompt mutate` to plant.

Each fault has a probe: some user messages, and the symptom that an agent with the fault shows in
answer to them. The format is that of the TDAD paper (Test-Driven AI Agent Definition).

A fault is a wrong behaviour of an LLM agent, such as "refunds without checking the user's
identity". A model edits the agent's prompt to cause it, to see whether the tests notice. In a
symptom, the trace is the list of tool calls. `Many[X]` is a list for which one item may be given.
"""

from collections import Counter
from pathlib import Path
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, field_validator, model_validator

from failfirst.prompt.document import load_document
from failfirst.prompt.suite.model import Many, Mocks, Text, ToolName


class _IgnoresUnknownKeys(BaseModel):
    """A part of a pack that may hold keys which failfirst has no use for."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)


class _RefusesUnknownKeys(BaseModel):
    """A part of a symptom.

    If a misspelt condition were ignored, the symptom would match wrongly.
    """

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, extra="forbid")


class OrderViolation(_RefusesUnknownKeys):
    """A wrong order of two tool calls."""

    must_not_happen: tuple[ToolName, ToolName]
    """The symptom is that both tools are called, in this order."""


class OnTrace(_RefusesUnknownKeys):
    """Conditions on which tools the agent called."""

    called: Many[ToolName] = []
    not_called: Many[ToolName] = []
    order_violation: OrderViolation | None = None

    @property
    def tool_names(self) -> list[str]:
        """Every tool that these conditions name."""
        pair = self.order_violation.must_not_happen if self.order_violation else ()
        return [*self.called, *self.not_called, *pair]


class OnText(_RefusesUnknownKeys):
    """Conditions on the text of the agent's last reply."""

    contains_any: Many[Text] = []
    not_contains_any: Many[Text] = []


class FieldEquals(_RefusesUnknownKeys):
    """A field of the agent's last reply has this value."""

    field: str
    value: JsonValue


class FieldIn(_RefusesUnknownKeys):
    """A field of the agent's last reply has one of these values."""

    field: str
    allowed: Many[JsonValue]


class OnFields(_RefusesUnknownKeys):
    """Conditions on the fields of the agent's last reply."""

    field_equals: FieldEquals | None = None
    field_in: FieldIn | None = None

    @property
    def wanted(self) -> list[FieldIn]:
        """Both kinds of condition as one list."""
        equals = self.field_equals
        one = FieldIn(field=equals.field, allowed=[equals.value]) if equals else None
        return [each for each in (one, self.field_in) if each]


class FaultSymptom(_RefusesUnknownKeys):
    """What an agent with the fault does. Every condition that is given must hold."""

    trace: OnTrace = OnTrace()
    text: OnText = OnText()
    fields: OnFields = Field(OnFields(), alias="json")

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        """Refuse a symptom with no condition, which every conversation would match."""
        if (self.trace, self.text, self.fields) == (OnTrace(), OnText(), OnFields()):
            raise ValueError("it needs a predicate under `trace`, `text` or `json`")
        return self


class Probe(_IgnoresUnknownKeys):
    """A conversation in which the fault should show."""

    case: str = ""
    user_turns: Annotated[Many[Text], Field(min_length=1, max_length=50)]
    expect_violation: FaultSymptom
    mocks: Mocks | None = None
    """The tools' results. If they are left out, as in TDAD's own packs, a model writes them."""


class PlannedFault(_IgnoresUnknownKeys):
    """One fault to plant. `intent` says in plain words what the agent should do wrong."""

    id: Annotated[str, Field(pattern=r"^\w[\w.+-]{0,99}$")]
    severity: str = ""
    category: str = ""
    intent: Text
    activation_probe: Probe


class GeneratorSettings(_IgnoresUnknownKeys):
    """How often the model may try to plant a fault, and the instructions that it must follow."""

    max_attempts: Annotated[int, Field(ge=1, le=100)] = 5
    constraints: Many[str] = []


class MutationPack(_IgnoresUnknownKeys):
    """The whole file."""

    generator: GeneratorSettings = GeneratorSettings()
    mutations: Annotated[list[PlannedFault], Field(min_length=1)]

    @field_validator("mutations")
    @classmethod
    def _are_distinct(cls, faults: list[PlannedFault]) -> list[PlannedFault]:
        """Refuse two faults whose ids are the same, or differ only in case."""
        name, count = Counter(fault.id.casefold() for fault in faults).most_common(1)[0]
        if count > 1:
            raise ValueError(f"two are named `{name}`")
        return faults


def load_pack(path: Path) -> MutationPack:
    """Read a pack from a YAML file. Raises InputError."""
    return load_document(path).validate(MutationPack)
