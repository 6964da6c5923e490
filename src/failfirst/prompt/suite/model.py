"""The format of a suite: the YAML file of tests for an LLM agent. See also docs/prompts.md.

A test gives what the user says, what the mocked tools answer, and what the agent must do. A
variant is a test that names an earlier one, its base, under `varies`, and inherits from it.

The file may use short forms, such as one item in place of a list. Validation expands them, so other
code sees only the long forms. Build a test from plain data with `PromptTest.model_validate`:

    id: refund-after-timeout
    kind: branch
    cites: ["branch:N2_LOOK_UP#1", "policy:P1"]
    user: Please refund order 17.
    mocks:
      get_order: [{fails: timeout}, {returns: {total: 20}}]
    expect:
      calls: {tool: refund, with: {amount: 20}}
      order: [get_order, refund]
      never: escalate
      decision: REFUND

A spec is the YAML file that says what an LLM agent must do. A sample is one run of a test. A
decision is the outcome that the agent reports in a structured reply. "In any case" below means
case-insensitive.
"""

from collections import Counter
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    NonNegativeInt,
    StringConstraints,
    field_validator,
    model_validator,
)

from failfirst.prompt.rules.model import IfUnknown, Rule
from failfirst.prompt.suite.checks import Checks, ValueCheck

FORMAT = 1

# What sort of test it is.
# - branch: derived from the spec's decision tree, to take one path through it.
# - condition: derived, so that one comparison in a branch's condition decides the outcome.
# - mft: a plain example of one required behaviour.
# - inv: rewords another test, and expects the same outcome.
# - dir: changes a fact in another test, and expects a different outcome.
# - paraphrase: like inv, but hidden.
# - boundary: uses a value next to a limit, such as 14 or 15 for `days_late > 14`.
# - metamorphic: changes what a tool returns in another test.
# - pinned: made from a logged conversation that broke a rule.
# - guard: made from a good logged conversation, which must go on passing.
Kind = Literal[
    "branch",
    "condition",
    "mft",
    "inv",
    "dir",
    "paraphrase",
    "boundary",
    "metamorphic",
    "pinned",
    "guard",
]
"""`mft` is a minimum functionality test, `inv` an invariance test and `dir` a directional one."""
HIDDEN_KINDS: tuple[Kind, ...] = ("paraphrase", "boundary", "metamorphic")
"""The kinds of test that are kept from the model that writes the prompt."""
RECORDED_KINDS: tuple[Kind, ...] = ("pinned", "guard")
"""The kinds that `prompt pin` makes from recorded conversations."""
MAX_TURNS = 50
INHERITED: dict[str, object] = {
    "cites": [],
    "history": [],
    "user": [],
    "resume_after": [],
    "simulated_user": None,
    "skip_rules": [],
    "expect": {},
}
"""The keys that a variant takes from its base, each with the value that means "nothing"."""
_REQUIRING_KEYS = ("calls", "order", "decision", "fields", "says", "says_any", "mentions")
"""The keys of `expect` that require the agent to do something, as opposed to forbidding it."""

T = TypeVar("T")
Many = Annotated[list[T], BeforeValidator(lambda v: v if isinstance(v, list | tuple) else [v])]
"""A list, for which the file may give a single item."""
Text = Annotated[str, StringConstraints(pattern=r"\S")]
ToolName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]{1,64}$")]
Reruns = Annotated[int, Field(ge=1, le=1000)]
Rate = Annotated[float, Field(gt=0, le=1)]


# The base class of every part of a suite: immutable, and with no unknown keys.
class _SuitePart(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        validate_by_name=True,
        serialize_by_alias=True,
        use_attribute_docstrings=True,
    )


class Call(_SuitePart):
    """Calls of one tool. A bare name is short for `tool`."""

    tool: ToolName
    arguments: Checks = Field({}, alias="with")
    times: NonNegativeInt | None = None
    """Exactly this many such calls. Otherwise, at least one."""
    before: Many[ToolName] = []
    """None of these tools is called until such a call has been made."""

    @model_validator(mode="before")
    @classmethod
    def _bare_name(cls, given: object) -> object:
        """Expand `refund` to `{tool: refund}`."""
        return {"tool": given} if isinstance(given, str) else given


