"""`bench patches`: its arithmetic, its inputs, and whole runs with a scripted tester."""

import json
import shutil
import sys

import pytest
from chat_server import ChatServer, call, calls
from instances import BUGS, FILES, ROW, agent_options, bench, means, model, write_rows
from projects import SANDBOX, make_repo
from verdicts import BUGGY, SOURCE, patch_of

from failfirst.bench.messages import CheckPatch, TryPatches
from failfirst.bench.metrics import measure
from failfirst.cli.app import run
from failfirst.runs.bench_record import Bench, PatchDecision, PatchLabel, PatchResult, TaskResult
from failfirst.runs.statistics import estimate_pooled_share, estimate_share

MEAN, MEDIAN, CLAMP = BUGS


def measured(**bugs):
    """Each bug is a list such as ["right accepted", "wrong"]. A label alone has no decision."""
    labels, results = [], []
    for bug, patches in bugs.items():
        decided = []
        for number, (label, *answer) in enumerate(map(str.split, patches)):
            labels.append(PatchLabel(id=str(number), instance_id=bug, label=label))
            if answer:
                decided.append(PatchResult(id=str(number), sealed=PatchDecision(answer=answer[0])))
        results.append(TaskResult(instance_id=bug, repeat=1, status="scored", patches=decided))
    blank = {"instances": "", "plan": "", "subjects": [], "settings": {}, "repeats": {}}
    found = measure(Bench(**blank, labels=labels, results=results, sealed_only=True))
    return {name[7:]: each.mean for name, each in found.items() if name.startswith("sealed_")}


def test_the_measures_of_a_case_worked_by_hand():
    found = measured(
        helps=["right accepted", "wrong rejected", "wrong rejected", "wrong accepted"],
        harms=["right rejected", "wrong accepted"],
        no_test=["right", "wrong"],
        no_choice=["right accepted"],
    )
    assert found == pytest.approx(
        {
            "wrong_rejected": 2 / 5,
            "right_accepted": 2 / 4,
            "balanced_accuracy": 0.45,
            "right_at_random": (1 / 4 + 1 / 2 + 1 / 2) / 3,
            "right_by_choice": (1 / 2 + 0 + 1 / 2) / 3,
            "beats_random": 1 / 3,
            "loses_to_random": 1 / 3,
        },
        abs=1e-5,
    )


def test_a_measure_with_no_denominator_is_left_out():
    assert measured(bug=["right accepted"]) == {"right_accepted": 1}


def test_more_patches_of_the_same_bugs_do_not_narrow_the_interval():
    assert estimate_pooled_share([[True] * 9, [True] * 9, [False] * 9]) == estimate_share([1, 1, 0])


def test_a_worker_is_sent_no_label():
    shared = {"kind", "task", "settings", "test_run"}
    assert set(TryPatches.model_fields) == {*shared, "patches"}
    assert set(CheckPatch.model_fields) == {*shared, "patch", "challenge"}


PATCH = {"id": "p", "instance_id": ROW["instance_id"], "label": "right", "source_patch": ""}


@pytest.mark.parametrize(
    ("patches", "options", "cause"),
    [
        ([PATCH | {"label": "maybe"}], [], "line 1: `label` is wrong"),
        ([PATCH, PATCH], [], "line 2: the id p is there twice"),
        ([PATCH | {"source_patch": None}], [], "Add --as-submitted"),
        ([PATCH], ["--as-submitted"], "`patch` is missing"),
        ([PATCH | {"instance_id": "other"}], [], "no patch for any"),
        ([PATCH], ["--tests", "nowhere"], "no run for any"),
        ([PATCH], ["--tests", "nowhere", "--model", "m"], "no test is written"),
        ([PATCH], ["--challenge", "--no-model"], "--challenge needs a model"),
        ([PATCH], ["--challenge", "--sealed-only"], "Give only one"),
    ],
)
def test_bad_input_starts_nothing(patches, options, cause, tmp_path, capsys):
    rows, file = write_rows(tmp_path / "i.jsonl", [ROW]), write_rows(tmp_path / "p.jsonl", patches)
    code, said = bench(capsys, "patches", rows, "--patches", file, *options)
    assert code == 2
    assert cause in f"{said['reason']} {said['next_step']}"


@pytest.fixture(scope="module")
def patches(tmp_path_factory):
    folder = tmp_path_factory.mktemp("patches")
    repo, mean = make_repo(folder / "repo", FILES), BUGS[MEAN]
    edits = {
        "good": (MEAN, "right", mean.new),
        "idle": (MEAN, "wrong", "    return sum(values) / len(values)  # SECRET\n"),
        # The sealed test passes with this one, and an old test does not.
        "breaks": (MEAN, "wrong", "    return 0\n"),
        "median": (MEDIAN, "right", BUGS[MEDIAN].new),
    }
    rows = [
        {
            "id": name,
            "instance_id": bug,
            "label": label,
            "source_patch": patch_of(repo, {SOURCE: BUGGY.replace(BUGS[bug].old, new)}).decode(),
        }
        for name, (bug, label, new) in edits.items()
    ]
    return write_rows(folder / "patches.jsonl", rows)


