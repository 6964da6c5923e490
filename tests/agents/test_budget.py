import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import pytest
from chat_server import Hang, call, calls

from failfirst.agents.budget import Budget, BudgetSpent, Meter, RequestEstimate

ROOMY = Budget(max_steps=1000, max_tokens=10**9, max_cost=1000.0, max_seconds=600.0)
ECHO = calls(call("echo", word="word ", times=200))
FINISH = calls(call("finish", answer=1))


def greedy(request):
    """Uses every token that the request allows."""
    return replace(ECHO, usage=(len(str(request)) // 4, min(request["max_tokens"], 3000)))


def test_steps_stop_at_the_limit(chat):
    chat = chat(then=ECHO, max_steps=3)
    with pytest.raises(BudgetSpent, match=r"3 used of 3.*--max-steps"):
        chat.run()
    assert len(chat.server.requests) == 3


def test_a_phase_has_its_own_limit_and_the_conversation_outlives_it(chat):
    chat = chat(ECHO, ECHO, FINISH)
    with pytest.raises(BudgetSpent, match="count took 2") as spent:
        chat.run(replace(chat.phase, max_steps=2))
    assert spent.value.limit == "phase"
    assert chat.run(replace(chat.phase, max_steps=1)) == 1


@pytest.mark.parametrize("limit", [100, 2_000, 9_000])
def test_tokens_never_pass_the_limit(chat, limit):
    chat = chat(then=greedy, max_tokens=limit)
    with pytest.raises(BudgetSpent, match="--max-tokens"):
        chat.run()
    assert limit - 1_500 < chat.meter.input_tokens + chat.meter.output_tokens <= limit


@pytest.mark.parametrize("limit", [0, 0.02, 0.1])
def test_cost_never_passes_the_limit(chat, limit):
    chat = chat(then=greedy, model="gpt-4o", max_cost=limit)
    with pytest.raises(BudgetSpent, match="--max-cost"):
        chat.run()
    assert limit - 0.01 < chat.meter.cost <= limit


def test_an_unpriced_model_is_noted_once(chat):
    chat = chat(ECHO, FINISH, FINISH, max_cost=0)
    chat.run()
    chat.run()
    assert ["--max-tokens" in note["text"] for note in chat.of("note")] == [True]
    assert chat.meter.cost is None


def test_a_server_that_reports_no_usage_is_metered_by_estimate(chat):
    chat = chat(then=replace(ECHO, usage=False), model="gpt-4o", max_tokens=8_000)
    with pytest.raises(BudgetSpent, match="--max-tokens"):
        chat.run()
    assert len(str(chat.server.requests)) // 4 < chat.meter.input_tokens < 8_000
    assert chat.meter.output_tokens > 0
    assert chat.meter.cost > 0


def test_no_tool_starts_once_time_is_up(chat):
    chat = chat(calls(call("dawdle"), call("dawdle")))
    ran = []

    def dawdle() -> str:
        ran.append(True)
        chat.meter.budget = replace(chat.meter.budget, max_seconds=0)
        return "done"

    with pytest.raises(BudgetSpent, match="--max-time"):
        chat.run(replace(chat.phase, tools=[dawdle]))
    assert len(ran) == 1


def test_too_little_time_for_a_usual_reply_is_not_the_providers_fault(chat):
    chat = chat(Hang(), max_seconds=0.3)
    chat.meter.count_step(seconds=20)
    with pytest.raises(BudgetSpent, match="--max-time"):
        chat.run()


@pytest.mark.parametrize("limit", [{"max_steps": 20}, {"max_tokens": 10_000}, {"max_cost": 10.0}])
def test_threads_that_share_a_meter_use_all_of_it_and_no_more(limit):
    meter = Meter(replace(ROOMY, **limit))

    def spend(_):
        with suppress(BudgetSpent):
            while True:
                with meter.reserve(RequestEstimate(300, 2_000, 0.25, 1 / 1024)):
                    time.sleep(0.001)
                    meter.charge(300, 200, 0.5)
                    meter.count_step(0)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(spend, range(8)))
    assert (meter.steps, meter.input_tokens, meter.cost) == (20, 6_000, 10.0)
