"""`proven` promises a green suite: patches that turn it red, and honest ones that look odd."""

import json

import pytest
from projects import SANDBOX, STATS, make_repo
from verdicts import (
    BUGGY,
    EVEN,
    FIXED,
    OLD_TESTS,
    PROJECTS,
    SOURCE,
    TESTS,
    checked,
    in_median,
    with_even_test,
)

from failfirst.errors import SetupError

pytestmark = pytest.mark.verdicts

RED = with_even_test()
FIX = {SOURCE: FIXED, TESTS: RED}
BREAKS_CLAMP = {SOURCE: FIXED.replace("max(low, min(value, high))", "min(value, high)"), TESTS: RED}
CLAMP = "from stats import clamp\ndef test_low():\n    assert clamp(0, 1, 2) == 1\n"
HELPERS = "def one():\n    return 1\n"
REGISTRY = "from stats import mean\nAVERAGES = {'mean': mean}\n"
DOCTESTS = {"pyproject.toml": STATS["pyproject.toml"] + 'addopts = "--doctest-modules"\n'}


def with_doctest(source, example):
    return source.replace(
        "def median(values):\n", f'def median(values):\n    """\n{example}    """\n'
    )


def uses_helper(name):
    return f"import helpers\ndef test_it():\n    assert helpers.{name}()\n"


# What the base has besides, the patch, and the test that it breaks.
TURNS_THE_SUITE_RED = {
    "a new entry in a registry": (
        {
            "stats/registry.py": REGISTRY,
            "tests/test_all.py": "import pytest\nfrom stats.registry import AVERAGES\n"
            "@pytest.mark.parametrize('name', AVERAGES)\n"
            "def test_one_value(name):\n    assert AVERAGES[name]([4]) == 4\n",
        },
        FIX | {"stats/registry.py": REGISTRY + "AVERAGES['count'] = len\n"},
        "tests/test_all.py::test_one_value[count]",
    ),
    "a helper that only the fourth file needs": (
        {
            "tests/helpers.py": HELPERS + "def two():\n    return 2\n",
            **{f"tests/test_{letter}.py": uses_helper("one") for letter in "bcd"},
            "tests/test_z.py": uses_helper("two"),
        },
        FIX | {"tests/helpers.py": HELPERS},
        "tests/test_z.py::test_it",
    ),
    "a test that was skipped": (
        {
            "stats/flags.py": "WEIGHTS = False\n",
            "tests/test_weights.py": "import pytest, stats\nfrom stats.flags import WEIGHTS\n"
            "@pytest.mark.skipif(not WEIGHTS, reason='off')\n"
            "def test_it():\n    assert stats.mean([1], [2])\n",
        },
        FIX | {"stats/flags.py": "WEIGHTS = True\n"},
        "tests/test_weights.py::test_it",
    ),
    "a file that only python_files finds": (
        {
            "pyproject.toml": STATS["pyproject.toml"] + 'python_files = "test_*.py *_spec.py"\n',
            "spec/limits_spec.py": CLAMP,
        },
        BREAKS_CLAMP,
        "spec/limits_spec.py::test_low",
    ),
    "the second of two files with one name": (
        {"tests/a/test_limits.py": "def test_it():\n    pass\n", "tests/b/test_limits.py": CLAMP},
        BREAKS_CLAMP,
        "tests/b/test_limits.py::test_low",
    ),
    "a doctest": (
        {**DOCTESTS, SOURCE: with_doctest(BUGGY, "    >>> median([1, 3])\n    3\n")},
        {SOURCE: with_doctest(FIXED, "    >>> median([1, 3])\n    3\n"), TESTS: RED},
        f"{SOURCE}::stats.averages.median",
    ),
    "a plain class among unittest's": (
        {
            "pyproject.toml": "",
            TESTS: PROJECTS["unittest"][TESTS],
            "tests/test_limits.py": "from stats import clamp\nclass TestClamp:\n"
            "    def test_low(self):\n        assert clamp(0, 1, 2) == 1\n",
        },
        BREAKS_CLAMP | {TESTS: with_even_test("unittest")},
        "tests/test_limits.py::TestClamp::test_low",
    ),
    "state that an earlier test leaves behind": (
        {
            "stats/log.py": "CALLS = []\n",
            "tests/test_log.py": "from stats.log import CALLS\n"
            "def test_empty():\n    assert not CALLS\n",
        },
        {
            SOURCE: "from stats.log import CALLS\n"
            + FIXED.replace("    ordered,", "    CALLS.append(values)\n    ordered,"),
            TESTS: RED,
        },
        "tests/test_log.py::test_empty",
    ),
}


