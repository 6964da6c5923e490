"""A phase of a model's work: one goal, the tools for it, and the hand-offs that end it.

Tools and hand-offs are ordinary typed functions, and their docstrings are what the model reads. A
tool returns text. A hand-off, such as `submit`, returns the result of the phase. This module only
runs calls: a `PhaseDriver` gets them from a model or from an MCP client.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

from failfirst.agents.signature import BadArguments, ToolSignature

H = TypeVar("H")

MAX_RESULT_CHARS = 20_000


class Refusal(Exception):
    """Raised by a tool or a hand-off. Its text is the tool's result, and the phase goes on."""


@dataclass(frozen=True)
class CallResult(Generic[H]):
    """The result of one call of a tool or a hand-off."""

    result: str
    """The text for the model."""
    refused: bool = False
    malformed: bool = False
    """Refused before any function ran: no such tool here, or bad arguments."""
    done: bool = False
    """A hand-off ended the phase, and `value` is what it returned."""
    value: H | None = None


@dataclass(frozen=True)
class Phase(Generic[H]):
    """One stretch of work. `goal` is the prompt that opens it, and `H` is what its hand-offs
    return."""

    name: str
    goal: str
    tools: Sequence[Callable[..., str]]
    handoffs: Sequence[Callable[..., H]]
    max_steps: int | None = None
    later: Sequence[Callable[..., object]] = ()
    """The tools and hand-offs of the phases that may follow in the same conversation.

    A conversation's first phase must declare them, because some models need one tool list from
    start to end. This phase only describes them, and never calls them.
    """
    signatures: Mapping[str, ToolSignature[Any]] = field(init=False, repr=False, compare=False)
    """What a driver offers, by name: the tools, then the hand-offs."""

    def __post_init__(self) -> None:
        offered: list[Callable[..., object]] = [*self.tools, *self.handoffs]
        signatures = {function.__name__: ToolSignature(function) for function in offered}
        if len(signatures) < len(offered):
            raise ValueError(f"two tools of the {self.name} phase have the same name")
        if not self.handoffs:
            raise ValueError(f"the {self.name} phase has no hand-off, so it could never end")
        object.__setattr__(self, "signatures", signatures)

    def followed_by(self, *phases: "Phase[Any]") -> "Phase[H]":
        """Return this phase, with the tools and hand-offs of `phases` added to `later`."""
        later = list(self.later)
        for phase in phases:
            later += [*phase.tools, *phase.handoffs, *phase.later]
        return replace(self, later=later)

    def step(self, name: str, arguments: str | Mapping[str, object]) -> CallResult[H]:
        """Check one call's arguments, and run it. Any exception from a tool, other than `Refusal`,
        reaches the caller."""
        if (signature := self.signatures.get(name)) is None:
            known = ", ".join(self.signatures)
            cause = f"`{name}` is not a tool of the {self.name} phase. Its tools are: {known}."
            return CallResult(_clip(cause), refused=True, malformed=True)
        try:
            checked = signature.check(arguments)
        except BadArguments as error:
            return CallResult(_clip(f"Bad arguments: {error}"), refused=True, malformed=True)
        try:
            returned = signature.function(**checked)
        except Refusal as refusal:
            return CallResult(_clip(str(refusal)), refused=True)
        if signature.function in self.handoffs:
            return CallResult(
                f"Accepted. The {self.name} phase is over.", done=True, value=returned
            )
        return CallResult(_clip(returned))


def _clip(text: str) -> str:
    """Cut the middle out of a long result. A listing starts with what matters, and a traceback ends
    with it."""
    if len(text) > MAX_RESULT_CHARS:
        half = MAX_RESULT_CHARS // 2
        cut = text[half:-half]
        lines = cut.count("\n") + 1
        gap = f"[... {len(cut):,} characters on {lines:,} line(s) cut here ...]"
        text = f"{text[:half]}\n{gap}\n{text[-half:]}"
    # Undecodable file names arrive as lone surrogates, and some providers reject an empty result.
    return text.encode(errors="backslashreplace").decode() or "(no output)"
