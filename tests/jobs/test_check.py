"""The ways to put a question to `check`, from the command line."""

import json
import shutil
import sys

import pytest
from chat_server import ChatServer, call, calls
from projects import SANDBOX, STATS, fingerprint, git, make_repo
from scripts import HAND_OFF, LOWER, REPORT, everything_sent, writes
from verdicts import BUG, BUGGY, FIXED, SOURCE, TESTS, edit, patch_of, with_even_test

from failfirst.cli.app import run

pytestmark = pytest.mark.verdicts

RED = with_even_test()
FIX = {SOURCE: FIXED, TESTS: RED}
WRONG = {SOURCE: BUGGY.replace(BUG, LOWER), TESTS: RED.replace("== 15", "== 10")}
WITH_CODE = "Median\n\n`median([1, 2])` gives 2 instead of 1.5."


@pytest.fixture
def cli(stats_repo, capsys, monkeypatch):
    monkeypatch.chdir(stats_repo)
    monkeypatch.setenv("FAILFIRST_PYTHON", sys.executable)
    monkeypatch.setenv("FAILFIRST_SANDBOX", SANDBOX)
    monkeypatch.setenv("FAILFIRST_STRENGTH_TIME", "0")

    def cli(*arguments):
        code = run([*map(str, arguments), "--json"])
        record = json.loads(capsys.readouterr().out)
        assert code == record["exit_code"]
        return record

    return cli


def test_with_no_arguments_it_judges_the_uncommitted_work(cli, stats_repo, capsys):
    assert "nothing to check" in cli("check")["reason"]
    edit(stats_repo, {SOURCE: FIXED, "tests/test_new.py": RED})
    before = fingerprint(stats_repo)
    assert run(["check"]) == 0
    screen = capsys.readouterr().out
    assert screen.startswith("Proven: a test fails")
    assert "2 tests ran with the patch (1 of 1 file), 0 broken" in screen
    assert fingerprint(stats_repo) == before


def test_a_branch_cannot_choose_the_settings_that_judge_it(cli, stats_repo):
    git(stats_repo, "checkout", "-qb", "work")
    own = '[tool.failfirst]\ntest-command = "python -m pytest -k even"\n'
    broken = FIXED.replace("sum(values) /", "1 + sum(values) /")
    edit(stats_repo, {SOURCE: broken, TESTS: RED, "pyproject.toml": STATS["pyproject.toml"] + own})
    git(stats_repo, "commit", "-qam", "fix")
    assert cli("check", "--base", "main")["verdict"] == "regression"


def test_a_report_overrules_the_authors_own_test(cli, stats_repo, tmp_path):
    (tmp_path / "issue.md").write_text(WITH_CODE)
    edit(stats_repo, WRONG)
    assert cli("check")["verdict"] == "proven"
    record = cli("check", "--report", tmp_path / "issue.md")
    assert (record["verdict"], record["evidence"]) == ("not_fixed", "independent")


def test_the_tester_is_blind_to_the_patch(cli, stats_repo, tmp_path):
    (tmp_path / "issue.md").write_text(REPORT)
    (stats_repo / "saved.txt").write_bytes(patch_of(stats_repo, FIX))
    looks = calls(call("shell", command="cat stats/*.py saved.txt; git log -p --all; git diff"))
    with ChatServer([looks, HAND_OFF, writes()]) as server:
        model = ["--model", "m", "--base-url", server.url]
        record = cli("check", "--patch", "saved.txt", "--report", tmp_path / "issue.md", *model)
    assert (record["verdict"], record["evidence"]) == ("proven", "independent")
    assert "def median" in everything_sent(server)
    assert "ordered" not in everything_sent(server)


def test_a_sealed_run_is_independent_evidence_until_it_is_edited(cli, stats_repo, tmp_path):
    (tmp_path / "issue.md").write_text(WITH_CODE)
    cli("repro", tmp_path / "issue.md", "--out", tmp_path / "sealed")
    edit(stats_repo, {SOURCE: FIXED})
    record = cli("check", "--tests", tmp_path / "sealed")
    assert (record["verdict"], record["evidence"]) == ("proven", "independent")
    test = tmp_path / "sealed/test.patch"
    test.write_bytes(test.read_bytes().replace(b"== 1.5", b"!= 2.0"))
    assert "seal is broken" in cli("check", "--tests", test)["reason"]


def test_a_patch_that_is_applied_already_needs_its_base(cli, stats_repo, tmp_path):
    (tmp_path / "fix.patch").write_bytes(patch_of(stats_repo, FIX))
    edit(stats_repo, FIX)
    record = cli("check", "--patch", tmp_path / "fix.patch")
    assert (record["exit_code"], "--base" in record["next_step"]) == (2, True)
    assert cli("check", "--patch", tmp_path / "fix.patch", "--base", "HEAD")["verdict"] == "proven"


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_compiled_code_needs_a_build(cli, tmp_path):
    files = {
        ".gitignore": "*.so\n",
        "calc/twice.c": "int twice(int n) { return n + 2; }\n",
        "calc/__init__.py": "import ctypes\ntwice = ctypes.CDLL('calc/twice.so').twice\n",
        "tests/test_twice.py": "from calc import twice\ndef test_2():\n    assert twice(2) == 4\n",
    }
    repo = make_repo(tmp_path / "calc", files)
    more = files["tests/test_twice.py"] + "def test_five():\n    assert twice(5) == 10\n"
    edit(repo, {"calc/twice.c": "int twice(int n) { return n * 2; }\n"})
    edit(repo, {"tests/test_twice.py": more})
    refused = cli("check", "--repo", repo)
    assert (refused["exit_code"], "--build" in refused["next_step"]) == (2, True)
    build = ["--build", "cc -shared -fPIC -o calc/twice.so calc/twice.c"]
    assert cli("check", "--repo", repo, *build)["verdict"] == "proven"
    edit(repo, {"calc/twice.c": "int twice(\n"})
    assert cli("check", "--repo", repo, *build)["verdict"] == "not_fixed"


def test_a_missing_dependency_is_no_verdict(cli, stats_repo):
    edit(stats_repo, {SOURCE: FIXED, "tests/test_new.py": f"import absent_library\n{RED}"})
    record = cli("check")
    assert (record["exit_code"], record.get("verdict")) == (3, None)
