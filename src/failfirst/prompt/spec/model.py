"""The format of a spec: the YAML file that says what an LLM agent must do.

The format is that of TDAD (Test-Driven AI Agent Definition), with `rules` and `overlay` added. Keys
that failfirst does not use are allowed and kept. docs/specs.md describes it for users.

The docstrings of these classes and their fields go into the JSON Schema that `failfirst prompt
schema` prints. Notes meant only for readers of this code are comments.
"""

from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from failfirst.prompt.rules.model import IfUnknown, Rule, Text, as_written, looks_like_rules
from failfirst.prompt.spec.overlay import Overlay, Texts

RESPOND = "respond"
"""The tool that carries the agent's answer. It ends the turn, and is outside the call limit."""
LEAF_PREFIX = "END_"
"""A branch may lead to a name that starts with this, without a node being declared for it."""


ScalarText = Annotated[str, BeforeValidator(as_written, json_schema_input_type=str | float | bool)]
"""Text that YAML may have read as something else, such as `version: 2.0`."""
Name = Annotated[str, Field(min_length=1)]


# The base class of every section of a spec.
class SpecSection(BaseModel):
    model_config = ConfigDict(extra="allow", frozen=True, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _drop_empty_keys(cls, given: Any) -> Any:
        """Treat an optional key with nothing after its colon as if it were left out."""
        if not isinstance(given, dict):
            return given
        optional = {name for name, field in cls.model_fields.items() if not field.is_required()}
        return {k: value for k, value in given.items() if value is not None or k not in optional}


# How often each test is run, and how often it must pass.
class Reliability(SpecSection):
    reruns: int = Field(default=1, ge=1)
    """How many times each test is sampled."""
    min_pass_rate: float = Field(default=1.0, ge=0, le=1)
    """The share of those samples that must pass."""


# How many rounds `prompt compile` may take to improve a prompt.
class CompileBudget(SpecSection):
    max_iterations: int | None = Field(default=None, ge=1)


class Limits(SpecSection):
    max_tool_calls_per_turn: int | None = Field(default=None, ge=0)
    """Not counting `respond`."""


# Settings that apply to every test and rule of the spec.
class Defaults(SpecSection):
    reliability: Reliability = Reliability()
    compile_budget: CompileBudget = CompileBudget()
    limits: Limits = Limits()
    if_unknown: IfUnknown = "fail"
    """What follows when a log lacks a fact that a rule needs. `fail`: the conversation does not
    pass. `warn`: it may pass, with a note. `violation`: the rule counts as broken."""
    skip_failed_calls: bool = False
    """Rules ignore a call that its tool refused. Otherwise an attempt counts like any call."""


# How many times the agent repeats a failed call of a tool.
class RetryPolicy(SpecSection):
    retries: int = Field(default=0, ge=0, le=50)
    on: Texts = []
    """The failure modes that are worth another call."""


# A tool that the agent can call. `failure_modes` names the ways it can fail, such as `timeout`.
class Tool(SpecSection):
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
        """Return the schema of a result field such as `items.0.sku`, or None if not listed."""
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


# A requirement written in prose. Unlike a rule, it cannot be checked automatically.
class Policy(SpecSection):
    id: Name
    text: str
    priority: int | float = 0
    # Part of TDAD's format. Any value is accepted.
    enforcement: Any = None
    test_guidance: Any = None
    """Anything that helps a test writer."""


# The JSON fields of the agent's answer, and the values that its `decision` may have.
class ResponseContract(SpecSection):
    required_json_fields: Texts = []
    optional_json_fields: Texts = []
    decision_enum: Texts = []
    field_semantics: dict[str, Any] = {}

    @property
    def fields(self) -> list[str]:
        """The required fields, then the optional ones."""
        return [*self.required_json_fields, *self.optional_json_fields]


# What the agent must and must not do at one node of the decision tree.
class Requirements(SpecSection):
    must_call_tools_in_order: Texts = []
    must_call_tools: Texts = []
    """In any order."""
    may_call_tools: Texts = []
    must_not_call_tools: Texts = []
    must_be_grounded: bool = False
    """Every number in the message must come from a tool's result or from the user."""


# One way out of a node.
class Branch(SpecSection):
    when: ScalarText
    """A condition, or `otherwise`. The first branch that holds is taken."""
    next: Name
    """A node, or a leaf whose name starts with END_."""
    description: str = ""


# One step of the decision tree. The agent makes the node's tool calls, then takes a branch.
class Node(SpecSection):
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
        """The tools that the agent must call here, the ordered ones first, except `respond`."""
        ordered = self.requirements.must_call_tools_in_order
        others = [name for name in self.requirements.must_call_tools if name not in ordered]
        return [name for name in (*ordered, *others) if name != RESPOND]


# What the spec asks of the tests that the prompt's author may see.
class VisibleTests(SpecSection):
    # The share of the decision tree's branches that the tests must cover, from 0 to 1.
    min_branch_coverage: float = Field(default=0, ge=0)
    # The kinds of test that the suite should have, such as `MFT`. `suite/model.py` lists them.
    min_types: Texts = []


# The kinds of tests to keep hidden from the prompt's author.
class HiddenTests(SpecSection):
    generators: list[dict[str, Any] | str] = []


# The spec's `tests` section: requests to whoever writes the tests.
class SuiteGuidance(SpecSection):
    visible: VisibleTests = VisibleTests()
    hidden: HiddenTests = HiddenTests()


class Spec(SpecSection):
    """What an agent must do: its tools, and rules or a decision tree or both."""

    spec_id: ScalarText
    title: str = ""
    version: ScalarText = ""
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
        """Drop `rules` and `definitions` from a spec that uses those keys for its own notes.

        Specs may have extra keys, and some were written before failfirst gave these two a meaning.
        """
        if not isinstance(given, dict) or not given.get("decision_tree"):
            return given
        if looks_like_rules(given.get("rules")):
            return given
        return {key: value for key, value in given.items() if key not in ("rules", "definitions")}

    @model_validator(mode="after")
    def _has_rules_or_a_tree(self) -> Self:
        """Reject a spec that has neither."""
        if not self.decision_tree and "rules" not in self.model_fields_set:
            raise ValueError("`decision_tree` is missing, and so is `rules`; give one or both")
        return self

    @cached_property
    def nodes(self) -> dict[str, Node]:
        """The declared nodes of the decision tree, by id."""
        return {node.node_id: node for node in self.decision_tree}

    @cached_property
    def tools_by_name(self) -> dict[str, Tool]:
        return {tool.name: tool for tool in self.tools}

    @cached_property
    def leaves(self) -> list[str]:
        """The ids at which the tree ends: nodes with no branches, and undeclared END_ names."""
        targets = [branch.next for node in self.decision_tree for branch in node.branches]
        implied = [n for n in targets if n not in self.nodes and n.startswith(LEAF_PREFIX)]
        declared = [node.node_id for node in self.decision_tree if not node.branches]
        return list(dict.fromkeys([*declared, *implied]))

    @property
    def decisions(self) -> list[str]:
        """The values that a response's `decision` may have. Empty if the agent answers in prose.

        They come from the response contract or, if that lists none, from the `respond` tool.
        """
        return self.response_contract.decision_enum or self.respond_decisions

    @property
    def respond_decisions(self) -> list[str]:
        """The values that the `respond` tool's schema allows for its `decision` argument."""
        decision = self._respond_properties.get("decision")
        found = decision.get("enum") if isinstance(decision, dict) else None
        return [str(each) for each in found] if isinstance(found, list) else []

    @property
    def response_fields(self) -> list[str]:
        """The contract's fields, and any others that `respond` takes."""
        return list(dict.fromkeys([*self.response_contract.fields, *self._respond_properties]))

    @property
    def _respond_properties(self) -> dict[str, Any]:
        """The schemas of the `respond` tool's arguments, by name. Empty if there is none."""
        respond = self.tools_by_name.get(RESPOND)
        properties = respond.input_schema.get("properties") if respond else None
        return properties if isinstance(properties, dict) else {}
