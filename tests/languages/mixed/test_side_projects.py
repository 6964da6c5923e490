"""A Python project keeps working beside projects in other languages. Only Python is started."""

import json
import sys

import pytest
from projects import SANDBOX, STATS, make_repo
from verdicts import BUGGY, FIXED, SOURCE, TESTS, checked, patch_of, with_even_test

import failfirst
from failfirst.languages.detection import find_projects
from failfirst.languages.mixed.commands import projects_for_commands
from failfirst.languages.opening import PythonOnly, find_checkout, open_python_project
from failfirst.languages.toolchain import Preparation
from failfirst.runs.events import discard
from failfirst.settings import Settings
from failfirst.workspace.base import AS_IT_STANDS, Base
from failfirst.workspace.files import File
from failfirst.workspace.scratch import scratch_folder


def package(test_script, **scripts):
    return json.dumps({"scripts": {"test": test_script, **scripts}})


def under(folder, files):
    return {f"{folder}/{path}": text for path, text in files.items()}


PYTHON_FIX = {SOURCE: FIXED, TESTS: with_even_test()}
APPLICATION = {p: text for p, text in STATS.items() if p != "pyproject.toml"}
APPLICATION["requirements.txt"] = ""
NODE = {"package.json": package("node --test", py="pytest"), "web/a.test.js": ""}
MOSTLY_JAVASCRIPT = APPLICATION | NODE | {f"web/{n}.js": "" for n in range(9)}
GO = {"go.mod": "module x\n", "x_test.go": "package x\n"}
SITE = {"site/package.json": package("react-scripts test"), "site/App.js": ""}
GRUNT = {"package.json": package("grunt test"), "stats/static/a.js": "", "js_tests/a.test.js": ""}
PYTHON, JAVASCRIPT = "Python in the top folder", "JavaScript in the top folder"


@pytest.fixture
def base_of(tmp_path):
    with scratch_folder() as scratch:
        yield lambda files: Base(find_checkout(make_repo(tmp_path, files)), scratch)


def takers(base, **options):
    settings = Settings(**options)
    preparation = Preparation(base, ".", settings, None, None, discard)
    found = projects_for_commands(find_projects(base, settings).included, preparation)
    return {key: {each.label for each in projects} for key, projects in found.items()}


@pytest.mark.parametrize(
    ("files", "key", "command", "expected"),
    [
        (MOSTLY_JAVASCRIPT, "test_command", "pytest -x", {PYTHON}),
        (MOSTLY_JAVASCRIPT, "test_command", "./run_tests.sh", {PYTHON}),
        (MOSTLY_JAVASCRIPT, "test_command", "npm run py", {PYTHON}),
        (STATS | NODE, "test_command", "npm test", {JAVASCRIPT}),
        (STATS | GO, "test_command", "go test -tags unittest ./...", {"Go in the top folder"}),
        (NODE | under("api", STATS), "test_command", "pytest api", {PYTHON}),
        (NODE | {"checks/one.py": ""}, "test_command", "pytest checks/one.py", {PYTHON}),
        (MOSTLY_JAVASCRIPT, "build", "make", {PYTHON}),
        (MOSTLY_JAVASCRIPT, "build", "npm run build", {PYTHON, JAVASCRIPT}),
    ],
)
def test_a_command_goes_to_the_project_that_it_is_for(base_of, files, key, command, expected):
    assert takers(base_of(files), **{key: command}) == {key: expected}


@pytest.mark.parametrize(
    ("files", "command"), [(NODE | GO, "make test"), (STATS | under("server", GO), "go test ./...")]
)
def test_a_command_that_fits_no_project_at_the_top_is_an_error(base_of, files, command):
    with pytest.raises(failfirst.InputError, match="--test-command could be meant for"):
        takers(base_of(files), test_command=command)


def test_python_runs_the_given_command_where_javascript_has_more_files(tmp_path):
    old_result = "from stats import median\n\ndef test_upper():\n    assert median([1, 3]) == 3\n"
    repo = make_repo(tmp_path / "shop", MOSTLY_JAVASCRIPT | {"checks/upper.py": old_result})
    record = checked(repo, PYTHON_FIX, test_command="python -m pytest tests checks/upper.py")
    assert record["verdict"] == "regression"


