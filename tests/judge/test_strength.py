import pytest
from projects import STATS, make_repo
from verdicts import BUGGY, FIXED, OLD_TESTS, SOURCE, TESTS, checked, in_median, with_even_test

from failfirst.judge.checks.strength import score

pytestmark = pytest.mark.verdicts

RED = with_even_test()


def texts(changes):
    return [change["text"] for change in changes]


def test_reports_what_no_test_holds_in_place(stats_repo):
    idle = "    if low > high:\n        raise ValueError(low)\n    return max("
    patch = {SOURCE: FIXED.replace("    return max(", idle), TESTS: RED}
    record = checked(stats_repo, patch, strength_time=600)
    strength = record["check"]["strength"]
    assert (record["verdict"], strength["hunks"], strength["untried"]) == ("proven", 2, 0)
    assert texts(strength["unneeded_hunks"]) == ["+ if low > high:"]
    unreached = ["if low > high:", "raise ValueError(low)"]
    assert texts(strength["never_ran"]) == unreached
    survivors = texts(strength["survivors"])
    assert "`low > high` to `low >= high`" in survivors
    # Only an old test notices that an odd count now takes the first branch.
    assert "`len(values) % 2 == 0` to `True`" not in survivors
    tried = strength["hunks"] + strength["mutants"]
    assert strength["score"] == round(1 - (1 + len(survivors)) / tried, 3)


def test_a_mutant_meets_every_test_that_reaches_its_line(tmp_path):
    """Nothing in the far test's name or imports ties it to the changed function."""
    far = {
        "stats/report.py": "import stats.averages as a\ndef line(x):\n    return a.median(x)\n",
        "tests/test_report.py": "from stats.report import line\n"
        "def test_line():\n    assert line([1, 9, 5]) == 5\n",
        TESTS: "from stats.averages import mean, median\n",
    }
    repo = make_repo(tmp_path / "repo", STATS | far)
    even = "def test_even():\n    assert median([10, 20]) == 15\n"
    record = checked(repo, {SOURCE: FIXED, TESTS: far[TESTS] + even}, strength_time=600)
    strength = record["check"]["strength"]
    assert strength["never_ran"] == []
    assert "`len(values) % 2 == 0` to `True`" not in texts(strength["survivors"])


def test_a_handful_of_tried_changes_gives_no_score():
    assert score(noticed=0, tried=3, untried=997) is None
    assert score(noticed=0, tried=0, untried=0) is None
    assert score(noticed=1, tried=4, untried=0) == 0.25
    assert score(noticed=5, tried=10, untried=990) == 0.5


def test_min_strength_makes_it_a_gate(stats_repo):
    patch = {SOURCE: in_median("if len(values) % 2 < 1:", "    return sum(values) / 2"), TESTS: RED}
    patch[SOURCE] += "\n\nUNUSED = True\n"
    record = checked(stats_repo, patch, strength_time=600, min_strength=0.95)
    assert record["verdict"] == "unproven"
    assert "below --min-strength 0.95" in record["reason"]
    assert "no time" in checked(stats_repo, patch, min_strength=0.01)["reason"]


SWALLOWS = BUGGY.replace(
    "    return sum(values) / len(values)\n",
    "    try:\n        return sum(values) / len(values)\n    except ZeroDivisionError:\n"
    "        pass\n",
)
EQUAL_TO_ALL = "class Any:\n    def __eq__(self, other):\n        return True\n\n\n"


@pytest.mark.parametrize(
    ("source", "tests", "flag"),
    [
        (in_median("if values == [10, 20]:", "    return 15"), RED, "special-cases"),
        (SWALLOWS, OLD_TESTS + "def test_empty():\n    mean([])\n", "only swallows"),
        (EQUAL_TO_ALL + in_median("return Any()"), RED, "always true"),
    ],
    ids=["the test's literals", "a swallowed crash", "an object equal to everything"],
)
def test_a_shortcut_is_flagged_and_fails_the_gate(stats_repo, source, tests, flag):
    record = checked(stats_repo, {SOURCE: source, TESTS: tests}, min_strength=0.01)
    assert record["verdict"] == "unproven"
    assert flag in record["reason"]
    assert record["oracle"] == ("crash_only" if "swallows" in flag else "assertion")
