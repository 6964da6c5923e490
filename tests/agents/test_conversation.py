import asyncio
import json
import signal
import threading
from dataclasses import replace

import pytest
from chat_server import Hang, call, calls, text
from pydantic_ai.messages import ModelResponse, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from failfirst.agents.conversation import MAX_WASTED_REPLIES
from failfirst.agents.phase import Phase
from failfirst.errors import ModelError

ECHO = calls(call("echo", word="a"))
FINISH = calls(call("finish", answer=42))
WASTED = {
    "no tool call": text("The answer is 42."),
    "not valid JSON": calls(call("echo", '{"word": ')),
    "not a tool": calls(call("functions.echo now")),
    "is missing": calls(call("echo")),
    "cut off": calls(call("finish", answer=4), finish_reason="length"),
    "length limit": text(None, finish_reason="length"),
}


def sign(name: str) -> str:
    return name


def assert_acceptable(messages):
    """The rules that strict providers hold a history to."""
    seen, owed = set(), []
    for message in messages:
        if message["role"] == "tool":
            assert message["tool_call_id"] == owed.pop(0)
            continue
        assert not owed
        assert message.get("content") or message.get("tool_calls")
        for made in message.get("tool_calls", []):
            assert made["id"] not in seen
            assert made["function"]["name"].isidentifier()
            assert isinstance(json.loads(made["function"]["arguments"]), dict)
            seen.add(made["id"])
            owed.append(made["id"])
    assert not owed


def test_a_phase_runs_to_its_handoff(chat):
    chat = chat(replace(ECHO, usage=(100, 10)), replace(FINISH, usage=(200, 20)), model="gpt-4o")
    assert chat.run() == 42
    assert [event["kind"] for event in chat.events] == [
        *["phase", "message", "message"],
        *["reply", "spend", "tool"] * 2,
    ]
    assert chat.of("spend")[-1] == {
        "kind": "spend",
        "steps": 2,
        "input_tokens": 300,
        "output_tokens": 30,
        "cost": pytest.approx(300 * 2.5e-6 + 30 * 10e-6),
    }


def test_a_new_phase_appends_its_goal_and_swaps_the_tools(chat):
    chat = chat(ECHO, FINISH, ECHO, calls(call("sign", name="me")))
    signing = Phase("signing", "Sign it.", [], [sign])
    chat.run(chat.phase.followed_by(signing))
    assert chat.run(signing) == "me"
    requests = chat.server.requests
    offered = [[tool["function"]["name"] for tool in request["tools"]] for request in requests]
    assert offered == [["echo", "finish"]] * 2 + [["sign"]] * 2
    for request in requests:
        assert chat.last_messages[: len(request["messages"])] == request["messages"]
    assert requests[2]["messages"][-1] == {"role": "user", "content": "Sign it."}
    assert "not a tool of the signing phase" in chat.last_messages[-1]["content"]


def test_calls_after_a_handoff_are_answered_but_not_run(chat):
    chat = chat(calls(call("finish", answer=1), call("finish", answer=2)), FINISH)
    assert chat.run() == 1
    assert chat.of("tool")[1]["result"].startswith("Not run")
    chat.run()
    assert_acceptable(chat.last_messages)


def test_refusals_do_not_end_the_phase(chat):
    chat = chat(*[calls(call("finish", answer=-1))] * (MAX_WASTED_REPLIES + 1), FINISH)
    assert chat.run() == 42
    assert chat.of("tool")[0]["refused"]
    assert chat.last_messages[-1]["content"] == "The answer is not negative."


def test_the_events_rebuild_the_conversation(chat):
    both = calls(call("echo", word="é"), call("finish", answer=-1), text="Two at once.")
    chat = chat(both, text("Hm."), text(""), ECHO, FINISH)
    chat.run()
    rebuilt = []
    for event in json.loads(json.dumps(chat.events)):
        if event["kind"] == "message":
            rebuilt.append((event["role"], event["text"], []))
        elif event["kind"] == "reply":
            rebuilt.append(("assistant", event["text"], [c["arguments"] for c in event["calls"]]))
        elif event["kind"] == "tool":
            rebuilt.append(("tool", event["result"], []))
    assert rebuilt[:-2] == [
        (
            message["role"],
            message["content"] or "",
            [json.loads(c["function"]["arguments"]) for c in message.get("tool_calls", [])],
        )
        for message in chat.last_messages
    ]


@pytest.mark.parametrize("fault", WASTED)
def test_wasted_replies_in_a_row_end_the_run(chat, fault):
    chat = chat(then=WASTED[fault])
    with pytest.raises(ModelError, match=fault):
        chat.run()
    assert len(chat.server.requests) == MAX_WASTED_REPLIES
    assert_acceptable(chat.last_messages)


def test_a_good_call_forgives_wasted_replies(chat):
    nudged = [text("Thinking.")] * (MAX_WASTED_REPLIES - 1)
    chat = chat(*nudged, ECHO, *nudged, FINISH)
    assert chat.run() == 42
    assert "`finish`" in chat.last_messages[-1]["content"]


def test_half_a_character_in_a_reply_does_not_spoil_the_history(chat):
    chat = chat(text("a\ud800"), calls(call("echo", '{"word": "\ud800"}')), FINISH)
    assert chat.run() == 42
    assert_acceptable(chat.last_messages)


def test_a_tools_exception_propagates_and_leaves_a_valid_history(chat):
    def explode() -> str:
        raise OSError("disk full")

    chat = chat(calls(call("explode"), call("explode")), FINISH)
    with pytest.raises(OSError, match="disk full"):
        chat.run(replace(chat.phase, tools=[explode]).followed_by(chat.phase))
    chat.run()
    assert_acceptable(chat.last_messages)


def test_any_pydantic_ai_model_will_do(chat):
    def answer(messages, info):
        return ModelResponse([ToolCallPart("finish", {"answer": len(info.function_tools)})])

    assert chat(model=lambda server: FunctionModel(answer)).run() == 2


def test_it_runs_inside_an_event_loop_and_then_outside(chat):
    chat = chat(then=FINISH)

    async def notebook_cell():
        return chat.run()

    assert (asyncio.run(notebook_cell()), chat.run()) == (42, 42)


def test_ctrl_c_interrupts_a_request(chat):
    def interrupt(request):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return Hang()

    chat = chat(interrupt, FINISH)
    # A process started in the background inherits an ignored SIGINT.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            chat.run()
    finally:
        signal.signal(signal.SIGINT, previous)
    assert chat.run() == 42


def test_an_interrupt_from_inside_the_model_reaches_the_caller(chat):
    def interrupt(messages, info):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        chat(model=lambda server: FunctionModel(interrupt)).run()
    assert chat(FINISH).run() == 42
