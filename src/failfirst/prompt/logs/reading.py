"""Reads an agent's conversations from log files, and works out each record's format.

OpenAI's, Anthropic's and OpenTelemetry's formats are supported: docs/rules.md has the details. A
part that cannot be read is reported as `Unreadable`, and is never silently skipped.
"""

import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO, Any

from failfirst.errors import InputError
from failfirst.prompt.logs.conversation import RecordedConversation
from failfirst.prompt.logs.messages import (
    LoggedMessage,
    MalformedLog,
    is_message,
    parse_if_json,
    read_messages,
)
from failfirst.prompt.logs.otel_history import join_histories
from failfirst.prompt.logs.otel_records import is_telemetry, read_signals
from failfirst.prompt.logs.otel_steps import steps_in
from failfirst.prompt.logs.otel_store import SignalStore
from failfirst.prompt.logs.pairing import conversation_from
from failfirst.prompt.logs.records import JsonRecord, Unreadable, read_records

__all__ = ["Unreadable", "find_conversations", "read_logs"]

_SUFFIXES = (".json", ".jsonl", ".ndjson")
_ID_KEYS = ("id", "conversation_id", "session_id", "thread_id")
_TOO_DEEP = "it is nested too deeply"


def read_logs(paths: Sequence[Path]) -> Iterator[RecordedConversation | Unreadable]:
    """Yield each conversation in files or folders, and each part that cannot be read.

    `-` is standard input. One conversation is held at a time. Those from OpenTelemetry come last,
    since their spans may be spread over all the files. Raises InputError for a missing file.
    """
    files = [file for path in paths for file in _files_at(path)]
    with closing(SignalStore()) as store:
        for file in files:
            with _opened(file) as stream:
                yield from _read_file(stream, str(file), store)
        yield from _read_store(store)


def find_conversations(
    paths: Sequence[Path], ids: Sequence[str]
) -> dict[str, RecordedConversation]:
    """Return the conversation for each id, as `prompt grade` shows them, reading the logs once.

    Raises InputError if an id matches no conversation, or more than one.
    """
    found: dict[str, RecordedConversation] = {}
    for item in read_logs(paths):
        if isinstance(item, RecordedConversation) and item.id in ids:
            if item.id in found:
                cause = f"More than one conversation has the id {item.id!r}."
                raise InputError(cause, "Copy the one that you mean into a file of its own.")
            found[item.id] = item
    for conversation_id in ids:
        if conversation_id not in found:
            cause = f"No readable conversation has the id {conversation_id!r}."
            raise InputError(cause, "`failfirst prompt grade` shows the ids.")
    return {conversation_id: found[conversation_id] for conversation_id in ids}


def _files_at(path: Path) -> list[Path]:
    """Return the log files in a folder and its subfolders, or the one file that `path` is."""
    if path.is_dir():
        return sorted(f for f in path.rglob("*") if f.suffix.lower() in _SUFFIXES and f.is_file())
    if str(path) != "-" and not path.exists():
        raise InputError(f"Cannot read {path}: there is no such file.", "Check the path.")
    return [path]


@contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    """Open a log so that it can be read twice. A pipe is first copied to a temporary file."""
    try:
        source = sys.stdin.buffer if str(path) == "-" else path.open("rb")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.", "Check the path.") from None
    with source:
        if source.seekable():
            yield source
            return
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(source, copy)
            copy.seek(0)
            yield copy


def _read_file(
    stream: IO[bytes], name: str, store: SignalStore
) -> Iterator[RecordedConversation | Unreadable]:
    """Yield the conversations in one file. OpenTelemetry data goes into `store` for later."""
    loose_messages = []  # a file of bare messages is one conversation
    has_unreadable_part = False
    for record in read_records(stream, name):
        if isinstance(record, JsonRecord) and is_message(record.data):
            loose_messages.append(record.data)
            continue
        items = _read_record(record, store) if isinstance(record, JsonRecord) else [record]
        for item in items:
            has_unreadable_part = has_unreadable_part or isinstance(item, Unreadable)
            yield item
    if loose_messages and has_unreadable_part:
        yield Unreadable(name, None, "its messages are one conversation, and some are unreadable")
    elif loose_messages:
        yield from _read_record(JsonRecord(name, None, loose_messages), store)


