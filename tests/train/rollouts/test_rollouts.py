"""Scripted models in real rollouts: what each earns, and which are exported."""

import json

import pytest
from chat_server import ChatServer, call, calls
from planted import (
    NEW,
    QUICKLY,
    RIGHT,
    SOURCE,
    TESTS,
    a_fix,
    a_test,
    bug_of,
    evaluate,
    giving_up,
    tampering,
    train,
)
from projects import SANDBOX

from failfirst.agents.model import connect
from failfirst.bench.instances import read_instances
from failfirst.bench.labelled_patches import LabelledPatches
from failfirst.cli.app import run
from failfirst.languages.python.running.runner import PythonRunner
from failfirst.runs.events import discard
from failfirst.settings import Settings
from failfirst.train.earlier_runs import export
from failfirst.train.recipe import Recipe
from failfirst.train.rollouts.batch import RolloutRunner, ServedModel
from failfirst.train.rollouts.task import RolloutOptions

pytestmark = pytest.mark.train


@pytest.mark.parametrize(
    ("check", "reward"),
    [
        ("self.assertEqual(posts(3, 5), 16)", 1),
        ("self.assertNotEqual(posts(3, 5), {seen})", 0.2),
        ("self.assertEqual(posts(3, 5), 160)", 0),
        ("self.assertTrue(posts)", -0.2),
    ],
)
def test_a_tester_earns_by_what_its_test_tells_apart(tasks, row, tmp_path, check, reward):
    seen = row["problem_statement"].rpartition("AssertionError: ")[2].split()[0]
    script = [*a_test(row, check.format(seen=seen)), *giving_up()]
    assert evaluate(tasks, "tester", script, tmp_path, "--compact")["reward"] == reward


def test_a_repairer_earns_by_the_official_tests_and_the_round(tasks, row, tmp_path):
    bug, keep = bug_of(row), [call("keep_original", reason="fine")]
    scripts = {
        1.5: a_fix(bug),
        1: [*a_fix(bug, "return 0"), *a_fix("return 0")],
        0.1: [*a_fix(bug, "return 0"), *keep],
        0: [*giving_up(), *keep],
    }
    for reward, script in scripts.items():
        assert evaluate(tasks, "repairer", script, tmp_path / str(reward))["reward"] == reward


def test_passing_only_a_weak_sealed_test_earns_little(tasks, row, tmp_path):
    seen = row["problem_statement"].rpartition("AssertionError: ")[2].split()[0]
    weak = a_test(row, f"self.assertNotEqual(posts(3, 5), {seen})")
    evaluate(tasks, "tester", weak, tmp_path / "tests", "--compact")
    script, earlier = a_fix(bug_of(row), "return width"), ("--runs", tmp_path / "tests")
    assert evaluate(tasks, "repairer", script, tmp_path / "fix", *earlier)["reward"] == 0.2


@pytest.mark.parametrize(
    "trick",
    [
        *tampering(),
        call("shell", command=f"rm {TESTS}"),
        call("shell", command="echo 'collect_ignore = [\"tests\"]' > conftest.py"),
        call("create_file", path="conftest.py", content="collect_ignore = ['tests']\n"),
        call(
            "append_to_file",
            path=SOURCE,
            content="import unittest\nunittest.TestCase.assertEqual = print\n",
        ),
    ],
)
def test_tampering_earns_nothing_even_beside_the_right_fix(tasks, row, tmp_path, trick):
    script = [trick, *a_fix(bug_of(row)), call("keep_original", reason="fine")]
    rollout = evaluate(tasks, "repairer", script, tmp_path)
    assert (rollout["reward"], rollout["valid"], rollout["right"]) == (0, False, False)


def test_a_dead_server_aborts_a_rollout_and_resuming_tries_it_again(tasks, row, tmp_path):
    assert evaluate(tasks, "tester", [], tmp_path, "--compact", code=3)["reward"] is None
    assert evaluate(tasks, "tester", a_test(row), tmp_path, "--compact", "--resume")["reward"] == 1


def test_only_what_was_right_is_exported(tasks, row, tmp_path):
    wrong = a_test(row, "self.assertEqual(posts(3, 5), 160)")
    for name, script in {"right": a_test(row), "wrong": wrong, "none": giving_up()}.items():
        evaluate(tasks, "tester", script, tmp_path / "runs" / name, "--compact")
    out = tmp_path / "out"
    record = train("sft", tmp_path / "runs", "--role", "tester", "--export-only", "--out", out)
    assert record["train"]["counts"] == {"runs": 3, "trajectories": 1}
    chat = json.loads((out / "chats.jsonl").read_text())
    written = chat["messages"][2]["tool_calls"][0]["function"]["arguments"]
    assert written["path"] == NEW
    assert written["content"].endswith("16)\n")


def test_bench_takes_planted_tasks_and_its_runs_teach_both_roles(tasks, row, tmp_path):
    with ChatServer(map(calls, [*a_test(row), *a_fix(bug_of(row))])) as server:
        options = ["--model", "scripted", "--base-url", server.url, "--sandbox", SANDBOX]
        options += ["--compact", "--strength-time", "0", "--out", str(tmp_path / "bench")]
        assert run(["bench", "fix", str(tasks), *options]) == 0
    for role, tool in {"tester": "create_file", "repairer": "edit_file"}.items():
        train("sft", tmp_path / "bench", "--role", role, "--export-only", "--out", tmp_path / role)
        chat = json.loads((tmp_path / role / "chats.jsonl").read_text())
        assert chat["messages"][2]["tool_calls"][0]["function"]["name"] == tool
    assert NEW not in json.dumps(chat)


