"""Groups OpenTelemetry signals (spans, events and log records) by conversation.

A log interleaves many conversations, and may not fit in memory. So the signals are sorted in a
temporary SQLite database.
"""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from itertools import groupby

from failfirst.prompt.logs.otel_records import Signal
from failfirst.prompt.logs.otel_steps import is_about_a_conversation

_CONVERSATION_IDS = ("gen_ai.conversation.id", "session.id")
_TABLES = """
    CREATE TABLE signals (trace TEXT, span TEXT, place TEXT, signal TEXT);
    CREATE TABLE names (trace TEXT, span TEXT, name TEXT, PRIMARY KEY (trace, span));
"""
# A span's own conversation id comes first, then any in its trace, and then the trace's id.
_IN_ORDER = """
    SELECT coalesce(
        (SELECT name FROM names WHERE trace = signals.trace AND span = signals.span),
        (SELECT name FROM names WHERE trace = signals.trace ORDER BY rowid LIMIT 1),
        trace
    ) AS conversation, rowid FROM signals ORDER BY conversation, rowid
"""


class SignalStore:
    """Takes signals in any order, and gives them back one conversation at a time."""

    def __init__(self) -> None:
        self._database = sqlite3.connect("")  # a temporary file, deleted when it is closed
        self._database.executescript(_TABLES)

    def close(self) -> None:
        """Delete the temporary database."""
        self._database.close()

    def add(self, signals: Iterable[Signal], place: str) -> None:
        """Store the signals that are part of a conversation, and note each conversation id.

        `place` says where in the logs they were read, such as `logs.jsonl:12`.
        """
        # Text is stored as JSON, because SQLite refuses a lone surrogate.
        for signal in signals:
            ids = (json.dumps(signal.trace_id), json.dumps(signal.span_id))
            names = [signal.attributes.get(key) for key in _CONVERSATION_IDS]
            if name := next(filter(None, names), None):
                row = (*ids, json.dumps(str(name)))
                self._database.execute("INSERT OR IGNORE INTO names VALUES (?, ?, ?)", row)
            if is_about_a_conversation(signal):
                stored = (*ids, json.dumps(place), json.dumps(vars(signal)))
                self._database.execute("INSERT INTO signals VALUES (?, ?, ?, ?)", stored)

    def conversations(self) -> Iterator[tuple[str, str, list[Signal]]]:
        """Yield each conversation's id, the place of its first signal, and its signals."""
        query = "SELECT place, signal FROM signals WHERE rowid = ?"
        for name, group in groupby(self._database.execute(_IN_ORDER), key=lambda row: row[0]):
            rows = [self._database.execute(query, (rowid,)).fetchone() for _, rowid in group]
            signals = [Signal(**json.loads(signal)) for _, signal in rows]
            yield json.loads(name), json.loads(rows[0][0]), signals
