import socket

import pytest
from chat_server import Disconnect, Hang, Response, Trickle, call, calls, raw, status, text

from failfirst.agents.history import ELIDED
from failfirst.agents.model import connect
from failfirst.errors import ModelError

LONG = calls(call("echo", word="x", times=1000))
FINISH = calls(call("finish", answer=42))
OVERFLOW = status(400, "the request exceeds the available context size")
PASSING = {
    "429": (status(429), 6),
    "500": (status(500), 5),
    "disconnect": (Disconnect(), 4),
    "html": (raw(b"<html>Welcome</html>", "text/html"), 4),
    "half a body": (raw(b'{"choices": [{"mess'), 4),
    "binary": (raw(b"\xff\xfe\x00"), 4),
    "a list": (raw(b"[]"), 4),
    "no choices": (raw(b'{"choices": []}'), 4),
    "wrong types": (raw(b'{"choices": [3]}'), 4),
    "empty": (text(" \n"), 4),
}


@pytest.mark.parametrize("name", PASSING)
def test_a_passing_failure_is_retried_and_is_not_a_step(chat, name):
    chat = chat(PASSING[name][0], FINISH, max_steps=1)
    assert chat.run() == 42
    assert [event["wait"] for event in chat.of("retry")] == chat.waits == [1]


@pytest.mark.parametrize("name", PASSING)
def test_a_lasting_failure_is_a_model_error(chat, name):
    reply, attempts = PASSING[name]
    chat = chat(then=reply, max_steps=1)
    with pytest.raises(ModelError, match=f"after {attempts} attempts"):
        chat.run()
    assert len(chat.server.requests) == attempts  # so the SDK made none of its own
    assert chat.waits == [1, 2, 4, 8, 16][: attempts - 1]


def test_each_kind_of_failure_has_its_own_count(chat):
    chat = chat(status(429), status(429), text(""), text(""), status(500), Disconnect(), FINISH)
    assert chat.run() == 42
    assert chat.waits == [1, 2, 1, 2, 1, 1]


def test_failures_that_take_turns_still_end_the_run(chat):
    chat = chat(*[status(429), status(500), status(503)] * 10)
    with pytest.raises(ModelError, match=r"HTTP 500.*after 5 attempts"):
        chat.run()
    assert len(chat.server.requests) == 8


def test_a_dead_endpoint_is_given_up(chat):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unheard.getsockname()[1]}/v1"
        chat = chat(model=lambda server: connect("local", url))
        with pytest.raises(ModelError, match=r"at 127\.0\.0\.1:\d+ could not be reached"):
            chat.run()
    assert sum(chat.waits) == 7


@pytest.mark.parametrize(
    ("reply", "next_step"),
    [
        (status(400), "support tool calls"),
        (status(401), "FAILFIRST_API_KEY"),
        (status(403), "FAILFIRST_API_KEY"),
        (status(404), "--model"),
        (Response(429, b'{"error": {"code": "insufficient_quota"}}'), "credit"),
        (status(429, headers={"Retry-After": "3600"}), "rate limit"),
        (OVERFLOW, "larger context window"),
    ],
)
def test_a_hopeless_failure_ends_at_once(chat, reply, next_step):
    chat = chat(then=reply)
    with pytest.raises(ModelError) as error:
        chat.run()
    assert next_step in error.value.next_step
    assert len(chat.server.requests) == 1


@pytest.mark.parametrize(("header", "wait"), [("7", 7), ("0", 0), ("soon", 1), ("-3", 1)])
def test_retry_after_is_honoured(chat, header, wait):
    chat = chat(status(429, headers={"Retry-After": header}), FINISH)
    chat.run()
    assert chat.waits == [wait]


def test_a_wait_past_the_time_limit_is_not_begun(chat):
    chat = chat(status(503, headers={"Retry-After": "100"}), max_seconds=60)
    with pytest.raises(ModelError, match="no time is left"):
        chat.run()
    assert chat.waits == []


def test_tokens_spent_on_empty_replies_are_the_providers_failure(chat):
    chat = chat(then=text("", usage=(900, 1)), max_tokens=2_000)
    with pytest.raises(ModelError, match=r"empty reply.*budget ran out"):
        chat.run()
    assert chat.meter.input_tokens == 900


@pytest.mark.parametrize("reply", [Hang(), Trickle()])
def test_running_out_of_time_on_a_stuck_server_is_a_model_error(chat, reply):
    with pytest.raises(ModelError, match="did not answer in time"):
        chat(then=reply, max_seconds=0.4).run()


def test_a_timeout_is_retried_once(chat):
    with pytest.raises(ModelError, match=r"did not answer in time \(after 2 attempts"):
        chat(then=Hang(), request_seconds=0.1).run()


def test_overflow_elides_the_oldest_results(chat):
    chat = chat(LONG, LONG, LONG, OVERFLOW, FINISH)
    assert chat.run() == 42
    results = [message for message in chat.last_messages if message["role"] == "tool"]
    assert [result["content"] for result in results] == [ELIDED, "x" * 1000, "x" * 1000]
    assert chat.of("note")[-1]["elided"] == [results[0]["tool_call_id"]]


def test_lasting_overflow_is_a_model_error(chat):
    chat = chat(LONG, LONG, LONG, then=OVERFLOW)
    with pytest.raises(ModelError, match="context size"):
        chat.run()
    assert len(chat.server.requests) == 6


def test_a_server_that_allows_only_short_replies_gets_a_lower_limit(chat):
    def small(request):
        return FINISH if request["max_tokens"] <= 4096 else status(400, "max_tokens is too large")

    chat = chat(then=small)
    assert chat.run() == 42
    assert [request["max_tokens"] for request in chat.server.requests] == [16_000, 8_000, 4_000]
