"""The pre-commit hook: what it gives to `review`, and the whole of it under the real pre-commit."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from projects import SANDBOX, STATS, git, make_repo, write_files
from verdicts import BUG, BUGGY, FIXED, SOURCE

from failfirst.cli import hook
from failfirst.workspace.git import git_environment

ROOT = Path(__file__).parents[2]
IN_PLACE = BUGGY.replace(BUG, "    values.sort()\n    return values[len(values) // 2]\n")
RENAMED = BUGGY.replace(BUG, "    ordered = sorted(values)\n    return ordered[len(values) // 2]\n")


@pytest.fixture
def reviewed(stats_repo, monkeypatch):
    """The patches that the hook gives to `review`, which is not run."""
    patches = []

    def run(arguments):
        assert arguments[:4] == ["review", "--base", "HEAD", "--patch"]
        patches.append(Path(arguments[4]).read_text())
        return 0

    monkeypatch.setattr(hook, "run", run)
    monkeypatch.chdir(stats_repo)
    return patches


def test_only_what_is_staged_is_reviewed(stats_repo, reviewed):
    write_files(stats_repo, {SOURCE: RENAMED})
    git(stats_repo, "add", SOURCE)
    write_files(stats_repo, {SOURCE: FIXED, "scratch.py": "x = 1\n"})
    assert hook.main([]) == 0
    [patch] = reviewed
    assert "+    ordered = sorted(values)" in patch
    assert "middle" not in patch
    assert "scratch" not in patch


@pytest.mark.parametrize("state", ["nothing is staged", "first commit", "merge"])
def test_a_commit_with_nothing_to_compare_passes(stats_repo, reviewed, capsys, state):
    if state == "first commit":
        git(stats_repo, "checkout", "-q", "--orphan", "new")
    elif state == "merge":
        git(stats_repo, "switch", "-q", "-c", "other")
        write_files(stats_repo, {SOURCE: FIXED})
        git(stats_repo, "commit", "-q", "-am", "fix")
        git(stats_repo, "switch", "-q", "main")
        git(stats_repo, "merge", "-q", "--no-ff", "--no-commit", "other")
    assert (hook.main([]), reviewed) == (0, [])
    assert state in capsys.readouterr().out


def hook_repository(folder):
    """Commit what pre-commit needs of this checkout, and return the configuration that names it."""
    shutil.copytree(ROOT / "src", folder / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in (".pre-commit-hooks.yaml", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    make_repo(folder, {})
    options = ["--sandbox", SANDBOX, "--compare-time", "60"]
    repo = {
        "repo": str(folder),
        "rev": git(folder, "rev-parse", "HEAD").strip(),
        "hooks": [{"id": "failfirst-review", "args": options}],
    }
    return json.dumps({"repos": [repo]})


@pytest.mark.slow
def test_pre_commit_stops_a_difference_until_it_is_accepted(tmp_path):
    configuration = hook_repository(tmp_path / "failfirst")
    repo = make_repo(tmp_path / "stats", STATS | {".pre-commit-config.yaml": configuration})
    # The user's HOME stays, for pip's settings. This venv stands for the project's active one.
    variables = git_environment() | {"HOME": os.environ["HOME"], "GIT_CONFIG_GLOBAL": os.devnull}
    variables.pop("XDG_CONFIG_HOME")
    variables["PRE_COMMIT_HOME"] = str(tmp_path / "pre-commit")
    variables["VIRTUAL_ENV"] = sys.prefix
    variables["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])

    def commit(*options, **more_variables):
        command = ["git", "-c", "user.name=test", "-c", "user.email=test@invalid", "commit"]
        done = subprocess.run(
            [*command, "-m", "change", *options],
            cwd=repo,
            env=variables | more_variables,
            capture_output=True,
            text=True,
        )
        return done.returncode, done.stdout + done.stderr

    install = [sys.executable, "-m", "pre_commit", "install"]
    subprocess.run(install, cwd=repo, env=variables, check=True, capture_output=True)

    # Neither an unstaged edit nor an untracked file is a part of the commit.
    write_files(repo, {SOURCE: RENAMED})
    git(repo, "add", SOURCE)
    write_files(
        repo, {SOURCE: IN_PLACE, "tests/test_draft.py": "def test_draft():\n    assert 0\n"}
    )
    code, output = commit()
    assert (code, "Passed" in output) == (0, True), output

    code, output = commit("--all")
    assert (code, "Differs:" in output) == (1, True), output
    assert "FAILFIRST_ACCEPT_CHANGED=1 git commit" in output

    code, output = commit("--all", FAILFIRST_ACCEPT_CHANGED="1")
    assert code == 0, output
    assert git(repo, "show", f"HEAD:{SOURCE}") == IN_PLACE
