"""The two phases, through the real HTTP client, with a scripted model and real test runs."""

import json
import sys

import pytest
from chat_server import ChatServer, call, calls, status
from projects import SANDBOX, fingerprint, git

import failfirst

REPORT = "The median of an even number of values ignores the lower middle one."
PATH = "tests/test_averages.py"
GOOD = "\n\ndef test_even():\n    assert median([1, 2]) == 1.5\n"
FIELDS = ("bug_location", "root_cause", "expected_vs_actual", "reproduction", "related_tests")
HAND_OFF = call("hand_off", **dict.fromkeys(FIELDS, "x"), test_plan="assert on an even list")
ADD_GOOD = call("append_to_file", path=PATH, content=GOOD)


def submit(evidence="ignores the lower middle one", node="test_even"):
    return call(
        "submit",
        test_nodes=[f"{PATH}::{node}"],
        entrypoint="median",
        trigger="an even list",
        expected_output="1.5",
        issue_evidence=[evidence],
    )


@pytest.fixture
def run(stats_repo, tmp_path):
    def run(server, report=REPORT, **options):
        return failfirst.reproduce(
            report,
            repo=stats_repo,
            python=sys.executable,
            sandbox=SANDBOX,
            model="scripted",
            base_url=server.url,
            out=tmp_path / "out",
            **options,
        )

    return run


def results(request):
    return [message["content"] for message in request["messages"] if message["role"] == "tool"]


def offered(request):
    return {tool["function"]["name"] for tool in request["tools"]}


def test_explores_then_writes_across_an_enforced_boundary(run, stats_repo):
    before = fingerprint(stats_repo)
    script = [
        calls(
            call(
                "shell",
                command="echo 'x = 1' | tee -a stats/averages.py > scratch.py; cat scratch.py",
            ),
            ADD_GOOD,
            call("hand_off", bug_location="median"),
        ),
        calls(HAND_OFF),
        calls(
            call("shell", command="true"),
            call("edit_file", path="stats/averages.py", old="// 2", new="// 3"),
            call("create_file", path="tests/conftest.py", content=""),
            ADD_GOOD,
            call("run_tests", tests=[f"{PATH}::test_even"]),
            submit(evidence="the median must be the mean of both"),
        ),
        calls(submit()),
    ]
    with ChatServer(script) as server:
        answer = run(server)
    first, *_, last = server.requests
    assert f"`python -m pytest {PATH}`" in first["messages"][1]["content"]
    assert offered(first) & offered(last) == {"read_file"}
    assert last["messages"][: len(first["messages"])] == first["messages"]
    said = results(last)
    assert said[0] == "x = 1\n[exit 0]"
    assert "not a tool of the explore phase" in said[1]
    assert "root_cause" in said[2]
    assert "not a tool of the write phase" in said[4]
    assert "not a test file" in said[5]
    assert "runner configuration" in said[6]
    assert "assert 2 == 1.5" in said[8]
    assert "Rejected" in said[9]
    assert (answer.reproduced, answer.oracle) == (True, "assertion")
    assert fingerprint(stats_repo) == before
    git(stats_repo, "apply", stdin=answer.patch)
    assert git(stats_repo, "status", "--porcelain") == f" M {PATH}\n"
    record = json.loads((answer.out / "run.json").read_text())
    assert (record["method"], record["spend"]["steps"]) == ("model", 4)
    assert record["diagnosis"]["test_plan"] == "assert on an even list"


def test_a_trial_fix_shows_that_a_test_can_pass_and_is_not_kept(run):
    def try_fix(*edit):
        return call("try_fix", tests=[f"{PATH}::test_even"], edits=[edit])

    fix = try_fix("stats/averages.py", "def median(values):", "def median(values):\n    return 1.5")
    weaken = try_fix(PATH, "1.5", "2")
    again = call("run_tests", tests=[f"{PATH}::test_even"])
    script = [calls(HAND_OFF), calls(ADD_GOOD, fix, weaken, again), calls(submit())]
    with ChatServer(script) as server:
        answer = run(server)
    *_, fixed, weakened, afterwards = results(server.requests[-1])
    assert fixed.startswith("1 passed")
    assert "not the project's source" in weakened
    assert afterwards.startswith("1 failed")
    assert answer.reproduced
    assert b"stats/averages.py" not in answer.patch


def test_stops_after_five_rejections_and_keeps_the_draft(run):
    with ChatServer(
        [calls(HAND_OFF), calls(ADD_GOOD)], then=calls(submit("invented words"))
    ) as server:
        answer = run(server)
    assert not answer.reproduced
    assert "all 5 submissions" in answer.reason
    assert len(server.requests) == 7
    assert b"test_even" in (answer.out / "draft.patch").read_bytes()
    assert not (answer.out / "test.patch").exists()


def test_the_step_budget_is_hard_and_exploring_cannot_spend_it_all(run):
    with ChatServer([], then=calls(call("list_files"))) as server:
        answer = run(server, max_steps=5)
    assert len(server.requests) == 5
    assert "--max-steps" in answer.reason
    assert ["Call hand_off" in text for text in results(server.requests[-1])] == [0, 0, 0, 1]


def test_the_model_free_test_is_evidence_and_the_fallback(run):
    with ChatServer([], then=calls(call("list_files"))) as server:
        answer = run(server, "Median\n\n`median([1, 2])` gives 2 instead of 1.5.", max_steps=1)
    assert "+    assert median([1, 2]) == 1.5" in server.requests[0]["messages"][1]["content"]
    assert b"assert median([1, 2]) == 1.5" in answer.patch


def test_a_promised_value_rules_out_a_crash_only_test(run):
    report = "The mean of no values crashes with ZeroDivisionError. It should return 0."
    script = [
        calls(HAND_OFF),
        calls(
            call("append_to_file", path=PATH, content="\n\ndef test_empty():\n    mean([])\n"),
            submit("The mean of no values crashes", "test_empty"),
        ),
        calls(call("give_up", reason="no idea")),
    ]
    with ChatServer(script) as server:
        answer = run(server, report)
    assert "promises more" in results(server.requests[-1])[-1]
    assert answer.reason == "The model wrote no test: no idea"


def test_a_failing_provider_is_an_error_and_the_work_is_saved(run, tmp_path):
    busy = status(429, "slow down", {"Retry-After": "0"})
    with (
        ChatServer([calls(HAND_OFF), calls(ADD_GOOD)], then=busy) as server,
        pytest.raises(failfirst.ModelError),
    ):
        run(server)
    record = json.loads((tmp_path / "out/run.json").read_text())
    assert (record["status"], record["exit_code"]) == ("error", 3)
    assert record["diagnosis"] is not None
    assert b"test_even" in (tmp_path / "out/draft.patch").read_bytes()


def test_no_request_is_paid_for_when_the_runner_is_broken(run):
    with ChatServer([]) as server, pytest.raises(failfirst.SetupError, match="empty test"):
        run(server, test_command="python -m pytest --no-such-option")
    assert server.requests == []


def test_a_file_name_is_not_mistaken_for_a_report(tmp_path):
    (tmp_path / "issue.md").write_text("A bug")
    with pytest.raises(failfirst.InputError, match="Path"):
        failfirst.reproduce(str(tmp_path / "issue.md"))
