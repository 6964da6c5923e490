"""--install, with the real uv and PyPI."""

import json
import subprocess
import sys
import time

import pytest
import uv
from projects import HAS_BUBBLEWRAP, HAS_LANDLOCK, SANDBOX, fingerprint, git, make_repo, write_files
from verdicts import BUGGY, EVEN, FIXED, OLD_TESTS, SOURCE, TESTS

import failfirst
from failfirst.errors import SetupError
from failfirst.jobs.housekeeping import prune
from failfirst.languages.installing import installed_environments

pytestmark = pytest.mark.slow

PYPROJECT = """\
[build-system]
requires = ["hatchling", "hatch-vcs"]
build-backend = "hatchling.build"

[project]
name = "stats"
dynamic = ["version"]
dependencies = ["six"]
scripts = {middle = "stats:main"}

[dependency-groups]
test = ["pytest"]
docs = ["idna"]

[tool.hatch.version]
source = "vcs"

[tool.hatch.build.hooks.vcs]
version-file = "src/stats/_version.py"
"""
INIT = """\
import six
from stats._version import __version__
from stats.averages import mean, median


def main():
    print(median([10, 20]))
"""
THROUGH_THE_SCRIPT = """

def test_script():
    import importlib.metadata, subprocess
    assert importlib.metadata.version("stats")
    assert subprocess.run(["middle"], capture_output=True, text=True).stdout == "15.0\\n"
"""
FILES = {
    "pyproject.toml": PYPROJECT,
    ".gitignore": "_version.py\n",
    "src/stats/__init__.py": INIT,
    f"src/{SOURCE}": BUGGY,
    TESTS: OLD_TESTS,
}
SANDBOXES = [
    name for name, works in [("bubblewrap", HAS_BUBBLEWRAP), ("landlock", HAS_LANDLOCK)] if works
]


@pytest.fixture(autouse=True)
def _no_environment(monkeypatch, tmp_path):
    """The `python3` on PATH has nothing installed."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    monkeypatch.setenv("PATH", str(tmp_path / "bare/bin"), prepend=":")
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    monkeypatch.delenv("CONDA_PREFIX", raising=False)


def run_uv(repo, *arguments):
    subprocess.run([uv.find_uv_bin(), "--quiet", *arguments], cwd=repo, check=True)


def check(repo, **options):
    return failfirst.check(repo=repo, **{"sandbox": SANDBOX, "strength_time": 0, **options})


def notes(answer):
    return " ".join(json.loads((answer.out / "run.json").read_text())["notes"])


@pytest.mark.parametrize("is_locked", [True, False])
def test_install_gives_metadata_and_scripts_with_the_code_of_the_view(tmp_path, is_locked):
    repo = make_repo(tmp_path / "a project", FILES)
    if is_locked:
        run_uv(repo, "lock")
        git(repo, "add", "uv.lock")
        git(repo, "commit", "-qm", "lock")
    write_files(repo, {f"src/{SOURCE}": FIXED, TESTS: OLD_TESTS + THROUGH_THE_SCRIPT})
    with pytest.raises(SetupError) as raised:
        check(repo)
    assert "--install" in raised.value.next_step
    assert str(tmp_path / "bare/bin") in raised.value.cause

    before, earlier = fingerprint(repo), installed_environments()
    assert check(repo, install=True).verdict == "proven"
    assert fingerprint(repo) == before
    [built] = set(installed_environments()) - set(earlier)
    assert not list(built.rglob("averages.py"))
    assert not list(built.glob("venv/lib/*/site-packages/idna"))
    for sandbox in [*SANDBOXES, "none"]:  # with no flag, now that it is in the cache
        assert check(repo, sandbox=sandbox).verdict == "proven"

    assert built in [each.path for each in prune(time.time() + 1, dry_run=False).removed]
    assert not built.exists()


def test_a_patchs_dependencies_are_installed_only_when_asked(tmp_path):
    repo = make_repo(tmp_path / "project", FILES)
    changes = {
        "pyproject.toml": PYPROJECT.replace('"six"', '"six", "idna"'),
        f"src/{SOURCE}": f"import idna\n{FIXED}",
        TESTS: OLD_TESTS + EVEN,
    }
    write_files(repo, changes)
    without = check(repo, install=True)
    assert without.verdict != "proven"
    assert "--install-from-patch" in notes(without)
    assert check(repo, install_from_patch=True).verdict == "proven"


@pytest.mark.parametrize("sandbox", SANDBOXES)
def test_a_venv_of_symbolic_links_works(tmp_path, sandbox):
    repo = make_repo(tmp_path / "project", FILES)
    run_uv(repo, "sync", "--group=test", "--link-mode=symlink")
    assert next(repo.glob(".venv/lib/*/site-packages/six.py")).is_symlink()
    (repo / "uv.lock").unlink()
    write_files(repo, {f"src/{SOURCE}": FIXED, TESTS: OLD_TESTS + EVEN})
    assert check(repo, sandbox=sandbox).verdict == "proven"
