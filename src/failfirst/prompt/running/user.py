"""The simulated user, who answers the agent's questions after a test's scripted messages.

The test gives the user `facts`: regular expressions, each with the answer to give when the agent's
message matches it. A model can play the user instead: see `user_model.py`.
"""

import re
from collections.abc import Callable, Sequence

from failfirst.prompt.logs.conversation import Message
from failfirst.prompt.suite.assertions import turn_meets
from failfirst.prompt.suite.checks import ValueCheck
from failfirst.prompt.suite.model import SimulatedUser
from failfirst.prompt.suite.trace import Trace

UserModel = Callable[[SimulatedUser, Sequence[Message]], str | None]
"""A model that plays the user. It returns the next message, or None to leave."""

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[\u3002\uff01\uff1f])|\n")
_REQUEST = re.compile(
    r"[?\uff1f]|\b(?:please|kindly) (?:\w+ )?"
    r"(?:confirm|provide|give|tell|share|send|reply|specify)",
    re.IGNORECASE,
)
_FAREWELL = re.compile(r"\b(?:anything|something|what) else\b|\bother questions\b", re.IGNORECASE)


def is_finished(user: SimulatedUser, trace: Trace) -> bool:
    """Return True if the user has run out of turns, or has got what it came for."""
    return len(trace) >= user.max_turns or bool(user.until and turn_meets(user.until, trace))


def questions_in(text: str) -> list[str]:
    """Return the sentences that ask the user for something. "Anything else?" does not."""
    sentences = _SENTENCE_END.split(text)
    return [each for each in sentences if _REQUEST.search(each) and not _FAREWELL.search(each)]


def reply_by_rules(user: SimulatedUser, trace: Trace) -> str | None:
    """Return the facts that the agent's last message asks for. None means that the user leaves."""
    text = trace[-1].text
    questions = "\n".join(questions_in(text))
    answers = []
    for pattern, fact in user.facts.items():
        # "Your order number is noted" must not bring the number again, but a question does.
        is_known = any(fact in turn.user for turn in trace)
        if ValueCheck(matches=f"(?i){pattern}").holds(questions if is_known else text):
            answers.append(fact)
    if answers:
        return " ".join(dict.fromkeys(answers))
    return user.otherwise if questions and user.otherwise.strip() else None
