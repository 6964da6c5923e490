"""From a difference to a sealed test, and on to its repair."""

import hashlib
import json
import shutil
import sys

import pytest
from chat_server import ChatServer, call, calls
from projects import SANDBOX, STATS, as_changes, fingerprint, git, make_repo, opened, write_files
from verdicts import BUGGY, OLD_TESTS, SOURCE, TESTS

from failfirst.cli.app import run
from failfirst.jobs.project import prepared
from failfirst.languages.python.checkout import find_checkout
from failfirst.languages.python.public_api import api_differences
from failfirst.runs.folder import CHECKED_PATCH, RunFolder
from failfirst.runs.review_record import Difference, DifferenceTest
from failfirst.settings import load_settings
from failfirst.workspace.base import AS_IT_STANDS

pytestmark = pytest.mark.verdicts

GOOD, BAD = "sum(values) / len(values)", "sum(values) // len(values)"
ROUNDS_DOWN = {SOURCE: BUGGY.replace(GOOD, BAD)}
CLASSES = """\
from unittest import TestCase

from stats import mean


class Mean(TestCase):
    def test_mean(self):
        self.assertEqual(mean([1, 3]), 2)


class Again(Mean):
    pass
"""


def difference(body="assert mean([1, 2]) == 1.5", beside=f"{TESTS}::test_mean", **fields):
    parameters = "self" if "self." in body else ""
    code = f"def test_half({parameters}):\n    {body}\n"
    reproduction = DifferenceTest(beside=beside, name="test_half", code=code)
    facts = {"kind": "value", "file": SOURCE, "line": 2, "call": "mean([1, 2])"}
    facts |= {"before": "1.5", "after": "1", "reproduction": reproduction}
    return Difference(**facts | fields)


def reviewed(repo, edits, *differences, applied=True):
    """Store a review of these edits, and return its folder."""
    checkout = find_checkout(repo)
    settings, _ = load_settings(repo, {})
    with RunFolder(None, "review", "") as stored:
        with prepared(stored, checkout, settings, AS_IT_STANDS, []) as opened:
            project = opened.project
            patch = project.base.diff(as_changes(edits))
        stored.write(CHECKED_PATCH, patch)
        record = stored.record
        record.checked_sha256 = hashlib.sha256(patch).hexdigest()
        record.status, record.verdict, record.differences = "failed", "differs", list(differences)
    if applied:
        git(repo, "apply", stdin=patch)
    return stored.path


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


def test_the_sealed_test_is_shown_and_applied_like_a_reproduction(cli, stats_repo, capsys):
    reviewed(stats_repo, ROUNDS_DOWN, difference(reproduction=None), difference())
    before = fingerprint(stats_repo)
    pinned = cli("pin", 2)
    assert pinned["status"] == "reproduced", pinned["reason"]
    assert pinned["test"]["contract"]["test_nodes"] == [f"{TESTS}::test_half"]
    assert fingerprint(stats_repo) == before
    assert run(["show"]) == 0
    assert "failfirst fix --tests" in capsys.readouterr().out
    assert run(["show", "--html"]) == 0
    assert "What the report says" in capsys.readouterr().out
    assert cli("apply")["files"] == [TESTS]


def test_a_checkout_without_the_change_is_told_how_to_get_it(cli, stats_repo):
    folder = reviewed(stats_repo, ROUNDS_DOWN, difference(), applied=False)
    answer = cli("pin", folder)
    assert answer["exit_code"] == 2
    assert f"apply {folder / CHECKED_PATCH}" in answer["next_step"]
    assert "no difference 2" in cli("pin", folder, 2)["reason"]
    assert "no difference 0" in cli("pin", folder, 0)["reason"]
    assert "another --out" in cli("pin", folder, "--out", folder)["next_step"]
    (folder / CHECKED_PATCH).write_text("")
    assert "not the patch that was judged" in cli("pin", folder)["reason"]


