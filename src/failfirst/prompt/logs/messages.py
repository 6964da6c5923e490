"""Read one recorded message, in OpenAI's, Anthropic's or OpenTelemetry's format.

The formats name their parts differently, so one reader takes them all. A part that it does not
know is an error: it could be a tool call, and skipping it would let a violation pass.
"""

import json
import re
from dataclasses import dataclass, field
from typing import Any, Literal

from failfirst.prompt.logs.conversation import NO_RESULT

Role = Literal["system", "user", "assistant", "tool"]

_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
    "tool": "tool",
    "function": "tool",
}
_TEXT_PARTS = ("text", "input_text", "output_text", "refusal")
_IGNORED_PARTS = {
    *("reasoning", "thinking", "redacted_thinking", "compaction", "mcp_list_tools"),
    *("image", "image_url", "input_image", "audio", "input_audio", "output_audio"),
    *("file", "input_file", "document", "search_result", "container_upload", "blob", "uri"),
    *("mcp_approval_request", "mcp_approval_response"),
}
_CALL_SUFFIXES = ("_call", "tool_use")
_RESULT_SUFFIXES = ("_call_output", "tool_result", "tool_call_response")
_ERROR_TEXT = re.compile(r"\s*error\b", re.IGNORECASE)


class MalformedLog(Exception):
    """A part of a log is not a conversation in a known format. The message says why."""


@dataclass(frozen=True)
class LoggedCall:
    """A tool call as the log has it. `arguments` is None if they are not a JSON object."""

    id: str | None
    tool: str
    arguments: dict[str, Any] | None


@dataclass(frozen=True)
class LoggedResult:
    """A tool's result as the log has it. It names its call by id, by tool, or not at all."""

    call_id: str | None
    tool: str | None
    value: Any
    failed: bool


@dataclass
class LoggedMessage:
    """A message whose calls have not yet been paired with their results."""

    role: Role
    texts: list[str] = field(default_factory=list)
    calls: list[LoggedCall] = field(default_factory=list)
    results: list[LoggedResult] = field(default_factory=list)

    @property
    def text(self) -> str:
        """All the message's text parts, joined."""
        return "\n".join(text for text in self.texts if text)


def read_messages(items: Any) -> list[LoggedMessage]:
    """Read a list of messages, or of the Responses API's items. Raises MalformedLog."""
    if not isinstance(items, list):
        raise MalformedLog("the messages are not a list")
    messages: list[LoggedMessage] = []
    for number, item in enumerate(items, 1):
        try:
            _add_item(messages, item)
        except MalformedLog as error:
            raise MalformedLog(f"message {number}: {error}") from None
    return messages


def is_message(item: Any) -> bool:
    """Return True for a message or a Responses item, as opposed to a whole conversation."""
    if not isinstance(item, dict) or "messages" in item:
        return False
    kind = str(item.get("type"))
    return "role" in item or kind in _IGNORED_PARTS or kind.endswith(("_call", "_call_output"))


def parse_if_json(value: Any) -> Any:
    """Return the data in JSON text. Any other value comes back unchanged."""
    if not isinstance(value, str):
        return value
    try:
        return json.loads(value)
    except (ValueError, RecursionError):
        return value


def logged_call(call_id: Any, tool: Any, arguments: Any) -> LoggedCall:
    """Make a call from recorded fields. Empty text is how OpenAI sends no arguments."""
    if not isinstance(tool, str) or not tool:
        raise MalformedLog("a tool call has no name")
    data = {} if arguments == "" else parse_if_json(arguments)
    return LoggedCall(_optional_text(call_id), tool, data if isinstance(data, dict) else None)


def logged_result(call_id: Any, tool: Any, content: Any, *, failed: bool = False) -> LoggedResult:
    """Make a result from recorded fields.

    OpenAI's format has no mark for an error, so the usual ways of reporting one count too.
    """
    if isinstance(content, list) and content and all(map(_is_text_block, content)):
        content = "\n".join(block["text"] for block in content)
    value = parse_if_json(content)
    if isinstance(value, str) and _ERROR_TEXT.match(value):
        failed = True
    if isinstance(value, dict) and (value.get("error") or value.get("isError")):
        failed = True
    return LoggedResult(_optional_text(call_id), _optional_text(tool), value, failed)


def _add_item(messages: list[LoggedMessage], item: Any) -> None:
    """Read one item of a log into `messages`, as a new message or as part of the last one."""
    if not isinstance(item, dict):
        raise MalformedLog("it is not an object")
    if "role" in item:
        messages.append(_read_message(item))
        return
    if "type" not in item:
        raise MalformedLog("it has no `role`")
    # The Responses API lists the text and the calls of one reply as separate items.
    message = LoggedMessage("assistant")
    _add_part(message, item)
    last = messages[-1] if messages else None
    if message.calls and last and last.role == "assistant" and not last.results:
        last.calls += message.calls
        last.results += message.results
    elif message.calls or message.texts:
        messages.append(message)
    elif message.results:
        messages.append(LoggedMessage("tool", results=message.results))