def _read_record(
    record: JsonRecord, store: SignalStore
) -> Iterator[RecordedConversation | Unreadable]:
    """Yield the conversations in one JSON value. OpenTelemetry data goes into `store`."""
    data = record.data
    if isinstance(data, dict) and isinstance(data.get("conversations"), list):
        data = data["conversations"]
    try:
        if is_telemetry(data):
            store.add(read_signals(data), record.place)
        elif isinstance(data, list) and data and all(map(_is_whole_record, data)):
            for number, item in enumerate(data, 1):
                yield from _read_record(
                    JsonRecord(f"{record.place}#{number}", record.line, item), store
                )
        else:
            yield conversation_from(_id_of(data) or record.place, _messages_of(data))
    except MalformedLog as error:
        yield Unreadable(record.place, record.line, str(error))
    except RecursionError:
        yield Unreadable(record.place, record.line, _TOO_DEEP)


def _is_whole_record(data: Any) -> bool:
    """Return True for a whole conversation or OpenTelemetry data, and False for one message."""
    return is_telemetry(data) or (isinstance(data, dict) and "messages" in data)


def _id_of(data: Any) -> str | None:
    """Return the id that the log gives a conversation, or None if it gives none."""
    if isinstance(data, dict):
        for key in _ID_KEYS:
            if isinstance(data.get(key), str | int):
                return str(data[key])
    return None


def _messages_of(data: Any) -> list[LoggedMessage]:
    """Read a list of messages, or a request to a model together with its response."""
    if isinstance(data, list):
        return read_messages(data)
    if not isinstance(data, dict):
        raise MalformedLog("it is not an object with `messages`")
    request = data["request"] if isinstance(data.get("request"), dict) else data
    sent = request.get("messages", request.get("input", request.get("items")))
    if sent is None:
        raise MalformedLog("it has no `messages`, `input` or `items`")
    if isinstance(sent, str) and "messages" not in request:
        sent = [{"role": "user", "content": sent}]
    if not isinstance(sent, list):
        raise MalformedLog("the messages are not a list")
    system = request.get("system") or request.get("instructions")
    opening = read_messages([{"role": "system", "content": system}]) if system else []
    return [*opening, *read_messages([*sent, *_response_items(data, sent)])]


def _response_items(data: dict[str, Any], sent: list[Any]) -> list[Any]:
    """Return the agent's answer to the messages `sent`, if the record keeps it apart from them.

    Raises MalformedLog for an answer in an unknown form, since skipping it could hide a violation.
    """
    match data["response"] if isinstance(data.get("response"), dict) else data:
        case {"choices": [{"message": message}, *_]}:  # OpenAI's chat completion
            return [message]
        case {"output": [*items]}:  # OpenAI's Responses
            return list(items)
        case {"role": "assistant"} as message:  # Anthropic's
            return [message]
        case {"error": error} if error:  # the provider gave no answer
            return []
    ends_with_agent = bool(sent) and is_message(sent[-1]) and sent[-1].get("role") == "assistant"
    for key in ("response", "output", "choices"):
        answer = data.get(key)
        if answer and not ends_with_agent:
            if isinstance(answer, str) and isinstance(parse_if_json(answer), str):
                return [{"role": "assistant", "content": answer}]
            raise MalformedLog(f"its `{key}` is not in a known format")
    return []


def _read_store(store: SignalStore) -> Iterator[RecordedConversation | Unreadable]:
    """Yield the conversations in the OpenTelemetry data, once every file has been read."""
    for name, place, signals in store.conversations():
        try:
            # `name` is the conversation's id. OpenTelemetry writes a missing trace id as all zeros.
            if not name.strip("0"):
                raise MalformedLog("its events have no trace id and no gen_ai.conversation.id")
            for number, messages in enumerate(join_histories(steps_in(signals)), 1):
                yield conversation_from(name if number == 1 else f"{name}#{number}", messages)
        except MalformedLog as error:
            yield Unreadable(place, None, f"conversation {name}: {error}")
        except RecursionError:
            yield Unreadable(place, None, f"conversation {name}: {_TOO_DEEP}")