@pytest.mark.parametrize(
    ("found", "reason"),
    [
        (difference(reproduction=None), "could not write it as a test"),
        (difference("assert mean([1, 2]) == 7"), "does not pass without the change either"),
        (difference("assert mean([2, 2]) == 2"), "passes on the checkout"),
        (difference(beside="../outside.py::test_a"), "no Python test file"),
        (difference(beside=f"{SOURCE}::mean"), "is not a test file"),
    ],
)
def test_with_no_test_the_report_is_left_for_a_model(cli, stats_repo, found, reason):
    (stats_repo.parent / "outside.py").write_text("def test_a(): ...\n")
    answer = cli("pin", reviewed(stats_repo, ROUNDS_DOWN, found))
    assert (answer["exit_code"], answer["test"]) == (1, None)
    assert reason in answer["reason"]
    assert f"failfirst repro {answer['out']}/report.md" in answer["next_step"]
    assert ">>> mean([1, 2])" in answer["report"]


def test_the_old_code_is_found_after_more_edits_to_the_same_line(cli, stats_repo):
    folder = reviewed(stats_repo, ROUNDS_DOWN, difference(), difference("assert mean([1]) == 7"))
    write_files(stats_repo, {SOURCE: BUGGY.replace(GOOD, f"int({GOOD})")})
    assert cli("pin", folder)["status"] == "reproduced"
    assert "without the change either" in cli("pin", folder, 2)["reason"]


def test_a_test_file_that_imports_one_of_the_changes_names(cli, stats_repo):
    tests = f"from stats.averages import NEW\n{OLD_TESTS}"
    edits = {SOURCE: ROUNDS_DOWN[SOURCE] + "NEW = 1\n", TESTS: tests}
    assert cli("pin", reviewed(stats_repo, edits, difference()))["status"] == "reproduced"


def test_a_method_that_a_subclass_inherits(cli, stats_repo):
    write_files(stats_repo, {TESTS: CLASSES})
    found = difference("self.assertEqual(mean([1, 2]), 1.5)", f"{TESTS}::Mean::test_mean")
    pinned = cli("pin", reviewed(stats_repo, ROUNDS_DOWN, found))
    assert len(pinned["test"]["failures"]) == 2


def test_a_run_from_elsewhere_chooses_neither_checkout_nor_interpreter(cli, stats_repo, tmp_path):
    folder = shutil.copytree(reviewed(stats_repo, ROUNDS_DOWN, difference()), tmp_path / "sent")
    record = json.loads((folder / "run.json").read_text())
    other = make_repo(tmp_path / "other", STATS)
    record["project"] |= {"root": str(other), "python": shutil.which("false")}
    (folder / "run.json").write_text(json.dumps(record))
    pinned = cli("pin", folder)
    assert (pinned["status"], pinned["project"]["root"]) == ("reproduced", str(stats_repo))


@pytest.mark.parametrize(
    ("edits", "runner"),
    [
        ({SOURCE: BUGGY.replace("low, high):", "high, low):")}, "pytest"),
        ({"stats/extra.py": None}, "pytest"),
        ({"stats/extra.py": ""}, "unittest"),
    ],
)
def test_an_api_difference(cli, stats_repo, edits, runner):
    extra = {"stats/extra.py": "def mode(values): ...", "tests/__init__.py": "", TESTS: CLASSES}
    write_files(stats_repo, extra)
    with opened(stats_repo) as project:
        (found,) = api_differences(project, as_changes(edits))
    pinned = cli("pin", reviewed(stats_repo, edits, found), "--runner", runner)
    assert pinned["status"] == "reproduced", pinned["reason"]
    assert pinned["test"]["files"] == ["tests/test_public_api.py"]


def repaired(cli, pinned):
    edit = call("edit_file", path=SOURCE, old=BAD, new=GOOD)
    with ChatServer([calls(edit, call("submit", summary="divides exactly"))]) as server:
        return cli("fix", "--tests", pinned["out"], "--model", "m", "--base-url", server.url)


def test_fix_takes_its_report_from_the_pinned_run(cli, stats_repo):
    pinned = cli("pin", reviewed(stats_repo, ROUNDS_DOWN, difference()))
    fixed = repaired(cli, pinned)
    assert (fixed["verdict"], fixed["evidence"]) == ("proven", "independent")
    assert fixed["report"] == pinned["report"]


def test_review_then_pin_then_fix(cli, stats_repo):
    write_files(stats_repo, ROUNDS_DOWN)
    assert cli("review", "--compare-time", 60)["verdict"] == "differs"
    pinned = cli("pin")
    assert pinned["status"] == "reproduced", pinned["reason"]
    assert repaired(cli, pinned)["verdict"] == "proven"
