import itertools
import math
import random
import threading

import pytest

from failfirst.agents.budget import Budget, Meter
from failfirst.errors import ModelError
from failfirst.prompt.running import rate_limit
from failfirst.prompt.running.callable_agent import CallableAgent
from failfirst.prompt.running.runner import PromptTestRunner
from failfirst.prompt.running.samples import PassThreshold
from failfirst.prompt.running.versions import PromptVersion
from failfirst.prompt.suite.model import Suite
from failfirst.runs.events import discard
from failfirst.runs.statistics import exact_proportion, sign_test

VERSION = PromptVersion("", [])


def planned(function, names="a", concurrency=1, **defaults):
    tests = [{"id": name, "user": name, "expect": {"says": "yes"}} for name in names]
    suite = Suite.model_validate({"defaults": defaults, "tests": tests})
    meter = Meter(Budget(10, 10, 1, 60))
    agent = CallableAgent("f", lambda messages, _: function(messages[-1]["content"]), meter)
    runner = PromptTestRunner(agent, meter, discard, rate_limit.RateLimiter(None), concurrency)
    return runner, runner.plan(suite, suite.tests)


def test_stopping_early_gives_the_whole_runs_outcome_with_no_sample_to_spare():
    chance = random.Random(4)
    for _ in range(80):
        reruns, rate = chance.randint(1, 12), chance.choice([0.1, 0.5, 0.8, 0.95, 1])
        answers = chance.choices(["yes", "no"], [chance.random(), 0.2], k=reruns)
        needed = math.ceil(rate * reruns - 1e-9)
        left = iter(answers)
        runner, (sampled,) = planned(
            lambda _, left=left: next(left),
            "a",
            chance.randint(1, 5),
            reruns=reruns,
            min_pass_rate=rate,
        )
        runner.sample_until_decided([sampled], VERSION)
        assert sampled.passed is (answers.count("yes") >= needed)
        settled_at = next(
            n
            for n in itertools.count(1)
            if answers[:n].count("yes") >= needed or answers[:n].count("no") > reruns - needed
        )
        assert len(sampled.samples) == settled_at == reruns - len(list(left))


def test_a_rate_is_not_rounded_up_by_floats():
    assert PassThreshold.from_rate(25, 0.28).needed == 7
    assert PassThreshold.from_rate(15, 0.95).needed == 15


def test_samples_run_side_by_side_up_to_the_limit():
    three, inside, most = threading.Barrier(3), [], []

    def meet(name):
        inside.append(name)
        most.append(len(inside))
        three.wait(30)
        inside.remove(name)
        return "yes"

    runner, sampled_tests = planned(meet, "abcdef", concurrency=3)
    runner.sample_until_decided(sampled_tests, VERSION)
    assert all(sampled.passed for sampled in sampled_tests)
    assert max(most) == 3


def test_the_rate_limit_spaces_requests_out(monkeypatch):
    waits, limit = [], rate_limit.RateLimiter(per_minute=120)
    monkeypatch.setattr(limit, "sleep", waits.append)
    monkeypatch.setattr(rate_limit, "time", type("Clock", (), {"monotonic": lambda: 100.0}))
    for _ in range(3):
        limit.wait_for_slot()
    assert waits == [0, 0.5, 1]


@pytest.mark.parametrize(
    ("down", "statuses"),
    [("b", "passed unfinished passed passed passed"), ("bcd", "passed" + " unfinished" * 4)],
)
def test_a_providers_error_leaves_a_test_unfinished_and_three_end_the_run(down, statuses):
    def answer(name):
        if name in down:
            raise ModelError("It is down.", "Wait.")
        return "yes"

    runner, sampled_tests = planned(answer, "abcde")
    with pytest.raises(ModelError):
        runner.sample_until_decided(sampled_tests, VERSION, keep_going=True)
    assert [sampled.result().status for sampled in sampled_tests] == statuses.split()
    assert sampled_tests[1].result().error == "It is down."


@pytest.mark.parametrize(
    ("count", "total", "low", "high"),
    [(0, 10, 0, 0.3085), (10, 10, 0.6915, 1), (5, 10, 0.1870, 0.8130), (1, 1, 0.025, 1)],
)
def test_intervals_match_the_tables(count, total, low, high):
    found = exact_proportion(count, total)
    assert (found.low, found.high) == pytest.approx((low, high), abs=1.1e-4)


@pytest.mark.parametrize(
    "threshold", [PassThreshold(15, 15), PassThreshold(10, 8), PassThreshold(9, 5)]
)
def test_an_interval_covers_the_true_rate_although_sampling_stops_early(threshold):
    def coverage(rate, passes=0, failures=0):
        if not threshold.samples_to_go(passes, failures):
            found = exact_proportion(passes, passes + failures)
            return found.low <= rate <= found.high
        after_pass = coverage(rate, passes + 1, failures)
        return rate * after_pass + (1 - rate) * coverage(rate, passes, failures + 1)

    assert min(coverage(percent / 100) for percent in range(1, 100)) >= 0.95


def test_sign_test():
    assert (sign_test(0, 0), sign_test(6, 0)) == (1, pytest.approx(2 / 64))
