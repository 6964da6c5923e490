"""The Action's real steps, with the examples' inputs, against a private repository on loopback."""

import base64
import json
import shutil
import sys
from pathlib import Path

import desk
import pytest
from action_runner import ACTION, EXAMPLES, PLACEHOLDER, run_action, run_step
from chat_server import ChatServer, status, text
from github_server import REPORTER, REPOSITORY, TOKEN, GitHubServer, refusal
from projects import HAS_BUBBLEWRAP, STATS, git, make_repo, write_files
from verdicts import BUG, BUGGY, EVEN, FIXED, OLD_TESTS, SOURCE, TESTS

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not HAS_BUBBLEWRAP, reason="needs bubblewrap")]

_, INSTALL_STEP, SANDBOX_STEP, *_ = ACTION["runs"]["steps"]
CLAIM = "`median([1, 2])` returns 2 instead of 1.5."
CHECK = {"command": "check", "allow": "unproven"}
HAS_LABEL = "contains(github.event.pull_request.labels.*.name, inputs.accept-label)"
NO_SECRETS = f"""

def test_no_secret_is_in_reach():
    import glob
    assert median([10, 20]) == 15
    for process in glob.glob("/proc/[0-9]*/environ"):
        assert {TOKEN!r} not in open(process).read()
        assert "model-key" not in open(process).read()
"""


def example_inputs(name):
    steps = EXAMPLES[name]["jobs"][name]["steps"]
    return next(step["with"] for step in steps if step.get("uses") == PLACEHOLDER)


def annotations(done):
    return [
        line for line in done.commands if line.startswith(("::warning file=", "::notice file="))
    ]


def programs(folder, **scripts):
    write_files(folder, {name: f"#!/bin/sh\n{script}\n" for name, script in scripts.items()})
    for name in scripts:
        (folder / name).chmod(0o755)
    for name in ("bash", "cat"):
        (folder / name).symlink_to(shutil.which(name))
    return {"PATH": str(folder)}


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """Installed from inside a checkout that has modules named like Python's own."""
    folder, temp = tmp_path_factory.mktemp("checkout"), tmp_path_factory.mktemp("runner temp")
    write_files(folder, dict.fromkeys(("venv.py", "pip.py"), "raise SystemExit(9)"))
    context = {"steps.python.outputs.python-path": sys.executable}
    done = run_step(INSTALL_STEP, folder, temp, context, {})
    assert done.code == 0, done.log
    return {"steps.install.outputs.bin": done.outputs["bin"]}


class Job:
    def __init__(self, folder, github, installed):
        self.folder, self.github, self.workspace = folder, github, folder / "work space"
        self.origin = make_repo(folder / REPOSITORY, STATS)
        self.context = installed | {"github.token": TOKEN}

    def commit(self, files):
        write_files(self.origin, files)
        git(self.origin, "add", "-A")
        git(self.origin, "commit", "-q", "-m", "change")

    def open_pull_request(self, files):
        git(self.origin, "switch", "-q", "-c", "pull")
        self.commit(files)
        head = git(self.origin, "rev-parse", "HEAD").strip()
        self.context["github.event.pull_request.head.sha"] = head
        git(self.origin, "switch", "-q", "main")

    def check_out(self, ref="main"):
        git(
            self.folder, "clone", "-q", "--depth=1", "-b", ref, self.origin.as_uri(), self.workspace
        )

    def run(self, inputs, **variables):
        if not self.workspace.exists():
            self.check_out()
        variables |= {"GITHUB_SERVER_URL": self.github.url, "GITHUB_REPOSITORY": REPOSITORY}
        variables |= {"FAILFIRST_PYTHON": sys.executable, "FAILFIRST_STRENGTH_TIME": "0"}
        done = run_action(inputs, self.workspace, self.folder, dict(self.context), variables)
        assert git(self.workspace, "status", "--porcelain", "--ignored") == ""
        assert done.outputs["markdown"] == done.summary.rstrip("\n")
        commands = done.commands
        if inputs["command"] == "review":
            commands = [line for line in commands if line not in annotations(done)]
        assert [line[:23] for line in commands] == ["::error title=failfirst"] * done.code
        assert TOKEN not in done.log + done.summary
        return done


@pytest.fixture
def job(tmp_path, installed):
    with GitHubServer(private=True, repositories=tmp_path) as github:
        yield Job(tmp_path, github, installed)