def test_a_python_only_command_takes_the_python_project(tmp_path):
    checkout = find_checkout(make_repo(tmp_path, MOSTLY_JAVASCRIPT))
    settings, command = Settings(python=sys.executable, sandbox=SANDBOX), PythonOnly("record", "")
    with open_python_project(checkout, settings, AS_IT_STANDS, discard, command) as project:
        assert "stats" in project.packages.names


@pytest.mark.verdicts
def test_a_project_without_tests_is_named_and_not_prepared(tmp_path):
    patch = PYTHON_FIX | {"site/App.js": "run();\n", ".github/workflows/ci.yml": "on: push\n"}
    record = checked(make_repo(tmp_path / "shop", STATS | SITE), patch)
    site = record["check"]["suites"][1]
    assert (record["verdict"], site["ran"]) == ("proven", False)
    assert site["reason"] == "it has no tests, although the patch changes site/App.js"


def test_a_patch_can_bring_a_projects_first_test(base_of):
    projects = find_projects(base_of(STATS | SITE), Settings(), {"site/App.test.js": File(b"")})
    assert [each.folder for each in projects.included] == [".", "site"]


@pytest.mark.parametrize(
    ("script", "is_listed"),
    [
        ("mocha", True),
        ("karma start", True),
        ("node run.js", True),
        ("eslint .", False),
        ('echo "Error: no test specified" && exit 1', False),
    ],
)
def test_which_scripts_are_suites_that_cannot_run(base_of, script, is_listed):
    projects = find_projects(base_of(STATS | {"package.json": package(script)}), Settings())
    assert bool(projects.without_suite) == is_listed


@pytest.mark.parametrize(
    ("more", "verdict", "ran"),
    [({}, "preserved", []), ({"stats/static/a.js": "run();\n"}, "untested", [True, False])],
)
@pytest.mark.verdicts
def test_review_does_not_vouch_for_code_with_an_unknown_runner(tmp_path, more, verdict, ran):
    repo = make_repo(tmp_path / "shop", STATS | GRUNT)
    same = BUGGY.replace("return sum(values) /", "total = sum(values)\n    return total /")
    patch, out = patch_of(repo, {SOURCE: same, **more}), tmp_path / "out"
    options = {"python": sys.executable, "sandbox": SANDBOX, "compare_time": 120, "out": out}
    assert failfirst.review(patch, repo=repo, **options).verdict == verdict
    suites = json.loads((out / "run.json").read_text())["check"]["suites"]
    assert [suite["ran"] for suite in suites] == ran


@pytest.mark.parametrize(
    ("files", "stray"),
    [
        (under("api", STATS) | {"integration/test_all.py": ""}, ["integration/test_all.py"]),
        (under("api", STATS) | {"examples/test_all.py": ""}, []),
        (STATS | {"integration/test_all.py": ""}, []),
        ({"integration/test_all.py": ""}, []),  # with no project of their own, the top is theirs
    ],
)
def test_python_tests_that_no_suite_runs_are_found(base_of, files, stray):
    base = base_of(files | under("web", NODE))
    assert find_projects(base, Settings()).stray_tests == stray
    assert find_projects(base, Settings(runner="pytest")).stray_tests == []


@pytest.mark.verdicts
def test_a_verdict_names_the_python_tests_that_it_left_out(tmp_path):
    files = under("api", STATS) | under("web", NODE) | {"integration/test_all.py": ""}
    repo, out = make_repo(tmp_path / "shop", files), tmp_path / "out"
    patch = patch_of(repo, under("api", PYTHON_FIX))
    options = {"python": sys.executable, "sandbox": SANDBOX, "strength_time": 0, "out": out}
    assert failfirst.check(patch, repo=repo, compare_time=0, **options).verdict == "proven"
    notes = json.loads((out / "run.json").read_text())["notes"]
    assert any("integration/test_all.py do not run" in note for note in notes)
