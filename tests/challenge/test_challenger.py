"""`--challenge` with scripted models, over the real client, sandbox and test runs."""

import json
import subprocess
import sys

import pytest
from chat_server import ChatServer, call, calls, status
from projects import SANDBOX, STATS, make_repo
from scripts import HAND_OFF, QUOTE, REPORT, last_said, repairs, writes
from verdicts import BUG, BUGGY, FIXED, MEND, SOURCE, TESTS, patch_of, record_of, with_even_test

import failfirst
from failfirst.cli.app import run
from failfirst.jobs.challenge import withhold_pass_if_unfinished
from failfirst.pages.page import run_page
from failfirst.runs.folder import read_run
from failfirst.runs.record import CheckRecord
from failfirst.runs.wording import headline

whole_run = pytest.mark.verdicts
OPTIONS = {"python": sys.executable, "sandbox": SANDBOX, "strength_time": 0}
ONLY_PAIRS = "    if len(values) == 2:\n        return sum(values) / 2\n"
IN_PLACE = "    values.sort()\n"
FOUR = """
from stats import median

def test_SECRET_pairs_only():
    # SECRET: the patch handles only pairs
    SECRET_result = median([1, 2, 4, 9])
    assert SECRET_result == 3, "SECRET"

def test_SECRET_odd():
    assert median([1]) == 1
"""
UNTOUCHED = """
from stats import median

def test_it():
    values = [3, 1, 2]
    median(values)
    assert values == [3, 1, 2]
"""
CORRECTION = [[SOURCE, ONLY_PAIRS + BUG, MEND]]
ACCEPT = calls(call("accept", reason="It is the same bug.", quote=QUOTE))
REJECT = calls(call("reject", reason="The report leaves that open."))
NO_FAULT = calls(call("no_fault", checked="I tried longer lists."))


def tries(content, correction=()):
    return call("try_tests", path="tests/test_SECRET.py", content=content, correction=correction)


def submits(test="test_SECRET_pairs_only", kind="not_fixed"):
    return call("submit", test=test, kind=kind, explanation="SECRET explanation", quote=QUOTE)


def with_server(job, script, *arguments, **options):
    with ChatServer(script) as server:
        return job(*arguments, model="m", base_url=server.url, **OPTIONS, **options), server


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """The repository, and a run with a sealed test of the pair [10, 20]."""
    repo = make_repo(tmp_path_factory.mktemp("challenged") / "stats", STATS)
    sealed, _ = with_server(failfirst.reproduce, [HAND_OFF, writes()], REPORT, repo=repo)
    return repo, sealed.out


def challenge(project, source, script, job=failfirst.check, **options):
    repo, sealed = project
    patch = patch_of(repo, {SOURCE: source})
    return with_server(job, script, patch, tests=sealed, challenge=True, repo=repo, **options)


def test_what_a_challenge_needs_is_checked_first(stats_repo, capsys):
    command = ["check", "--challenge", "--repo", str(stats_repo)]
    assert run(command) == 2
    assert "needs a model" in capsys.readouterr().err
    with ChatServer() as server:
        assert run([*command, "--model", "m", "--base-url", server.url]) == 2
    assert "needs a report" in capsys.readouterr().err
    assert server.requests == []


@whole_run
def test_a_missed_sibling_counts_after_a_blind_review_and_can_be_repaired(project, capsys):
    unproved = calls(tries(FOUR), submits())
    script = [unproved, calls(tries(FOUR, CORRECTION), submits()), ACCEPT]
    answer, server = challenge(project, BUGGY.replace(BUG, ONLY_PAIRS + BUG), script)
    assert (answer.verdict, answer.challenge.outcome) == ("not_fixed", "fault_found")
    assert "assert 4 == 3" in answer.reason
    first, second, review = (json.dumps(request) for request in server.requests)
    assert "len(values) == 2" in first
    assert "test_even" in first
    assert "## With the patch" in second
    assert "can pass at all" in last_said(server.requests[1])
    assert "median([1, 2, 4, 9])" in review
    for leak in ("SECRET", "len(values) == 2", "challeng", "the patch"):
        assert leak not in review

    assert run(["show", str(answer.out)]) == 0
    screen = capsys.readouterr().out
    for part in ("found a fault", "SECRET explanation", "failfirst fix --from"):
        assert part in screen
    assert "It is the same bug." in run_page(read_run(answer.out))

    # The first repair passes the challenger's test and fails the one that was sealed before.
    only_four = f"    if len(values) > 2 and len(values) % 2 == 0:\n{'    ' * 2}return 3\n{BUG}"
    fixed, repairer = with_server(
        failfirst.fix,
        [repairs(only_four), repairs()],
        from_patch=answer.out / "checked.patch",
        tests=answer.out,
        repo=project[0],
    )
    assert "SECRET explanation" in last_said(repairer.requests[0])
    rounds = [each["verdict"] for each in record_of(fixed)["repair"]["rounds"]]
    assert rounds == ["not_fixed", "not_fixed", "proven"]
    assert set(fixed.tests) == {f"{TESTS}::test_even", answer.challenge.test}