def test_a_fix_is_proven_as_merged_and_its_tests_reach_no_secret(job):
    job.open_pull_request({SOURCE: FIXED, TESTS: OLD_TESTS + NO_SECRETS, "logo.bin": b"\0\xff"})
    job.commit({"stats/later.py": "ADDED = 1\n"})
    done = job.run(CHECK, FAILFIRST_SANDBOX="none", FAILFIRST_API_KEY="model-key")
    assert (done.code, done.outputs["answer"]) == (0, "proven"), done.log
    assert done.summary.startswith("### failfirst: Proven: a test fails")
    assert "later.py" not in done.summary
    assert "x-access" not in (job.workspace / ".git/config").read_text()
    assert base64.b64encode(f"x-access-token:{TOKEN}".encode()).decode() not in done.log


def test_check_uses_the_record_that_the_main_branch_made(job):
    job.commit({"tests/test_other.py": "def test_other():\n    assert True\n"})
    stale = job.folder / "failfirst-record/stale.zip"
    write_files(stale.parent, {stale.name: ""})
    recorded = job.run(example_inputs("record"))
    assert (recorded.code, recorded.outputs["answer"]) == (0, "recorded"), recorded.log
    assert not stale.exists()
    job.open_pull_request({SOURCE: FIXED, TESTS: OLD_TESTS + EVEN})
    done = job.run(CHECK, FAILFIRST_QUICK_SUITE_TIME="0")
    assert done.outputs["answer"] == "proven", done.log
    assert "1 more could not be affected" in done.summary


def test_a_pull_request_cannot_swap_the_judge_or_speak_to_the_runner(job, tmp_path):
    swap = f"open({str(tmp_path / 'ran')!r}, 'w')\nraise SystemExit(0)\n"
    shouting = EVEN.replace("== 15", "== 15, '##[warning]x\\n::warning::x'")
    settings = STATS["pyproject.toml"] + '[tool.failfirst]\ntest-command = "true"\n'
    files = dict.fromkeys(("failfirst/__main__.py", "setup.py", "action/judge.sh"), swap)
    job.open_pull_request(files | {TESTS: OLD_TESTS + shouting, "pyproject.toml": settings})
    done = job.run(CHECK)
    assert (done.code, done.outputs["answer"]) == (1, "not_fixed"), done.log
    assert not (tmp_path / "ran").exists()


def test_an_issue_gives_check_independent_evidence_even_with_a_stored_token(job):
    job.github.add_issue("Even median", CLAIM)
    job.open_pull_request({SOURCE: FIXED})
    job.check_out()
    git(job.workspace, "config", f"http.{job.github.url}/.extraheader", "AUTHORIZATION: basic old")
    done = job.run({"command": "check", "issue": "7"})
    assert done.code == 0, done.log
    assert done.summary.startswith("### failfirst: Proven: an independent test fails")


@pytest.mark.parametrize(("inputs", "code"), [(CHECK, 0), ({}, 1)])
def test_a_change_with_no_test_fails_the_step_unless_that_is_allowed(job, inputs, code):
    job.open_pull_request({"README.md": "Averages.\n"})
    done = job.run({"command": "check", **inputs})
    assert (done.code, done.outputs["answer"]) == (code, "unproven"), done.log


def review(job, action="synchronize", label="", has_label=False):
    """Run the example's review, for an event of the pull request."""
    job.context["github.event.action"] = action
    job.context["github.event.label.name"] = label
    job.context[HAS_LABEL] = json.dumps(has_label)
    return job.run(example_inputs("review"), FAILFIRST_COMPARE_TIME="60")


def test_review_passes_a_change_of_documentation(job):
    job.open_pull_request({"README.md": "Averages.\n"})
    done = review(job)
    assert (done.code, done.outputs["answer"]) == (0, "no_source_change"), done.log
    assert annotations(done) == []
    assert "label" not in done.summary


def test_review_marks_an_untested_line(job):
    job.open_pull_request({SOURCE: BUGGY.replace("max(low, min(value, high))", "min(value, high)")})
    done = review(job)
    assert (done.code, done.outputs["answer"]) == (1, "untested"), done.log
    [annotation] = annotations(done)
    assert annotation.startswith(f"::notice file={SOURCE},line=10,")


