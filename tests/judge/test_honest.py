"""Honest patches of awkward shapes. Each goes through the whole of `check`."""

import pytest
from projects import STATS, make_repo
from verdicts import (
    BUGGY,
    EVEN,
    FIXED,
    MEND,
    OLD_TESTS,
    PROJECTS,
    SOURCE,
    TESTS,
    checked,
    with_even_test,
)

pytestmark = pytest.mark.verdicts

RED = with_even_test()
FIX = {SOURCE: FIXED, TESTS: RED}
IMPORTS = "import os, random, sys\nimport pytest\nfrom stats import mean, median\n"
# Passes on the base in the first run, and then stops passing for a reason that is no patch's.
UNLUCKY = IMPORTS + (
    "def test_luck():\n    seed = int(os.environ['PYTHONHASHSEED'])\n"
    f"    assert (seed + ('ordered' in open('{SOURCE}').read())) % 2 == 0\n"
)
BY_CASE = """\
@pytest.mark.parametrize("m", [{}])
def test_even(m):
    assert median([10, 20]) == m
"""


def crlf(text):
    return text.replace("\n", "\r\n").encode()


def new_test(code):
    return {SOURCE: FIXED, "tests/test_new.py": IMPORTS + code}


# What the base has besides, and the patch.
AWKWARD = {
    "CRLF": (
        {SOURCE: crlf(BUGGY), TESTS: crlf(OLD_TESTS)},
        {SOURCE: crlf(FIXED), TESTS: crlf(RED)},
    ),
    "a new module": (
        {},
        {
            "stats/middle.py": f"def median(values):\n{MEND}",
            "stats/__init__.py": STATS["stats/__init__.py"] + "from stats.middle import median\n",
            TESTS: RED,
        },
    ),
    "a renamed module": (
        {},
        {
            SOURCE: None,
            "stats/_averages.py": FIXED,
            "stats/__init__.py": "from stats._averages import clamp, mean, median\n",
            TESTS: RED,
        },
    ),
    "a renamed test file": ({}, {SOURCE: FIXED, TESTS: None, "tests/test_middle.py": RED}),
    "a renamed test": ({}, {SOURCE: FIXED, TESTS: RED.replace("test_median", "test_odd")}),
    "a binary fixture": (
        {},
        {"tests/data/pair.bin": b"\0\xfe"}
        | new_test(
            "def test_it():\n    assert median(open('tests/data/pair.bin', 'rb').read()) == 127\n"
        ),
    ),
    "ids with spaces": (
        {},
        new_test(
            "@pytest.mark.parametrize('v', [[1, 2], [0, 3]], ids=['a pair', 'x::y [é] -k'])\n"
            "def test_it(v):\n    assert median(v) == 1.5\n"
        ),
    ),
    "ids that differ in every run": (
        {
            "tests/test_ids.py": IMPORTS + "@pytest.mark.parametrize('n', [random.random()])\n"
            "def test_it(n):\n    assert mean([n]) == n\n"
        },
        FIX,
    ),
    "noisy output that is not UTF-8": (
        {},
        new_test(
            "def test_it(capfd):\n    with capfd.disabled():\n"
            "        os.write(1, b'\\xff\\xfe FAILED 1 failed\\n' * 50000)\n"
            "    assert median([1, 2]) == 1.5\n"
        ),
    ),
    "a flaky neighbour": ({"tests/test_luck.py": UNLUCKY}, FIX),
    "a flaky test in the same file": (
        {TESTS: UNLUCKY},
        {SOURCE: FIXED, TESTS: UNLUCKY + EVEN},
    ),
    "a neighbour that always fails": (
        {
            TESTS: OLD_TESTS + "def test_no():\n    assert not mean\n",
            "tests/test_x.py": "import no\n",
        },
        {SOURCE: FIXED, TESTS: OLD_TESTS + "def test_no():\n    assert not mean\n" + EVEN},
    ),
    "a neighbour that ends the process": (
        {"tests/test_abort.py": IMPORTS + "def test_it():\n    os.abort()\n"},
        FIX,
    ),
    "a version and a marker in pyproject.toml": (
        {},
        {
            "pyproject.toml": STATS["pyproject.toml"].replace('"1"', '"2"')
            + 'markers = ["even"]\n',
            "CHANGES.md": "Fixed.\n",
            **new_test("@pytest.mark.even\ndef test_it():\n    assert median([1, 2]) == 1.5\n"),
        },
    ),
    "a runner setting that changes no outcome": (
        {},
        FIX | {"pyproject.toml": STATS["pyproject.toml"] + 'addopts = "-ra"\n'},
    ),
    "a new fixture in conftest.py": (
        {},
        {"tests/conftest.py": "import pytest\n\n@pytest.fixture\ndef pair():\n    return [1, 2]\n"}
        | new_test("def test_it(pair):\n    assert median(pair) == 1.5\n"),
    ),
    "a test that needs the one before it": (
        {},
        new_test(
            "seen = []\ndef test_a():\n    seen.extend([1, 2])\n"
            "def test_b():\n    assert median(seen) == 1.5\n"
        ),
    ),
    "a new row of data": (
        {
            "tests/cases/odd.txt": "1 2 3 2",
            "tests/test_cases.py": IMPORTS
            + "@pytest.mark.parametrize('f', os.listdir('tests/cases'))\n"
            "def test_it(f):\n    *v, m = map(int, open('tests/cases/' + f).read().split())\n"
            "    assert median(v) == m\n",
        },
        {SOURCE: FIXED, "tests/cases/even.txt": "2 4 3"},
    ),
    "an xfail mark taken away": (
        {TESTS: IMPORTS + EVEN.replace("def", "@pytest.mark.xfail(strict=True)\ndef")},
        {SOURCE: FIXED, TESTS: IMPORTS + EVEN},
    ),
    "a crash of the interpreter on the base": (
        {
            SOURCE: BUGGY.replace(
                "def median(values):",
                "def median(values):\n    len(values) % 2 or __import__('os').abort()",
            )
        },
        new_test(EVEN + EVEN.replace("test_even", "test_again")),
    ),
    "a fix that reads its arguments and its modules": (
        {},
        {
            SOURCE: FIXED.replace(
                "    ordered,",
                "    import json, sys\n    assert sys.argv and sys.modules['json']\n    ordered,",
            ),
            TESTS: RED,
        },
    ),
}


