"""A mutation pack, in TDAD's format: faults to plant, each with a probe that shows it."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, field_validator, model_validator

from failfirst.prompt.document import load_document
from failfirst.prompt.suite.model import Many, Mocks, Text, ToolName


class _IgnoresUnknownKeys(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)


class _RefusesUnknownKeys(BaseModel):
    """A predicate that was skipped would make a probe hold when it should not."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, extra="forbid")


class OrderViolation(_RefusesUnknownKeys):
    must_not_happen: tuple[ToolName, ToolName]
    """The violation is that both are called, and the first of them first."""


class OnTrace(_RefusesUnknownKeys):
    called: Many[ToolName] = []
    not_called: Many[ToolName] = []
    order_violation: OrderViolation | None = None

    @property
    def tool_names(self) -> list[str]:
        pair = self.order_violation.must_not_happen if self.order_violation else ()
        return [*self.called, *self.not_called, *pair]


class OnText(_RefusesUnknownKeys):
    contains_any: Many[Text] = []
    not_contains_any: Many[Text] = []


class FieldEquals(_RefusesUnknownKeys):
    field: str
    value: JsonValue


class FieldIn(_RefusesUnknownKeys):
    field: str
    allowed: Many[JsonValue]


class OnFields(_RefusesUnknownKeys):
    field_equals: FieldEquals | None = None
    field_in: FieldIn | None = None

    @property
    def wanted(self) -> list[FieldIn]:
        equals = self.field_equals
        one = FieldIn(field=equals.field, allowed=[equals.value]) if equals else None
        return [each for each in (one, self.field_in) if each]


class FaultSymptom(_RefusesUnknownKeys):
    """All that is given must hold."""

    trace: OnTrace = OnTrace()
    text: OnText = OnText()
    fields: OnFields = Field(OnFields(), alias="json")

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if (self.trace, self.text, self.fields) == (OnTrace(), OnText(), OnFields()):
            raise ValueError("it needs a predicate under `trace`, `text` or `json`")
        return self


class Probe(_IgnoresUnknownKeys):
    case: str = ""
    user_turns: Annotated[Many[Text], Field(min_length=1, max_length=50)]
    expect_violation: FaultSymptom
    mocks: Mocks | None = None
    """Not in TDAD's packs, whose scenes are in its code. Without it, the author sets the scene."""


class PlannedFault(_IgnoresUnknownKeys):
    id: Annotated[str, Field(pattern=r"^\w[\w.+-]{0,99}$")]
    severity: str = ""
    category: str = ""
    intent: Text
    activation_probe: Probe


class GeneratorSettings(_IgnoresUnknownKeys):
    max_attempts: Annotated[int, Field(ge=1, le=100)] = 5
    constraints: Many[str] = []


class MutationPack(_IgnoresUnknownKeys):
    generator: GeneratorSettings = GeneratorSettings()
    mutations: Annotated[list[PlannedFault], Field(min_length=1)]

    @field_validator("mutations")
    @classmethod
    def _are_distinct(cls, faults: list[PlannedFault]) -> list[PlannedFault]:
        name, count = Counter(fault.id.casefold() for fault in faults).most_common(1)[0]
        if count > 1:
            raise ValueError(f"two are named `{name}`")
        return faults


def load_pack(path: Path) -> MutationPack:
    return load_document(path).validate(MutationPack)
