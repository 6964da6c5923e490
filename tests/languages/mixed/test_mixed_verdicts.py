"""One verdict on a Python back end and a JavaScript front end."""

import json
import shutil
import sys

import pytest
from chat_server import ChatServer, call, calls
from projects import SANDBOX, STATS, make_repo
from verdicts import BUGGY, FIXED, SOURCE, TESTS, checked, patch_of, record_of, with_even_test

import failfirst
from failfirst.cli.app import run

needs_node = pytest.mark.languages

JS, JS_TESTS = "web/src/twice.js", "web/test/twice.test.js"
JS_BUGGY = "export function double(n) {\n  return n + 2;\n}\n"
JS_FIXED = JS_BUGGY.replace("+", "*")
HEADER = """\
import test from "node:test";
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { double } from "../src/twice.js";
"""
JS_OLD = HEADER + 'test("two", () => assert.equal(double(2), 4));\n'
JS_NEW = JS_OLD + 'test("three", () => assert.equal(double(3), 6));\n'
FILES = {
    **STATS,
    "web/package.json": '{"type": "module", "scripts": {"test": "node --test"}}\n',
    JS: JS_BUGGY,
    JS_TESTS: JS_OLD,
}
# Both suites read this file.
LIMITS = "shared/limits.json"
SHARING = {
    LIMITS: '{"most": 10}\n',
    "web/test/limits.test.js": HEADER
    + 'const limits = JSON.parse(readFileSync("../shared/limits.json"));\n'
    + 'test("limit", () => assert.ok(limits.most <= 10));\n',
}
NEEDS_MORE = (
    f"import json\n\ndef test_most():\n    assert json.load(open('{LIMITS}'))['most'] > 10\n"
)
PYTHON_FIX = {SOURCE: FIXED, TESTS: with_even_test()}
JS_FIX = {JS: JS_FIXED, JS_TESTS: JS_NEW}
OPTIONS = {"python": sys.executable, "sandbox": SANDBOX, "strength_time": 0}


@pytest.fixture
def repo(tmp_path):
    return make_repo(tmp_path / "shop", FILES | SHARING)


@pytest.fixture
def no_node(monkeypatch):
    which = shutil.which
    monkeypatch.setattr(
        shutil, "which", lambda name, **options: None if name == "node" else which(name, **options)
    )


def ran(record):
    return {suite["language"]: suite["ran"] for suite in record["check"]["suites"]}


def test_a_python_patch_needs_no_node_and_the_screen_says_what_ran(repo, no_node, capsys):
    patch = repo.parent / "fix.patch"
    patch.write_bytes(patch_of(repo, PYTHON_FIX))
    flags = ["--python", sys.executable, "--sandbox", SANDBOX, "--strength-time", "0"]
    assert run(["check", "--patch", str(patch), "--repo", str(repo), *flags]) == 0
    screen = capsys.readouterr().out
    assert f"Python in the top folder: ran, because {SOURCE} is one of its files" in screen
    assert "JavaScript in web: left out, because the patch changes none of its files" in screen


def test_an_affected_suite_that_cannot_run_is_an_error(repo, no_node):
    with pytest.raises(
        failfirst.SetupError, match=f"JavaScript in web have to run, because {LIMITS}"
    ):
        checked(repo, PYTHON_FIX | {LIMITS: "{}"})


@pytest.mark.verdicts
def test_a_suite_that_the_user_rules_out_is_named(repo, no_node):
    record = checked(repo, PYTHON_FIX | {LIMITS: "{}"}, runner="pytest")
    assert (record["verdict"], ran(record)) == ("proven", {"Python": True, "JavaScript": False})
    assert "although the patch can affect it" in record["check"]["suites"][1]["reason"]


@needs_node
def test_a_javascript_patch_needs_no_python(repo):
    record = checked(repo, JS_FIX, python="/no/such/python")
    assert (record["verdict"], ran(record)) == ("proven", {"Python": False, "JavaScript": True})


@needs_node
def test_a_patch_to_both_has_the_tests_and_the_strength_of_both(repo):
    record = checked(repo, PYTHON_FIX | JS_FIX, strength_time=120)
    check = record["check"]
    assert record["verdict"] == "proven"
    assert [w["test"] for w in check["witnesses"]] == [f"{TESTS}::test_even", f"{JS_TESTS}::three"]
    assert (check["source_files"], check["test_files"]) == ([SOURCE, JS], [TESTS, JS_TESTS])
    assert (check["existing"]["ran"], check["existing"]["total"]) == (4, 4)
    assert check["strength"]["hunks"] == 2
    assert check["strength"]["unneeded_hunks"] == []


