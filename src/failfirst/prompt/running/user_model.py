"""Has a model play the simulated user, for tests with `played_by: model`.

If this model fails, the test is left unfinished. It never counts against the agent.

The simulated user answers the agent's questions after a test's scripted messages. The test gives it
a goal and some facts, such as an order number. A message with a number that is not in the goal, the
facts or the conversation (an ungrounded number) is refused, and the model tries again.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from pydantic_ai.models import Model

from failfirst.agents.budget import BudgetSpent, Meter
from failfirst.agents.conversation import Conversation
from failfirst.agents.phase import Phase, Refusal
from failfirst.errors import ModelError
from failfirst.prompt.logs.conversation import Message
from failfirst.prompt.revision import ShortText
from failfirst.prompt.running.user import questions_in
from failfirst.prompt.suite.model import SimulatedUser
from failfirst.prompt.suite.numbers import numbers_in, ungrounded
from failfirst.prompt.templates import render
from failfirst.runs.events import discard

_MAX_STEPS = 3
_ADVICE = "That is not the agent's fault. Run again, or give another --user-model."


@dataclass(frozen=True)
class ModelUser:
    """A simulated user that sees what was said, but no tool call and no assertion of the test."""

    model: Model
    meter: Meter

    def __call__(self, user: SimulatedUser, messages: Sequence[Message]) -> str | None:
        """Return the user's next message, or None if the user leaves. Raises ModelError."""
        spoken = [message for message in messages if message.text.strip()]
        known = set(numbers_in([user.goal, *user.facts.values(), *(m.text for m in spoken)]))

        def say(message: ShortText) -> str | None:
            """Send your next message to the agent."""
            if invented := ungrounded(message, known):
                raise Refusal(f"{invented[0]} is not among your facts. Make nothing up.")
            return message

        def leave() -> str | None:
            """End the conversation, because your goal was met or was finally refused."""
            if questions := questions_in(spoken[-1].text):
                raise Refusal(f"The agent is waiting for an answer to: {questions[0]}")
            return None

        lines = [
            json.dumps({"you" if m.role == "user" else "agent": m.text}, ensure_ascii=False)
            for m in spoken
        ]
        goal = render("user.md", user=user, transcript="\n".join(lines))
        phase = Phase[str | None](
            "play the user", goal, tools=[], handoffs=[say, leave], max_steps=_MAX_STEPS
        )
        try:
            return Conversation(self.model, self.meter, system="", emit=discard).run(phase)
        except ModelError as error:
            raise ModelError(f"The simulated user failed: {error.cause}", _ADVICE) from error
        except BudgetSpent as spent:
            if spent.limit != "phase":
                raise
            cause = f"The simulated user gave no usable reply in {_MAX_STEPS} tries."
            raise ModelError(cause, _ADVICE) from None
