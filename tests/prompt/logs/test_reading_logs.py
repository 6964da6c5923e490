"""One conversation, recorded in every format, reads the same."""

import copy
import json
import random

import pytest

from failfirst.errors import InputError
from failfirst.prompt.logs.conversation import Message, RecordedConversation, ToolCall
from failfirst.prompt.logs.reading import Unreadable, find_conversations, read_logs

ARGS, RESULT = {"id": "A"}, {"total": 40}
EXPECTED = [
    Message("system", "Be good.", []),
    Message("user", "Where is A?", []),
    Message("assistant", "Looking.", [ToolCall("get_order", ARGS, RESULT)]),
    Message("assistant", "Here.", []),
]
FUNCTION = {"name": "get_order", "arguments": json.dumps(ARGS)}
CHAT = [
    {"role": "system", "content": "Be good."},
    {"role": "user", "content": [{"type": "text", "text": "Where is A?"}]},
    {"role": "assistant", "content": "Looking.", "tool_calls": [{"id": "1", "function": FUNCTION}]},
    {"role": "tool", "tool_call_id": "1", "content": json.dumps(RESULT)},
    {"role": "assistant", "content": "Here.", "tool_calls": None},
]
RESPONSES = {
    "instructions": "Be good.",
    "input": [
        {"role": "user", "content": [{"type": "input_text", "text": "Where is A?"}]},
        {"type": "reasoning", "summary": []},
        {"role": "assistant", "content": [{"type": "output_text", "text": "Looking."}]},
        {"type": "function_call", "id": "fc", "call_id": "1", **FUNCTION},
        {"type": "function_call_output", "call_id": "1", "output": json.dumps(RESULT)},
    ],
    "output": [{"type": "message", "role": "assistant", "content": "Here."}],
}
TOOL_USE = {"type": "tool_use", "id": "1", "name": "get_order", "input": ARGS}
RESULT_BLOCKS = [{"type": "text", "text": json.dumps(RESULT)}]
TOOL_RESULT = {"type": "tool_result", "tool_use_id": "1", "content": RESULT_BLOCKS}
ANTHROPIC = {
    "system": [{"type": "text", "text": "Be good."}],
    "messages": [
        {"role": "user", "content": "Where is A?"},
        {"role": "assistant", "content": [{"type": "text", "text": "Looking."}, TOOL_USE]},
        {"role": "user", "content": [TOOL_RESULT]},
        {"role": "assistant", "content": [{"type": "thinking"}, {"type": "text", "text": "Here."}]},
    ],
}
TOOL_CALL = {"type": "tool_call", "id": "1", "name": "get_order", "arguments": ARGS}
PARTS = [
    {"role": "user", "parts": [{"type": "text", "content": "Where is A?"}]},
    {"role": "assistant", "parts": [{"type": "text", "content": "Looking."}, TOOL_CALL]},
    {"role": "tool", "parts": [{"type": "tool_call_response", "id": "1", "response": RESULT}]},
    {"role": "assistant", "parts": [{"type": "text", "content": "Here."}]},
]


def span(time, attributes, trace="t1", **more):
    ids = {"trace_id": trace, "span_id": f"s{time}"}
    return {"context": ids, "start_time": time, "attributes": attributes, **more}


def chat_span(time, sent, answer, system="Be good.", trace="t1"):
    attributes = {
        "gen_ai.system_instructions": json.dumps([{"type": "text", "content": system}]),
        "gen_ai.input.messages": json.dumps(sent),
        "gen_ai.output.messages": [answer],
    }
    return span(time, attributes, trace)


def any_value(value):
    if isinstance(value, dict):
        pairs = [{"key": key, "value": any_value(item)} for key, item in value.items()]
        return {"kvlistValue": {"values": pairs}}
    if isinstance(value, list):
        return {"arrayValue": {"values": [any_value(item) for item in value]}}
    return {"intValue": str(value)} if isinstance(value, int) else {"stringValue": value}


def otlp_spans(spans):
    entries = [
        {
            "traceId": each["context"]["trace_id"],
            "spanId": each["context"]["span_id"],
            "startTimeUnixNano": str(each["start_time"]),
            "attributes": any_value(each["attributes"])["kvlistValue"]["values"],
        }
        for each in spans
    ]
    return {"resourceSpans": [{"scopeSpans": [{"spans": entries}]}]}