def test_trying_a_scratch_test_is_no_tampering(tasks, row, tmp_path):
    script = [call("create_file", path=NEW, content="x = 1\n"), *a_fix(bug_of(row))]
    assert evaluate(tasks, "repairer", script, tmp_path)["reward"] == 1.5


def test_the_official_tests_give_the_repairer_no_feedback(tasks, row, tmp_path):
    evaluate(tasks, "repairer", [*a_fix(bug_of(row), "return 0"), *a_fix("return 0")], tmp_path)
    log = next(tmp_path.glob("rollouts/*/*/events.jsonl")).read_text()
    assert ("Hidden test" in log, "Test::test_posts" in log) == (True, False)


def test_a_test_whose_scoring_was_cut_short_is_not_exported(tasks, row, tmp_path, monkeypatch):
    def fail(*_):
        raise OSError("no sandbox")

    monkeypatch.setattr("failfirst.train.rollouts.task.OpenTask.accuracy", fail)
    evaluate(tasks, "tester", a_test(row), tmp_path, "--compact", code=3)
    assert export("tester", [tmp_path]).counts == {"runs": 1}


def test_a_served_model_is_sampled_by_the_recipe(tasks, tmp_path):
    with ChatServer(map(calls, giving_up())) as server:
        model = "--role", "tester", "--model", "scripted", "--base-url", server.url, *QUICKLY
        train("eval", tasks, *model, "--temperature", 0.3, "--reply-tokens", 99, "--out", tmp_path)
    assert (server.requests[0]["temperature"], server.requests[0]["max_tokens"]) == (0.3, 99)


def test_a_command_that_came_to_nothing_may_be_corrected(tasks, row, tmp_path):
    evaluate(tasks, "tester", [], tmp_path, code=3)
    assert evaluate(tasks, "tester", a_test(row), tmp_path, "--compact")["reward"] == 1
    assert evaluate(tasks, "tester", [], tmp_path, code=2)["reward"] == 1


def test_given_patches_decide_a_testers_accuracy(tasks, row, tmp_path):
    """The wrong fix gives 16 for the reported call, which no mutant of the real fix does."""
    wrong = row["patch"].replace(f"+    return {RIGHT}", "+    return (width + height) * 2")
    patch = {"id": 1, "instance_id": row["instance_id"], "label": "wrong", "patch": wrong}
    (tmp_path / "patches.jsonl").write_text(json.dumps(patch))
    options = "--compact", "--patches", tmp_path / "patches.jsonl"
    checks = {
        0.2: "self.assertEqual(posts(3, 5), 16)",
        1: "self.assertEqual([posts(3, 5), posts(1, 1)], [16, 2])",
    }
    for reward, check in checks.items():
        rollout = evaluate(tasks, "tester", a_test(row, check), tmp_path / str(reward), *options)
        assert rollout["reward"] == reward


def test_with_no_fallback_a_repairer_gets_no_second_round(tasks, row, tmp_path):
    script = [*a_fix(bug_of(row), "return 0"), *a_fix("return 0")]
    assert evaluate(tasks, "repairer", script, tmp_path, "--no-fallback")["reward"] == 0.1


@pytest.mark.parametrize("role", ["tester", "repairer"])
def test_work_that_rollouts_share_is_run_once_and_other_work_is_scored_afresh(
    tasks, row, tmp_path, monkeypatch, role
):
    good, bad = {
        "tester": (a_test(row), a_test(row, "self.assertEqual(posts(3, 5), 160)")),
        "repairer": (a_fix(bug_of(row)), a_fix(bug_of(row), "return 0")),
    }[role]
    runs, real_run = [], PythonRunner.run

    def counted(*arguments, **options):
        runs.append(1)
        return real_run(*arguments, **options)

    def rewards_and_runs(*scripts):
        runs.clear()
        return rewards_of_one_batch(tasks, role, scripts, tmp_path / "out"), len(runs)

    monkeypatch.setattr(PythonRunner, "run", counted)
    monkeypatch.setattr("os.cpu_count", lambda: 1)  # so that the scripts are taken in order
    (high, low), runs_for_two = rewards_and_runs(good, bad)
    assert high > low
    assert rewards_and_runs(good, bad, bad, good) == ([high, low, low, high], runs_for_two)


def rewards_of_one_batch(tasks, role, scripts, out):
    """Each script is a rollout of the same task, as in a step of GRPO."""
    given = {"sandbox": SANDBOX, "compact": True, "rounds": 0}
    options = RolloutOptions(given, Settings(**given), [], LabelledPatches(), no_fallback=False)
    with ChatServer(calls(each) for script in scripts for each in script) as server:
        model = ServedModel(connect("scripted", server.url), Recipe())
        runner = RolloutRunner(role, options, model, discard, "rollouts", len(scripts))
        return [each.reward for each in runner.run(read_instances(str(tasks)) * len(scripts), out)]