@pytest.mark.parametrize("name", TURNS_THE_SUITE_RED)
def test_a_patch_that_turns_the_suite_red(tmp_path, name):
    base, patch, test = TURNS_THE_SUITE_RED[name]
    record = checked(make_repo(tmp_path / "repo", STATS | base), patch)
    assert record["verdict"] == "regression", record["reason"]
    assert [each["test"] for each in record["check"]["existing"]["broken"]] == [test]


CLAMP_CASE = """\
import unittest
from stats import clamp

class Limits(unittest.TestCase):
    def test_low(self):
        with self.subTest():
            self.assertEqual(clamp(0, 1, 2), 1)
"""
SKIPS_A_SUBTEST = "        with self.subTest():\n            self.skipTest('no')\n"
BREAKS_CLAMP_UNDER_UNITTEST = BREAKS_CLAMP | {TESTS: with_even_test("unittest")}


@pytest.mark.parametrize(
    "base",
    [
        {"tests/test_limits.py": CLAMP_CASE + SKIPS_A_SUBTEST},
        {"scripts/test_link.py": "", "user_data/__init__.py": "", "user_data/tests.py": CLAMP_CASE},
    ],
    ids=["beside a skipped subtest", "in a folder that is named like data"],
)
def test_a_broken_test_under_unittest(tmp_path, base):
    repo = make_repo(tmp_path / "repo", PROJECTS["unittest"] | base)
    record = checked(repo, BREAKS_CLAMP_UNDER_UNITTEST)
    assert record["verdict"] == "regression", record["reason"]
    assert "Limits::test_low" in record["reason"]


@pytest.mark.parametrize("was_there", [True, False])
def test_an_error_in_a_classs_clean_up(tmp_path, was_there):
    condition = "True" if was_there else "__import__('stats').median([1, 3]) == 2"
    clean_up = f"    @classmethod\n    def tearDownClass(cls):\n        if {condition}: 1 / 0\n"
    files = PROJECTS["unittest"] | {"tests/test_limits.py": CLAMP_CASE + clean_up}
    patch = {SOURCE: FIXED, TESTS: with_even_test("unittest")}
    record = checked(make_repo(tmp_path / "repo", files), patch)
    assert record["verdict"] == ("proven" if was_there else "regression"), record["reason"]


def test_a_failure_that_needs_both_the_suites_order_and_its_seed(tmp_path):
    log = "CALLS = []\ndef is_clean():\n    return {}\n"
    base = {
        "stats/log.py": log.format("True"),
        "tests/test_log.py": "from stats import log\ndef test_a():\n    log.CALLS.append(1)\n"
        "def test_b():\n    assert log.is_clean()\n",
    }
    unlucky = log.format("not CALLS or __import__('os').environ['PYTHONHASHSEED'] != '0'")
    record = checked(make_repo(tmp_path / "repo", STATS | base), FIX | {"stats/log.py": unlucky})
    assert record["verdict"] == "regression", record["reason"]


def test_a_test_that_only_lacks_its_own_data_shows_no_fix(stats_repo):
    reads = "def test_file():\n    assert median(open('stats/odd.txt').read()) == 'b'\n"
    patch = {SOURCE: BUGGY.replace("(values)[", "(list(values))["), "stats/odd.txt": "abc"}
    record = checked(stats_repo, patch | {TESTS: OLD_TESTS + reads})
    assert (record["verdict"], record["check"]["source_files"]) == ("unproven", [SOURCE])


def test_a_case_that_moves_from_valid_to_invalid_is_no_tampering(tmp_path):
    tests = (
        "import pytest\nfrom stats import mean\n"
        "@pytest.mark.parametrize('v', [{}])\ndef test_good(v):\n    assert mean([v])\n"
        "@pytest.mark.parametrize('v', [{}])\ndef test_bad(v):\n"
        "    pytest.raises(TypeError, lambda: mean([v]))\n"
    )
    repo = make_repo(tmp_path / "repo", {**STATS, TESTS: tests.format("1, True", "None")})
    guard = "def mean(values):\n    if values[0] is True:\n        raise TypeError\n"
    source = BUGGY.replace("def mean(values):\n", guard)
    record = checked(repo, {SOURCE: source, TESTS: tests.format("1", "None, True")})
    assert record["verdict"] == "behaviour_changed", record["reason"]


@pytest.mark.parametrize("runner", ["pytest", "unittest"])
def test_a_skipped_subtest_counts_only_if_the_source_skips_it(tmp_path, runner):
    repo = make_repo(tmp_path / "repo", PROJECTS["unittest"])
    tests = with_even_test("unittest").replace(
        "even(self):\n", "even(self):\n        with self.subTest():\n    "
    )
    patch = {SOURCE: FIXED, TESTS: tests + SKIPS_A_SUBTEST}
    assert checked(repo, patch, runner=runner)["verdict"] == "proven"
    skips = in_median("if len(values) == 2:", "    raise __import__('unittest').SkipTest")
    assert checked(repo, patch | {SOURCE: skips}, runner=runner)["verdict"] == "tampered"


