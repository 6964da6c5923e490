"""Whole runs of `bench`, with real workers and a scripted model."""

import json
import shutil

import pytest
from chat_server import ChatServer, call, calls, status, text
from instances import BUGS, agent_options, bench, instance_in, means, model, write_rows
from projects import HAS_BUBBLEWRAP, SANDBOX
from scripts import offered

from failfirst.agents.conversation import MAX_WASTED_REPLIES
from failfirst.cli.app import run

pytestmark = pytest.mark.bench
MEAN, MEDIAN, CLAMP = BUGS


def predictions(file):
    return {row["instance_id"]: row for row in map(json.loads, file.read_text().splitlines())}


@pytest.fixture(scope="module")
def fixed(instances, tmp_path_factory):
    out = tmp_path_factory.mktemp("fixed")
    with ChatServer(then=model) as server:
        options = [*agent_options(server), "--strength-time", "0", "--repeats", "2"]
        assert run(["bench", "fix", str(instances), *options, "--out", str(out)]) == 0
    return out, json.loads((out / "run.json").read_text()), server.requests


def test_measures_what_feedback_did_and_when_proven_was_wrong(fixed):
    _, record, requests = fixed
    expected = {"applicability": 1, "swt_success": 0.667, "base_to_gold": 0.667, "proven": 1}
    expected |= {"resolved_round_0": 0.333, "resolved": 0.667, "helped": 0.333, "harmed": 0}
    expected |= {"wrongly_proven": 0.333, "infrastructure_failures": 0}
    assert means(record).items() >= expected.items()
    assert record["spend"]["steps"] == len(requests)
    assert record["spend"]["input_tokens"] == 1000 * len(requests)


def test_repeated_repairs_share_one_test(fixed):
    _, record, requests = fixed
    asked = [offered(request) for request in requests if instance_in(request) == MEAN]
    assert ["hand_off" in tools for tools in asked] == [True, False, False, False]
    assert [r["usage"]["tokens"] for r in record["bench"]["results"][:2]] == [3300, 3300]


def test_writes_predictions_for_both_harnesses(fixed):
    for name, changed in (("predictions-2", "stats/averages"), ("test-predictions", "tests/test")):
        rows = predictions(fixed[0] / f"{name}.jsonl")
        assert list(rows) == list(BUGS)
        assert list(rows[MEAN]) == ["instance_id", "model_name_or_path", "model_patch"]
        assert rows[MEAN]["model_patch"].startswith(f"diff --git a/{changed}")


def test_scores_a_folder_of_runs_and_a_file_alike(fixed, instances, tmp_path, capsys):
    shutil.copytree(fixed[0] / f"tasks/{MEDIAN}/1", tmp_path / "runs/any name")
    score = ["score", instances, "--sandbox", SANDBOX, "--predictions"]
    _, record = bench(capsys, *score, tmp_path / "runs")
    assert means(record).items() >= {"resolved": 0.333, "resolved_round_0": 0}.items()
    assert means(record)["base_to_gold"] == 0.333
    _, record = bench(capsys, *score, fixed[0] / "predictions.jsonl", "--as", "fixes")
    assert [r["fix"]["resolved"] for r in record["bench"]["results"]] == [True, True, False]


def test_only_infrastructure_failures_are_tried_again(instances, tmp_path, capsys):
    def unwell(request):
        if instance_in(request) == MEDIAN:
            return status(400)
        is_writing = "give_up" in offered(request)
        return calls(call("give_up", reason="no")) if is_writing else model(request)

    command = ["repro", instances, "--instance", "*__me*", "--retries", "1", "--out", tmp_path]
    with ChatServer(then=unwell) as server:
        code, record = bench(capsys, *command, *agent_options(server))
    assert sorted(map(instance_in, server.requests)) == [MEAN, MEAN, MEDIAN, MEDIAN]
    assert (code, means(record)["infrastructure_failures"]) == (3, 0.5)
    assert predictions(tmp_path / "predictions.jsonl")[MEDIAN]["model_patch"] == ""
    with ChatServer(then=model) as server:
        assert bench(capsys, *command, *agent_options(server))[0] == 2
        other = [*agent_options(server), "--resume", "--without", "divide"]
        assert "other instances" in bench(capsys, *command, *other)[1]["reason"]
        code, record = bench(capsys, *command, *agent_options(server), "--resume")
    assert set(map(instance_in, server.requests)) == {MEDIAN}
    assert (code, means(record)["swt_success"], record["spend"]["steps"]) == (0, 0.5, 4)


def test_the_cap_holds_over_workers_and_cuts_no_task_short(instances, tmp_path, capsys):
    # A reply costs $0.06, and a test takes two.
    with ChatServer(then=lambda request: model(request, usage=(1000, 5750))) as server:
        command = ["repro", instances, "--instance", "*__me*", *agent_options(server)]
        command += ["--workers", "2", "--out", tmp_path]
        code, record = bench(capsys, *command, "--max-cost", "0.182")
        assert (code, record["status"]) == (1, "unfinished")
        assert record["spend"]["cost"] == pytest.approx(0.06 * len(server.requests))
        assert record["spend"]["cost"] <= 0.182
        assert sorted(r["status"] for r in record["bench"]["results"]) == ["pending", "scored"]
        code, record = bench(capsys, *command, "--max-cost", "1", "--resume")
    assert (code, means(record)["swt_success"], means(record)["cost"]) == (0, 1, 0.12)


def test_a_model_that_talks_to_no_purpose_has_missed(instances, capsys):
    with ChatServer(then=text("Hm.")) as server:
        code, record = bench(capsys, "fix", instances, "--instance", MEAN, *agent_options(server))
    assert (code, len(server.requests)) == (0, 2 * MAX_WASTED_REPLIES)  # once for each role
    assert means(record).items() >= {"resolved": 0, "infrastructure_failures": 0}.items()


@pytest.mark.skipif(not HAS_BUBBLEWRAP, reason="only a sandbox hides anything")
def test_no_model_sees_the_tasks_id(instances, tmp_path, capsys):
    """A model that knows a benchmark could recall the real fix from the id."""
    look = "pwd; env; git log --all; git remote -v; cat /proc/self/mountinfo; ls -A /tmp"
    with ChatServer([calls(call("shell", command=look))], then=model) as server:
        options = [*agent_options(server), "--strength-time", "0", "--out", tmp_path / MEAN]
        _, record = bench(capsys, "fix", instances, "--instance", MEAN, *options)
    assert means(record)["resolved"] == 1
    assert "PYTHONPATH=" in json.dumps(server.requests)
    assert MEAN not in json.dumps(server.requests)


@pytest.mark.skipif(not HAS_BUBBLEWRAP, reason="only a sandbox hides anything")
def test_an_agent_cannot_reach_the_answer(rows, tmp_path, capsys):
    file = write_rows(tmp_path / "rows.jsonl", [rows[0] | {"hints_text": "test_real"}])
    folders = f". {tmp_path} $(dirname $(dirname $(dirname $(command -v python))))"
    search = f"grep -rlsE 'test_rea[l]|test_mea[n]' {folders} --exclude-dir=pip"
    with ChatServer([calls(call("shell", command=search))], then=model) as server:
        _, record = bench(capsys, "repro", file, *agent_options(server), "--out", tmp_path / "out")
    assert means(record)["swt_success"] == 1
    assert "test_real" not in json.dumps(server.requests)
    found = server.requests[1]["messages"][-1]["content"].splitlines()[:-1]
    assert found
    assert all("test_averages" in path for path in found)
