import json
import sys

import pytest
from chat_server import call, calls, raw, status

from failfirst.agents.model import connect
from failfirst.agents.price import find_price
from failfirst.errors import InputError, ModelError, SetupError

FINISH = calls(call("finish", answer=42))
URL = "http://127.0.0.1:1/v1"  # never contacted


@pytest.mark.parametrize(
    ("name", "sent"), [("qwen2.5:7b",) * 2, ("mistral:7b",) * 2, ("openai:my-model", "my-model")]
)
def test_a_custom_endpoint_gets_the_name_as_it_knows_it(chat, name, sent):
    chat = chat(FINISH, model=name)
    chat.run()
    assert chat.server.requests[0]["model"] == sent


@pytest.mark.parametrize("key", [None, "for-this-server"])
def test_a_custom_endpoint_gets_only_its_own_key(chat, monkeypatch, key):
    for variable in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{variable}", "private")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Token: private")
    if key:
        monkeypatch.setenv("FAILFIRST_API_KEY", key + "\n")
    chat = chat(FINISH)
    chat.run()
    assert "private" not in str(chat.server.headers)
    assert chat.server.headers[0].get("authorization") == (key and f"Bearer {key}")


def test_a_nearly_compatible_server_is_understood(chat):
    bare = {"function": {"name": "finish", "arguments": {"answer": 42}}}
    body = {"choices": [{"message": {"role": "assistant", "tool_calls": [bare]}}]}
    assert chat(raw(json.dumps(body).encode())).run() == 42


def test_an_error_sent_with_status_200_is_quoted(chat):
    with pytest.raises(ModelError, match="unusable reply: out of memory"):
        chat(then=raw(b'{"error": {"message": "out of memory"}}')).run()


def test_a_key_that_the_server_quotes_is_hidden(chat, monkeypatch):
    monkeypatch.setenv("FAILFIRST_API_KEY", "open-sesame")
    chat = chat(status(500, "saw open-sesame"), status(401, "open-sesame is wrong"))
    with pytest.raises(ModelError, match=r"\[key\] is wrong") as error:
        chat.run()
    assert "sesame" not in f"{error.value} {chat.events}"


@pytest.mark.parametrize(
    ("name", "url"),
    [
        ("gpt-4o", None),
        ("test", None),
        ("openai:", None),
        ("nobody:model", None),
        ("", URL),
        ("m", ""),
        ("m", "localhost:11434"),
        ("m", "ftp://localhost/v1"),
        ("m", "http://"),
        ("m", "http://[::1/v1"),
        ("m", "http://localhost:port/v1"),
        ("m", "http://localhost:99999/v1"),
        ("m", "http://local host/v1"),
        ("m", "http://999.0.0.1/v1"),
        ("m", "http://me:sesame@localhost/v1"),
        ("m", "http://localhost/v1?key=sesame"),
    ],
)
def test_a_bad_name_or_url_is_an_input_error(name, url):
    with pytest.raises(InputError) as error:
        connect(name, url)
    assert "sesame" not in str(error.value)


@pytest.mark.parametrize(
    ("host", "is_openai"),
    [("api.openai.com", True), ("mine.openai.azure.com", True), ("localhost", False)],
)
def test_a_known_host_gets_max_completion_tokens_from_the_start(host, is_openai):
    profile = connect("any", f"https://{host}/openai/v1").profile  # connecting sends nothing
    assert profile["openai_chat_supports_max_completion_tokens"] == is_openai


def test_a_missing_key_names_its_variable(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    with pytest.raises(ModelError, match="Set OPENAI_API_KEY"):
        connect("openai:gpt-4o", None)


def test_a_missing_package_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "groq", None)
    with pytest.raises(SetupError, match=r"pip install 'pydantic-ai-slim\[groq\]'"):
        connect("groq:any", None)


@pytest.mark.parametrize(
    ("name", "priced"),
    [("gpt-4o", True), ("gpt-4o-2024-08-06", True), ("deepseek-r1:7b", False), ("relay", False)],
)
def test_a_custom_endpoint_is_priced_only_under_a_vendors_exact_name(name, priced):
    assert (find_price(connect(name, URL)) is not None) == priced


def test_anthropic_is_retried_cached_and_priced(chat, monkeypatch):
    def anthropic(server):
        monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up")
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        return connect("anthropic:claude-sonnet-4-6", None)

    def uses(*tools):
        message = {
            "id": "msg",
            "type": "message",
            "role": "assistant",
            "model": "claude-sonnet-4-6",
            "stop_reason": "tool_use",
            "content": [{"type": "tool_use", "id": n, "name": n, "input": i} for n, i in tools],
            "usage": {"input_tokens": 100, "cache_read_input_tokens": 1000, "output_tokens": 10},
        }
        return raw(json.dumps(message).encode())

    both = uses(("echo", {"word": "a"}), ("finish", {"answer": 1}))
    chat = chat(status(529), both, uses(("finish", {"answer": 2})), model=anthropic)
    assert (chat.run(), chat.run(), chat.waits) == (1, 2, [1])
    blocks = [block["type"] for block in chat.last_messages[-1]["content"]]
    assert blocks == ["tool_result", "tool_result", "text"]
    assert "cache_control" in json.dumps(chat.server.requests[-1])
    assert chat.meter.cost == pytest.approx(2 * (100 * 3e-6 + 1000 * 0.3e-6 + 10 * 15e-6))
