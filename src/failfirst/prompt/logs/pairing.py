"""The last step in reading a log: attaches each tool result to the call that it answers.

Logs keep a call and its result in separate messages. Rules need them together.
"""

from collections.abc import Iterable
from dataclasses import replace

from failfirst.prompt.logs.conversation import Message, RecordedConversation, ToolCall
from failfirst.prompt.logs.messages import LoggedCall, LoggedMessage, LoggedResult, MalformedLog


def conversation_from(
    conversation_id: str, logged: Iterable[LoggedMessage]
) -> RecordedConversation:
    """Return the conversation, with each result stored on its call.

    Raises MalformedLog if a result answers no call, or if neither the user nor the agent speaks.
    """
    messages: list[Message] = []
    # Each unanswered call, with the list and the index at which its result belongs.
    waiting: list[tuple[LoggedCall, list[ToolCall], int]] = []
    for message in logged:
        calls = [ToolCall(call.tool, call.arguments) for call in message.calls]
        # The newest message goes first, because some servers use one id again and again.
        newest = [(call, calls, index) for index, call in enumerate(message.calls)]
        waiting = newest + waiting
        for result in message.results:
            position = _position_of_call(result, (call for call, _, _ in waiting))
            _, siblings, index = waiting.pop(position)
            siblings[index] = replace(siblings[index], result=result.value, failed=result.failed)
        # Anthropic sends results in a user message, though the user has said nothing.
        has_only_results = message.results and not message.text and not calls
        if message.role != "tool" and not has_only_results:
            messages.append(Message(message.role, message.text, calls))
    if all(message.role == "system" for message in messages):
        raise MalformedLog("it has no message from the user or the agent")
    return RecordedConversation(conversation_id, messages)


def is_result_of(result: LoggedResult, call: LoggedCall) -> bool:
    """Return True if the result can belong to the call: by id, or failing that by name."""
    if result.call_id and call.id:
        return result.call_id == call.id
    return result.tool in (None, call.tool)


def _position_of_call(result: LoggedResult, waiting: Iterable[LoggedCall]) -> int:
    """Return the index of the first waiting call that the result fits. Raises MalformedLog."""
    for position, call in enumerate(waiting):
        if is_result_of(result, call):
            return position
    name = (result.call_id or result.tool or "with no id")[:80]
    raise MalformedLog(f"the tool result {name} answers no call, so part of the log is missing")
