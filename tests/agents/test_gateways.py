"""Hosted models behind `--base-url`, and OpenAI's own API."""

import json

import pytest
from chat_server import Response, call, calls, raw, status, text

from failfirst.agents.model import connect
from failfirst.agents.model_names import OPENAI_MODEL
from failfirst.errors import ModelError, UnusableReplies

ECHO = calls(call("echo", word="a"))
FINISH = calls(call("finish", answer=42))
CLAUDE = "anthropic/claude-sonnet-5-6"


def error(**fields):
    return Response(400, json.dumps({"error": fields}).encode())


def body(**fields):
    return raw(json.dumps(fields).encode())


def as_azure(reply):
    rejection = error(
        message="Unsupported parameter: 'max_tokens' is not supported with this model. "
        "Use 'max_completion_tokens' instead.",
        param="max_tokens",
        code="unsupported_parameter",
    )
    return lambda request: rejection if "max_tokens" in request else reply


def marked_roles(request):
    return [message["role"] for message in request["messages"] if "cache_control" in str(message)]


def test_a_server_that_asks_for_max_completion_tokens_gets_it_from_then_on(chat):
    chat = chat(as_azure(ECHO), as_azure(ECHO), as_azure(FINISH))
    assert chat.run() == 42
    limits = [request.get("max_completion_tokens") for request in chat.server.requests]
    assert limits == [None, 16_000, 16_000]


def test_claude_is_asked_to_cache_up_to_the_last_message(chat):
    chat = chat(ECHO, ECHO, FINISH, model=CLAUDE)
    chat.run()
    marks = [marked_roles(request) for request in chat.server.requests]
    assert marks == [["system", "user"], ["system", "tool"], ["system", "tool"]]
    assert chat.last_messages[-1]["content"] == [
        {"type": "text", "text": "a", "cache_control": {"type": "ephemeral"}}
    ]


def test_other_models_get_no_cache_marks(chat):
    chat = chat(FINISH)
    chat.run()
    assert "cache_control" not in str(chat.server.requests)


def test_a_gateway_that_rejects_cache_marks_gets_no_more(chat):
    rejection = status(422, "messages.0.content.0.cache_control: Extra inputs are not permitted")
    chat = chat(rejection, ECHO, FINISH, model=CLAUDE)
    assert chat.run() == 42
    assert [bool(marked_roles(request)) for request in chat.server.requests] == [True, False, False]


@pytest.mark.parametrize("complaint", ["bad cache_control", "Use 'max_completion_tokens' instead"])
def test_a_server_that_complains_whatever_it_gets_ends_the_run(chat, complaint):
    chat = chat(then=status(400, complaint), model=CLAUDE, reply_tokens=1000)
    with pytest.raises(ModelError, match=complaint):
        chat.run()
    assert len(chat.server.requests) == 2


def test_tokens_that_a_gateway_cached_are_priced_as_cached(chat):
    cached = {"cached_tokens": 1000, "cache_write_tokens": 400}
    usage = {"prompt_tokens": 1500, "completion_tokens": 10, "total_tokens": 1510}
    reply = body(
        choices=[{"message": {"role": "assistant", "tool_calls": FINISH.calls}}],
        usage={**usage, "prompt_tokens_details": cached},
    )
    chat = chat(reply, model="claude-sonnet-4-6")
    chat.run()
    assert chat.meter.cost == pytest.approx(100 * 3e-6 + 1000 * 0.3e-6 + 400 * 3.75e-6 + 10 * 15e-6)


REFUSALS = {
    "OpenAI": body(choices=[{"message": {"role": "assistant", "refusal": "I cannot help."}}]),
    "a filter on the reply": calls(*FINISH.calls, finish_reason="content_filter"),
    "Azure's filter on the prompt": error(code="content_filter", message="It was filtered."),
    "Anthropic's word, passed on": text(None, finish_reason="refusal"),
}


@pytest.mark.parametrize("source", REFUSALS)
def test_a_refusal_is_reported_and_not_retried(chat, source):
    chat = chat(then=REFUSALS[source])
    with pytest.raises(UnusableReplies, match="refused the request"):
        chat.run()
    assert len(chat.server.requests) == 1


def test_the_example_openai_model_calls_tools_and_refuses_through_its_own_api(chat, monkeypatch):
    def openai(server):
        monkeypatch.setenv("OPENAI_API_KEY", "made-up")
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        return connect(OPENAI_MODEL, None)

    def response(item):
        model = OPENAI_MODEL.partition(":")[2]
        return body(id="resp", created_at=1, model=model, status="completed", output=[item])

    finishes = {"type": "function_call", "call_id": "1", **FINISH.calls[0]["function"]}
    refuses = {"type": "message", "id": "msg", "content": [{"type": "refusal", "refusal": "No."}]}
    chat = chat(response(finishes), response(refuses), model=openai)
    assert chat.run() == 42
    assert chat.server.requests[0]["max_output_tokens"] == 16_000
    with pytest.raises(UnusableReplies, match="refused the request: No"):
        chat.run()
