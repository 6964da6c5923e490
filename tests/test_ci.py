"""CI leaves out a slow target only when nothing that it covers has changed."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
EVERY_TARGET = set(re.findall(r"(?m)^(test-\w+):", (ROOT / "Makefile").read_text()))


class Clone:
    """A repository with one commit, and a cache of its own."""

    def __init__(self, folder):
        self.root = folder / "clone"
        self.root.mkdir()
        self.env = {**os.environ, "XDG_CACHE_HOME": str(folder / "cache")}
        self.env.pop("CI_BASE", None)
        self.git("init", "-q", "-b", "main")
        self.commit("README.md")

    def git(self, *arguments):
        identity = ["-c", "user.name=CI", "-c", "user.email=ci@example.invalid"]
        subprocess.run(["git", *identity, *arguments], cwd=self.root, check=True)

    def write(self, path):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        with (self.root / path).open("a") as file:
            file.write("more\n")

    def commit(self, path):
        self.write(path)
        self.git("add", "-A")
        self.git("commit", "-q", "-m", path)

    def targets(self, *arguments, **variables):
        argv = [sys.executable, ROOT / ".ci/slow_targets.py", *arguments]
        output = subprocess.check_output(argv, cwd=self.root, env=self.env | variables, text=True)
        return set(output.split())


@pytest.fixture
def clone(tmp_path):
    return Clone(tmp_path)


def test_every_target_runs_when_the_last_landed_commit_is_unknown(clone):
    assert clone.targets() == EVERY_TARGET
    assert clone.targets(CI_BASE="no-such-branch") == EVERY_TARGET


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("docs/check.md", {"test-slow"}),
        ("src/failfirst/languages/go/runner.py", {"test-languages", "test-install"}),
        ("src/failfirst/train/rl.py", {"test-train", "test-browser", "test-install"}),
        ("src/failfirst/judge/judge.py", EVERY_TARGET),
        ("constraints.txt", EVERY_TARGET),
        ("a/file/that/nobody/foresaw", EVERY_TARGET),
    ],
)
def test_a_change_runs_the_targets_that_cover_it(clone, path, expected):
    clone.commit(path)
    assert clone.targets(CI_BASE="HEAD^") == expected


def test_a_branch_is_compared_with_its_upstream(clone):
    clone.git("checkout", "-q", "--track", "-b", "work", "main")
    assert clone.targets() == EVERY_TARGET  # a fresh clone says nothing of what has landed
    clone.commit("docs/check.md")
    assert clone.targets() == {"test-slow"}
    assert clone.targets(CI_BASE="all") == EVERY_TARGET


def test_a_pass_is_remembered_only_for_the_commit_itself(clone):
    clone.write("uncommitted.py")
    clone.targets("--passed")
    assert clone.targets() == EVERY_TARGET
    clone.commit("uncommitted.py")
    clone.targets("--passed")
    clone.commit("docs/check.md")
    assert clone.targets() == {"test-slow"}
    clone.git("reset", "-q", "--hard", "HEAD~2")
    assert clone.targets() == EVERY_TARGET


def test_a_file_that_moves_out_of_the_code_still_counts(clone):
    clone.commit("src/failfirst/judge/judge.py")
    (clone.root / "docs").mkdir()
    clone.git("mv", "src/failfirst/judge/judge.py", "docs/judge.py")
    assert clone.targets(CI_BASE="HEAD") == EVERY_TARGET
