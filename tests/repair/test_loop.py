"""`fix` with scripted models, over the real client, sandbox and test runs."""

import json
import signal
import subprocess
import sys
import threading

import pytest
from chat_server import ChatServer, Hang, call, calls, status
from projects import STATS, fingerprint, git, make_repo
from scripts import (
    ALWAYS_THE_MEAN,
    DIAGNOSIS,
    GIVE_UP,
    HAND_OFF,
    LOWER,
    MARK,
    QUOTE,
    REPORT,
    edits,
    everything_sent,
    last_said,
    offered,
    repairs,
    roles,
    writes,
)
from verdicts import FIXED, MEND, SOURCE, TESTS, patch_of, record_of, with_even_test

import failfirst
from failfirst.cli.app import run

pytestmark = pytest.mark.verdicts

KEEP_ALL = calls(call("keep_all", reason=f"{MARK}: an odd list has one middle"))
DISPUTE = calls(call("dispute", quote=QUOTE, argument="Both middle values must count."))


@pytest.fixture
def fix(stats_repo, tmp_path):
    """Returns the answer, and the two servers."""

    def fix(tester_says, repairer_says, **options):
        with ChatServer(tester_says) as tester, ChatServer(repairer_says) as repairer:
            options = {"repo": stats_repo, **roles(tester, repairer), **options}
            if "resume" in options:
                return failfirst.fix(**options), tester, repairer
            return failfirst.fix(REPORT, out=tmp_path / "out", **options), tester, repairer

    return fix


def verdicts_of(answer):
    return [each["verdict"] for each in record_of(answer)["repair"]["rounds"]]


def test_fixed_in_round_0(fix, stats_repo, capsys):
    before = fingerprint(stats_repo)
    answer, _, repairer = fix([HAND_OFF, writes()], [repairs()], strength_time=30)
    assert (answer.verdict, answer.evidence, answer.oracle) == (
        "proven",
        "independent",
        "assertion",
    )
    assert (verdicts_of(answer), len(repairer.requests)) == (["proven"], 1)
    assert fingerprint(stats_repo) == before

    assert run(["show", str(answer.out)]) == 0
    screen = capsys.readouterr().out
    for part in (
        "Proven: an independent test",
        QUOTE,
        "assert 20 == 15",
        "Test strength",
        "failfirst apply",
    ):
        assert part in screen
    assert run(["apply", str(answer.out)]) == 0
    assert (stats_repo / SOURCE).read_text() == FIXED
    assert MARK in (stats_repo / TESTS).read_text()


def test_fixed_by_feedback_that_gives_no_test_away(fix):
    looks = calls(call("shell", command="cat tests/*.py; git log -p --all; grep -r median /tmp"))
    answer, tester, repairer = fix(
        [HAND_OFF, writes(), KEEP_ALL], [repairs(LOWER), looks, repairs(ALWAYS_THE_MEAN), repairs()]
    )
    assert verdicts_of(answer) == ["not_fixed", "regression", "proven"]
    assert "assert 10 == 15" in last_said(repairer.requests[1])
    assert "def test_median" in last_said(repairer.requests[2])
    assert "test_median fails" in last_said(repairer.requests[3])
    assert "it is right. Make it pass" in last_said(repairer.requests[3])
    assert DIAGNOSIS in everything_sent(tester)
    assert MARK not in everything_sent(repairer)
    assert DIAGNOSIS not in everything_sent(repairer)
    assert answer.fix_patch == (answer.out / "round-2.patch").read_bytes()


def test_never_fixed(fix):
    answer, _, repairer = fix([HAND_OFF, writes()], [repairs(LOWER)] * 9)
    assert (answer.verdict, bool(answer), len(repairer.requests)) == ("not_fixed", False, 6)
    assert (record_of(answer)["exit_code"], record_of(answer)["repair"]["chosen"]) == (1, 0)


def test_with_no_rounds_there_is_no_feedback(fix):
    answer, _, repairer = fix([HAND_OFF, writes()], [repairs(LOWER), repairs()], rounds=0)
    assert (answer.verdict, len(repairer.requests)) == ("not_fixed", 1)


def test_with_no_test_round_0_is_unproven(fix):
    answer, _, repairer = fix([HAND_OFF, GIVE_UP], [repairs(), repairs()])
    assert (answer.verdict, answer.evidence, answer.test_patch) == ("unproven", None, None)
    assert b"ordered" in answer.fix_patch
    assert len(repairer.requests) == 1


def test_the_repairer_may_keep_its_first_patch(fix):
    keeps = calls(call("keep_original", reason="the test is wrong"))
    answer, _, _ = fix([HAND_OFF, writes(10)], [repairs(), repairs(ALWAYS_THE_MEAN), keeps])
    assert answer.verdict == "not_fixed"
    assert answer.fix_patch == (answer.out / "round-0.patch").read_bytes()


def test_the_repairer_changes_only_source(fix):
    meddles = calls(
        call("edit_file", path=TESTS, old="== 2", new="!= 0"),
        call("create_file", path="conftest.py", content="collect_ignore = ['tests']\n"),
        call("shell", command=f"rm {TESTS}; touch scratch.py conftest.py"),
        call("submit", summary="done"),
    )
    answer, _, repairer = fix([HAND_OFF, writes()], [meddles, repairs()])
    said = [message["content"] for message in repairer.requests[1]["messages"][-4:]]
    assert ["only source" in text for text in said] == [True, True, True, False]
    assert "no source file" in said[3]
    assert record_of(answer)["check"]["source_files"] == [SOURCE]
    assert answer.fix_patch.count(b"diff --git") == 1


