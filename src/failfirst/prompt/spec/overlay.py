"""The format of a spec's overlay, an optional section that explains the decision tree's names.

A condition such as `days_late > 14` does not say where `days_late` comes from. The overlay does:
from the user's words, from a tool's result, or from counting visits to a node. It also gives an
example call of each tool, and the answer at each leaf. With that, failfirst can write tests without
a model.

The docstrings of these classes and their fields go into the JSON Schema that `failfirst prompt
schema` prints.

A spec is the YAML file that says what an LLM agent must do. Its decision tree has nodes, at which
the agent calls tools, and branches with conditions. A derived test is one that failfirst writes
from that tree. A decision is the outcome that the agent reports in its reply, such as APPROVE.
"""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

Value = bool | int | float | str | None
"""What a variable in a condition can hold."""


def _as_text_list(given: object) -> object:
    """Accept a single item where a list of strings is expected."""
    if isinstance(given, list):
        return [_as_text(item) for item in given]
    if given is None or isinstance(given, dict):
        return given
    return [_as_text(given)]


def _as_text(item: object) -> object:
    """Turn a list item back into the text that its author typed.

    YAML reads `- 404` as a number, and `- Note: be brief` as a mapping.
    """
    if isinstance(item, dict) and len(item) == 1:
        [(key, value)] = item.items()
        if isinstance(value, str):
            return f"{key}: {value}"
    if isinstance(item, int) and not isinstance(item, bool):
        return str(item)
    return item


Texts = Annotated[list[str], BeforeValidator(_as_text_list, json_schema_input_type=str | list[str])]
"""A list of strings, for which a file may give a single string."""
Phrases = Annotated[
    list[str],
    Field(min_length=1),
    BeforeValidator(_as_text_list, json_schema_input_type=str | list[str]),
]
"""The same, but it may not be empty."""


# The base class of the overlay's sections. Unlike the rest of a spec, they refuse unknown keys.
class _OverlaySection(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)


class Variable(_OverlaySection):
    """A name in the tree's conditions: the values that it can take, and where it comes from."""

    type: Literal["boolean", "integer", "number", "string"] | None = None
    """Default: from `values`, the tool's output schema, or the conditions."""
    values: list[Value] | None = Field(default=None, min_length=1)
    """Every value that it can take. With just one, the variable needs no source."""
    minimum: int | float | None = None
    maximum: int | float | None = None

    says: dict[str, Phrases] | Phrases | None = None
    """From the user: the words for each value, or words with `{value}` in them. Further
    wordings, in a list, become paraphrase tests."""
    tool: str | None = None
    """From this tool's result. Add one of `field`, `outputs` and `fails`."""
    field: str | None = None
    """The field of the result that holds the value, such as `loan.days_late` or `items.0.sku`."""
    outputs: dict[str, dict[str, Any]] | None = None
    """For each value, the fields to lay over the tool's example output."""
    fails: Texts | None = None
    """True when the call fails in one of these failure modes."""
    counts: str | None = None
    """The number of times that this node has been entered."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        """Reject two sources for the value, a source that is incomplete, or crossed bounds."""
        tool_keys = [part for part in (self.field, self.outputs, self.fails) if part is not None]
        if sum(part is not None for part in (self.says, self.tool, self.counts)) > 1:
            raise ValueError("give only one of `says`, `tool` and `counts`")
        if len(tool_keys) != (0 if self.tool is None else 1):
            raise ValueError("`tool` goes with exactly one of `field`, `outputs` and `fails`")
        if isinstance(self.says, list) and len(self.values or ()) != 1:
            if not all("{value}" in words for words in self.says):
                raise ValueError("`says` needs `{value}` in its words, or words for each value")
        if self.minimum is not None and self.maximum is not None and self.minimum > self.maximum:
            raise ValueError("`minimum` is over `maximum`")
        return self


class Ending(_OverlaySection):
    """What the agent answers at a leaf, or at a node where it asks and waits."""

    decision: str | None = None
    """Leave it out for an agent that answers in prose."""
    fields: dict[str, Any] = {}
    """Response fields that must have these values."""
    mentions: Texts = []
    """Whole words and numbers that the message must hold."""
    never_mentions: Texts = []
    grounded: bool = False
    """Every number in the message must come from a tool's result, the user or the prompt."""
    allow_numbers: list[float] = []
    """Numbers that count as grounded too, such as a total that the agent works out."""


def _expand_bare_decision(given: object) -> object:
    """Accept a bare decision, such as `END_OK: APPROVE`, in place of a whole Ending."""
    return {"decision": given} if isinstance(given, str | None) else given


_Ending = Annotated[
    Ending, BeforeValidator(_expand_bare_decision, json_schema_input_type=str | Ending | None)
]


class Example(_OverlaySection):
    """An ordinary call of a tool."""

    arguments: dict[str, Any] = {}
    """Arguments that a derived test requires. The user's words must give them."""
    output: dict[str, Any]


class Overlay(_OverlaySection):
    """What the tree's names mean. It makes lint exact, and lets tests be derived with no model."""

    opening: Phrases | None = None
    """Words that start every derived conversation."""
    variables: dict[str, Variable] = {}
    leaves: dict[str, _Ending] = {}
    """The answer at each leaf. An agent that answers in prose needs none."""
    questions: dict[str, _Ending] = {}
    """Nodes that end the turn with this answer, and then branch on the user's reply."""
    examples: dict[str, Example] = {}
    """An example call for each tool."""
    arguments: dict[str, dict[str, dict[str, Any]]] = {}
    """By node and then by tool, arguments that are added to the example's at that node."""
    handoffs: Texts = []
    """Tools that pass the conversation to someone else. After one, the agent need not reply."""
    policies: dict[str, Texts] = {}
    """For each policy, the nodes, leaves or branches (`NODE#2`) that put it to the test."""
