"""Rewriting a bug report in other forms, for --candidates.

With that option, several testers (models that write a failing test) each make an attempt. Testers
that read different forms of the report make different mistakes, so one of them is more likely to be
right.
"""

from typing import Annotated

from pydantic import Field

from failfirst.agents.phase import Phase
from failfirst.agents.role import NonEmptyText, Role
from failfirst.repro.tester import render
from failfirst.runs.events import Emit

# The name of each form, and the instruction that the rewriting model is given for it.
FORMS = {
    "standard form": "Use these sections: title, description, steps to reproduce, expected "
    "behaviour, actual behaviour.",
    "simplified": "Make it short and plain: drop background, guesses and the project's jargon.",
    "code removed": "Leave out all code and tracebacks, and say in words what they show.",
    "with a draft test": "Keep it as it is, and add a draft of a test that would show the bug.",
    "with a draft fix": "Keep it as it is, and add a guess at the fix, marked as a guess.",
}
# How many replies the model may take to call `hand_in`.
_MAX_STEPS = 3


def rewritten(role: Role, report: str, form: str, emit: Emit) -> str:
    """Have a model rewrite the report in one of the `FORMS`, and return the new text."""
    goal = render("rewrite", report=report, how=FORMS[form])
    return role.converse("", emit).run(Phase("rewrite", goal, [], [hand_in], _MAX_STEPS))


def hand_in(text: Annotated[NonEmptyText, Field(description="The whole rewritten report.")]) -> str:
    """Hand in the rewritten report."""
    return text