@pytest.fixture(scope="module")
def first_run(instances, patches, tmp_path_factory):
    out = tmp_path_factory.mktemp("first")
    command = ["bench", "patches", instances, "--patches", patches, "--instance", MEAN]
    with ChatServer(then=model) as server:
        assert run([*map(str, command), *agent_options(server), "--out", str(out)]) == 0
    return out, json.loads((out / "run.json").read_text()), server.requests


@pytest.mark.bench
def test_the_sealed_test_and_the_verdict_are_scored_apart(first_run, capsys):
    out, record, requests = first_run
    assert "SECRET" not in json.dumps(requests)
    expected = {"sealed_wrong_rejected": 0.5, "sealed_right_accepted": 1}
    expected |= {"sealed_right_by_choice": 0.5, "judge_balanced_accuracy": 1}
    assert means(record).items() >= expected.items()
    verdicts = [patch["judge"]["verdict"] for patch in record["bench"]["results"][0]["patches"]]
    assert verdicts == ["proven", "not_fixed", "regression"]
    assert run(["show", str(out)]) == 0
    assert f"{MEAN} breaks: wrong, but accepted." in capsys.readouterr().out
    assert run(["show", str(out), "--html"]) == 0
    assert "Whole verdict: balanced accuracy" in capsys.readouterr().out


@pytest.mark.bench
def test_an_earlier_runs_tests_are_reused_and_a_bug_with_none_still_counts(
    first_run, instances, patches, capsys
):
    options = ["--tests", first_run[0], "--sealed-only", "--sandbox", SANDBOX]
    code, record = bench(capsys, "patches", instances, "--patches", patches, *options)
    assert (code, record["spend"]["steps"]) == (0, 0)
    expected = {"sealed_wrong_rejected": 0.5, "sealed_right_accepted": 0.5}
    assert means(record).items() >= expected.items()
    assert "judge_wrong_rejected" not in means(record)


@pytest.mark.bench
def test_a_challenge_counts_only_in_the_verdict(first_run, instances, tmp_path, capsys):
    only_tuples = "    return 0 if values == () else sum(values) / len(values)\n"
    repo = make_repo(tmp_path / "repo", FILES)
    patch = patch_of(repo, {SOURCE: BUGGY.replace(BUGS[MEAN].old, only_tuples)}).decode()
    row = {"id": "SECRET", "instance_id": MEAN, "label": "wrong", "source_patch": patch}
    test = "from unittest import TestCase\nfrom stats import mean\nclass T(TestCase):\n"
    test += "    def test_list(self):\n        self.assertEqual(mean([]), 0)\n"
    correction, quote = [[SOURCE, only_tuples, BUGS[MEAN].new]], BUGS[MEAN].report
    script = [
        calls(
            call("try_tests", path="tests/test_list.py", content=test, correction=correction),
            call("submit", test="T::test_list", kind="not_fixed", explanation="x", quote=quote),
        ),
        calls(call("accept", reason="A list can be empty too.", quote=quote)),
    ]
    file = write_rows(tmp_path / "patches.jsonl", [row])
    with ChatServer(script) as server:
        options = ["--tests", first_run[0], "--challenge", "--compare-time", "0"]
        options += agent_options(server)
        code, record = bench(capsys, "patches", instances, "--patches", file, *options)
    assert (code, record["spend"]["steps"]) == (0, 2)
    assert means(record).items() >= {"sealed_wrong_rejected": 0, "judge_wrong_rejected": 1}.items()
    assert "SECRET" not in json.dumps(server.requests)
    assert MEAN not in json.dumps(server.requests)


@pytest.mark.bench
def test_a_test_from_another_checkout_must_fail_first_here(instances, patches, tmp_path, capsys):
    # Here `mean([1, 3])` is wrong too, so a test of that fails, though not in the instance's code.
    source = BUGGY.replace(BUGS[MEAN].old, "    return sum(values) / len(values) + 1\n")
    repo = make_repo(tmp_path / "repo", FILES | {SOURCE: source})
    reports = {
        MEAN: "```python\n>>> from stats import mean\n>>> mean([2, 4])\n4.0\n```\nExpected `3.0`.",
        MEDIAN: "```python\n>>> from stats import median\n>>> median([1, 2])\n2\n```\n"
        "Expected `1.5`.",
    }
    for bug, report in reports.items():
        (tmp_path / "report.md").write_text(report)
        where = ["--repo", repo, "--python", sys.executable, "--out", tmp_path / "runs" / bug]
        command = ["repro", tmp_path / "report.md", "--no-model", "--sandbox", SANDBOX, *where]
        assert run([str(word) for word in command]) == 0
    shutil.rmtree(repo)
    capsys.readouterr()

    options = ["--tests", tmp_path / "runs", "--sealed-only", "--sandbox", SANDBOX]
    code, record = bench(capsys, "patches", instances, "--patches", patches, *options)
    mean, median = record["bench"]["results"]
    assert (code, mean["status"]) == (3, "failed")
    assert "sealed on other files" in mean["reason"]
    assert median["patches"][0]["sealed"]["answer"] == "accepted"

    (tmp_path / "runs" / MEDIAN / "test.patch").write_text("")
    code, said = bench(capsys, "patches", instances, "--patches", patches, *options)
    assert (code, said["reason"][:18]) == (2, "The seal is broken")