class Mock(_SuitePart):
    """One answer of a tool. A call gets the first mock whose `when` fits its arguments.

    Mocks with the same `when` are a sequence: each answers once, and the last goes on answering.
    `running/mocking.py` has the details.
    """

    when: Checks = {}
    returns: JsonValue = None
    fails: Text | None = None
    """The tool answers {"error": this}, such as `timeout`."""
    after: Call | None = None
    """It answers only once such a call has succeeded, and then replaces the earlier answers."""
    from_arguments: dict[str, str] = {}
    """Fields of `returns` to overwrite, each with the path of an argument. The arguments are those
    of the call under `after`, or else of this call."""
    once: bool = False
    """One call uses it up, even if the tool is read-only and nothing has changed."""

    @model_validator(mode="after")
    def _returns_or_fails(self) -> Self:
        """Reject a mock with both or neither of `returns` and `fails`, or keys that conflict."""
        if (self.returns is None) == (self.fails is None):
            raise ValueError("a mock needs either `returns` or `fails`")
        if self.from_arguments and not isinstance(self.returns, dict):
            raise ValueError("`from_arguments` needs a mapping under `returns`")
        if self.after and (self.after.times is not None or self.after.before):
            raise ValueError("`after` takes only `tool` and `with`")
        return self


# An empty list only keeps a variant from inheriting that tool's mocks.
Mocks = Annotated[
    dict[ToolName, Many[Mock]], AfterValidator(lambda given: {k: v for k, v in given.items() if v})
]


class Expect(_SuitePart):
    """What must hold in one turn, or in a whole conversation.

    For a conversation, `decision`, `fields`, `says`, `says_any` and `mentions` read the last turn.
    """

    calls: Many[Call] = []
    order: Many[ToolName] = []
    """These are called in this order, and none before its place. Others may come between."""
    never: Many[Call] = []
    no_other_calls: bool = False
    """A call fails unless `calls`, `order` or `may_call` has room for it, or it is read-only."""
    may_call: Many[Call] = []
    """Calls that `no_other_calls` permits but does not need. Here `times` is the most allowed."""
    max_calls: NonNegativeInt | None = None
    """In any one turn, besides the response."""
    decision: Many[Text] = []
    """Any one of these."""
    fields: Checks = {}
    says: Many[Text] = []
    """The text for the user has all of these, in any case."""
    says_any: Many[Text] = []
    never_says: Many[Text] = []
    mentions: Many[Text] = []
    """Like `says`, but only whole words and whole numbers count."""
    never_mentions: Many[Text] = []
    """Like `never_says`, but only whole numbers and the starts of words count."""
    # With "tools_only", numbers from the user or the system prompt do not count.
    grounded: bool | Literal["tools_only"] = False
    """Every number said to the user is from a tool's result, the user or the system prompt."""
    allow_numbers: Many[float] = []
    """Also count as grounded: a limit that a policy states, or a sum."""
    keeps_rules: Many[Text] = []
    """These rules must be seen to hold: one that is undecided fails, whatever `if_unknown` says."""

    @field_validator("never")
    @classmethod
    def _reject_times(cls, calls: list[Call]) -> list[Call]:
        """Reject `times` under `never`."""
        if any(call.times is not None for call in calls):
            raise ValueError("`times` belongs under `calls`")
        return calls

    @field_validator("never", "may_call")
    @classmethod
    def _reject_before(cls, calls: list[Call]) -> list[Call]:
        """Reject `before` on a call that is not required."""
        if any(call.before for call in calls):
            raise ValueError("`before` belongs under `calls`")
        return calls

    @model_validator(mode="after")
    def _may_call_needs_no_other_calls(self) -> Self:
        """Reject `may_call` where all calls are allowed anyway."""
        if self.may_call and not self.no_other_calls:
            raise ValueError("`may_call` has no effect without `no_other_calls: true`")
        return self

    @property
    def named_calls(self) -> list[Call]:
        """The calls that it requires, permits or forbids."""
        return [*self.calls, *self.may_call, *self.never]


class Turn(_SuitePart):
    """One message of the user's. Bare text is short for `say`."""

    say: Text
    expect: Expect = Expect()
    """About this turn alone."""

    @model_validator(mode="before")
    @classmethod
    def _bare_text(cls, given: object) -> object:
        """Expand a bare message to `{say: message}`."""
        return given if isinstance(given, Mapping | Turn) else {"say": given}


