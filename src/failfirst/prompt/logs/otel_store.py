"""Groups OpenTelemetry signals (spans, events and log records) by conversation.

`reading.py` adds every signal that it finds in an agent's log files, and then takes them back one
conversation at a time. A log interleaves many conversations, and may not fit in memory. So the
signals are sorted in a temporary SQLite database.

A span is one timed operation, such as a request to a model. A trace is a group of related spans.
One conversation may cover several traces, for example one for each message of the user.
"""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from itertools import groupby

from failfirst.prompt.logs.otel_records import Signal
from failfirst.prompt.logs.otel_steps import is_about_a_conversation

# The attributes in which a signal may give its conversation's id. The first that is set is used.
_CONVERSATION_IDS = ("gen_ai.conversation.id", "session.id")
# In both tables, `trace` and `span` are OpenTelemetry's ids, and every value is JSON text.
# - `signals` has a row for each stored signal. `place` is its file and line, and `signal` holds all
#   the fields of the Signal.
# - `names` has a row for each span that gives a conversation id. `name` is that id.
_TABLES = """
    CREATE TABLE signals (trace TEXT, span TEXT, place TEXT, signal TEXT);
    CREATE TABLE names (trace TEXT, span TEXT, name TEXT, PRIMARY KEY (trace, span));
"""
# Lists (conversation id, rowid) for each stored signal, sorted by conversation. A signal's
# conversation id is the one that its own span gives. Failing that, it is the first one that was
# seen in the same trace. Failing that, the trace's id serves as the conversation id.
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
        """Store the signals that record a model request, a tool call or an agent's turn.

        Other signals, such as HTTP spans, are not stored. Their conversation ids are still noted,
        because such a span may be the only one in its trace that has the id. `place` says where in
        the logs the signals were read, such as `logs.jsonl:12`.
        """
        # Text is stored as JSON, which escapes it. A log may hold half of a UTF-16 surrogate pair,
        # and SQLite refuses such a string.
        for signal in signals:
            ids = (json.dumps(signal.trace_id), json.dumps(signal.span_id))
            candidates = [signal.attributes.get(key) for key in _CONVERSATION_IDS]
            if conversation_id := next(filter(None, candidates), None):
                row = (*ids, json.dumps(str(conversation_id)))
                self._database.execute("INSERT OR IGNORE INTO names VALUES (?, ?, ?)", row)
            if is_about_a_conversation(signal):
                stored = (*ids, json.dumps(place), json.dumps(vars(signal)))
                self._database.execute("INSERT INTO signals VALUES (?, ?, ?, ?)", stored)

    def conversations(self) -> Iterator[tuple[str, str, list[Signal]]]:
        """Yield, for each conversation: its id, where in the logs its first signal was read, and
        its signals in the order in which they were added."""
        query = "SELECT place, signal FROM signals WHERE rowid = ?"
        for conversation_id, group in groupby(
            self._database.execute(_IN_ORDER), key=lambda row: row[0]
        ):
            rows = [self._database.execute(query, (rowid,)).fetchone() for _, rowid in group]
            signals = [Signal(**json.loads(signal)) for _, signal in rows]
            yield json.loads(conversation_id), json.loads(rows[0][0]), signals
