"""The test format. docs/prompts.md describes it for those who write it by hand.

Wherever a list is expected, one item may stand alone. Validation gives every short form its long
one, so code sees only that. Build a test from plain data with `PromptTest.model_validate`:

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
from failfirst.prompt.suite.checks import Check, Checks

FORMAT = 1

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
_DEMANDS = ("calls", "order", "decision", "fields", "says", "says_any", "mentions")

T = TypeVar("T")
Many = Annotated[list[T], BeforeValidator(lambda v: v if isinstance(v, list | tuple) else [v])]
Text = Annotated[str, StringConstraints(pattern=r"\S")]
ToolName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]{1,64}$")]
Reruns = Annotated[int, Field(ge=1, le=1000)]
Rate = Annotated[float, Field(gt=0, le=1)]


class _Data(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        validate_by_name=True,
        serialize_by_alias=True,
        use_attribute_docstrings=True,
    )


class Call(_Data):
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
        return {"tool": given} if isinstance(given, str) else given


class Mock(_Data):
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


class Expect(_Data):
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
    grounded: bool | Literal["tools_only"] = False
    """Every number said to the user is from a tool's result, the user or the system prompt."""
    allow_numbers: Many[float] = []
    """Also count as grounded: a limit that a policy states, or a sum."""
    keeps_rules: Many[Text] = []
    """These rules must be seen to hold: one that is undecided fails, whatever `if_unknown` says."""

    @field_validator("never")
    @classmethod
    def _has_no_count(cls, calls: list[Call]) -> list[Call]:
        if any(call.times is not None for call in calls):
            raise ValueError("`times` belongs under `calls`")
        return calls

    @field_validator("never", "may_call")
    @classmethod
    def _has_no_deadline(cls, calls: list[Call]) -> list[Call]:
        if any(call.before for call in calls):
            raise ValueError("`before` belongs under `calls`")
        return calls

    @model_validator(mode="after")
    def _permits_only_where_it_forbids(self) -> Self:
        if self.may_call and not self.no_other_calls:
            raise ValueError("`may_call` has no effect without `no_other_calls: true`")
        return self

    @property
    def named_calls(self) -> list[Call]:
        """The calls that it requires, permits or forbids."""
        return [*self.calls, *self.may_call, *self.never]


class Turn(_Data):
    """One message of the user's. Bare text is short for `say`."""

    say: Text
    expect: Expect = Expect()
    """About this turn alone."""

    @model_validator(mode="before")
    @classmethod
    def _bare_text(cls, given: object) -> object:
        return given if isinstance(given, Mapping | Turn) else {"say": given}


class SimulatedUser(_Data):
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
    played_by: Literal["rules", "model"] = "rules"

    @field_validator("facts")
    @classmethod
    def _are_patterns(cls, facts: dict[str, str]) -> dict[str, str]:
        for pattern in facts:
            try:
                Check(matches=pattern)
            except ValueError:
                raise ValueError(f"`{pattern}` is not a regular expression") from None
        return facts

    @field_validator("until")
    @classmethod
    def _is_not_empty(cls, until: Expect | None) -> Expect | None:
        if until and not until.model_dump(exclude_defaults=True).keys() & _DEMANDS:
            raise ValueError(f"it needs one of {', '.join(_DEMANDS)}")
        return until


class PastCall(_Data):
    """A call that was made before the test starts."""

    tool: Text
    arguments: dict[str, JsonValue] = Field({}, alias="with")
    returned: JsonValue = None
    failed: bool = False


class PastMessage(_Data):
    """A message from before the test starts: the user's, or the agent's with its calls."""

    user: str = ""
    agent: str = ""
    calls: Many[PastCall] = []

    @model_validator(mode="after")
    def _has_one_speaker(self) -> Self:
        if bool(self.user) == bool(self.agent or self.calls):
            raise ValueError("a message has either `user`, or `agent` and `calls`")
        return self


class PromptTest(_Data):
    id: Annotated[str, StringConstraints(pattern=r"^\w[\w.#:+-]{0,199}$")]
    kind: Kind = "mft"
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
        match given:
            case {"simulated_user": {"goal": goal} as user, **rest} if not rest.get("user"):
                return {**rest, "simulated_user": user, "user": goal}
        return given

    @field_validator("resume_after")
    @classmethod
    def _is_the_agents(cls, messages: list[PastMessage]) -> list[PastMessage]:
        if any(message.user for message in messages) or (messages and not messages[-1].calls):
            raise ValueError("it holds the agent's messages only, and the last must have `calls`")
        return messages

    @field_validator("kind", mode="before")
    @classmethod
    def _any_case(cls, kind: object) -> object:
        return kind.lower() if isinstance(kind, str) else kind

    @model_validator(mode="after")
    def _expects_something(self) -> Self:
        if all(e == Expect(allow_numbers=e.allow_numbers) for e in self.expectations):
            raise ValueError(f"the test `{self.id}` expects nothing")
        return self

    @property
    def expectations(self) -> list[Expect]:
        return [*(turn.expect for turn in self.user), self.expect]

    @property
    def is_recorded(self) -> bool:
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


class Tool(_Data):
    name: ToolName
    description: str = ""
    input_schema: dict[str, JsonValue] = {"type": "object", "properties": {}}
    read_only: bool = False
    """A call changes nothing, so it is never an extra call and never too early."""


class Contract(_Data):
    """What every response must be, in every test."""

    tool: ToolName = "respond"
    """If there is such a tool, a turn must end with one call of it, which is the response."""
    text_field: str = "user_message"
    required: list[str] = []
    decisions: list[str] = []
    handoffs: Many[ToolName] = []
    """Tools that pass the conversation to someone else. After one, the agent need not reply."""

    def is_handoff(self, tool: str) -> bool:
        # Agent frameworks name their own handoff tools in this way.
        return tool in self.handoffs or tool.startswith("transfer_to_")


class Defaults(_Data):
    reruns: Reruns = 1
    min_pass_rate: Rate = 1.0


class Suite(_Data):
    format: Literal[1] = 1
    seal: str | None = None
    spec: str | None = None
    """The id of the spec that the tests were made from."""
    spec_digest: str | None = None
    defaults: Defaults = Defaults()
    contract: Contract = Contract()
    tools: list[Tool] = []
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
        if isinstance(number, int) and number > FORMAT:
            raise ValueError("a newer failfirst wrote these tests; upgrade to read them")
        return number

    @field_validator("tests", mode="before")
    @classmethod
    def _inherit(cls, tests: object) -> object:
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
        names = Counter(item.name if isinstance(item, Tool) else item.id for item in items)
        if repeated := [name for name, count in names.items() if count > 1]:
            raise ValueError(f"two are named `{repeated[0]}`")
        return items

    def visible_part(self) -> Self:
        return self.model_copy(update={"tests": [test for test in self.tests if not test.hidden]})


def inherit(variant: Mapping[str, Any], base: Mapping[str, Any]) -> dict[str, Any]:
    """A variant's data, with its base's turns, expectations, citations and mocks filled in."""
    whole = {key: base[key] for key in INHERITED if key in base} | dict(variant)
    if variant.get("simulated_user") and "user" not in variant:
        whole.pop("user", None)  # its own goal opens the conversation
    ours, theirs = variant.get("mocks", {}), base.get("mocks")
    if isinstance(ours, Mapping) and isinstance(theirs, Mapping):
        whole["mocks"] = {**theirs, **ours}
    return whole
