"""Rebuilds a conversation from the model requests and tool runs in an OpenTelemetry trace.

A request may repeat the whole conversation so far, only its latest part, or none of it when the
server keeps the history. So each request adds just the messages that have not been seen.

A span is OpenTelemetry's record of one operation. A tool's result may be recorded twice: in the
tool's own span, and among the messages of the next request. The history gets it only once.
`reading.py` calls `join_histories` with the steps that `otel_steps.py` found.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace

from failfirst.prompt.logs.conversation import NO_RESULT
from failfirst.prompt.logs.messages import LoggedCall, LoggedMessage, LoggedResult
from failfirst.prompt.logs.otel_steps import Request, ToolRun
from failfirst.prompt.logs.pairing import is_result_of


def join_histories(steps: Sequence[Request | ToolRun]) -> list[list[LoggedMessage]]:
    """Return one list of messages for each agent that takes part.

    A request with another system prompt and no shared history belongs to another agent, such as
    a sub-agent or a call that writes a title.
    """
    found = [_History()]
    current = found[0]
    for step in steps:
        if isinstance(step, ToolRun):
            owner = next((each for each in found if each.is_waiting_for(step.result)), current)
            owner.add_tool_run(step)
            continue
        candidates = [each for each in found if each.is_repeated_in(step)]
        candidates += [each for each in (current, *found) if each.has_same_prompt(step)]
        if not candidates:
            found.append(_History())
        current = candidates[0] if candidates else found[-1]
        current.add_request(step)
    return [history.finished() for history in found]


@dataclass
class _History:
    """One agent's messages so far."""

    system: str | None = None
    messages: list[LoggedMessage] = field(default_factory=list)
    replies: set[Hashable] = field(default_factory=set)
    """The identity of each assistant message so far."""
    waiting: list[LoggedCall] = field(default_factory=list)
    """The calls that have no result yet."""
    from_tool_spans: list[LoggedResult] = field(default_factory=list)
    """Results that are known from a tool's own span, and are not yet in `messages`."""

    def is_repeated_in(self, request: Request) -> bool:
        """Return True if the request repeats one of this agent's earlier replies."""
        return any(_identity(message) in self.replies for message in request.sent)

    def has_same_prompt(self, request: Request) -> bool:
        """Return True unless the request has a different system prompt from this agent's."""
        return self.system is None or _system_prompt(request) in ("", self.system)

    def is_waiting_for(self, result: LoggedResult) -> bool:
        """Return True if the result belongs to one of this agent's unanswered calls."""
        return any(is_result_of(result, call) for call in self.waiting)

    def add_request(self, request: Request) -> None:
        """Add the request's new messages, and then the model's answer."""
        self.system = self.system or _system_prompt(request)
        for message in self._unseen(request.sent):
            self._add(message)
        self._add_results_of_tool_spans()
        for message in request.answer:
            is_known_call = any(c.id for c in message.calls) and _identity(message) in self.replies
            if request.sent or not is_known_call:
                self._add(message)

    def add_tool_run(self, run: ToolRun) -> None:
        """Remember a tool's result. If no recorded reply asked for it, add the call too."""
        already_answered = sum(is_result_of(result, run.call) for result in self.from_tool_spans)
        if sum(is_result_of(run.result, call) for call in self.waiting) <= already_answered:
            self._add_results_of_tool_spans()
            self._add(LoggedMessage("assistant", calls=[run.call]))
        self.from_tool_spans.append(run.result)

    def finished(self) -> list[LoggedMessage]:
        """Return all the messages, starting with the system prompt if there is one."""
        self._add_results_of_tool_spans()
        system = [LoggedMessage("system", [self.system])] if self.system else []
        return [*system, *self.messages]

    def _unseen(self, sent: list[LoggedMessage]) -> list[LoggedMessage]:
        """Return the messages after the last reply that is already in the history."""
        unseen: list[LoggedMessage] = []
        for message in sent:
            if _identity(message) in self.replies:
                unseen = []
            elif message.role != "system":
                unseen.append(message)
        # If this request is a retry, the failed attempt has already added some of them.
        for count in range(len(unseen), 0, -1):
            if list(map(_identity, self.messages[-count:])) == list(map(_identity, unseen[:count])):
                return unseen[count:]
        return unseen

    def _add(self, message: LoggedMessage) -> None:
        """Append a message, and pair its results with the calls that wait for them.

        A result that is already in the history is left out.
        """
        if message.role == "assistant":
            self.replies.add(_identity(message))
        self.waiting += message.calls
        results = []
        for result in message.results:
            call = next((call for call in self.waiting if is_result_of(result, call)), None)
            if call is not None:
                self.waiting.remove(call)
                results.append(self._with_status(result, call))
            elif not any(is_result_of(result, c) for each in self.messages for c in each.calls):
                results.append(result)  # it answers no call: pairing.py will report that
        if results or not message.results or message.text or message.calls:
            self.messages.append(replace(message, results=results))

    def _with_status(self, result: LoggedResult, call: LoggedCall) -> LoggedResult:
        """Return the result, marked as failed if the tool's own span says that it failed."""
        for from_span in self.from_tool_spans:
            if is_result_of(from_span, call):
                self.from_tool_spans.remove(from_span)
                return replace(result, failed=result.failed or from_span.failed)
        return result

    def _add_results_of_tool_spans(self) -> None:
        """Move the results in `from_tool_spans` into `messages`."""
        results, self.from_tool_spans = self.from_tool_spans, []
        for result in results:
            if result.value is not NO_RESULT or result.failed:
                self._add(LoggedMessage("tool", results=[result]))


def _system_prompt(request: Request) -> str:
    """Return the text of the request's system messages, or "" if it has none."""
    return "\n".join(message.text for message in request.sent if message.role == "system")


def _identity(message: LoggedMessage) -> Hashable:
    """Return what stays the same when a message is sent again in a later request."""
    if message.calls:
        return tuple((call.id, call.tool, repr(call.arguments)) for call in message.calls)
    return (message.role, message.text.strip(), *(result.call_id for result in message.results))
