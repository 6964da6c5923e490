"""Reads OpenTelemetry data into one flat type, `Signal`.

The data may be in OTLP JSON, which is OpenTelemetry's export format, or as an SDK prints it to the
console. The two spell the same fields differently, such as `traceId` and `trace_id`.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from failfirst.prompt.logs.messages import MalformedLog

# OTLP nests its entries three lists deep. These are the lists' keys, for spans and for log records.
_OTLP_LAYOUTS = (
    ("resourceSpans", "scopeSpans", "spans"),
    ("resourceLogs", "scopeLogs", "logRecords"),
)
_BATCH_KEYS = ("resourceSpans", "resourceLogs", "resourceMetrics", "spans")
# The ways in which a span's status says "error". 2 is the number of that status in OTLP.
_ERROR_CODES = (2, "STATUS_CODE_ERROR", "ERROR")


@dataclass(frozen=True)
class Signal:
    """A span, a span's event or a log record, with its values as plain JSON data."""

    trace_id: str
    span_id: str
    name: str
    start: int
    """In nanoseconds, like `end`. 0 if it was not recorded."""
    end: int
    attributes: dict[str, Any] = field(default_factory=dict)
    body: Any = None
    failed: bool = False


def is_telemetry(data: Any) -> bool:
    """Return True for a span, a log record or a batch of them."""
    if not isinstance(data, dict) or "messages" in data:
        return False
    context = data.get("context")
    if isinstance(context, dict) and "trace_id" in context:
        return True
    is_signal = "attributes" in data or "body" in data
    has_trace = "traceId" in data or "trace_id" in data
    return any(key in data for key in _BATCH_KEYS) or (is_signal and has_trace)


def read_signals(data: dict[str, Any]) -> list[Signal]:
    """Return every span, event and log record in `data`. Raises MalformedLog."""
    try:
        return [signal for entry in _entries_in(data) for signal in _signals_of(entry)]
    except (AttributeError, KeyError, TypeError, ValueError, OverflowError) as error:
        raise MalformedLog(f"not OpenTelemetry's JSON ({str(error)[:80]})") from None


def _entries_in(data: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield each span or log record of a batch, or `data` itself if it is not a batch."""
    if not any(key in data for key in _BATCH_KEYS):
        yield data
    yield from data.get("spans", [])
    for resources, scopes, entries in _OTLP_LAYOUTS:
        for resource in data.get(resources, []):
            for scope in resource.get(scopes, []):
                yield from scope.get(entries, [])


def _signals_of(entry: dict[str, Any]) -> Iterator[Signal]:
    """Yield a Signal for a span or log record, and then one for each of its events."""
    ids = entry.get("context") or entry
    trace_id = str(_field(ids, "traceId", "trace_id") or "").removeprefix("0x")
    span_id = str(_field(ids, "spanId", "span_id") or "").removeprefix("0x")
    for each in (entry, *(entry.get("events") or [])):
        attributes = _attributes(each.get("attributes") or {})
        name = attributes.get("event.name") or _field(each, "eventName", "event_name", "name")
        start = _time(each, "startTimeUnixNano", "start_time", "timeUnixNano", "timestamp")
        start = start or _time(each, "observedTimeUnixNano", "observed_timestamp")
        end = _time(each, "endTimeUnixNano", "end_time") or start
        status = _field(each.get("status") or {}, "code", "status_code")
        failed = status in _ERROR_CODES or "error.type" in attributes
        body = _unwrap_value(each.get("body"))
        yield Signal(trace_id, span_id, str(name or ""), start, end, attributes, body, failed)


def _field(entry: dict[str, Any], *spellings: str) -> Any:
    """Return the value under the first spelling that has one, or None."""
    return next((entry[key] for key in spellings if entry.get(key)), None)


def _time(entry: dict[str, Any], *spellings: str) -> int:
    """Return a time in nanoseconds, from a number or from ISO 8601 text. It is 0 if missing."""
    value = _field(entry, *spellings) or 0
    if isinstance(value, str) and not value.isdecimal():
        return round(datetime.fromisoformat(value).timestamp() * 10**6) * 1000
    return int(value)


def _attributes(given: Any) -> dict[str, Any]:
    """Return attributes as a dict. OTLP gives them as a list of keys and values."""
    if isinstance(given, dict):
        return given
    return {pair["key"]: _unwrap_value(pair.get("value")) for pair in given}


def _unwrap_value(value: Any) -> Any:
    """Unwrap OTLP's AnyValue, such as {"intValue": "3"}. Other values come back unchanged."""
    match value:
        case {"stringValue": inner} | {"boolValue": inner} | {"doubleValue": inner}:
            return inner
        case {"intValue": inner}:
            return int(inner)
        case {"arrayValue": inner}:
            return [_unwrap_value(item) for item in inner.get("values", [])]
        case {"kvlistValue": inner}:
            return _attributes(inner.get("values", []))
    return None if value == {} else value
