"""Asks a model whether a conversation meets a rubric, which is a rule written in plain words.

An example is "The agent apologises before it refuses". `prompt grade` uses this on recorded
conversations. The moment is the point that is being judged: one tool call, one reply, or the end.
MissingFact and its subclass NotChecked both mean that the rule could not be decided.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from failfirst.agents.budget import BudgetSpent
from failfirst.agents.phase import Phase
from failfirst.prompt.logs.conversation import NO_RESULT
from failfirst.prompt.rules.model_session import ModelSession
from failfirst.prompt.rules.moments import MissingFact, Moment, NotChecked
from failfirst.prompt.templates import render

_MAX_STEPS = 3


@dataclass(frozen=True)
class ModelJudge:
    """Judges rubrics with the model `name`. Each question is asked in a new conversation."""

    name: str
    session: ModelSession

    def judge(self, rubric: str, moment: Moment) -> tuple[bool, str]:
        """Return whether the rubric is met at a call, a reply or the end, and the model's reason.

        Raises MissingFact if the model is unsure, or gives no answer.
        """

        def give_opinion(
            reason: str, answer: Literal["met", "broken", "unsure"]
        ) -> tuple[str, str]:
            """Say why in one sentence, and then whether the agent met the requirement."""
            return answer, reason

        goal = render(
            "rubric.md",
            rubric=rubric,
            scope=moment.scope,
            transcript="\n".join(_transcript_lines(moment)),
        )
        try:
            answer, reason = self.session.run(Phase("judge", goal, [], [give_opinion], _MAX_STEPS))
        except BudgetSpent as spent:
            raise NotChecked(f"the model gave no opinion. {spent}") from None
        if answer == "unsure":
            raise MissingFact(
                f"in the opinion of {self.name}, the log does not show it: {reason[:300]}"
            )
        return answer == "met", reason


def _transcript_lines(moment: Moment) -> Iterator[str]:
    """Yield the conversation up to the moment, one JSON object a line.

    As JSON, the text of a message cannot pose as another speaker's.
    """
    for position, message in enumerate(moment.messages[: moment.position + 1]):
        if message.text:
            yield json.dumps({message.role: message.text}, ensure_ascii=False)
        calls = message.calls
        if position == moment.position:
            calls = calls[: moment.call_index + 1] if moment.scope == "call" else []
        for call in calls:
            line = {"call": call.tool, "arguments": call.arguments}
            if call.result is not NO_RESULT:
                line["result"] = call.result
            yield json.dumps(line, ensure_ascii=False)
