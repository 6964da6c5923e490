"""The format of one rule in a spec, such as `{tool: refund, require: args.amount <= 100}`.

The docstrings of `Rule` and its fields go into the spec's JSON Schema, and are sent to the model
that drafts rules.

A spec is the YAML file that says what an LLM agent must do. A rule is a condition that each of the
agent's conversations must meet. The example above means: every call of the tool `refund` must have
an `amount` of at most 100. Expressions are in CEL, the Common Expression Language. `checker.py`
checks rules against recorded conversations (logs) and against test runs.
"""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from failfirst.prompt.spec.overlay import Texts

# The keys of a rule that say what is checked. A rule has exactly one of them.
CHECK_KEYS = ("require", "forbid", "after", "confirmed", "says", "never_says", "python", "rubric")
EXAMPLE_RULE = "For example: {id: small-refunds, tool: refund, require: args.amount <= 100}"

# Where a rule is checked: at each tool call, at each reply of the agent, or once at the end.
Scope = Literal["call", "reply", "conversation"]
# What happens if a rule needs a fact that the log lacks, such as the result of a tool call.
# - fail: the rule is reported as undecided, and the conversation does not pass.
# - warn: the rule is reported as undecided, but the conversation may still pass.
# - violation: the rule counts as broken.
IfUnknown = Literal["fail", "warn", "violation"]


def as_written(given: object) -> object:
    """Turn a boolean or a number back into text. Any other value is returned unchanged.

    YAML reads `forbid: true` as a boolean, but the rule needs the expression "true".
    """
    if isinstance(given, bool):
        return str(given).lower()
    return str(given) if isinstance(given, int | float) else given


Text = Annotated[
    str,
    Field(min_length=1),
    BeforeValidator(as_written, json_schema_input_type=str | float | bool),
]
"""Text that YAML may have read as something else, such as `forbid: true`."""


class Rule(BaseModel):
    """Where to look (`tool` or `each`), an optional `when`, and one check."""

    # A misspelt `when` would otherwise be ignored, and the rule would accuse every call.
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    id: Text
    text: str = ""
    """The rule in plain words. It is shown with each violation."""
    quote: str = ""
    """The sentence of the prompt that the rule comes from."""

    # `Texts` is a list of strings, for which the YAML file may give a single string.
    tool: Texts = []
    """Check each call of this tool, or of these tools."""
    each: Scope | None = None
    """Check each call of any tool, each reply of the agent, or each whole conversation."""
    when: Text | None = None
    """An expression. The rule applies only where it is true."""

    require: Text | None = None
    """An expression that must be true."""
    forbid: Text | None = None
    """An expression that must be false."""
    after: Texts = []
    """Tools that must all have been called earlier, without an error."""
    # The user's latest message before the call must agree to it. `true` looks for English words
    # such as "yes". A string is a regular expression to look for instead.
    confirmed: Literal[True] | Annotated[str, Field(min_length=1)] | None = None
    """The user must just have agreed. Give a regular expression to say which words count."""
    # For `says` and `never_says`, "in any case" means that the match is case-insensitive.
    says: Text | None = None
    """A regular expression that the agent's reply must match, in any case."""
    never_says: Text | None = None
    """A regular expression that the agent's reply must not match, in any case."""
    python: Annotated[str, Field(pattern=r"^.+\.py:[A-Za-z_]\w*$")] | None = None
    """FILE.py:FUNCTION, from the spec's folder. It runs only with --allow-python."""
    rubric: Text | None = None
    """A requirement in plain words, for a model to judge. Its answer is marked as an opinion."""

    if_unknown: IfUnknown | None = None
    """What follows when the log lacks a fact that the rule needs. Default: the spec's."""

    @model_validator(mode="after")
    def _has_one_scope_and_one_check(self) -> Self:
        """Refuse a rule that does not say where it applies, or has no check or several."""
        if not self.tool and not self.each:
            raise ValueError("say where it applies: `tool: NAME`, or `each: reply`, for example")
        if self.tool and self.each not in (None, "call"):
            raise ValueError(f"`tool` cannot go with `each: {self.each}`")
        checks = [key for key in CHECK_KEYS if getattr(self, key)]
        if not checks:
            raise ValueError(f"it checks nothing; add one of {', '.join(CHECK_KEYS)}")
        if len(checks) > 1:
            raise ValueError(f"it has both `{checks[0]}` and `{checks[1]}`; make them two rules")
        if self.confirmed and self.scope != "call":
            raise ValueError("`confirmed` is about a call, so it needs `tool`")
        return self

    @property
    def scope(self) -> Scope:
        """Where the rule is checked: at each call, at each reply, or once for the conversation."""
        return self.each or "call"

    @property
    def expressions(self) -> dict[str, str]:
        """The rule's `when`, `require` and `forbid`, by key, leaving out those that are not set."""
        given = {"when": self.when, "require": self.require, "forbid": self.forbid}
        return {key: source for key, source in given.items() if source}


def looks_like_rules(given: Any) -> bool:
    """Return True if the value of a spec's `rules` key has an entry with one of a rule's keys.

    Specs may have keys of their own, and some older ones keep free-form notes under `rules`. For
    those this returns False, and `spec/model.py` then ignores the key.
    """
    keys = ("tool", "each", *CHECK_KEYS)
    entries = given if isinstance(given, list) else [given]
    return any(isinstance(entry, dict) and any(key in entry for key in keys) for entry in entries)