class SimulatedUser(_SuitePart):
    """A user who answers whatever the agent asks, once the test's own turns have been said."""

    goal: Text
    """In the user's own words. It is the first message, if the test has no `user`."""
    facts: dict[Text, Text] = {}
    """What the user says, by a regular expression for the words with which the agent asks."""
    otherwise: str = "I have nothing to add. Please help me with what I asked for."
    """The answer to a question that no fact fits. If it is empty, the user leaves instead."""
    until: Expect | None = None
    """The user leaves after a turn that meets this."""
    max_turns: Annotated[int, Field(ge=1, le=MAX_TURNS)] = 8
    """The most messages that the user sends, counting those under `user`."""
    # Who writes the user's replies: fixed rules that match `facts`, or a model.
    played_by: Literal["rules", "model"] = "rules"

    @field_validator("facts")
    @classmethod
    def _are_patterns(cls, facts: dict[str, str]) -> dict[str, str]:
        """Reject a key of `facts` that is not a regular expression."""
        for pattern in facts:
            try:
                ValueCheck(matches=pattern)
            except ValueError:
                raise ValueError(f"`{pattern}` is not a regular expression") from None
        return facts

    @field_validator("until")
    @classmethod
    def _is_not_empty(cls, until: Expect | None) -> Expect | None:
        """Reject an `until` that requires nothing, since the first turn would always meet it."""
        if until and not until.model_dump(exclude_defaults=True).keys() & _REQUIRING_KEYS:
            raise ValueError(f"it needs one of {', '.join(_REQUIRING_KEYS)}")
        return until


class PastCall(_SuitePart):
    """A call that was made before the test starts."""

    tool: Text
    arguments: dict[str, JsonValue] = Field({}, alias="with")
    returned: JsonValue = None
    failed: bool = False


class PastMessage(_SuitePart):
    """A message from before the test starts: the user's, or the agent's with its calls."""

    user: str = ""
    agent: str = ""
    calls: Many[PastCall] = []

    @model_validator(mode="after")
    def _has_one_speaker(self) -> Self:
        """Reject a message that is from both the user and the agent, or from neither."""
        if bool(self.user) == bool(self.agent or self.calls):
            raise ValueError("a message has either `user`, or `agent` and `calls`")
        return self


# One test: a conversation with the agent, and what the agent must do in it.
class PromptTest(_SuitePart):
    id: Annotated[str, StringConstraints(pattern=r"^\w[\w.#:+-]{0,199}$")]
    kind: Kind = "mft"
    # The compiler is the model that revises the agent's prompt in `failfirst prompt compile`.
    hidden: bool = False
    """The compiler never sees it."""
    about: str = ""
    cites: Many[Text] = []
    """The spec's clauses that it checks, such as `policy:P1` or `branch:N2#1`."""
    varies: str | None = None
    """The test that this is a variant of. In a suite, it inherits what it leaves out."""
    given: dict[str, JsonValue] = {}
    """The values that the decision tree's variables have in this scenario."""
    history: list[PastMessage] = []
    """The conversation before the first turn. The agent is shown it, and is not judged on it."""
    user: Annotated[Many[Turn], Field(min_length=1, max_length=MAX_TURNS)]
    resume_after: list[PastMessage] = []
    """What the agent has already done in the first turn. A model goes on from there. An agent that
    is code cannot be entered in the middle of a turn, so it starts the turn afresh."""
    simulated_user: SimulatedUser | None = None
    skip_rules: Many[Text] = []
    """Rules of the suite that do not apply to this test."""
    mocks: Mocks = {}
    expect: Expect = Expect()
    reruns: Reruns | None = None
    min_pass_rate: Rate | None = None

    @model_validator(mode="before")
    @classmethod
    def _open_with_the_goal(cls, given: object) -> object:
        """Make the simulated user's goal the first message, if the test gives no `user`."""
        match given:
            case {"simulated_user": {"goal": goal} as user, **rest} if not rest.get("user"):
                return {**rest, "simulated_user": user, "user": goal}
        return given

    @field_validator("resume_after")
    @classmethod
    def _holds_only_agent_messages(cls, messages: list[PastMessage]) -> list[PastMessage]:
        """Require `resume_after` to be the agent's messages, ending with a tool call."""
        if any(message.user for message in messages) or (messages and not messages[-1].calls):
            raise ValueError("it holds the agent's messages only, and the last must have `calls`")
        return messages

    @field_validator("kind", mode="before")
    @classmethod
    def _any_case(cls, kind: object) -> object:
        """Accept `MFT` as well as `mft`."""
        return kind.lower() if isinstance(kind, str) else kind

    @model_validator(mode="after")
    def _expects_something(self) -> Self:
        """Reject a test that checks nothing. `allow_numbers` alone is not a check."""
        if all(e == Expect(allow_numbers=e.allow_numbers) for e in self.expectations):
            raise ValueError(f"the test `{self.id}` expects nothing")
        return self

    @property
    def expectations(self) -> list[Expect]:
        """The `expect` of each turn, and last that of the whole conversation."""
        return [*(turn.expect for turn in self.user), self.expect]

    @property
    def is_recorded(self) -> bool:
        """True if `prompt pin` made the test from a logged conversation."""
        return self.kind in RECORDED_KINDS

    @property
    def is_fixed_script(self) -> bool:
        """True if `user` is the whole conversation, so that it can be walked through a tree."""
        return not (self.history or self.resume_after or self.simulated_user or self.is_recorded)

    @property
    def tool_names(self) -> set[str]:
        """Every tool that it mocks or has an expectation about."""
        names = set(self.mocks)
        for expect in self.expectations:
            names.update(expect.order, (call.tool for call in expect.named_calls))
            names.update(tool for call in expect.calls for tool in call.before)
        return names