@whole_run
def test_a_refactoring_that_breaks_something_is_a_regression_and_can_be_repaired(stats_repo):
    patch = patch_of(stats_repo, {SOURCE: BUGGY.replace(BUG, IN_PLACE + BUG)})
    no_test = [HAND_OFF, calls(call("give_up", reason="nothing is broken"))]
    script = [*no_test, calls(tries(UNTOUCHED), submits("test_it", "regression")), ACCEPT]
    options = {"report": "Tidy up median.", "challenge": True, "compare_time": 60}
    answer, server = with_server(failfirst.review, script, patch, repo=stats_repo, **options)
    assert (answer.verdict, answer.passed, answer.challenge.kind) == ("regression", 0, "regression")
    assert "leaves an argument with another value" in last_said(server.requests[2])

    script = [repairs("    ordered = sorted(values)\n    return ordered[len(values) // 2]\n")]
    fixed, _ = with_server(
        failfirst.fix, script, from_patch=patch, tests=answer.out, repo=stats_repo
    )
    repair = record_of(fixed)["repair"]
    assert [each["verdict"] for each in repair["rounds"]] == ["regression", "unproven"]
    assert repair["chosen"] == 1


@whole_run
def test_a_right_patch_survives_bad_tests_and_unsupported_ones(project):
    reads_source = (
        "import inspect\nfrom stats import median\n\n"
        "def test_it():\n    assert 'ordered' not in inspect.getsource(median)\n"
    )
    pins_the_bug = "from stats import median\n\ndef test_it():\n    assert median([1, 3]) == 3\n"
    regression = submits("test_it", "regression")
    script = [
        calls(tries(UNTOUCHED), regression),
        calls(tries(reads_source), regression),
        *[calls(tries(pins_the_bug), regression), REJECT] * 2,
    ]
    answer, server = challenge(project, FIXED, script)
    assert (answer.verdict, answer.challenge.outcome) == ("proven", "unsupported")
    assert "passes with the patch" in last_said(server.requests[1])
    assert "checks the text of the project's code" in last_said(server.requests[2])
    assert "leaves that open" in last_said(server.requests[4])
    assert answer.test_patch == (project[1] / "test.patch").read_bytes()


@whole_run
def test_only_a_finished_challenge_lets_a_patch_pass(project, tmp_path):
    answer, _ = challenge(project, FIXED, [NO_FAULT])
    assert (answer.verdict, answer.challenge.outcome) == ("proven", "nothing_found")

    looks = calls(call("shell_before", command=f"cat {SOURCE}"))
    answer, server = challenge(project, FIXED, [looks, looks], max_steps=2)
    assert (answer.verdict, answer.challenge.outcome) == ("unproven", "unfinished")
    assert "--max-steps" in answer.challenge.reason
    assert "ordered" not in last_said(server.requests[1])

    with pytest.raises(failfirst.ModelError):
        challenge(project, FIXED, [status(401)], out=tmp_path)
    record = read_run(tmp_path)
    assert (record.verdict, record.exit_code, record.challenge.outcome) == (None, 3, "unfinished")


@pytest.mark.parametrize(
    ("command", "verdict", "exit_code", "then"),
    [
        ("check", "proven", 0, "unproven"),
        ("review", "proven", 0, "untested"),
        ("review", "preserved", 0, "untested"),
        ("review", "differs", 0, "untested"),  # accepted with --accept-changed
        ("review", "differs", 1, "differs"),
    ],
)
def test_an_unfinished_challenge_is_in_the_headline_and_never_exits_0(
    command, verdict, exit_code, then
):
    record = CheckRecord(command=command, out=".", started="2030-01-01", version="1", report="")
    record.verdict, record.exit_code = verdict, exit_code
    record.challenge = failfirst.Challenge(outcome="unfinished", reason="The budget is spent.")
    withhold_pass_if_unfinished(record)
    assert (record.verdict, record.exit_code) == (then, 1)
    assert "The challenge did not finish." in headline(record).text


@whole_run
def test_a_patch_that_already_fails_is_not_challenged(project):
    answer, server = challenge(project, BUGGY.replace(BUG, IN_PLACE + BUG), [])
    assert (answer.verdict, answer.challenge.outcome, server.requests) == (
        "not_fixed",
        "skipped",
        [],
    )


@whole_run
def test_with_no_model_the_verdict_stands_and_no_model_library_is_loaded(stats_repo, tmp_path):
    patch = tmp_path / "fix.diff"
    patch.write_bytes(patch_of(stats_repo, {SOURCE: FIXED, TESTS: with_even_test()}))
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in OPTIONS.items()]
    program = (
        "import sys; from failfirst.cli.app import run; code = run(sys.argv[1:]); "
        "assert 'pydantic_ai' not in sys.modules; sys.exit(code)"
    )
    arguments = ["check", "--patch", patch, "--challenge", "--no-model", *flags]
    command = [sys.executable, "-c", program, *arguments]
    done = subprocess.run(command, cwd=stats_repo, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert "not challenged" in done.stdout
