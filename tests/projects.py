"""Tiny real projects for the tests to run failfirst on."""

import contextlib
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

from failfirst.languages.python.checkout import find_checkout
from failfirst.languages.python.project import open_project
from failfirst.settings import load_settings
from failfirst.workspace.files import File
from failfirst.workspace.git import git_environment
from failfirst.workspace.landlock import ruleset

HAS_BUBBLEWRAP = (
    shutil.which("bwrap") is not None
    and subprocess.run(
        ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true"],
        capture_output=True,
        check=False,
    ).returncode
    == 0
)
try:
    HAS_LANDLOCK = sys.platform == "linux" and ruleset.kernel_abi() >= ruleset.OLDEST_ABI
except OSError:
    HAS_LANDLOCK = False
SANDBOX = "bubblewrap" if HAS_BUBBLEWRAP else "none"

# `mean([])` crashes, `median` is wrong for an even count, and `clamp` accepts a reversed range.
STATS = {
    "pyproject.toml": '[project]\nname = "stats"\nversion = "1"\n[tool.pytest.ini_options]\n',
    "stats/__init__.py": "from stats.averages import clamp, mean, median\n",
    "stats/averages.py": """
        def mean(values):
            return sum(values) / len(values)


        def median(values):
            return sorted(values)[len(values) // 2]


        def clamp(value, low, high):
            return max(low, min(value, high))
    """,
    "tests/test_averages.py": """
        from stats import mean, median


        def test_mean():
            assert mean([1, 3]) == 2


        def test_median():
            assert median([3, 1, 2]) == 2
    """,
}


def as_bytes(content):
    """Text is dedented; bytes are kept as they are."""
    return content if isinstance(content, bytes) else textwrap.dedent(content).lstrip("\n").encode()


def as_changes(files):
    return {path: None if text is None else File(as_bytes(text)) for path, text in files.items()}


def write_files(root, files):
    for path, content in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(as_bytes(content))


def git(root, *arguments, stdin=None):
    identity = ["-c", "user.name=test", "-c", "user.email=test@invalid"]
    command = ["git", *identity, "-c", "protocol.file.allow=always", "-C", root, *arguments]
    done = subprocess.run(command, input=stdin, env=git_environment(), capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode()


def make_repo(root, files):
    write_files(root, files)
    git(root, "init", "-q", "-b", "main")
    git(root, "add", "-A")
    git(root, "commit", "-q", "-m", "first")
    return root


def fingerprint(root):
    """Every byte, mode and link below `root`, .git included."""
    found = {}
    for folder, folders, names in os.walk(root):
        for path in (Path(folder, name) for name in (*folders, *names)):
            content = (
                os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()
            )
            found[str(path.relative_to(root))] = (path.lstat().st_mode, content)
    return found


@contextlib.contextmanager
def opened(repo, **settings):
    """Open the repository as a `PythonProject`, with this interpreter and the best sandbox here."""
    checkout = find_checkout(repo)
    given = {"python": sys.executable, "sandbox": SANDBOX, **settings}
    with open_project(checkout, load_settings(checkout.project, given)[0]) as project:
        yield project