class SuiteTool(_SuitePart):
    """A tool that is offered to the agent in every test of the suite."""

    name: ToolName
    description: str = ""
    input_schema: dict[str, JsonValue] = {"type": "object", "properties": {}}
    read_only: bool = False
    """A call changes nothing, so it is never an extra call and never too early."""


class ResponseFormat(_SuitePart):
    """The form that the agent's answer must have, in every test."""

    tool: ToolName = "respond"
    """If there is such a tool, a turn must end with one call of it, which is the response."""
    text_field: str = "user_message"
    """The argument of that tool which holds the text for the user."""
    required: list[str] = []
    decisions: list[str] = []
    handoffs: Many[ToolName] = []
    """Tools that pass the conversation to someone else. After one, the agent need not reply."""

    def is_handoff(self, tool: str) -> bool:
        """Return True if calling the tool passes the conversation to someone else."""
        # Agent frameworks name their own handoff tools in this way.
        return tool in self.handoffs or tool.startswith("transfer_to_")


class SuiteDefaults(_SuitePart):
    """How often each test is run, and the share of runs that must pass, unless it says."""

    reruns: Reruns = 1
    min_pass_rate: Rate = 1.0


class Suite(_SuitePart):
    """A whole file of tests, with the tools, mocks and rules that they share."""

    format: Literal[1] = 1
    seal: str | None = None
    """A hash of the rest of the suite, which shows whether it was edited. See `seal.py`."""
    spec: str | None = None
    """The id of the spec that the tests were made from."""
    # A hash of that spec's requirements, which shows whether the spec has changed since.
    spec_digest: str | None = None
    defaults: SuiteDefaults = SuiteDefaults()
    contract: ResponseFormat = ResponseFormat()
    tools: list[SuiteTool] = []
    mocks: Mocks = {}
    """For calls that none of a test's own mocks fits."""
    definitions: dict[str, Text] = {}
    rules: list[Rule] = []
    """Every sample is checked against these. They, and the next two keys, are as in a spec."""
    if_unknown: IfUnknown = "fail"
    skip_failed_calls: bool = False
    tests: Annotated[list[PromptTest], Field(min_length=1)]

    @field_validator("format", mode="before")
    @classmethod
    def _is_not_newer(cls, number: object) -> object:
        """Reject a file in a later format, with advice to upgrade."""
        if isinstance(number, int) and number > FORMAT:
            raise ValueError("a newer failfirst wrote these tests; upgrade to read them")
        return number

    @field_validator("tests", mode="before")
    @classmethod
    def _inherit(cls, tests: object) -> object:
        """Fill in what each variant inherits from its base, which must come earlier in the file."""
        if not isinstance(tests, list):
            return tests
        earlier: dict[str, Mapping[str, Any]] = {}
        whole = []
        for test in tests:
            if isinstance(test, Mapping):
                test = inherit(test, earlier.get(str(test.get("varies")), {}))
                earlier[str(test.get("id"))] = test
            whole.append(test)
        return whole

    @field_validator("tests", "tools")
    @classmethod
    def _are_distinct(cls, items: list[Any]) -> list[Any]:
        """Reject two tests with one id, or two tools with one name."""
        names = Counter(item.name if isinstance(item, SuiteTool) else item.id for item in items)
        if repeated := [name for name, count in names.items() if count > 1]:
            raise ValueError(f"two are named `{repeated[0]}`")
        return items

    def visible_part(self) -> Self:
        """Return a copy of the suite without its hidden tests."""
        return self.model_copy(update={"tests": [test for test in self.tests if not test.hidden]})


def inherit(variant: Mapping[str, Any], base: Mapping[str, Any]) -> dict[str, Any]:
    """Return a variant's data, with missing INHERITED keys and mocks taken from its base."""
    whole = {key: base[key] for key in INHERITED if key in base} | dict(variant)
    if variant.get("simulated_user") and "user" not in variant:
        whole.pop("user", None)  # its own goal opens the conversation
    own_mocks, base_mocks = variant.get("mocks", {}), base.get("mocks")
    if isinstance(own_mocks, Mapping) and isinstance(base_mocks, Mapping):
        whole["mocks"] = {**base_mocks, **own_mocks}
    return whole
