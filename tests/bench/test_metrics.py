"""Measures, intervals and the paired comparison, on results that are given."""

import json

import pytest

from failfirst.bench.metrics import measure
from failfirst.cli.app import run
from failfirst.runs.bench_record import Bench, FixScore, TaskResult, TaskUsage
from failfirst.runs.folder import RunFolder
from failfirst.runs.statistics import estimate_amount, estimate_share, estimate_share_difference


def repair(task, first, final, verdict="proven", repeat=1, cost=1):
    return TaskResult(
        instance_id=task,
        repeat=repeat,
        status="scored",
        round_0=FixScore(applies=True, resolved=first),
        fix=FixScore(applies=True, resolved=final),
        verdict=verdict,
        usage=TaskUsage(cost=cost),
    )


def bench_of(results):
    repeats = {result.instance_id: result.repeat for result in results}
    return Bench(
        instances="", plan="", subjects=["fixes"], settings={}, repeats=repeats, results=results
    )


def saved(folder, results):
    with RunFolder(folder, "bench fix", "") as folder:
        folder.record.bench, folder.record.status = bench_of(results), "finished"
    return str(folder.path)


def test_every_task_stays_in_the_denominator():
    results = [
        repair("helped", False, True),
        repair("harmed", True, False),
        repair("untested", True, True, "unproven", cost=4),
        TaskResult(instance_id="lost", repeat=1, status="failed"),
        TaskResult(instance_id="waiting", repeat=1, status="pending"),
    ]
    assert {k: (v.mean, v.tasks) for k, v in measure(bench_of(results)).items()} == {
        **dict.fromkeys(("resolved", "resolved_round_0", "proven"), (0.4, 5)),
        **dict.fromkeys(("helped", "harmed", "infrastructure_failures"), (0.2, 5)),
        "wrongly_proven": (0.5, 2),
        "cost": (2, 3),
        **dict.fromkeys(("tokens", "seconds"), (0, 3)),
    }


def test_repeats_do_not_pass_for_more_tasks():
    once = [repair("a", True, True), repair("b", False, False)]
    thrice = [r.model_copy(update={"repeat": n}) for r in once for n in (1, 2, 3)]
    assert measure(bench_of(thrice)) == measure(bench_of(once))


def test_an_unknown_price_is_not_zero():
    assert "cost" not in measure(bench_of([repair("a", True, True, cost=None)]))


@pytest.mark.parametrize(("yes", "count"), [(81, 263), (1, 29), (0, 20), (20, 20)])
def test_each_end_of_a_shares_interval_is_where_the_score_test_rejects(yes, count):
    found = estimate_share([1] * yes + [0] * (count - yes))
    assert found.low < found.high
    for end in (found.low, found.high):
        allowed = 1.959964 * (end * (1 - end) / count) ** 0.5
        assert abs(yes / count - end) == pytest.approx(allowed, abs=1e-5)


def test_runs_that_never_differ_still_leave_doubt():
    few, many = estimate_share_difference([0] * 10), estimate_share_difference([0] * 1000)
    assert few.low < many.low < 0 < many.high < few.high


def test_an_amounts_interval_is_near_the_normal_one():
    found = estimate_amount([0, 2] * 50)  # the mean's deviation is 0.1
    assert (found.low, found.high) == pytest.approx((0.804, 1.196), abs=0.03)


def test_compares_two_runs_task_by_task(tmp_path, capsys):
    first = [repair(f"t{n}", False, n == 0) for n in range(10)]
    second = [repair(f"t{n}", False, n > 0) for n in range(11)]
    folders = saved(tmp_path / "a", first), saved(tmp_path / "b", second)
    assert run(["bench", "compare", *folders, "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    resolved = found["metrics"]["resolved"]
    assert (found["tasks"], found["unpaired"], resolved["lower"]) == (10, ["t10"], ["t0"])
    assert (resolved["first"], resolved["second"], resolved["change"]["mean"]) == (0.1, 0.9, 0.8)
    assert resolved["change"]["low"] > 0
    assert resolved["p"] == pytest.approx(2 * 11 / 2**10, abs=1e-4)
    assert run(["bench", "compare", *folders]) == 0
    assert "+80.0%" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (repair("b", True, True), "no task in common"),
        (TaskResult(instance_id="a", repeat=1, status="pending"), "still to do"),
    ],
)
def test_refuses_runs_that_cannot_be_paired(other, cause, tmp_path, capsys):
    folders = saved(tmp_path / "a", [repair("a", True, True)]), saved(tmp_path / "b", [other])
    assert run(["bench", "compare", *folders, "--json"]) == 2
    assert cause in json.loads(capsys.readouterr().out)["reason"]
