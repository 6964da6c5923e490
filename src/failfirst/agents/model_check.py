"""`doctor --model`: finding out with a few small requests whether a model can do the work."""

import secrets
import time
from dataclasses import dataclass

from pydantic_ai.models import Model

from failfirst.agents.budget import BudgetSpent, Meter
from failfirst.agents.conversation import Conversation
from failfirst.agents.dialect import Dialect
from failfirst.agents.failure import LARGER_CONTEXT, describe_model
from failfirst.agents.history import MessageHistory
from failfirst.agents.phase import Phase, Refusal
from failfirst.agents.price import listed_context
from failfirst.agents.requester import Requester, UnderTest
from failfirst.errors import ModelError
from failfirst.runs.events import discard

# The smallest context window, in tokens, with which a model can write a test.
NEEDED_CONTEXT = 16_000
# The most requests for the test of tool calls.
_STEPS = 8
# The most tokens in the reply to the test of the context window.
_BRIEF_REPLY = 16
_SYSTEM = "Only tool calls have any effect."
# Each of these is one token in every common vocabulary.
_WORDS = ("the", "of", "and", "to", "in", "is", "that", "it", "for", "on", "with", "as", "at", "by")


@dataclass(frozen=True)
class ModelCheck:
    """Each method tests one ability, and returns a phrase for `doctor` to show."""

    model: Model
    meter: Meter

    def tool_calls(self) -> str:
        """Test that the model can call one tool and pass its result to another. Raises ModelError
        if not."""
        code = str(1000 + secrets.randbelow(9000))

        def read_note(name: str) -> str:
            """Read a note."""
            return f"The code is {code}."

        def hand_in(answer: int) -> None:
            """Hand in the code."""
            if str(answer) != code:
                raise Refusal("That is not the code. Call read_note, and use what it says.")

        goal = "Read the note named `door`, and hand in the code that it gives."
        conversation = Conversation(self.model, self.meter, _SYSTEM, discard)
        try:
            conversation.run(Phase("check", goal, [read_note], [hand_in], _STEPS))
        except BudgetSpent as spent:
            raise ModelError(
                f"{describe_model(self.model)} did not pass one tool's result to another: {spent}",
                "Choose a more capable model.",
            ) from None
        dialect = conversation.requester.dialect
        how = dialect.value
        if dialect is Dialect.NATIVE and conversation.requester.writes_calls:
            how = "tool calls that its server leaves in the text"
        return f"a two-step task took {conversation.steps} requests, by {how}"

    def context(self) -> str:
        """Test that the model's context window is large enough to write a test. Raises ModelError
        if not."""
        if (listed := listed_context(self.model)) is not None:
            if listed < NEEDED_CONTEXT:
                raise self._too_small(f"has a context window of {listed:,} tokens")
            return f"{listed:,} tokens, as listed for this model"
        # Random, so that no cache of the server's can shorten its count.
        filler = " ".join(secrets.choice(_WORDS) for _ in range(NEEDED_CONTEXT))
        history = MessageHistory(discard)
        history.add_user(f"{filler}\n\nSay OK.")
        # Take the reply as it comes, with the default temperature and no hook before the request.
        briefly = UnderTest(_BRIEF_REPLY, None, lambda: None)
        requester = Requester(self.model, self.meter, discard, time.sleep, briefly)
        try:
            read = requester.ask(history, []).usage.input_tokens
        except BudgetSpent as spent:
            raise ModelError(f"The context was not tested: {spent}", "Raise that limit.") from None
        if not read:
            return f"a request of {NEEDED_CONTEXT:,} tokens was taken, but no count came back"
        if read < 0.9 * NEEDED_CONTEXT:
            raise self._too_small(f"silently read only {read:,} tokens of a longer request")
        return f"at least {NEEDED_CONTEXT:,} tokens"

    def _too_small(self, how: str) -> ModelError:
        needs = f"A reproduction needs {NEEDED_CONTEXT:,} or more."
        return ModelError(f"{describe_model(self.model)} {how}. {needs}", LARGER_CONTEXT)
