"""No speed-up may change a result."""

import os

import platformdirs
import pytest
from projects import as_changes, make_repo, opened, write_files

from failfirst.judge.outcomes import Status

TEST = """
import unittest, shelved
class T(unittest.TestCase):
    def test(self):
        self.assertEqual(shelved.VALUE, 1)
"""
FILES = {
    "shelved/__init__.py": "from shelved.value import VALUE\n",
    "shelved/value.py": "VALUE = 1\n",
    "tests/test_a.py": TEST,
}
CHANGES = {
    "an edit of the same size": {"shelved/value.py": "VALUE = 2\n"},
    "a deleted file": {"shelved/value.py": None},
    "a change at import": {"shelved/__init__.py": "import shelved.value as v\nVALUE = -v.VALUE\n"},
}


def passes(project, changes=None):
    outcomes = project.runner.run_fresh(as_changes(changes or {}), ["tests/test_a.py"]).outcomes
    return [outcome.status for outcome in outcomes.values()] == [Status.PASSED]


def compiled(project):
    return {file.name.partition(".")[0] for file in project.base.folder.glob("shelved/*/*.pyc")}


@pytest.fixture
def repo(tmp_path):
    """Whose bytecode is on the shelf."""
    repo = make_repo(tmp_path / "repo", FILES)
    with opened(repo) as project:
        assert passes(project)
    return repo


def test_no_change_is_hidden_by_bytecode(repo):
    with opened(repo) as project:
        assert compiled(project) == {"__init__", "value"}
        assert [name for name, changes in CHANGES.items() if passes(project, changes)] == []
        assert passes(project)


def test_nor_by_that_of_an_earlier_run(repo):
    stamp = (repo / "shelved/value.py").stat()
    write_files(repo, CHANGES["an edit of the same size"])
    os.utime(repo / "shelved/value.py", ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    with opened(repo) as project:
        assert not passes(project)


def test_a_damaged_shelf_costs_only_time(tmp_path, monkeypatch, request):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    repo = request.getfixturevalue("repo")
    [shelf] = platformdirs.user_cache_path("failfirst").glob("bytecode/*")
    shelf.write_bytes(b"no database" * 100)
    with opened(repo) as project:
        assert passes(project)
