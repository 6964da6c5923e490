"""A right fix that breaks an old test which asserts the bug. The models are scripted."""

import json
import subprocess
import sys

import pytest
from chat_server import ChatServer, call, calls
from projects import STATS, make_repo
from scripts import HAND_OFF, QUOTE, REPORT, last_said, repairs, roles, writes
from verdicts import BUGGY, FIXED, OLD_TESTS, SOURCE, TESTS, patch_of, record_of, with_even_test

import failfirst
from failfirst.cli.app import run
from failfirst.judge.bundle import Rejection
from failfirst.languages.python.gate.additions import check_only_updates
from failfirst.pages.page import run_page
from failfirst.runs.folder import read_run

whole_run = pytest.mark.verdicts
OUTDATED = f"{TESTS}::test_upper"
# Last in its file, so that the sealed test is added right next to it.
WITH_OUTDATED = OLD_TESTS + "\n\ndef test_upper():\n    assert median([700, 900]) == 900\n"
SUBMIT = call("submit", updated=[OUTDATED], quote=QUOTE, reason="Both middle values count.")


def updates(old, new):
    return calls(call("edit_file", path=TESTS, old=old, new=new), SUBMIT)


def fix(repo, tester_says, repairer_says, report=REPORT, **options):
    with ChatServer(tester_says) as tester, ChatServer(repairer_says) as repairer:
        answer = failfirst.fix(report, repo=repo, **roles(tester, repairer), **options)
    return answer, tester, repairer


@whole_run
def test_an_outdated_test_is_updated_blind_and_the_change_is_shown(tmp_path, capsys):
    repo = make_repo(tmp_path / "stats", {**STATS, TESTS: WITH_OUTDATED})
    weakens, corrects = updates("== 900", ">= 700"), updates(">= 700", "== (700 + 900) / 2")
    answer, tester, repairer = fix(repo, [HAND_OFF, writes(), weakens, corrects], [repairs()])
    record = record_of(answer)
    assert (answer.verdict, record["exit_code"]) == ("behaviour_changed", 1)
    assert len(repairer.requests) == 1
    assert "still passes on the unfixed code" in last_said(tester.requests[-1])
    asked = json.dumps(tester.requests[2])
    assert "median([700, 900]) == 900" in asked
    assert ("800" in asked, "ordered" in asked) == (False, False)

    (ruling,) = record["repair"]["old_tests"]
    assert ("== 900" in ruling["before"], "== (700 + 900) / 2" in ruling["after"]) == (True, True)
    assert run(["show", str(answer.out)]) == 0
    for view in (capsys.readouterr().out, run_page(read_run(answer.out))):
        assert "-    assert median([700, 900]) == 900" in view
        assert "+    assert median([700, 900]) == (700 + 900) / 2" in view
        assert "Both middle values count." in view

    # Handing the run on does not turn the tester's update into the user's own.
    again, _, _ = fix(repo, [], [], None, tests=answer.out, from_patch=answer.fix_patch)
    assert again.verdict == "behaviour_changed"

    assert run(["apply", str(answer.out)]) == 0
    suite = subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=repo, capture_output=True)
    assert b"4 passed" in suite.stdout


@whole_run
def test_an_update_that_the_fix_fails_is_no_pass(tmp_path):
    red = "\n\ndef test_even():\n    assert median([10, 20]) == 15\n"
    repo = make_repo(tmp_path / "stats", {**STATS, TESTS: WITH_OUTDATED + red})
    answer, _, repairer = fix(
        repo, [updates("== 900", "== 700")], [repairs()] * 2, tests=f"{TESTS}::test_even", rounds=1
    )
    assert answer.verdict == "not_fixed"
    assert "This is its new version" in last_said(repairer.requests[1])
    assert b"== 700" in answer.test_patch


@whole_run
def test_a_fix_that_rewrites_a_doctest_to_suit_itself_is_not_proven(tmp_path):
    double = '\n\ndef double(n):\n    """\n    >>> double(2)\n    {0}\n    """\n    return {1}\n'
    files = {SOURCE: BUGGY + double.format(4, "n * 2"), TESTS: with_even_test()}
    files["pytest.ini"] = "[pytest]\naddopts = --doctest-modules\n"
    repo = make_repo(tmp_path / "stats", {**STATS, **files})
    patch = patch_of(repo, {SOURCE: FIXED + double.format(6, "n * 3")})
    answer, _, _ = fix(repo, [], [], tests=f"{TESTS}::test_even", from_patch=patch)
    assert answer.verdict == "behaviour_changed"
    assert "The fix itself changes" in answer.reason


FILE = "import a\nLIMIT = 1\nclass T:\n    def test_x(self): assert 1\n    def test_y(self): b\n"


@pytest.mark.parametrize(
    ("old", "new", "is_allowed"),
    [
        ("assert 1", "assert 2", True),
        ("    def test_x", "    @cases(1)\n    def test_x", True),
        ("import a", "import a, c", True),
        ("import a", "import c as a", False),
        ("import a", "import a, b", False),
        ("import a", "", False),
        ("LIMIT = 1", "LIMIT = 2", False),
        ("test_x", "test_z", False),
        (": b\n", ": pass\n", False),
        (": b\n", ": b\ndef test_new(): pass\n", False),
    ],
)
def test_an_update_may_change_only_its_own_function_and_add_imports(old, new, is_allowed):
    arguments = "test_it.py", FILE.encode(), FILE.replace(old, new).encode(), ["T::test_x"]
    if is_allowed:
        assert check_only_updates(*arguments) is None
    else:
        with pytest.raises(Rejection):
            check_only_updates(*arguments)
