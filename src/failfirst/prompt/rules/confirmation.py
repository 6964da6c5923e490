"""Decides whether the user agreed to a tool call, for rules that have `confirmed: true`.

It looks for English words of agreement in the user's latest message. No model is asked.

Such a rule says, for example, that an LLM agent may call `cancel_booking` only after the user said
yes. `moment` is the tool call that is being checked, with the messages before it. MissingFact means
that the log does not settle the question, and the rule is then reported as undecided.
"""

import re

from failfirst.prompt.rules.expressions import matches
from failfirst.prompt.rules.moments import MissingFact, Moment

_AGREES = (
    r"(?:yes|yeah|yep|yup|sure|ok|okay|alright|absolutely|definitely|of course|correct"
    r"|confirm(?:ed)?|agreed?|approved?|proceed|go ahead|go for it|go with|(?:please|let's) do"
    r"|do (?:it|that|so)|that works|works for me"
    r"|(?:sounds?|looks?|that's|that is) (?:good|great|fine|right|perfect))"
)
_AGREEMENT = re.compile(rf"\b{_AGREES}\b")
# "Do not proceed" and "make sure" have a word of agreement in them, but do not agree.
_NEGATED = re.compile(rf"\b(?:do not|not|never|cannot|before)(?: \w+){{0,3}} {_AGREES}\b")
_OTHER_SENSE = re.compile(r"\b(?:make sure|you (?:please )?confirm|please do not)\b")
_HESITATION = re.compile(
    r"^\W*(?:no(?! problem| worries)|nope|stop)\b|\b(?:wait|hold on|hold off|not yet)\b"
)
_CLAUSE = re.compile(r"[^.,;!?]+[.,;!?]?")
_REQUEST = re.compile(r"\b(?:can|could|would|will) you\b")


def is_confirmed(moment: Moment, pattern: str | None) -> bool:
    """Return True if the agent spoke, and the user's latest message then agreed.

    `pattern` replaces the English words of agreement. Raises MissingFact for a mixed answer, such
    as "Yes, but wait", and for a question, such as "Is that correct?".
    """
    if not _agent_spoke_before_user(moment):
        return False
    answer = moment.value("user_message")
    if pattern:
        return matches(pattern, answer)
    words = " ".join(answer.lower().replace("\u2019", "'").replace("n't", " not").split())
    plain_words = _OTHER_SENSE.sub(" ", _NEGATED.sub(" ", words))
    if not _AGREEMENT.search(plain_words):
        return False
    if _HESITATION.search(words) or _NEGATED.search(words):
        raise MissingFact(f"the user's answer both agrees and objects: {answer[:200]!r}")
    clauses = _CLAUSE.findall(plain_words)
    if not any(_AGREEMENT.search(clause) and not _is_question(clause) for clause in clauses):
        raise MissingFact(f"the user's answer agrees only within a question: {answer[:200]!r}")
    return True


def _is_question(clause: str) -> bool:
    """Return True for "are you sure?", and False for a request such as "can you go ahead?"."""
    return clause.endswith("?") and not _REQUEST.search(clause)


def _agent_spoke_before_user(moment: Moment) -> bool:
    """Return True if the user has answered the agent. An opening "yes" confirms nothing."""
    roles = [message.role for message in moment.earlier if message.text.strip()]
    return "assistant" in roles and "user" in roles[roles.index("assistant") :]