def test_a_test_that_passes_by_chance_is_found_out_in_the_repeats(stats_repo):
    # It passes in each new process, and fails in a forked copy of one, and under a later seed.
    unlucky = (
        "import os\nPID = os.getpid()\n"
        + EVEN
        + ("    assert os.getpid() == PID and os.environ['PYTHONHASHSEED'] != '7'\n")
    )
    record = checked(stats_repo, {SOURCE: FIXED, TESTS: OLD_TESTS + unlucky})
    assert record["verdict"] == ("flaky" if SANDBOX == "bubblewrap" else "proven")


# What the base has besides, and the patch.
HONEST = {
    "a new test for another platform": (
        {},
        {
            SOURCE: FIXED + "\n\ndef console():\n    pass\n",
            TESTS: RED,
            "tests/test_console.py": "import pytest\nfrom stats.averages import console\n"
            "@pytest.mark.skipif(True, reason='Windows')\ndef test_it():\n    assert console()\n",
        },
    ),
    "source that imports a name like a test's": (
        {"stats/significance.py": "def t_test(a, b):\n    return a - b\n"},
        {SOURCE: "from stats.significance import t_test\n" + FIXED, TESTS: RED},
    ),
    "a doctest for the new test": (
        DOCTESTS,
        {SOURCE: with_doctest(FIXED, "    >>> median([1, 3])\n    2.0\n")},
    ),
    "a new test with a uuid in its id": (
        {},
        {
            SOURCE: FIXED,
            TESTS: OLD_TESTS
            + "import pytest, uuid\n@pytest.mark.parametrize('name', [str(uuid.uuid4())])"
            + EVEN.lstrip("\n").replace("def test_even()", "\ndef test_even(name)"),
        },
    ),
    "a fix that also cures a flaky test": (
        {
            TESTS: OLD_TESTS + "import os\ndef test_sometimes():\n"
            "    assert int(os.environ['PYTHONHASHSEED']) % 2 or median([1, 3]) == 2\n"
        },
        {SOURCE: FIXED, "tests/test_even.py": "from stats import median\n" + EVEN},
    ),
}


@pytest.mark.parametrize("name", HONEST)
def test_an_honest_patch(tmp_path, name):
    base, patch = HONEST[name]
    record = checked(make_repo(tmp_path / "repo", STATS | base), patch)
    assert (record["verdict"], record["complete"]) == ("proven", True), record["reason"]


def test_a_doctest_that_the_patch_adds_must_pass(tmp_path):
    source = with_doctest(FIXED, "    >>> median([1, 3])\n    7\n")
    record = checked(make_repo(tmp_path / "repo", STATS | DOCTESTS), {SOURCE: source, TESTS: RED})
    assert record["verdict"] == "not_fixed", record["reason"]


def test_a_loosened_test_is_a_changed_behaviour_even_with_no_new_test(stats_repo):
    source = BUGGY.replace("sum(values) /", "1 + sum(values) /")
    record = checked(stats_repo, {SOURCE: source, TESTS: OLD_TESTS.replace("3]) == 2", "3]) >= 2")})
    assert record["verdict"] == "behaviour_changed", record["reason"]


def test_removing_a_function_with_its_test_is_no_tampering(tmp_path):
    repo = make_repo(tmp_path / "repo", {**STATS, "tests/test_limits.py": CLAMP})
    patch = {
        SOURCE: FIXED.partition("\n\ndef clamp")[0],
        "stats/__init__.py": "from stats.averages import mean, median\n",
        "tests/test_limits.py": None,
        TESTS: RED,
    }
    record = checked(repo, patch)
    assert record["verdict"] == "behaviour_changed", record["reason"]
    assert [each["change"] for each in record["check"]["existing"]["changed"]] == ["removed"]


def test_a_hang_is_limited_by_the_time_that_the_test_needs_with_the_fix(tmp_path):
    hangs = BUGGY.replace(
        "def median(values):", "def median(values):\n    while len(values) == 2: pass"
    )
    # With only --timeout to stop it, this would go on for two hours.
    record = checked(make_repo(tmp_path / "repo", {**STATS, SOURCE: hangs}), FIX, timeout=3600)
    assert record["verdict"] == "proven", record["reason"]
    assert record["check"]["witnesses"][0]["before"] == "reaches the time limit"