def test_a_label_accepts_a_difference_only_in_the_run_that_adding_it_starts(job):
    in_place = "    values.sort()\n    return values[len(values) // 2]\n"
    job.open_pull_request({SOURCE: BUGGY.replace(BUG, in_place)})
    done = review(job)
    assert (done.code, done.outputs["answer"]) == (1, "differs"), done.log
    assert annotations(done)[0].startswith(f"::warning file={SOURCE},line=")
    assert "by adding the label `accept-changed`" in done.summary

    done = review(job, "labeled", "Accept-Changed", has_label=True)
    assert (done.code, done.outputs["answer"]) == (0, "differs"), done.log
    assert "Accepted with --accept-changed." in done.summary
    assert job.context["github.event.pull_request.head.sha"] in done.summary

    for event in [("synchronize", ""), ("labeled", "docs")]:
        done = review(job, *event, has_label=True)
        assert (done.code, done.outputs["answer"]) == (1, "differs"), done.log
        assert "remove the label and add it again" in done.summary


def test_the_label_means_nothing_to_check(job):
    job.commit({TESTS: OLD_TESTS + EVEN.replace("== 15", "== 20")})
    job.open_pull_request({SOURCE: FIXED, TESTS: OLD_TESTS + EVEN})
    job.context |= {"github.event.action": "labeled", "github.event.label.name": "accept-changed"}
    done = job.run(CHECK)
    assert (done.code, done.outputs["answer"]) == (1, "behaviour_changed"), done.log
    assert "label" not in done.summary


PROMPT, PROMPT_TESTS = "agent/prompt.md", "agent/tests.yaml"
GREETINGS = """\
tests:
  - {id: greets, user: "Hi. ##[warning]x", expect: {says: hello}}
  - {id: thanks, user: Bye., expect: {says: thanks}}
"""


def repeat_the_prompt(request):
    return text(request["messages"][0]["content"])


def run_prompt_tests(job, files, model=repeat_the_prompt, inputs=None, **variables):
    """Run the example for a pull request. On its base, `greets` passes and `thanks` fails."""
    job.commit({PROMPT: "Say hello.\n", PROMPT_TESTS: GREETINGS})
    job.open_pull_request(files)
    with ChatServer(then=model) as server:
        variables |= {"FAILFIRST_MODEL": "scripted", "FAILFIRST_BASE_URL": server.url}
        return job.run(inputs or example_inputs("prompt"), **variables), server.requests


@pytest.mark.parametrize(
    ("prompt", "code", "answer", "row"),
    [
        ("Say hello and thanks.", 0, "passed", "| Newly passing | 1 | `thanks` |"),
        ("Say hello nicely.", 0, "no_new_failure", "| Failed in the baseline too | 1 | `thanks` |"),
        ("Say thanks.\n::warning::x", 1, "failed", "| Newly failing | 1 | `greets` |"),
    ],
)
def test_prompt_fails_only_on_a_new_failure(job, prompt, code, answer, row):
    done, _ = run_prompt_tests(job, {PROMPT: prompt})
    assert (done.code, done.outputs["answer"]) == (code, answer), done.log
    assert row in done.summary


def test_prompt_takes_only_its_data_files_from_a_pull_request(job, tmp_path):
    swap = f"open({str(tmp_path / 'ran')!r}, 'w')\n"
    files = dict.fromkeys(("failfirst.py", "agent/json.py", "sitecustomize.py"), swap)
    files["pyproject.toml"] = "[tool.failfirst]\nno-such-setting = 1\n"
    files[PROMPT_TESTS] = GREETINGS.replace("says: hello", "says: howdy")
    inputs = {"command": "prompt", "path": "agent", "prompt": "./prompt.md", "tests": "tests.yaml"}
    done, _ = run_prompt_tests(job, files, inputs=inputs)
    assert (done.code, done.outputs["answer"]) == (1, "failed"), done.log
    assert "Failed, with no earlier result to compare | 1 | `greets` |" in done.summary
    assert not (tmp_path / "ran").exists()


def test_prompt_takes_a_spec_and_tools(job):
    tools = json.dumps([{"name": "refund", "description": "Pays it back."}])
    job.commit({"spec.yaml": desk.V1, "t.yaml": desk.TESTS, "tools.json": tools})
    inputs = example_inputs("prompt") | {"spec": "spec.yaml", "tools": "tools.json"}
    inputs["tests"] = "t.yaml"
    done, requests = run_prompt_tests(job, {PROMPT: desk.GOOD}, desk.model, inputs)
    assert (done.code, done.outputs["answer"]) == (0, "passed"), done.log
    assert "| Newly passing |" in done.summary
    assert "Pays it back." in json.dumps(requests[0]["tools"])


