"""What `run_tests` tells a model."""

import re

import pytest
from projects import STATS, as_changes, make_repo, opened

from failfirst.agents.tools.testing import RunTestsTool
from failfirst.languages.python.running.runner import PythonRunner

FILE = "tests/test_old.py"
OLD = """
    import unittest
    from stats import mean, median

    class T(unittest.TestCase):
        def test_always_broken(self): mean([])
        def test_odd(self): assert median([3, 1, 2]) == 2
        def test_one(self): assert median([1]) == 1
        @unittest.skip("needs a printer")
        def test_prints(self): pass
"""
NEW = "    def test_new(self): assert mean([1, 2]) == 7\n"
SKIPS_ITSELF = "import unittest\nraise unittest.SkipTest('needs a scanner')\n"


@pytest.fixture(scope="module", params=["pytest", "unittest"])
def project(request, tmp_path_factory):
    files = STATS | {FILE: OLD, "tests/test_scans.py": SKIPS_ITSELF}
    with opened(make_repo(tmp_path_factory.mktemp("stats"), files), runner=request.param) as found:
        yield found


def test_failures_are_grouped_and_compared_with_the_base_once(project, monkeypatch):
    asked_for, run = [], PythonRunner.run

    def noting_run(self, workspace, targets, **options):
        asked_for.append(options.get("only"))
        return run(self, workspace, targets, **options)

    monkeypatch.setattr(PythonRunner, "run", noting_run)
    source = project.base.text("stats/averages.py").replace("len(values) // 2", "9")
    changes = as_changes({"stats/averages.py": source, FILE: project.base.text(FILE) + NEW})
    with project.workspaces.open(changes) as workspace:
        text = RunTestsTool(project, workspace, lambda: 60).run_tests([FILE, "tests/test_scans.py"])
        again = RunTestsTool(project, workspace, lambda: 60).run_tests([f"{FILE}::T::test_odd"])

    old = [f"{FILE}::T::test_{name}" for name in ("always_broken", "odd", "one")]
    assert asked_for == [None, old, None]
    assert f"FAILED: {old[0]} [also fails without your changes]" in text
    assert f"FAILED: {old[1]} [passes without your changes]" in again
    assert (
        "  IndexError: list index out of range\n  1 more with the same cause:\n"
        f"    {old[2]} [passes without your changes]\n"
    ) in text
    assert text.index(old[1]) < text.index(old[0])
    assert f"FAILED: {FILE}::T::test_new [new test]" in text
    assert "AssertionError: assert 1.5 == 7" in text
    assert f"SKIPPED: {FILE}::T::test_prints (needs a printer)" in text
    assert re.search(r"SKIPPED: tests/test_scans.py \(.*needs a scanner\)", text)


def test_a_run_that_is_stopped_names_the_limit(project):
    with project.workspaces.open(as_changes({FILE: "import time; time.sleep(60)"})) as workspace:
        text = RunTestsTool(project, workspace, lambda: 0.2).run_tests([FILE])
    assert text.endswith("stopped after 0.2 s, all the time that you had left.")
