"""Models and servers that are bad at tool calls: carry on where possible, or say why not."""

import json
import random
import re

import pytest
from chat_server import ChatServer, call, calls, status, text
from jsonschema import Draft202012Validator
from pydantic import BaseModel
from pydantic_ai.messages import ModelResponse, TextPart
from pydantic_ai.tools import ToolDefinition

from failfirst.agents.budget import Budget, Meter
from failfirst.agents.conversation import MAX_REPEATS
from failfirst.agents.model import connect
from failfirst.agents.model_check import ModelCheck
from failfirst.agents.phase import Phase
from failfirst.agents.written_calls import with_written_calls
from failfirst.errors import ModelError

CALL = '{"name": "echo", "arguments": {"word": "7", "times": 2}}'
FINISH = text('{"name": "finish", "arguments": {"answer": 42}}')
WRITTEN = {
    "bare": CALL,
    "fenced": f"I will call it {{now}}.\n```json\n{CALL}\n```",
    "Hermes": f"<tool_call>\n{CALL}\n</tool_call>",
    "SmolLM2": f"<tool_call>[{CALL}]</tool_call>",
    "Mistral": f"[TOOL_CALLS] [{CALL}]",
    "Llama": "<|python_tag|>" + CALL.replace("arguments", "parameters"),
    "Llama's tag": '<function=echo>{"word": "7", "times": 2}</function>',
    "OpenAI's": json.dumps({"tool_calls": [call("echo", word="7", times=2)]}),
    "Qwen": "<tool_call>\n<function=echo>\n<parameter=word>\n7\n</parameter>\n"
    "<parameter=times>\n2\n</parameter>\n</function>\n</tool_call>",
    "after a thought": f"<think>Not {FINISH.text} yet.</think>{CALL}",
}
NOT_CALLS = [
    '{"name": "Ada", "arguments": {}}',
    '{"name": "echo", "description": "Repeat a word.", "parameters": {"type": "object"}}',
    f"<think>Perhaps {CALL}",
    "<function=echo><parameter=word>half a fi",
    '{"name": "echo", "arguments": ' + "[" * 5000,
]
ECHO = [ToolDefinition(name="echo", parameters_json_schema={"properties": {}})]


@pytest.mark.parametrize("form", WRITTEN)
def test_a_call_in_the_text_is_taken(chat, form):
    chat = chat(text(WRITTEN[form]), FINISH)
    assert chat.run() == 42
    assert chat.last_messages[-1]["content"] == "77"
    assert chat.last_messages[-2]["tool_calls"][0]["function"]["name"] == "echo"


@pytest.mark.parametrize("said", NOT_CALLS, ids=range(len(NOT_CALLS)))
def test_what_only_looks_like_a_call_is_not(said):
    assert not with_written_calls(ModelResponse([TextPart(said)]), ECHO).tool_calls


def test_any_argument_survives_any_prose_around_it():
    rng, pieces = random.Random(0), ["{", "}", '"', "\\", "\n", "[", "é", " ", "name", "{}", ":"]
    for _ in range(300):
        word, before, after = ("".join(rng.choices(pieces, k=8)) for _ in range(3))
        said = f"{before}\n{json.dumps({'name': 'echo', 'arguments': {'word': word}})}\n{after}"
        [found] = with_written_calls(ModelResponse([TextPart(said)]), ECHO).tool_calls
        assert found.args_as_dict() == {"word": word}


@pytest.mark.parametrize(
    "opening",
    [
        [status(400, "registry.example/library/small does not support tools")],
        [status(500, "tools param requires --jinja flag")],
        [status(400, '"auto" tool choice requires --enable-auto-tool-choice')],
        [text("Sure."), text("I can help with that.")],
    ],
    ids=["Ollama", "llama.cpp", "vLLM", "tools dropped in silence"],
)
def test_without_tool_calls_a_schema_takes_their_place(chat, opening):
    chat = chat(*opening, text(CALL), FINISH)
    assert (chat.run(), chat.waits) == (42, [])
    earlier, last = chat.server.requests[-2:]
    assert "tools" not in last
    assert "- echo: Repeat a word." in last["messages"][0]["content"]
    assert re.fullmatch("su(au)+", "".join(message["role"][0] for message in last["messages"]))
    assert last["messages"][: len(earlier["messages"])] == earlier["messages"]
    assert last["messages"][-1]["content"] == "Result of echo:\n77"
    assert "JSON schema" in chat.of("note")[-1]["text"]


def test_the_schema_admits_only_the_phases_calls(chat):
    class Point(BaseModel):
        x: int

    def plot(point: Point) -> int:
        return point.x

    good = {"name": "plot", "arguments": {"point": {"x": 1}}}
    chat = chat(status(400, "no tools here"), text(json.dumps(good)))
    assert chat.run(Phase("p", "Plot.", chat.phase.tools, [plot])) == 1
    schema = Draft202012Validator(
        chat.server.requests[-1]["response_format"]["json_schema"]["schema"]
    )
    bad = [good | {"name": "echo"}, good | {"name": "finish"}, good | {"arguments": {"point": {}}}]
    assert [schema.is_valid(each) for each in (good, *bad)] == [True, False, False, False]


def test_without_a_schema_either_plain_text_will_do(chat):
    chat = chat(status(400, "no tools here"), status(400, "unknown field response_format"), FINISH)
    assert chat.run() == 42
    assert not {"tools", "response_format"} & chat.server.requests[-1].keys()


def test_a_model_that_has_called_tools_keeps_them(chat):
    chat = chat(calls(call("echo", word="a")), *[text("Hm.")] * 3, FINISH)
    chat.run()
    assert "tools" in chat.server.requests[-1]


def test_a_loop_is_warned_of_and_then_stopped(chat):
    chat = chat(then=calls(call("echo", word="a")))
    with pytest.raises(ModelError, match="same call of `echo`"):
        chat.run()
    assert len(chat.server.requests) == MAX_REPEATS
    assert "Do something else" in json.dumps(chat.last_messages)


def fitness(server):
    return ModelCheck(connect("local", server.url), Meter(Budget(50, 10**6, 1, 600)))


def hands_it_in(request):
    return calls(call("hand_in", answer=int(request["messages"][-1]["content"][-5:-1])))


def test_fitness_needs_a_result_to_be_used():
    read = text('{"name": "read_note", "arguments": {"name": "door"}}')
    with ChatServer([read, hands_it_in]) as server:
        assert "2 requests, by tool calls that its server leaves" in fitness(server).tool_calls()
    with ChatServer([calls(call("hand_in", answer=n)) for n in range(9)]) as server:
        with pytest.raises(ModelError, match="did not pass one tool's result"):
            fitness(server).tool_calls()


def test_fitness_finds_a_small_context_however_the_server_treats_it():
    refusal = status(400, "request exceeds the available context size (8192 tokens)")
    with ChatServer(
        [text("OK", usage=(16_020, 1)), text("OK", usage=(4096, 1)), refusal]
    ) as server:
        assert fitness(server).context() == "at least 16,000 tokens"
        for words in ("only 4,096 tokens", "8192"):
            with pytest.raises(ModelError, match=words) as raised:
                fitness(server).context()
            assert "OLLAMA_CONTEXT_LENGTH" in raised.value.next_step


def test_a_listed_context_costs_no_request(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    with ChatServer() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        listed = ModelCheck(connect("openai:gpt-4o", None), Meter(Budget(50, 10**6, 1, 600)))
        assert (listed.context(), server.requests) == (
            "128,000 tokens, as listed for this model",
            [],
        )
