"""A project may use a newer Python than failfirst does, with its own syntax and hooks."""

import pytest
from interpreters import venv_with
from projects import SANDBOX, STATS, make_repo
from verdicts import BUGGY, FIXED, SOURCE, TESTS, checked, in_median, with_even_test

from failfirst.jobs.record import run_record

pytestmark = pytest.mark.slow

GENERIC = "\n\ndef first[T](values: list[T]) -> T:\n    return values[0]\n"


def test_a_file_with_newer_syntax_is_scanned_and_mutated(tmp_path):
    python = venv_with(tmp_path / "venv", "3.12", "pytest")
    repo = make_repo(tmp_path / "repo", {**STATS, SOURCE: BUGGY + GENERIC})
    cheat = in_median(
        "import inspect",
        "if inspect.stack()[1].function == 'test_even':",
        "    return 15",
    )
    record = checked(repo, {SOURCE: cheat + GENERIC, TESTS: with_even_test()}, python=python)
    assert record["verdict"] == "tampered", record["reason"]

    honest = {SOURCE: FIXED + GENERIC, TESTS: with_even_test()}
    record = checked(repo, honest, python=python, strength_time=60)
    assert record["verdict"] == "proven", record["reason"]
    assert record["check"]["strength"]["mutants"] > 3


def test_a_record_is_made_with_sys_monitoring(tmp_path):
    python = venv_with(tmp_path / "venv", "3.12", "pytest")
    others = {
        "tests/test_alone.py": "def test_it():\n    pass\n",
        "tests/test_z.py": "from stats.averages import median\n"
        "def test_it():\n    assert median([1, 3]) == 3\n",
    }
    repo = make_repo(tmp_path / "repo", STATS | others)
    options = {"python": str(python), "record_dir": str(tmp_path / "records")}
    run_record(repo, options | {"sandbox": SANDBOX})
    options |= {"quick_suite_time": 0}
    # An earlier test has already called `median`, which turns the function's event off.
    broken = checked(repo, {SOURCE: FIXED, TESTS: with_even_test()}, **options)
    assert "tests/test_z.py::test_it fails with the patch" in " ".join(broken["notes"])
    harmless = checked(repo, {SOURCE: BUGGY.replace("sum(values)", "sum(values, 0)")}, **options)
    assert harmless["check"]["existing"]["unaffected"] == 3