@needs_node
@pytest.mark.parametrize(
    ("fix", "broken"),
    [
        ({LIMITS: '{"most": 20}\n', "tests/test_limits.py": NEEDS_MORE}, "limit"),
        (PYTHON_FIX | {JS: JS_BUGGY.replace("+ 2", "+ 3")}, "two"),
        (JS_FIX | {SOURCE: BUGGY.replace("sum(values)", "max(values)")}, "test_mean"),
    ],
)
def test_proven_in_one_project_and_breaking_the_other_is_a_regression(repo, fix, broken):
    record = checked(repo, fix)
    assert record["verdict"] == "regression"
    assert record["check"]["witnesses"]
    assert [each["test"].split("::")[1] for each in record["check"]["existing"]["broken"]] == [
        broken
    ]


@needs_node
def test_another_projects_test_is_not_taken_for_source(tmp_path):
    reads = "def test_reads():\n    assert 'three' in open('web/test/twice.test.js').read()\n"
    repo = make_repo(tmp_path / "shop", FILES)
    record = checked(repo, {"tests/test_reads.py": reads, JS_TESTS: JS_OLD + "// three\n"})
    assert (record["verdict"], record["check"]["source_files"]) == ("unproven", [])


@needs_node
def test_given_tests_run_in_their_own_suite(repo):
    record = checked(repo, {SOURCE: FIXED, JS: JS_FIXED}, tests={JS_TESTS: JS_NEW})
    assert (record["verdict"], ran(record)) == ("proven", {"Python": True, "JavaScript": True})
    assert checked(repo, PYTHON_FIX, tests={JS_TESTS: JS_NEW})["verdict"] == "not_fixed"


@needs_node
@pytest.mark.parametrize(
    ("front_end", "expected"),
    [(JS_BUGGY.replace("n + 2", "2 + n"), "untested"), (f"// Doubles.\n{JS_BUGGY}", "preserved")],
)
def test_review_never_vouches_for_code_that_it_cannot_compare(repo, front_end, expected):
    same = BUGGY.replace("return sum(values) /", "total = sum(values)\n    return total /")
    patch = patch_of(repo, {SOURCE: same, JS: front_end})
    review = failfirst.review(patch, repo=repo, compare_time=120, **OPTIONS)
    assert review.verdict == expected, review.reason


@needs_node
def test_projects_side_by_side_each_have_their_own_settings(tmp_path):
    def in_api(files):
        return {path if "web/" in path else f"api/{path}": text for path, text in files.items()}

    settings = STATS["pyproject.toml"] + '[tool.failfirst]\nenv = { MODE = "test" }\n'
    needs_it = "import os\n\nassert os.environ['MODE'] == 'test'\n"
    files = FILES | {"pyproject.toml": settings, "tests/conftest.py": needs_it}
    record = checked(make_repo(tmp_path / "shop", in_api(files)), in_api(PYTHON_FIX | JS_FIX))
    assert (record["verdict"], len(record["check"]["witnesses"])) == ("proven", 2)


@needs_node
def test_fix_works_in_the_project_of_its_tests_and_runs_the_other_suite_too(repo):
    tests = repo.parent / "tests.patch"
    tests.write_bytes(patch_of(repo, {JS_TESTS: JS_NEW}))
    says = [
        call("edit_file", path=JS, old="n + 2", new="n * 2"),
        call("edit_file", path=SOURCE, old="sum(values)", new="max(values)"),
        call("submit", summary="mended"),
        call("revert_file", path=SOURCE),
        call("submit", summary="mended again"),
    ]
    with ChatServer([calls(each) for each in says]) as model:
        options = {"model": "scripted", "base_url": model.url, **OPTIONS}
        answer = failfirst.fix("`double(3)` gives 5.", tests=tests, repo=repo, **options)
    record = record_of(answer)
    assert (record["project"]["folder"], record["project"]["opened_in"]) == ("web", ".")
    assert [each["verdict"] for each in record["repair"]["rounds"]] == ["regression", "proven"]


@needs_node
@pytest.mark.parametrize(
    ("report", "folder"), [("`double(3)` gives 5.", "web"), ("`median([1, 2])` gives 2.", ".")]
)
def test_a_report_chooses_the_project(repo, report, folder):
    out = repo.parent / "out"
    failfirst.reproduce(report, repo=repo, no_model=True, out=out, python=sys.executable)
    assert json.loads((out / "run.json").read_text())["project"]["folder"] == folder