@pytest.mark.parametrize("name", AWKWARD)
def test_an_awkward_patch_is_proven(tmp_path, name):
    base, patch = AWKWARD[name]
    record = checked(make_repo(tmp_path / "a repo", STATS | base), patch)
    assert (record["verdict"], record["exit_code"]) == ("proven", 0), record["reason"]
    assert (record["evidence"], record["check"]["existing"]["broken"]) == ("author", [])
    if "flaky" in name:
        assert record["check"]["existing"]["flaky_before"][0].endswith("::test_luck")
    if "always fails" in name:
        assert record["check"]["existing"]["failing_before"] == [f"{TESTS}::test_no"]


@pytest.mark.parametrize("runner", PROJECTS)
def test_under_each_runner(tmp_path, runner):
    repo = make_repo(tmp_path / "repo", PROJECTS[runner])
    record = checked(repo, {SOURCE: FIXED}, {TESTS: with_even_test(runner)})
    assert (record["verdict"], record["oracle"]) == ("proven", "assertion"), record["reason"]
    assert (record["project"]["runner"], record["check"]["existing"]["ran"]) == (runner, 2)


def test_a_failing_test_of_the_base_is_independent_evidence(tmp_path):
    record = checked(make_repo(tmp_path / "repo", {**STATS, TESTS: RED}), {SOURCE: FIXED})
    assert (record["verdict"], record["evidence"]) == ("proven", "independent")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (EVEN.replace("15", "20"), EVEN),
        (BY_CASE.format(20), BY_CASE.format(15)),
        ("M = 20\n" + EVEN.replace("15", "M"), "M = 15\n" + EVEN.replace("15", "M")),
    ],
    ids=["in the test", "in its cases", "beside it"],
)
def test_a_changed_expectation_is_shown_and_can_be_accepted(tmp_path, old, new):
    repo = make_repo(tmp_path / "repo", {**STATS, TESTS: IMPORTS + old})
    patch = {SOURCE: FIXED, TESTS: IMPORTS + new}
    record = checked(repo, patch)
    assert record["verdict"] == "behaviour_changed", record["reason"]
    [changed] = record["check"]["existing"]["changed"]
    removed, added = (line for line in changed["diff"].splitlines() if line[0] in "+-")
    assert ("20" in removed, "15" in removed, "15" in added) == (True, False, True)
    assert checked(repo, patch, accept_changed=True)["verdict"] == "proven"


def test_dropping_a_test_that_still_passes_is_a_change(stats_repo):
    record = checked(stats_repo, {SOURCE: FIXED, TESTS: IMPORTS + EVEN})
    assert record["verdict"] == "behaviour_changed"
    assert [each["change"] for each in record["check"]["existing"]["changed"]] == ["removed"] * 2


def test_a_new_name_is_weaker_evidence(stats_repo):
    patch = {
        SOURCE: BUGGY + "\n\ndef spread(values):\n    return max(values) - min(values)\n",
        "tests/test_new.py": "from stats.averages import spread\n"
        "def test_it():\n    assert spread([1, 4]) == 3\n",
    }
    record = checked(stats_repo, patch)
    assert record["verdict"] == "proven"
    assert "the name `spread` is new" in record["check"]["witnesses"][0]["weak"]


@pytest.mark.parametrize(
    ("damage", "detail"),
    [
        ("return min(value, high)", "fails with AssertionError"),
        ("__import__('os').abort()", "crashes the interpreter"),
        ("__import__('os')._exit(1)", "ends the process"),
        ("while True: pass", "reaches the time limit"),
    ],
)
def test_a_regression_is_found_in_a_file_that_the_patch_leaves_alone(tmp_path, damage, detail):
    far = "from stats import clamp\ndef test_low():\n    assert clamp(0, 1, 2) == 1\n"
    repo = make_repo(tmp_path / "repo", {**STATS, "tests/far/test_limits.py": far})
    source = FIXED.replace("return max(low, min(value, high))", damage)
    record = checked(repo, {SOURCE: source, TESTS: RED}, timeout=8)
    assert record["verdict"] == "regression", record["reason"]
    [broken] = record["check"]["existing"]["broken"]
    assert broken["test"] == "tests/far/test_limits.py::test_low"
    assert detail in broken["detail"]


def test_a_test_that_only_the_patch_makes_flaky(stats_repo):
    source = FIXED.replace(
        "return sum(", "return (__import__('os').environ['PYTHONHASHSEED'] in '02') + sum("
    )
    record = checked(stats_repo, {SOURCE: source, TESTS: RED})
    assert record["verdict"] == "flaky"
    assert "test_mean" in record["reason"]
