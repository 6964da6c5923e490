"""What can be told of the Action and its examples by reading them."""

import json
import os
import shutil
import subprocess

import pytest
from action_runner import ACTION, EXAMPLES, PLACEHOLDER, ROOT
from projects import make_repo

JOBS = [job for workflow in EXAMPLES.values() for job in workflow["jobs"].values()]


def test_no_expression_is_part_of_a_shell_line():
    steps = [step for holder in (ACTION["runs"], *JOBS) for step in holder["steps"]]
    assert [step["run"] for step in steps if "${{" in step.get("run", "")] == []


def test_a_job_that_can_write_runs_no_code_of_the_projects():
    assert [workflow["permissions"] for workflow in EXAMPLES.values()] == [{}] * 4
    for job in JOBS:
        actions = [step for step in job["steps"] if "uses" in step]
        assert ("write" in job["permissions"].values()) == (actions == [])
        checkouts = [step for step in actions if step["uses"].startswith("actions/checkout")]
        assert all(step["with"]["persist-credentials"] is False for step in checkouts)


def test_the_review_runs_for_forks_and_is_never_skipped():
    workflow = EXAMPLES["review"]
    assert list(workflow["on"]) == ["pull_request"]
    assert {"synchronize", "labeled", "unlabeled"} <= set(workflow["on"]["pull_request"]["types"])
    assert "if" not in workflow["jobs"]["review"]
    assert "secrets." not in json.dumps(workflow)


def test_the_job_that_has_a_key_waits_for_approval_and_runs_nothing_of_a_pull_request():
    job = EXAMPLES["prompt"]["jobs"]["prompt"]
    checkout, action = job["steps"]
    assert checkout["with"]["ref"] == "${{ github.event.pull_request.base.ref }}"
    assert action["uses"] == PLACEHOLDER
    assert job["environment"]
    assert job["permissions"] == {"contents": "read"}


@pytest.mark.slow
def test_actionlint_and_shellcheck_find_nothing(tmp_path):
    if not os.environ.get("CI") and not (shutil.which("actionlint") and shutil.which("shellcheck")):
        pytest.skip("needs actionlint and shellcheck")
    # actionlint checks the inputs and outputs only of a local action, and the steps of no action.
    files = {
        f".github/workflows/{file.name}": file.read_text().replace(PLACEHOLDER, "./")
        for file in (ROOT / "examples/workflows").iterdir()
    }
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    outputs = {name: output["value"] for name, output in ACTION["outputs"].items()}
    job = {"runs-on": "ubuntu-24.04", "outputs": outputs, "steps": ACTION["runs"]["steps"]}
    steps = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"action": job}}
    files[".github/workflows/steps.yml"] = json.dumps(steps, indent=1)
    repo = make_repo(tmp_path, files | {"action.yml": (ROOT / "action.yml").read_bytes()})
    examples, scripts = (ROOT / "examples/workflows").iterdir(), (ROOT / "action").iterdir()
    for command in (["actionlint"], ["actionlint", *examples], ["shellcheck", *scripts]):
        done = subprocess.run(command, cwd=repo, capture_output=True, text=True)
        assert (done.returncode, done.stdout + done.stderr) == (0, "")
