"""Finds the model requests and the tool runs in one conversation's OpenTelemetry spans.

It follows OpenTelemetry's conventions for generative AI. The current ones put messages in
`gen_ai.input.messages` and `gen_ai.output.messages`. Those up to v1.36 have one event for each
message, and a `gen_ai.choice` event for the reply. A signal is a span, an event or a log record.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from failfirst.prompt.logs.conversation import NO_RESULT
from failfirst.prompt.logs.messages import (
    LoggedCall,
    LoggedMessage,
    LoggedResult,
    MalformedLog,
    logged_call,
    logged_result,
    parse_if_json,
    read_messages,
)
from failfirst.prompt.logs.otel_records import Signal

_INPUT, _OUTPUT = "gen_ai.input.messages", "gen_ai.output.messages"
_CHOICE = "gen_ai.choice"
_MESSAGE_EVENTS = {
    f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")
}
_AGENT_OPERATIONS = ("invoke_agent", "invoke_workflow")
_MODEL_OPERATIONS = ("chat", "generate_content", "text_completion")
_NO_CONTENT = "its spans hold no messages; turn on content capture in the instrumentation"


@dataclass(frozen=True)
class Request:
    """What a model was sent, and what it answered."""

    time: int
    sent: list[LoggedMessage]
    answer: list[LoggedMessage]


@dataclass(frozen=True)
class ToolRun:
    """An `execute_tool` span."""

    time: int
    call: LoggedCall
    result: LoggedResult


def is_about_a_conversation(signal: Signal) -> bool:
    """Return False for the rest of a trace, such as HTTP and embedding spans."""
    operations = (*_AGENT_OPERATIONS, *_MODEL_OPERATIONS, "execute_tool")
    return _operation(signal) in operations or _has_messages(signal) or _is_event(signal)


def steps_in(signals: Sequence[Signal]) -> list[Request | ToolRun]:
    """Return the steps in order of time. Raises MalformedLog if no message was recorded."""
    with_messages = _merge_by_span([signal for signal in signals if _has_messages(signal)])
    requests = [_request(s) for s in with_messages if _operation(s) not in _AGENT_OPERATIONS]
    spans_read = {signal.span_id for signal in with_messages}
    events = [s for s in signals if _is_event(s) and s.span_id not in spans_read]
    requests += _requests_from_events(events)
    if not requests:  # an agent's span only repeats its model's spans, where those exist
        for signal in with_messages:
            requests.append(Request(signal.start, _sent(signal), []))
            requests.append(Request(signal.end, [], _messages(signal, _OUTPUT)))
    if not requests:
        raise MalformedLog(_NO_CONTENT)
    runs = [_tool_run(signal) for signal in signals if _operation(signal) == "execute_tool"]
    steps: list[Request | ToolRun] = [*requests, *runs]
    return sorted(steps, key=lambda step: step.time)


def _merge_by_span(signals: Sequence[Signal]) -> list[Signal]:
    """Merge the signals of each span, since a request may be on a span and on its event too."""
    merged: dict[object, Signal] = {}
    for index, signal in enumerate(sorted(signals, key=lambda signal: signal.start)):
        key = (signal.trace_id, signal.span_id) if signal.span_id else index
        first = merged.get(key, signal)
        merged[key] = replace(first, attributes=signal.attributes | first.attributes)
    return list(merged.values())


def _operation(signal: Signal) -> Any:
    """Return what a span does, such as "chat" or "execute_tool", or None."""
    return signal.attributes.get("gen_ai.operation.name")


def _has_messages(signal: Signal) -> bool:
    """Return True if the signal holds messages in the current conventions' form."""
    return _INPUT in signal.attributes or _OUTPUT in signal.attributes


def _is_event(signal: Signal) -> bool:
    """Return True if the signal is one message in the older conventions' form."""
    return signal.name in _MESSAGE_EVENTS or signal.name == _CHOICE


def _messages(signal: Signal, attribute: str) -> list[LoggedMessage]:
    """Read the messages in one of the signal's attributes. Raises MalformedLog."""
    try:
        return read_messages(parse_if_json(signal.attributes.get(attribute, [])))
    except MalformedLog as error:  # often cut short by a limit on an attribute's length
        raise MalformedLog(f"{attribute} of span {signal.span_id}: {error}") from None


def _sent(signal: Signal) -> list[LoggedMessage]:
    """Return what the model was sent: the system instructions, and then the input messages."""
    instructions = parse_if_json(signal.attributes.get("gen_ai.system_instructions"))
    system = read_messages([{"role": "system", "parts": instructions}]) if instructions else []
    return [*system, *_messages(signal, _INPUT)]


def _request(signal: Signal) -> Request:
    """Read a request that is in the current conventions' form."""
    # Several output messages are alternatives, of which an agent uses the first.
    return Request(signal.start, _sent(signal), _messages(signal, _OUTPUT)[:1])


def _requests_from_events(events: Sequence[Signal]) -> Iterator[Request]:
    """Read requests in the older form: message events, ended by the reply's choice event."""
    by_span: dict[str, list[Signal]] = defaultdict(list)
    for event in events:
        by_span[event.span_id].append(event)
    for span_events in by_span.values():
        sent: list[dict[str, Any]] = []
        for event in span_events:
            body = _body(event)
            if event.name != _CHOICE:
                if event.name == "gen_ai.user.message" and "content" not in body:
                    raise MalformedLog(_NO_CONTENT)
                sent.append({**body, "role": _MESSAGE_EVENTS[event.name]})
            elif not body.get("index"):
                yield Request(
                    event.start, read_messages(sent), read_messages([_message_of_choice(body)])
                )
                sent = []
        if sent:
            yield Request(span_events[-1].start, read_messages(sent), [])


def _body(event: Signal) -> dict[str, Any]:
    """Return an event's fields. A span's event has no body, and keeps them in its attributes."""
    body = parse_if_json(
        event.body or event.attributes.get("gen_ai.event.content") or event.attributes
    )
    if not isinstance(body, dict):
        raise MalformedLog(f"the body of a {event.name} event is not an object")
    return body


def _message_of_choice(body: dict[str, Any]) -> dict[str, Any]:
    """Return the body of a `gen_ai.choice` event as an assistant's message."""
    message = parse_if_json(body.get("message") or {})
    if not isinstance(message, dict):
        message = {"content": body["message"]}
    # v1.36 lists `tool_calls` beside the message, and its examples put them inside.
    return {"tool_calls": body.get("tool_calls"), **message, "role": "assistant"}


def _tool_run(signal: Signal) -> ToolRun:
    """Read the call and the result from an `execute_tool` span."""
    attributes = signal.attributes
    call_id, tool = attributes.get("gen_ai.tool.call.id"), attributes.get("gen_ai.tool.name")
    call = logged_call(call_id, tool, attributes.get("gen_ai.tool.call.arguments"))
    content = attributes.get("gen_ai.tool.call.result", NO_RESULT)
    return ToolRun(signal.start, call, logged_result(call_id, tool, content, failed=signal.failed))
