"""Convert between a test's `history` and the Message type that rules and agents work with.

A test's history is the part of a conversation that happened before the test starts. It usually
comes from a log of a real conversation.

`resume_after` holds the steps that the agent has already taken in the test's first turn. The
contract says whether the agent replies by calling a tool such as `respond`. Such a call is
converted into the text of the reply.
"""

from collections.abc import Iterable

from failfirst.prompt.logs.conversation import NO_RESULT, Message, ToolCall
from failfirst.prompt.logs.responses import with_response_as_text
from failfirst.prompt.suite.model import PastCall, PastMessage, PromptTest, ResponseFormat


def as_messages(history: Iterable[PastMessage], contract: ResponseFormat) -> list[Message]:
    """Return a test's past messages as those of a conversation."""
    messages = []
    for past in history:
        calls = [ToolCall(c.tool, c.arguments, c.returned, c.failed) for c in past.calls]
        message = (
            Message("user", past.user) if past.user else Message("assistant", past.agent, calls)
        )
        messages.append(with_response_as_text(message, contract.tool, contract.text_field))
    return messages


def as_history(messages: Iterable[Message]) -> list[PastMessage]:
    """Return logged messages as a test holds them. System and empty messages are left out."""
    history = []
    for message in messages:
        if message.role == "user" and message.text.strip():
            history.append(PastMessage(user=message.text))
        elif message.role == "assistant" and (message.text.strip() or message.calls):
            calls = [_past_call(call) for call in message.calls]
            history.append(PastMessage(agent=message.text, calls=calls))
    return history


def past_results(test: PromptTest) -> list[object]:
    """Return what tools answered before the test starts."""
    return [call.returned for past in (*test.history, *test.resume_after) for call in past.calls]


def words_of_user(test: PromptTest) -> list[str]:
    """Return all that the user says outside the test's own turns: earlier, or when asked."""
    words = [past.user for past in test.history if past.user]
    if user := test.simulated_user:
        words += [user.goal, *user.facts.values()]
    return words


def _past_call(call: ToolCall) -> PastCall:
    """Convert a logged tool call to the form that a test stores."""
    return PastCall.model_validate(
        {
            "tool": call.tool,
            "with": call.arguments or {},
            "returned": None if call.result is NO_RESULT else call.result,
            "failed": call.failed,
        }
    )