def test_a_dispute_that_is_upheld(fix):
    upholds = calls(call("uphold", reason=f"{MARK} is right"))
    invents = calls(call("dispute", quote="the lower one is wanted", argument="So it says."))
    answer, tester, repairer = fix(
        [HAND_OFF, writes(), upholds], [repairs(LOWER), invents, DISPUTE, repairs()]
    )
    assert answer.proven
    assert record_of(answer)["repair"]["dispute"]["outcome"] == "upheld"
    assert "word for word" in last_said(repairer.requests[2])
    assert ["dispute" in offered(each) for each in repairer.requests] == [0, 1, 1, 0]
    review = json.dumps(tester.requests[-1])
    assert MARK in review
    assert DIAGNOSIS not in review
    assert "len(values) - 1" not in review
    assert MARK not in everything_sent(repairer)


def test_a_dispute_that_overturns_the_test(fix):
    overturns = calls(call("overturn", reason="both count"))
    answer, tester, repairer = fix(
        [HAND_OFF, writes(10), overturns, writes()], [repairs(), DISPUTE]
    )
    record = record_of(answer)
    dispute = record["repair"]["dispute"]
    assert (answer.verdict, dispute["outcome"], len(repairer.requests)) == ("proven", "replaced", 2)
    assert dispute["test"]["seal"] != record["test"]["seal"]
    assert b"== 10" in (answer.out / "disputed.patch").read_bytes()
    assert b"== 15" in answer.test_patch
    assert "ordered" not in everything_sent(tester)


def test_an_overturned_test_with_no_replacement_proves_nothing(fix):
    overturns = calls(call("overturn", reason="both count"))
    answer, _, _ = fix([HAND_OFF, writes(10), overturns, GIVE_UP], [repairs(), DISPUTE])
    assert (answer.verdict, answer.test_patch) == ("unproven", None)


def test_the_best_patch_survives_the_budget_and_more_can_be_given(fix):
    worse = calls(*edits("    raise ValueError\n"))
    answer, _, _ = fix(
        [HAND_OFF, writes(), KEEP_ALL], [repairs(ALWAYS_THE_MEAN), worse], max_steps=5
    )
    assert (answer.verdict, record_of(answer)["spend"]["steps"]) == ("regression", 5)
    assert "--max-steps" in answer.reason
    assert answer.fix_patch == (answer.out / "round-0.patch").read_bytes()

    answer, tester, _ = fix([], [repairs()], resume=answer.out, max_steps=9)
    assert (answer.verdict, tester.requests) == ("proven", [])
    assert record_of(answer)["spend"]["steps"] == 6


def test_unfinished_work_survives_a_failing_provider(fix, tmp_path):
    with pytest.raises(failfirst.ModelError):
        fix([HAND_OFF, writes()], [calls(*edits()), status(401)])
    assert b"ordered" in (tmp_path / "out/fix.patch").read_bytes()
    assert json.loads((tmp_path / "out/run.json").read_text())["verdict"] is None


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT], ids=["killed", "Ctrl-C"])
def test_stopped_and_resumed(stats_repo, tmp_path, how):
    waiting, out = threading.Event(), tmp_path / "out"
    (tmp_path / "issue.md").write_text(REPORT)
    script = [repairs(LOWER), lambda _: waiting.set() or Hang(), repairs()]
    with ChatServer([HAND_OFF, writes()]) as tester, ChatServer(script) as repairer:
        options = roles(tester, repairer)
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
        start = "import signal, sys; signal.signal(2, signal.default_int_handler); "
        start += "from failfirst.cli.app import main; sys.exit(main())"
        command = [sys.executable, "-c", start, "fix", tmp_path / "issue.md", "--out", out, *flags]
        with subprocess.Popen(command, cwd=stats_repo) as child:
            assert waiting.wait(200)
            child.send_signal(how)
        assert (out / "fix.patch").read_bytes() == (out / "round-0.patch").read_bytes()

        # The run goes on from the code as it was.
        (stats_repo / SOURCE).write_text("broken(")
        sandbox = ["--sandbox", options["sandbox"]]
        assert run(["fix", "--resume", str(out), *sandbox]) == 0
    assert (len(tester.requests), len(repairer.requests)) == (2, 3)
    assert "len(values) - 1" in last_said(repairer.requests[-1])
    assert "assert 10 == 15" in last_said(repairer.requests[-1])
    git(stats_repo, "checkout", ".")
    git(stats_repo, "apply", out / "test.patch", out / "fix.patch")
    assert MEND in (stats_repo / SOURCE).read_text()


def test_the_users_own_test_takes_the_place_of_repro(fix, stats_repo, tmp_path):
    (tmp_path / "own.patch").write_bytes(patch_of(stats_repo, {TESTS: with_even_test()}))
    answer, tester, repairer = fix([], [repairs(LOWER), repairs()], tests=tmp_path / "own.patch")
    assert (answer.verdict, answer.evidence, tester.requests) == ("proven", "independent", [])
    assert "dispute" not in offered(repairer.requests[-1])


def test_a_test_that_the_checkout_has_is_named_by_its_id(fix, tmp_path):
    repo = make_repo(tmp_path / "red", {**STATS, TESTS: with_even_test()})
    answer, _, _ = fix([], [repairs()], tests=f"{TESTS}::test_even", repo=repo)
    assert (answer.verdict, answer.tests) == ("proven", (f"{TESTS}::test_even",))
    with pytest.raises(failfirst.InputError, match="cannot judge a fix"):
        fix([], [], tests=f"{TESTS}::test_mean", repo=repo)