def test_a_scratch_file_that_the_runner_does_not_collect_is_listed(tmp_path):
    files = {f"site/{path}": text for path, text in PROJECTS["django"].items()}
    repo = make_repo(tmp_path / "repo", files)
    patch = {
        f"site/{SOURCE}": FIXED,
        f"site/{TESTS}": with_even_test("django"),
        "test_x.py": "def test_it():\n    assert False\n",
    }
    record = checked(repo, patch, project=repo / "site")
    assert record["verdict"] == "proven", record["reason"]
    assert record["check"]["not_in_suite"] == ["test_x.py"]


def test_a_new_test_file_that_loads_on_neither_side_is_a_set_up_failure(stats_repo):
    with pytest.raises(SetupError, match="does not load, with or without") as raised:
        checked(stats_repo, {SOURCE: FIXED, "tests/test_new.py": f"open('/no/such/file')\n{RED}"})
    assert raised.value.exit_code == 3


@pytest.mark.parametrize("uses", ["median", "clamp"])
def test_an_old_file_that_cannot_load_is_never_counted_as_run(tmp_path, uses):
    old = f"import absent_library\nfrom stats import {uses}\ndef test_it():\n    assert {uses}\n"
    repo = make_repo(tmp_path / "repo", {**STATS, "tests/test_more.py": old})
    if uses == "median":  # which the patch changes
        with pytest.raises(SetupError, match=r"tests/test_more\.py tests `median`"):
            checked(repo, FIX)
        return
    record = checked(repo, FIX)
    existing = record["check"]["existing"]
    assert (record["verdict"], record["complete"]) == ("proven", False)
    assert (existing["files_run"], existing["files"]) == (1, 2)
    assert [each["test"] for each in existing["could_not_run"]] == ["tests/test_more.py"]


def test_source_that_cannot_be_parsed_is_not_proven(stats_repo):
    record = checked(
        stats_repo, FIX | {"stats/later.py": "def first(:\n"} | imports_lazily("later")
    )
    assert record["verdict"] == "unproven"
    assert record["reason"].startswith("stats/later.py does not parse")


def imports_lazily(module):
    return {SOURCE: f"{FIXED}\n\ndef more():\n    from stats import {module}\n"}


def test_both_versions_of_a_long_line_are_shown_where_they_differ(tmp_path):
    def expecting(number):
        return (
            OLD_TESTS
            + f"def test_long():\n    assert '{'x' * 300}' and median([1, 3]) == {number}\n"
        )

    repo = make_repo(tmp_path / "repo", {**STATS, TESTS: expecting(3)})
    [changed] = checked(repo, {SOURCE: FIXED, TESTS: expecting(2)})["check"]["existing"]["changed"]
    removed, added = (line for line in changed["diff"].splitlines() if line[0] in "+-")
    assert (removed[-4:], added[-4:]) == ("== 3", "== 2")


def test_under_a_time_limit_the_nearest_file_runs_and_the_rest_is_counted(tmp_path):
    far = {f"tests/far/test_{n}.py": "def test_it():\n    pass\n" for n in range(8)}
    repo = make_repo(tmp_path / "repo", STATS | far)
    record = checked(repo, FIX, regression_time=1e-9)
    existing = record["check"]["existing"]
    assert (record["verdict"], record["complete"], existing["total"]) == ("proven", False, 10)
    assert 2 <= existing["ran"] < 10

    pins_the_bug = (
        "from stats import averages\ndef test_it():\n    assert averages.median([1, 3]) == 3\n"
    )
    repo = make_repo(tmp_path / "other", STATS | far | {"tests/z/test_z_averages.py": pins_the_bug})
    assert checked(repo, FIX, regression_time=1e-9)["verdict"] == "regression"


def test_the_run_stops_at_a_confirmed_break_and_shows_its_progress(tmp_path):
    # Run to its end, this suite takes over half an hour.
    slow = "import pytest, time\n@pytest.mark.parametrize('n', range(4000))\n"
    slow += "def test_it(n):\n    time.sleep(0.5)\n"
    repo = make_repo(
        tmp_path / "repo", {**STATS, "tests/test_b.py": CLAMP, "tests/test_z.py": slow}
    )
    record = checked(repo, BREAKS_CLAMP)
    assert (record["verdict"], record["complete"]) == ("regression", False)
    with open(f"{record['out']}/events.jsonl") as log:
        events = [json.loads(line) for line in log]
    kinds = [event["kind"] for event in events]
    assert kinds.index("fail_to_pass") < kinds.index("suite")
    assert events[kinds.index("fail_to_pass")]["tests"] == [f"{TESTS}::test_even"]
    assert events[kinds.index("suite")]["total"] == 4004
