import dataclasses
import importlib.util
import shutil

import pytest
from projects import as_changes, opened

FILE = "sympy/core/tests/test_new.py"
TESTS = """
    from sympy import Rational, S
    from sympy.testing.pytest import XFAIL, raises, skip

    def test_passes(): assert S(1) == 1
    def test_passes_not(): assert S(1) == 2
    def test_crashes(): Rational("x")
    def test_does_not_raise(): raises(ValueError, lambda: 1)
    def test_skips(): skip("no")
    @XFAIL
    def test_xfails(): assert False
    @XFAIL
    def test_xpasses(): pass
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """The installed sympy, less its tests, stands in for a checkout."""
    root = tmp_path_factory.mktemp("sympy")
    [installed] = importlib.util.find_spec("sympy").submodule_search_locations
    unneeded = shutil.ignore_patterns("__pycache__", "tests", "benchmarks", "physics")
    shutil.copytree(installed, root / "sympy", ignore=unneeded)
    with opened(root, runner="sympy") as project:
        yield project


def test_each_way_to_end(project):
    assert not project.runner.shows_assert_values  # no model would read them
    runner = dataclasses.replace(project.runner, shows_assert_values=True)
    results = runner.run_fresh(as_changes({FILE: TESTS}), [FILE])
    assert {test.partition("::")[2]: o.status for test, o in results.outcomes.items()} == {
        "test_passes": "passed",
        "test_passes_not": "failed",
        "test_crashes": "failed",
        "test_does_not_raise": "failed",
        "test_skips": "skipped",
        "test_xfails": "xfailed",
        "test_xpasses": "xpassed",
    }, results.trouble()
    crash = results.outcomes[f"{FILE}::test_crashes"]
    assert (crash.phase, crash.failure.frames[-1].file) == ("call", "sympy/core/numbers.py")
    assert results.outcomes[f"{FILE}::test_does_not_raise"].failure.is_assertion
    assert results.outcomes[f"{FILE}::test_passes_not"].failure.values == "assert 1 == 2"
    assert results.outcomes[f"{FILE}::test_skips"].skip_reason == "no"


def test_names_match_whole_and_a_broken_file_is_said(project):
    broken = "sympy/core/tests/test_broken.py"
    changes = as_changes({FILE: TESTS, broken: "import missing"})
    results = project.runner.run_fresh(changes, [f"{FILE}::test_passes", broken])
    assert list(results.outcomes) == [f"{FILE}::test_passes"]
    assert results.trouble() == f"{broken}: ModuleNotFoundError: No module named 'missing'"


def test_collecting_goes_on_after_a_file_that_raises(project):
    broken = "sympy/core/tests/test_broken.py"
    with project.workspaces.open(as_changes({FILE: TESTS, broken: "1 / 0"})) as workspace:
        results = project.runner.collect(workspace, [broken, FILE])
    assert (results.collection_ended, len(results.collected)) == (True, 7)
    assert [error.where for error in results.errors] == [broken]