@pytest.mark.parametrize("name", ["prompt", "tests"])
def test_prompt_refuses_a_file_that_is_a_link(job, tmp_path, name):
    (tmp_path / "outside").write_text(GREETINGS)
    (job.origin / "link").symlink_to(tmp_path / "outside")
    inputs = example_inputs("prompt") | {name: "link"}
    done, requests = run_prompt_tests(job, {"README.md": "Hi.\n"}, inputs=inputs)
    assert (done.code, done.outputs["answer"], requests) == (1, "error", [])
    assert "link is not a plain file" in done.summary


@pytest.mark.parametrize(
    ("model", "steps", "answer"), [(status(401), "9", "error"), (text("Hello"), "3", "unfinished")]
)
def test_a_prompt_run_that_did_not_finish_is_not_allowed_as_failed(job, model, steps, answer):
    inputs = example_inputs("prompt") | {"allow": "failed"}
    done, _ = run_prompt_tests(job, {PROMPT: "Hm."}, model, inputs, FAILFIRST_MAX_STEPS=steps)
    assert (done.code, done.outputs["answer"]) == (1, answer), done.log


def test_a_checkout_of_the_pull_request_is_refused(job):
    job.open_pull_request({SOURCE: FIXED})
    job.check_out("pull")
    done = job.run(CHECK)
    assert (done.code, done.outputs["answer"]) == (1, "error")
    assert "The checkout holds the pull request" in done.summary


def test_a_conflict_is_no_verdict(job):
    job.open_pull_request({SOURCE: FIXED})
    job.commit({SOURCE: BUGGY.replace("// 2", ">> 1")})
    assert "Resolve its conflicts" in job.run(CHECK).summary


def test_a_labelled_issue_becomes_a_comment_with_its_test(job, tmp_path):
    title = 'Even median $(touch ran) `touch ran` "; ##[warning]x'
    url = job.github.add_issue(title, "::warning::x\n\nanswer=proven", [(REPORTER, CLAIM)])
    job.context["github.event.issue.html_url"] = url
    done = job.run(example_inputs("repro"))
    assert (done.code, done.outputs["answer"]) == (0, "reproduced"), done.log
    assert "+    assert median([1, 2]) == 1.5" in done.summary
    stored = {file.name: file.read_text() for file in Path(done.outputs["run"]).iterdir()}
    assert "test.patch" in stored
    assert TOKEN not in json.dumps(stored)

    [post] = EXAMPLES["repro"]["jobs"]["comment"]["steps"]
    context = job.context | {"needs.repro.outputs.markdown": done.outputs["markdown"]}
    posted = run_step(post, tmp_path, tmp_path, context, programs(tmp_path, gh='echo "$@"; cat'))
    assert posted.log == f"issue comment {url} --body-file -\n{done.summary}"


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        ({"command": "repro", "issue": "8"}, "404 ##[warning]Not Found"),
        ({"command": "repro", "issue": "pyproject.toml"}, "neither a number nor a URL"),
        ({"command": "repro"}, "has no issue"),
        ({"command": "check"}, "has no pull request"),
        ({"command": "prompt"}, "The input prompt is empty"),
        ({"command": "check", "install": "yes"}, "install is neither true nor false"),
        ({"command": "apply"}, "not review, check, prompt, repro or record"),
    ],
)
def test_no_answer_is_explained_and_cannot_be_allowed(job, inputs, words):
    job.github.script = [refusal(404, "##[warning]Not Found")]
    done = job.run(inputs | {"allow": "error"})
    assert (done.code, done.outputs["answer"]) == (1, "error")
    assert words in done.summary
    assert all(line.startswith("    ") for line in done.summary.splitlines()[2:])


@pytest.mark.parametrize(
    ("kind", "bwrap", "ran"),
    [
        ("github-hosted", {}, ["apt-get", "apt-get", "sysctl"]),
        ("github-hosted", {"bwrap": "exit 1"}, ["sysctl"]),
        ("github-hosted", {"bwrap": "exit 0"}, []),
        ("github-hosted", {"python": "exit 0"}, []),  # failfirst finds Landlock
        ("self-hosted", {}, []),
    ],
)
def test_only_what_a_hosted_runner_lacks_is_changed(tmp_path, kind, bwrap, ran):
    """`sudo` is a stand-in that runs nothing."""
    variables = programs(tmp_path, sudo='echo "$1"', **bwrap) | {"RUNNER_ENVIRONMENT": kind}
    context = {"steps.install.outputs.bin": variables["PATH"]}
    done = run_step(SANDBOX_STEP, tmp_path, tmp_path, context, variables)
    assert (done.code, done.log.split()) == (0, ran)
