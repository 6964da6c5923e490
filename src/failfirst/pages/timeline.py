"""Works out from a run's event log how long each stage took, and what it cost.

A run is one use of a command. It logs its events in `events.jsonl`, and its HTML page draws the
stages as a timeline.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial

from pydantic import BaseModel, Field, ValidationError

from failfirst.pages.stored import stored_file
from failfirst.runs.folder import EVENTS
from failfirst.runs.record import RunRecord

_MAX_EVENT_BYTES, _MAX_LOG_BYTES = 2**22, 2**28


class Event(BaseModel, allow_inf_nan=False):
    """One line of the event log, with only the fields that a timeline needs."""

    kind: str
    seconds: float = Field(ge=0)
    by: str = ""
    """Which of several parallel conversations it is from. Empty for the main line of work."""
    name: str = ""
    reason: str | None = None
    cause: str = ""
    steps: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None


@dataclass
class Span:
    """One stage of a run. `start` and `end` are in seconds since the run began."""

    name: str
    by: str
    start: float
    end: float
    steps: int = 0
    """How many requests a model answered."""
    tokens: int = 0
    cost: float = 0
    tools: Counter[str] = field(default_factory=Counter)
    """How often each tool was called."""
    setbacks: list[str] = field(default_factory=list)
    """Rejections and retries."""


@dataclass(frozen=True)
class Timeline:
    """A run's stages. `seconds` is when the last one ended, and is never 0."""

    spans: list[Span]
    seconds: float


def timeline_of(record: RunRecord) -> Timeline:
    """Read a run's event log, and return its stages."""
    spans = spans_of(_events(record), record.seconds)
    return Timeline(spans, max([0.001, *(span.end for span in spans)]))


def spans_of(events: Iterable[Event], seconds: float) -> list[Span]:
    """Split a run's events into stages. `seconds` is how long the whole run took.

    With --candidates, several conversations run at once. Each names itself in `by`, and has stages
    of its own. The main line of work has an empty `by`.
    """
    spans: list[Span] = []
    open_spans: dict[str, Span] = {}
    # A "spend" event has the totals of the whole run, so a stage gets what has been added to them.
    total_steps, total_tokens, total_cost = 0, 0, 0.0
    for event in events:
        if span := open_spans.get(event.by):
            span.end = max(span.end, event.seconds)
        if event.kind in ("stage", "phase", "tasks", "progress"):
            name = event.name or "run the tasks"
            if event.by and (main_span := open_spans.pop("", None)):
                main_span.end = max(main_span.end, event.seconds)
            if span is None or span.name != name:
                spans.append(Span(name, event.by, event.seconds, event.seconds))
                open_spans[event.by] = spans[-1]
        elif event.kind == "end":  # a resumed run goes on in the same log
            open_spans.clear()
        elif event.kind == "spend":
            steps = max(total_steps, event.steps)
            tokens = max(total_tokens, event.input_tokens + event.output_tokens)
            cost = max(total_cost, event.cost or 0)
            if span:
                span.steps += steps - total_steps
                span.tokens += tokens - total_tokens
                span.cost += cost - total_cost
            total_steps, total_tokens, total_cost = steps, tokens, cost
        elif span:
            _add_detail(span, event)
    if unfinished := open_spans.get(""):
        unfinished.end = max(unfinished.end, seconds)
    return spans


def _add_detail(span: Span, event: Event) -> None:
    """Count a tool call in its stage, or note a rejected test or a retried request."""
    if event.kind == "tool":
        span.tools[event.name] += 1
    elif event.kind == "rejected":
        span.setbacks.append(f"Rejected: {event.reason}")
    elif event.kind == "retry":
        span.setbacks.append(f"Tried again: {event.cause}")


def _events(record: RunRecord) -> Iterator[Event]:
    """Yield a run's events. A line that does not parse, as after a kill, is skipped."""
    if (path := stored_file(record, EVENTS)) is None:
        return
    with path.open("rb") as file:
        for line in iter(partial(file.readline, _MAX_EVENT_BYTES), b""):
            if file.tell() > _MAX_LOG_BYTES:
                return
            try:
                yield Event.model_validate_json(line)
            except ValidationError:
                continue
