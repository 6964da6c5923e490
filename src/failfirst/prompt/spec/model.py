"""An agent's spec: TDAD's format, plus rules. Keys that failfirst does not use are kept."""

from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from failfirst.prompt.rules.model import IfUnknown, Rule, Text, as_written, looks_like_rules
from failfirst.prompt.spec.overlay import Overlay, Texts

RESPOND = "respond"
"""The tool that carries the agent's answer. It ends the turn, and is outside the call limit."""
LEAF_PREFIX = "END_"


Written = Annotated[str, BeforeValidator(as_written, json_schema_input_type=str | float | bool)]
"""Text that YAML may have read as something else, such as `version: 2.0`."""
Name = Annotated[str, Field(min_length=1)]


class Part(BaseModel):
    model_config = ConfigDict(extra="allow", frozen=True, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _drop_empty_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        optional = {name for name, field in cls.model_fields.items() if not field.is_required()}
        return {k: value for k, value in given.items() if value is not None or k not in optional}


class Reliability(Part):
    reruns: int = Field(default=1, ge=1)
    """How many times each test is sampled."""
    min_pass_rate: float = Field(default=1.0, ge=0, le=1)
    """The share of those samples that must pass."""


class CompileBudget(Part):
    max_iterations: int | None = Field(default=None, ge=1)


class Limits(Part):
    max_tool_calls_per_turn: int | None = Field(default=None, ge=0)
    """Not counting `respond`."""


class Defaults(Part):
    reliability: Reliability = Reliability()
    compile_budget: CompileBudget = CompileBudget()
    limits: Limits = Limits()
    if_unknown: IfUnknown = "fail"
    """What follows when a log lacks a fact that a rule needs. `fail`: the conversation does not
    pass. `warn`: it may pass, with a note. `violation`: the rule counts as broken."""
    skip_failed_calls: bool = False
    """Rules ignore a call that its tool refused. Otherwise an attempt counts like any call."""


class RetryPolicy(Part):
    retries: int = Field(default=0, ge=0, le=50)
    on: Texts = []
    """The failure modes that are worth another call."""


class Tool(Part):
    name: str = Field(pattern=r"^[A-Za-z0-9_.-]{1,128}$")
    description: str = ""
    input_schema: dict[str, Any] = {"type": "object", "properties": {}}
    """A JSON Schema for the arguments."""
    output_schema: dict[str, Any] = {}
    """A JSON Schema for the result."""
    failure_modes: Texts = []
    retry_policy: RetryPolicy = RetryPolicy()
    read_only: bool | None = None
    """True if a call changes nothing, false if it may. Left out, the spec does not say."""

    def output_field(self, path: str) -> dict[str, Any] | None:
        """The schema of a field such as `items.0.sku`, if the output schema lists it."""
        schema: Any = self.output_schema
        for step in path.split("."):
            properties = schema.get("properties")
            if step.isdecimal() and "items" in schema:
                schema = schema["items"]
            else:
                schema = properties.get(step) if isinstance(properties, dict) else None
            if not isinstance(schema, dict):
                return None
        return dict(schema)


class Policy(Part):
    id: Name
    text: str
    priority: int | float = 0
    enforcement: Any = None
    test_guidance: Any = None
    """Anything that helps a test writer."""


class ResponseContract(Part):
    required_json_fields: Texts = []
    optional_json_fields: Texts = []
    decision_enum: Texts = []
    field_semantics: dict[str, Any] = {}

    @property
    def fields(self) -> list[str]:
        return [*self.required_json_fields, *self.optional_json_fields]


class Requirements(Part):
    must_call_tools_in_order: Texts = []
    must_call_tools: Texts = []
    """In any order."""
    may_call_tools: Texts = []
    must_not_call_tools: Texts = []
    must_be_grounded: bool = False
    """Every number in the message must come from a tool's result or from the user."""


class Branch(Part):
    when: Written
    """A condition, or `otherwise`. The first branch that holds is taken."""
    next: Name
    """A node, or a leaf whose name starts with END_."""
    description: str = ""


class Node(Part):
    node_id: Name
    description: str = ""
    trigger: str | None = None
    """`user_reply` marks a node that ends the turn with a question, and branches on the answer."""
    requirements: Requirements = Requirements()
    branches: list[Branch] = []
    """A node with none is a leaf."""
    test_guidance: Any = None
    """Anything that helps a test writer."""

    @property
    def calls(self) -> list[str]:
        """The tools that it must call, less `respond`."""
        ordered = self.requirements.must_call_tools_in_order
        others = [name for name in self.requirements.must_call_tools if name not in ordered]
        return [name for name in (*ordered, *others) if name != RESPOND]


class VisibleTests(Part):
    min_branch_coverage: float = Field(default=0, ge=0)
    min_types: Texts = []


class HiddenTests(Part):
    generators: list[dict[str, Any] | str] = []


class SuiteGuidance(Part):
    visible: VisibleTests = VisibleTests()
    hidden: HiddenTests = HiddenTests()


class Spec(Part):
    """What an agent must do: its tools, and rules or a decision tree or both."""

    spec_id: Written
    title: str = ""
    version: Written = ""
    assumptions: Texts = []
    defaults: Defaults = Defaults()
    tools: list[Tool] = []
    policies: list[Policy] = []
    response_contract: ResponseContract = ResponseContract()
    decision_tree: list[Node] = Field(default=[], min_length=1)
    """The first node is the start. A spec with `rules` needs no tree."""
    definitions: dict[str, Text] = {}
    """Names for expressions. Rules, and later definitions, can use them."""
    rules: list[Rule] = []
    """What must hold in every conversation."""
    tests: SuiteGuidance = SuiteGuidance()
    overlay: Overlay = Overlay()

    @model_validator(mode="before")
    @classmethod
    def _ignore_notes_named_rules(cls, given: Any) -> Any:
        """Specs may have keys of their own, and older ones may have used these two names."""
        if not isinstance(given, dict) or not given.get("decision_tree"):
            return given
        if looks_like_rules(given.get("rules")):
            return given
        return {key: value for key, value in given.items() if key not in ("rules", "definitions")}

    @model_validator(mode="after")
    def _has_rules_or_a_tree(self) -> Self:
        if not self.decision_tree and "rules" not in self.model_fields_set:
            raise ValueError("`decision_tree` is missing, and so is `rules`; give one or both")
        return self

    @cached_property
    def nodes(self) -> dict[str, Node]:
        return {node.node_id: node for node in self.decision_tree}

    @cached_property
    def tools_by_name(self) -> dict[str, Tool]:
        return {tool.name: tool for tool in self.tools}

    @cached_property
    def leaves(self) -> list[str]:
        """Nodes with no branches, and END_ targets that are not declared."""
        targets = [branch.next for node in self.decision_tree for branch in node.branches]
        implied = [n for n in targets if n not in self.nodes and n.startswith(LEAF_PREFIX)]
        declared = [node.node_id for node in self.decision_tree if not node.branches]
        return list(dict.fromkeys([*declared, *implied]))

    @property
    def decisions(self) -> list[str]:
        """The contract's decisions, or failing that, those that `respond` accepts."""
        return self.response_contract.decision_enum or self.respond_decisions

    @property
    def respond_decisions(self) -> list[str]:
        decision = self._respond_properties.get("decision")
        found = decision.get("enum") if isinstance(decision, dict) else None
        return [str(each) for each in found] if isinstance(found, list) else []

    @property
    def response_fields(self) -> list[str]:
        """The contract's fields, and any others that `respond` takes."""
        return list(dict.fromkeys([*self.response_contract.fields, *self._respond_properties]))

    @property
    def _respond_properties(self) -> dict[str, Any]:
        respond = self.tools_by_name.get(RESPOND)
        properties = respond.input_schema.get("properties") if respond else None
        return properties if isinstance(properties, dict) else {}