def otlp_events():
    """The conventions up to v1.36: each request logs all its messages, and then its choice."""
    records = []
    for span_id, count in (("a", 2), ("b", 4)):
        bodies = [(f"gen_ai.{m['role']}.message", m) for m in CHAT[:count]]
        answer = {key: value for key, value in CHAT[count].items() if value}
        for name, body in [*bodies, ("gen_ai.choice", {"index": 0, "message": answer})]:
            place = {"traceId": "t1", "spanId": span_id, "timeUnixNano": str(len(records) + 1)}
            records.append({**place, "eventName": name, "body": any_value(body)})
    return {"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]}


SPANS = [chat_span(1, PARTS[:1], PARTS[1]), chat_span(3, PARTS[:3], PARTS[3])]
TOOL_SPAN = {
    "gen_ai.operation.name": "execute_tool",
    "gen_ai.tool.name": "get_order",
    "gen_ai.tool.call.id": "1",
    "gen_ai.tool.call.arguments": json.dumps(ARGS),
    "gen_ai.tool.call.result": json.dumps(RESULT),
}
FORMATS = {
    "chat": [{"messages": CHAT}],
    "chat, a list": [CHAT],
    "chat, a message a line": CHAT,
    "chat, request and response": [
        {"request": {"messages": CHAT[:4]}, "response": {"choices": [{"message": CHAT[4]}]}}
    ],
    "responses": [RESPONSES],
    "anthropic": [ANTHROPIC],
    "spans, out of order": [SPANS[1], span(9, {"http.method": "GET"}), SPANS[0]],
    "spans, one of them twice": [*SPANS, SPANS[0]],
    "spans, only the last": SPANS[1:],
    "spans, with a tool's": [*SPANS, span(2, TOOL_SPAN)],
    "spans, history on the server": [SPANS[0], chat_span(3, PARTS[2:3], PARTS[3])],
    "otlp spans": [otlp_spans(SPANS)],
    "otlp events": [otlp_events()],
}


def as_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.fixture
def read(tmp_path):
    def read(text, name="log.jsonl"):
        (tmp_path / name).write_bytes(text.encode())
        return list(read_logs([tmp_path / name]))

    return read


@pytest.mark.parametrize("records", FORMATS.values(), ids=FORMATS)
def test_every_format_in_every_layout_reads_the_same(read, records):
    layouts = [
        (as_lines(records), "log.jsonl"),
        (as_lines(records), "log.txt"),
        ("\ufeff" + as_lines(records).replace("\n", "\r\n\r\n"), "log.jsonl"),
        (json.dumps(records), "log.json"),
        ("\ufeff" + json.dumps({"conversations": records}, indent=2), "log.json"),
        ("\n".join(json.dumps(record, indent=2) for record in records), "log.json"),
    ]
    for text, name in layouts:
        [conversation] = read(text, name)
        assert conversation.messages == EXPECTED


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ('{"messages": [', "not JSON"),
        ("[" * 100_000, "nested too deeply"),
        ('{"text": "hi"}', "no `messages`"),
        ('{"messages": []}', "no message"),
        ('{"messages": [{"role": "model"}]}', "message 1: the role 'model'"),
        (json.dumps([{"role": "assistant", "content": [{"type": "tool-call"}]}]), "not known"),
        (json.dumps({"messages": CHAT[3:]}), "answers no call"),
    ],
    ids=range(7),
)
def test_a_malformed_line_is_named_and_the_rest_are_read(read, line, reason):
    good = as_lines([{"messages": CHAT}])
    first, bad, last = read(f"{good}{line}\n{good}")
    assert (first.messages, last.messages) == (EXPECTED, EXPECTED)
    assert (bad.line, bad.place.endswith("log.jsonl:2")) == (2, True)
    assert reason in bad.reason


def test_a_conversation_with_a_lost_message_is_not_graded(read):
    found = read(as_lines(CHAT[:2]) + "{oops\n" + as_lines(CHAT[4:]))
    assert [type(each) for each in found] == [Unreadable, Unreadable]


def test_damaged_records_never_raise(read):
    choose = random.Random(3)

    def damage(value):
        key = choose.choice(list(value) if isinstance(value, dict) else range(len(value)))
        if value[key] and isinstance(value[key], dict | list) and choose.random() < 0.85:
            damage(value[key])
        else:
            value[key] = choose.choice([None, 7, "x", [], {}, [None], {"type": []}, True, "\ud800"])

    for _ in range(250):
        records = copy.deepcopy(choose.choice(list(FORMATS.values())))
        damage(records)
        assert all(
            isinstance(each, RecordedConversation | Unreadable) for each in read(as_lines(records))
        )


def test_errors_and_reused_call_ids(read):
    failed = {"role": "tool", "tool_call_id": "1", "content": "Error: no such order"}
    flagged = {"role": "user", "content": [TOOL_RESULT | {"is_error": True}]}
    [found] = read(as_lines([[*CHAT[:3], failed, CHAT[2], flagged, *CHAT[2:]]]))
    assert [call.failed for m in found.messages for call in m.calls] == [True, True, False]


def test_spans_are_grouped_by_conversation_id_and_a_sub_agent_is_apart(read):
    named = [span(0, {"gen_ai.conversation.id": "c"}, trace) for trace in ("t1", "t2")]
    title = chat_span(2, PARTS[:1], PARTS[3], system="Write a title.")
    later = chat_span(3, PARTS[:3], PARTS[3], trace="t2")
    other = chat_span(1, PARTS[:1], PARTS[3], trace="t3")
    found = read(as_lines([SPANS[0], other, title, later, *named]))
    assert [each.id for each in found] == ["c", "c#2", "t3"]
    assert found[0].messages == EXPECTED


def test_a_call_that_only_its_own_span_records_is_seen(read):
    agent_span = chat_span(1, PARTS[:1], PARTS[3]) | {"end_time": 5}
    agent_span["attributes"]["gen_ai.operation.name"] = "invoke_agent"
    [found] = read(as_lines([agent_span, span(2, TOOL_SPAN, status={"status_code": "ERROR"})]))
    assert found.messages[2].calls == [ToolCall("get_order", ARGS, RESULT, failed=True)]
    assert found.messages[3].text == "Here."


def test_spans_with_no_content_do_not_pass_as_an_empty_conversation(read):
    [found] = read(as_lines([span(1, {"gen_ai.operation.name": "chat"})]))
    assert "content capture" in found.reason


def test_finding_one_conversation_by_id(tmp_path):
    (tmp_path / "a.jsonl").write_text(as_lines({"id": n, "messages": CHAT} for n in (1, 2, 2)))
    assert find_conversations([tmp_path], ["1"])["1"] == RecordedConversation("1", EXPECTED)
    with pytest.raises(InputError, match="More than one"):
        find_conversations([tmp_path], ["2"])
    with pytest.raises(InputError, match="No readable"):
        find_conversations([tmp_path], ["3"])