def _read_message(item: dict[str, Any]) -> LoggedMessage:
    """Read an object that has a `role`. Raises MalformedLog."""
    role = _ROLES.get(str(item["role"]))
    if role is None:
        raise MalformedLog(f"the role {str(item['role'])[:40]!r} is not known")
    message = LoggedMessage(role)
    content = item.get("parts", item.get("content"))
    if role == "tool" and "parts" not in item:
        call_id = item.get("tool_call_id", item.get("id"))
        content = item.get("content", NO_RESULT)
        failed = bool(item.get("is_error"))
        message.results.append(logged_result(call_id, item.get("name"), content, failed=failed))
        return message
    for part in content if isinstance(content, list) else [content]:
        _add_part(message, part)
    if isinstance(item.get("refusal"), str):
        message.texts.append(item["refusal"])
    message.calls += _chat_calls(item)
    if message.calls and role != "assistant":
        raise MalformedLog(f"a {role} message has a tool call")
    return message


def _chat_calls(item: dict[str, Any]) -> list[LoggedCall]:
    """Read `tool_calls`, and the older `function_call`, of OpenAI's chat format."""
    for key in ("toolCalls", "functionCall", "toolInvocations"):
        if item.get(key):
            raise MalformedLog(f"`{key}` is not part of a known format")
    entries = parse_if_json(item.get("tool_calls")) or []
    if not isinstance(entries, list):
        raise MalformedLog("`tool_calls` is not a list")
    if item.get("function_call"):
        entries = [*entries, item["function_call"]]
    calls = []
    for entry in entries:
        if not isinstance(entry, dict):
            raise MalformedLog("a tool call is not an object")
        function = entry.get("function") or entry.get("custom") or entry
        if not isinstance(function, dict):
            raise MalformedLog("a tool call's `function` is not an object")
        calls.append(logged_call(entry.get("id"), function.get("name"), function.get("arguments")))
    return calls


def _add_part(message: LoggedMessage, part: Any) -> None:
    """Add one part of a message's content (text, a call or a result). Raises MalformedLog."""
    if part is None:
        return
    if isinstance(part, str):
        message.texts.append(part)
        return
    kind = part.get("type") if isinstance(part, dict) else None
    if not isinstance(kind, str):
        raise MalformedLog("a part of its content has no `type`")
    if kind in _TEXT_PARTS:
        text = _first_present(part, "text", "content", "refusal")
        if not isinstance(text, str):
            raise MalformedLog("a text part has no text")
        message.texts.append(text)
    elif kind.endswith(_RESULT_SUFFIXES):
        call_id = _first_present(part, "tool_use_id", "call_id", "id", default=None)
        # OpenTelemetry's schema says `response`, and the examples in its docs say `result`.
        content = _first_present(part, "content", "output", "response", "result")
        failed = bool(part.get("is_error"))
        message.results.append(logged_result(call_id, part.get("name"), content, failed=failed))
    elif kind.endswith(_CALL_SUFFIXES):
        _add_call(message, kind, part)
    elif kind not in _IGNORED_PARTS:
        raise MalformedLog(f"the type {kind[:40]!r} is not known")


def _add_call(message: LoggedMessage, kind: str, part: dict[str, Any]) -> None:
    """Add a content part that is a tool call. `kind` is the part's `type`."""
    tool = part.get("name")
    if tool is None and kind not in ("function_call", "tool_call") and kind.endswith("_call"):
        tool = kind.removesuffix("_call")  # one of OpenAI's own tools, such as web_search_call
    call_id = _first_present(part, "call_id", "id", default=None)
    call = logged_call(call_id, tool, _first_present(part, "arguments", "input", "action"))
    message.calls.append(call)
    if kind == "mcp_call":  # OpenAI runs it, and puts the result in the same item
        content = part.get("error") or part.get("output")
        failed = bool(part.get("error"))
        message.results.append(logged_result(call_id, tool, content, failed=failed))


def _first_present(part: dict[str, Any], *keys: str, default: Any = NO_RESULT) -> Any:
    """Return the value of the first of these keys that the part has."""
    return next((part[key] for key in keys if key in part), default)


def _is_text_block(block: Any) -> bool:
    """Return True for a content part such as {"type": "text", "text": "Hello"}."""
    if not isinstance(block, dict):
        return False
    return block.get("type") in _TEXT_PARTS and isinstance(block.get("text"), str)


def _optional_text(value: Any) -> str | None:
    """Return an id or a name as text, or None if it is missing or empty."""
    return None if value is None or value == "" else str(value)
